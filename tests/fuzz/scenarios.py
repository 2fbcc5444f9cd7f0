"""Fuzzes the scenario loader: `python -m tests.fuzz.scenarios [libFuzzer's options] [CORPUS]`.

An input is a scenario file, a CSV file and an override, parted by zero bytes. It must load and build,
or be refused with an InputError. A scenario is code, so the loader is fenced in: whatever an input
names, it finds no module, and no file outside a folder that holds one harmless model.
"""

import contextlib
import re
import shutil
from types import SimpleNamespace
from unittest import mock

from tests.fuzz.driver import fuzz, instrumented

with instrumented(__name__):
    from cotick.errors import InputError
    from cotick.scenario import classes, load_scenario, plan_placement
    from tests.guards.bench import DEPOT

WORD = re.compile(rb"[\w.*/-]+(?::\w+)?|\[[^][]*\]|\{[^{}]*\}")
ODD_WORDS = [
    *rb"*a << ~ [] {} [[]] [~] {~} .nan .inf 1e999 -1 0 0x 0o7 1e30h 1e-30s true".split(),
    *rb'"" "\0" "\ud800" "*" / . ..'.split(),
    *b"as_entity params mode public rules period kind model csv at to value receiver content x_res".split(),
    *b"y_res x_nres mill store yard/clerk store.x_res store.y_res store/* depot-delivery fuzzed.csv".split(),
    *(
        b"depot.py:" + name
        for name in b"Mill Store Yard Heap Shift Stock Network Entity Atomic Input".split()
    ),
    *(character.encode() for character in "²٣\u2028\ufeff\x85"),
    *(b"9" * 30, b"9" * 400, b"x" * 300, b"\xff"),
]


@contextlib.contextmanager
def fenced_in(home):
    def no_module(name):
        raise ModuleNotFoundError(name=name)

    def path_of(self, name):
        return home / real_path_of(self, name).name.replace("..", "up")

    real_path_of = classes.Classes.path_of
    with (
        mock.patch.object(classes, "importlib", SimpleNamespace(import_module=no_module)),
        mock.patch.object(classes.Classes, "path_of", path_of),
    ):
        yield


def load(folder, data):
    home = folder / "scenario"
    if not home.exists():
        home.mkdir()
        shutil.copy(DEPOT.with_suffix(".py"), home)
    document, table, override, *_ = *data.split(b"\0", 2), b"", b""
    (home / "fuzzed.yaml").write_bytes(document)
    (home / "fuzzed.csv").write_bytes(table)
    # A command line holds no zero byte, and gives other bytes that are not UTF-8 as surrogates.
    overrides = [override.replace(b"\0", b"").decode(errors="surrogateescape")] if override else []
    with fenced_in(home):
        scenario = load_scenario(str(home / "fuzzed.yaml"), overrides)
        plan_placement(scenario.build(scenario.settings).partition.entities(), scenario.groups, None)


def try_one(folder, data):
    with contextlib.suppress(InputError):
        load(folder, data)


def seeds(folder):
    small = b"entities:\n  mill: depot.py:Mill\n  store: depot.py:Store\n"
    yield DEPOT.read_bytes()
    yield b"model: depot.py:Yard\nparams: {}\nuntil: 1min\nstate_period: 500ms\nmax_microsteps: 0x10\n"
    yield b"entities:\n  a: &a {model: 'depot.py:Store', params: {mode: [fine]}}\n  b: {<<: *a}\n"
    yield small + b"placement: {left: [mill], right: store}\nseed: -1\n"
    yield small + b"connections:\n- {from: mill.made, to: store.arrived, delay: 1e-3}\n"
    yield small + b"inputs:\n- {at: 1, receiver: '*', type: t, content: {a: [.inf, ~]}, id: 3, sender: me}\n"
    yield small + b"inputs:\n- {csv: fuzzed.csv, to: store.arrived}\n\0at,value\n1s,2\n0.5 min,4\n"
    yield small + b'inputs:\n- csv: fuzzed.csv\n\0at;receiver;type;content\n1;mill;t;"{a: 1}"\n'
    for override in (b"store.public.crates=3", b"mill/shift={kind: 'depot.py:Shift'}", b"store.mode=[fine]"):
        yield small + b"\0\0" + override


def vary(data, source):
    if found := WORD.search(data, source.randrange(len(data) + 1)):
        word = source.choice(ODD_WORDS if source.random() < 0.8 else WORD.findall(data))
        start = next(
            (whole.start() for whole in WORD.finditer(data) if whole.end() == found.end()), found.start()
        )
        return data[:start] + word + data[found.end() :]


if __name__ == "__main__":
    fuzz(try_one, seeds, vary)
