import pytest

from cotick.errors import InputError
from cotick.kernel.failure import ModelFailedError
from cotick.scenario import load_scenario, scenario_of, shipped
from cotick_protocol.frames import Settings
from tests.models.tank import Tank
from tests.scenario.helpers import build, model_at, refusal, run, write


def litres(built):
    return built.partition.root.children["tank"].sample().public.litres


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "%YAML 1.2\n---\n" + text.replace("100s", "100 s") + "...\n",
        lambda text: text.replace("tap", "水龙头"),
        lambda text: text.replace("tap", "007"),
        lambda text: text.replace("tap", "null"),
        lambda text: text.replace("[row]", "row"),
    ],
)
def test_the_tank_ends_with_250_litres(folder, respell):
    path = folder / "tank.yaml"
    path.write_bytes(respell(path.read_text()).encode())
    assert litres(run(path)) == 250


TANK_MISTAKES = [
    ("until:", "untill:", 2, "did you mean 'until'"),
    ("100s", "100 sec", 2, "did you mean 's'"),
    ("100s", "", 2, "not a duration"),
    ("seed: 1", "seed: true", 3, "must be a number"),
    ("seed: 1", "seed: 99999999999999999999", 3, "seed must be from"),
    ("seed: 1", "seed: 1\nuntil: 5", 4, "'until' is repeated; it is on line 2"),
    ("seed: 1", "state_period: 0", 3, "at least 1 ns"),
    ("seed: 1", "max_microsteps: 0", 3, "from 1"),
    ("seed: 1", "params: {a: 1}", 3, "needs a `model`"),
    ("seed: 1", "seed: !!python/name:os.system", 3, "YAML tag"),
    ("seed: 1", "seed: *one", 3, "no anchor &one"),
    ("seed: 1", "seed: &one [*one]", 3, "inside the value"),
    ("seed: 1", "---\nseed: 1", 3, "second YAML document"),
    ("seed: 1", "seed: \x07", 3, "U+0007"),
    ("seed: 1", "[seed]: 1", 3, "a key must be text"),
    ("until: ", "until:\N{NO-BREAK SPACE}", 3, "line 2 has a no-break space"),
    ("  tap:", "\ttap:", 6, "tab"),
    ("  tap:", "  a.b:", 6, "cannot contain '.'"),
    ("    model: tank.py:Tap\n", "", 7, "needs `model`"),
    ("tank.py:Tap", "tank.py:Tab", 7, "did you mean 'Tap'"),
    ("tank.py:Tap", "tnak.py:Tap", 7, "did you mean 'tank.py'"),
    ("tank.py:Tap", "tank:Tap", 7, "did you mean 'tank.py'"),
    ("tank.py:Tap", "tank.py", 7, "name a class"),
    ("tank.py:Tap", "Tap", 7, "write file.py:Class"),
    ("tank.py:Tap", "tank.py:Water", 7, "is not an Atomic"),
    ("tank.py:Tap\n    params: {litres: 2.0}", "zoo.py:Sized", 6, "needs a value for its field 'size'"),
    ("params: {litres: 2.0}", "param: {}", 8, "did you mean 'params'"),
    ("params: {litres: 2.0}", "as_entity: true", 8, "is for a Coupled"),
    ("{litres: 2.0}", "{liters: 2.0}", 8, "did you mean 'litres'"),
    ("{litres: 2.0}", "{litres: two}", 8, "must be a number"),
    ("{litres: 2.0}", "{litres: 2.0", 9, "not valid YAML"),
    ("cells: 4", "cells: 4.5", 11, "valid integer"),
    ("cells: 4", "mode: rows", 11, "did you mean 'row'"),
    ("{litres: 50.0}", "{litrs: 1}", 11, "did you mean 'litres'"),
    ("tap.poured", "tap.pored", 14, "did you mean 'poured'"),
    ("tap.poured", "tab.poured", 14, "did you mean 'tap'"),
    ("tap.poured", "poured", 14, "did you mean 'tap.poured'"),
    ("tap.poured", "tank.inflow", 14, "cannot start at"),
    ("tap.poured", "tank/row.poured", 14, "is deeper"),
    ("tank.inflow}", "tank.x_res}", 14, "does not fit"),
    ("tank.inflow}", "tank.inflow, delay: -1}", 14, "negative"),
    ("  - {from: tap.poured, to: tank.inflow}", "  from: tap.poured", 14, "must be a list"),
    ("mode: [row]", "mode: [rwo]", 17, "did you mean 'row'"),
    ("mode: [row]", "mode: []", 17, "at least one"),
    ("20s, entity: tank", "20s, entity: tanc", 17, "did you mean 'tank'"),
    ("20s, entity: tank", "20s, entity: tap", 17, "no resolutions"),
    ("at: 20s, ", "", 17, "needs `at`"),
]


@pytest.mark.parametrize(("right", "wrong", "line", "reason"), TANK_MISTAKES)
def test_a_mistake_is_refused_at_its_line(folder, right, wrong, line, reason):
    path = folder / "tank.yaml"
    path.write_text(path.read_text().replace(right, wrong, 1))
    message = refusal("tank.yaml")
    assert message.startswith(f"tank.yaml:{line}: ")
    assert reason in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "s.yaml:1: the file is empty"),
        (b"# nothing\n", "s.yaml:1: the file is empty"),
        (b"until: 1\n", "s.yaml:1: there is nothing to run"),
        (b"- a\n", "s.yaml:1: a scenario must be a mapping"),
        (b"until: 1\n# caf\xe9\n", "s.yaml:2: this is not UTF-8"),
        ("until: 1".encode("utf-16"), "s.yaml:1: this is not UTF-8"),
        ("until: 1".encode("utf-16-le"), "s.yaml:1: this is not UTF-8"),
        (b"%YAML 1.7\n---\nuntil: 1", "s.yaml:1: this is not valid YAML"),
        (b'seed: "\\UFFFFFFFF"', "s.yaml:1: this is not valid YAML"),
        pytest.param(b"#" * (8 * 2**20 + 1), "s.yaml:1: s.yaml is larger than the limit", id="large"),
        pytest.param(b"seed: " + b"[" * 100_000, "s.yaml:1: this is nested deeper", id="deep"),
    ],
)
def test_a_file_that_is_no_scenario_is_refused(folder, content, expected):
    (folder / "s.yaml").write_bytes(content)
    assert refusal("s.yaml").startswith(expected)


def test_aliases_cannot_stand_for_too_much(scenario):
    wide = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 30)]
    assert "s.yaml:8: with its aliases expanded" in refusal(scenario("\n".join(["a0: &a0 x", *wide])))
    deep = [f"a{n}: &a{n} [*a{n - 1}]" for n in range(1, 2000)]
    assert "s.yaml:51: this is nested deeper" in refusal(scenario("\n".join(["a0: &a0 x", *deep])))


def test_anchors_and_merges_share_what_entities_have_in_common(scenario):
    built = build(
        scenario("""
        entities:
          a: {model: zoo.py:Box, params: &usual {count: 1, speed: 2, heard: [1]}}
          b: {model: zoo.py:Box, params: {count: 3, <<: *usual}}
        """)
    )
    a, b = model_at(built, "a"), model_at(built, "b")
    assert (a.count, b.count, b.speed) == (1, 3, 2.0)
    assert a.heard == b.heard and a.heard is not b.heard


def test_settings_name_and_reference(scenario, folder, monkeypatch):
    name = scenario("{until: 2min, seed: 7, state_period: 250ms, max_microsteps: 9, model: tank.py:Tank}")
    (folder / name).rename("my.tank+1.yaml")
    loaded = load_scenario("my.tank+1.yaml")
    assert (loaded.name, loaded.until_ns) == ("my-tank-1", 120 * 10**9)
    assert loaded.settings == Settings(
        seed=7, state_period_ns=250_000_000, max_microsteps=9, until_ns=120 * 10**9
    )
    monkeypatch.chdir("/")
    assert load_scenario(loaded.reference).files == (folder / "my.tank+1.yaml", folder / "tank.py")


def test_each_build_has_new_models(scenario):
    loaded = load_scenario(scenario("{model: zoo.py:Box, params: {heard: [1]}}"))
    model_at(loaded.build(Settings()), "box").heard.append(2)
    assert model_at(loaded.build(Settings()), "box").heard == [1]


def test_what_is_not_there_gets_the_nearest_name(folder):
    assert refusal("tnak.yaml") == "tnak.yaml:1: there is no file tnak.yaml; did you mean 'tank.yaml'?"
    assert "did you mean 'tank.yaml'" in refusal("tank")
    assert "did you mean 'Tank'" in refusal("tank.py")
    assert "is a folder" in refusal(folder)
    assert "cannot read" in refusal("x" * 5000 + ".yaml")


def test_an_example_is_found_by_name_but_never_in_place_of_a_copy(folder, monkeypatch):
    file = write(folder, "shipped/drip/scenario.yaml", "# A dripping tap.\nmodel: ../../tank.py:Tap")
    monkeypatch.setattr(shipped, "_FOLDER", folder / "shipped")
    assert shipped.examples() == {"drip": ("drip", "A dripping tap.", file.parent)}
    assert load_scenario("drip").name == load_scenario(load_scenario("drip").reference).name == "drip"
    assert "did you mean 'drip'" in refusal("drop")
    write(folder, "drip/scenario.yaml", "model: ../tank.py:Tap")
    assert "did you mean 'drip/scenario.yaml'" in refusal("drip")


def test_a_bare_class_is_put_in_a_network(folder):
    for reference in ("tank.py:Tank", "tests.models.tank:Tank"):
        built = build(reference, "cells=2", "tank.mode=row")
        assert built.partition.entities() == ["tank"]
        assert (model_at(built, "tank").cells, model_at(built, "tank").mode) == (2, ("row",))
    assert load_scenario("tank.py:Tank").reference == f"{folder / 'tank.py'}:Tank"


def test_an_instance_is_built_once():
    given = scenario_of(Tank(cells=3), ["public.litres=5"])
    tank = model_at(given.build(Settings()), "tank")
    assert (given.name, tank.cells, tank.public.litres) == ("tank", 3, 5.0)
    with pytest.raises(InputError, match="make a new one"):
        given.build(Settings())
    with pytest.raises(InputError, match="not an instance"):
        scenario_of(Tank)


def test_the_file_adds_to_a_top_model(scenario):
    built = run(
        scenario("""
        until: 10
        model: zoo.py:Yard
        entities: {extra: tank.py:Tap}
        connections:
          - {from: extra.poured, to: tank.inflow, delay: 2.5s}
          - {from: refill, to: tank.inflow}
        inputs: [{at: 1, to: refill, value: 100}]
        """)
    )
    assert litres(built) == 107


def test_the_file_has_its_say_in_a_network_that_is_selected_later(scenario):
    name = scenario("""
        until: 10
        model: zoo.py:Shifts
        entities: {extra: tank.py:Tap}
        connections:
          - {from: extra.poured, to: spare.inflow}
          - {from: tap0.poured, to: tank.inflow}
        switches: [{at: 4.5, entity: /, mode: night}]
        """)
    built = run(name, "spare.litres=100")
    assert (litres(built), model_at(built, "spare").litres) == (4, 106)


def test_a_clash_in_a_later_network_is_refused_at_once(scenario):
    name = scenario("model: zoo.py:Shifts\nentities: {spare: tank.py:Tap}")
    assert refusal(name) == "s.yaml:2: cannot add 'spare': the name is taken"


def test_a_coupled_model_can_be_one_entity(scenario):
    built = run(
        scenario("""
        until: 2
        entities: {site: zoo.py:Site, whole: {model: zoo.py:Shifts, as_entity: true}}
        switches:
          - {at: 1, entity: site/yard/tank, mode: row}
          - {at: 1, entity: whole, mode: tank.row}
        """),
        "whole.tank.cells=2",
    )
    assert built.partition.entities() == ["site/yard/box", "site/yard/tank", "site/yard/tap0", "whole"]
    assert model_at(built, "site/yard/tank").mode == ("row",)
    assert len(model_at(built, "whole/tank").active["row"].members) == 2


def test_a_broken_rule_in_build_is_bad_input_and_an_exception_is_a_failure(folder):
    source = """
        from cotick import Network
        class Top(Network):
            size: int = 1
            def build(self):
                self.add(f"a.{1 / self.size}", Network())
        """
    write(folder, "top.py", source)
    assert refusal("top.py:Top").startswith(f"{folder / 'top.py'}:5: cannot add")
    with pytest.raises(ModelFailedError, match="ZeroDivisionError"):
        build("top.py:Top", "size=0")


@pytest.mark.soak
def test_ten_thousand_entities(scenario):
    size = 10_000
    lines = ["entities:"]
    lines += [f"  t{n}: {{model: tank.py:Tap, params: {{litres: {n}}}}}" for n in range(size)]
    lines += ["  tank: tank.py:Tank", "connections:"]
    lines += [f"  - {{from: t{n}.poured, to: tank.inflow}}" for n in range(size)]
    assert litres(run(scenario("\n".join(["until: 1", *lines])))) == sum(range(size))
