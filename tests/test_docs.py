"""The manual's code is run. Each page has a folder of its own, but the tutorial's pages share one.

A page with a link such as "[the tutorial's files](...)" starts with the files of that page.

| Block | What happens |
|---|---|
| after the line "`name`:" | It is written to that file. |
| `console` | Each `$ ` line is run, and each line after it must occur in its output; `...` is anything. |
| `python` | It is executed, after those before it on its page. |
| `py`, `yaml` | It must be a quotation from a shipped example. |
| `sh` | It cannot run here, so only its cotick commands and their flags are checked. |

A command must exit with 0, unless what it is expected to print begins with `error:`.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer

from cotick.cli.commands import application
from tests.commands import PATIENCE_S, cotick

ROOT = Path(__file__).parents[1]
MANUAL = sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))
PAGES = ["README.md", "protocol/README.md", *MANUAL]
TUTORIAL = re.findall(r"^\d\. .*\((tutorial/.*)\)", (ROOT / "docs/index.md").read_text(), re.MULTILINE)
GENERATOR = runpy.run_path(str(ROOT / "docs/generate.py"))
COMMANDS = dict(GENERATOR["commands"]("cotick", typer.main.get_command(application())))

FENCE = re.compile(
    r"^(?:`(?P<file>[^`\n]+)`:\n\n)?"
    r"(?P<indent> *)(?P<fence>```+)(?P<info>.*)\n(?P<code>(?:.*\n)*?)(?P=indent)(?P=fence)$",
    re.MULTILINE,
)
PROMPT = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
BORROWING = re.compile(r"\[the (?:tutorial|\w+ guide)'s files\]\(([^)#]*)")

NEEDS_NO_SHELL = re.compile(r"""cotick (?:[\w ./:=,-]|"[^"$`\\]*")*""")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(text):
    for block in FENCE.finditer(text):
        yield block, re.sub(f"^{block['indent']}", "", block["code"], flags=re.MULTILINE)


def write(file, code):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(code, encoding="utf-8")


def write_borrowed_files(page, folder):
    for link in BORROWING.findall(text_of(page)):
        lenders = [f"docs/{each}" for each in TUTORIAL] if "tutorial/" in link else [Path(page).parent / link]
        for block, code in blocks_of("".join(map(text_of, lenders))):
            if block["file"]:
                write(folder / block["file"], code)


def run_page(text, folder):
    python = ""
    for block, code in blocks_of(text):
        if block["file"]:
            write(folder / block["file"], code)
        elif block["info"] == "console":
            before, *rest = PROMPT.split(code)
            assert not before, f"output with no command: {before}"
            for command, expected in zip(rest[::2], rest[1::2], strict=True):
                run_command(command, expected, folder)
        elif block["info"] == "python":
            python += code
        elif block["info"] in ("py", "yaml"):
            assert " ".join(code.split()) in words_of_the_examples(), f"no example has\n{code}"
        elif block["info"] == "sh":
            check_commands(code)
        else:
            assert block["info"] in ("text", "pyi", "toml"), f"nothing checks\n{block[0]}"
    if python:
        (folder / "page.py").write_text(python, encoding="utf-8")
        run_command("python page.py", "", folder)


def words_of_the_examples():
    files = [file for kind in ("py", "yaml") for file in ROOT.glob(f"services/cotick/examples/*/*.{kind}")]
    return " ".join(word for file in files for word in file.read_text(encoding="utf-8").split())


def check_commands(code):
    for line in re.findall(r"(?:^|-- |&& |bin/)(cotick [^#|&\n]*)", code.replace("\\\n", ""), re.MULTILINE):
        [command] = [COMMANDS[name] for name in COMMANDS if f"{line} ".startswith(f"{name} ")]
        flags = {flag for each in command.params for flag in each.opts}
        assert set(re.findall(r" (--[a-z-]+)", line)) <= flags, line


def anchors(file):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", file.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def outcome_of(command, folder):
    """The exit status, and all that the command prints."""
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if NEEDS_NO_SHELL.fullmatch(command):
        done = cotick(*shlex.split(command)[1:], cwd=folder, env=env, status=None, patience_s=3 * PATIENCE_S)
    else:
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE_S,
        )
    return done.returncode, done.stderr + done.stdout


def run_command(command, expected, folder):
    status, printed = outcome_of(command, folder)
    transcript = f"$ {command}\n{printed[-4000:]}\nexit status {status}"
    assert (status != 0) == expected.startswith("error:"), transcript
    for line in expected.splitlines():
        pattern = ".*".join(map(re.escape, line.strip().split("...")))
        assert re.search(pattern, printed), f"no {line!r} in\n{transcript}"


@pytest.mark.parametrize("page", [page for page in PAGES if page.removeprefix("docs/") not in TUTORIAL])
def test_a_page_does_what_it_says(page, tmp_path):
    write_borrowed_files(page, tmp_path)
    run_page(text_of(page), tmp_path)


def test_the_tutorial_does_what_it_says(tmp_path):
    for page in TUTORIAL:
        run_page(text_of(f"docs/{page}"), tmp_path)


def test_every_link_leads_somewhere():
    broken = []
    for page in (ROOT / name for name in [*PAGES, "CHANGELOG.md"]):
        prose = re.sub("`[^`]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
        for path, anchor in re.findall(r"\]\((?![a-z]+:)([^)#]*)#?([^)]*)\)", prose):
            file = page.parent / path if path else page
            if not file.exists() or (anchor and anchor not in anchors(file)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken, "\n".join(broken)


def test_the_contents_and_the_site_have_every_page():
    pages = {page.removeprefix("docs/") for page in MANUAL}
    site = tomllib.loads(text_of("zensical.toml"))["project"]["nav"]
    assert set(re.findall(r"[\w/-]+\.md", str(site))) == pages
    assert pages - set(re.findall(r"[\w/-]+\.md", text_of("docs/index.md"))) == {"index.md"}


def test_the_generated_reference_is_up_to_date():
    stale = [path.name for path, text in GENERATOR["pages"]().items() if text != text_of(path)]
    assert not stale, "run `python docs/generate.py`"


@pytest.mark.parametrize(
    "wrong",
    [
        "```console\n$ echo one\ntwo\n```",
        "```console\n$ false\n```",
        "```console\n$ echo error: none\nerror: none\n```",
        "`a`:\n\n```text\none two\n```\n```console\n$ cat a\ntwo ... one\n```",
        "```python\nassert 1 == 2\n```",
        "```py\nclass NotInAnyExample: ...\n```",
        "```sh\ncotick run tank.yaml --untill 5\n```",
        "```yaml\nuntil: 5.4321s\n```",
    ],
)
def test_a_page_that_is_wrong_fails(wrong, tmp_path):
    with pytest.raises(AssertionError):
        run_page(wrong, tmp_path)
