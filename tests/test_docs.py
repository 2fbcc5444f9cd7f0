"""The documentation's code is run, each page in a folder of its own.

A fenced block with title="name" is written to that file. In a `console` block each `$ ` line is run,
and each line after it must occur in its output, with `...` for anything. It must exit with 0, unless
what it is expected to print begins with `error:`. A `python` block without a title is executed, after
those before it on its page. Other blocks are only read.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from cotick.cli.commands import application
from tests.commands import PATIENCE_S

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "protocol/README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]

FENCE = re.compile(
    r"^(?P<indent> *)(?P<fence>```+)(?P<info>.*)\n(?P<code>(?:.*\n)*?)(?P=indent)(?P=fence)$", re.MULTILINE
)
PROMPT = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def run_page(text, folder):
    python = ""
    for block in FENCE.finditer(text):
        code = re.sub(f"^{block['indent']}", "", block["code"], flags=re.MULTILINE)
        if title := re.search(r'title="(.+?)"', block["info"]):
            (folder / title[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / title[1]).write_text(code, encoding="utf-8")
        elif block["info"] == "console":
            before, *rest = PROMPT.split(code)
            assert not before, f"output with no command: {before}"
            for command, expected in zip(rest[::2], rest[1::2], strict=True):
                run_command(command, expected, folder)
        elif block["info"] == "python":
            python += code
    if python:
        (folder / "page.py").write_text(python, encoding="utf-8")
        run_command("python page.py", "", folder)


def run_command(command, expected, folder):
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env={**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3 * PATIENCE_S,
    )
    transcript = f"$ {command}\n{done.stdout[-4000:]}\nexit status {done.returncode}"
    assert (done.returncode != 0) == expected.startswith("error:"), transcript
    for line in expected.splitlines():
        pattern = ".*".join(map(re.escape, line.strip().split("...")))
        assert re.search(pattern, done.stdout), f"no {line!r} in\n{transcript}"


@pytest.mark.parametrize("page", PAGES)
def test_a_page_does_what_it_says(page, tmp_path):
    run_page(text_of(page), tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_its_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?![a-z]+:)([^)#]+)", re.sub("`[^`]*`", "", FENCE.sub("", text_of(page))))
    assert [target for target in targets if not (ROOT / page).parent.joinpath(target).exists()] == []


@pytest.mark.parametrize(
    "wrong",
    [
        "```console\n$ echo one\ntwo\n```",
        "```console\n$ false\n```",
        "```console\n$ echo error: none\nerror: none\n```",
        '```text title="a"\none two\n```\n```console\n$ cat a\ntwo ... one\n```',
        "```python\nassert 1 == 2\n```",
    ],
)
def test_a_page_that_is_wrong_fails(wrong, tmp_path):
    with pytest.raises(AssertionError):
        run_page(wrong, tmp_path)


def test_the_command_line_page_has_every_command_and_flag():
    text, commands = text_of("docs/command-line.md"), typer.main.get_command(application()).commands
    assert set(re.findall(r"^\| `cotick ([a-z]+)", text, re.MULTILINE)) == set(commands)
    flags = {flag for command in commands.values() for each in command.params for flag in each.opts}
    documented = re.findall(r"^\| `(--[a-z-]+)", text, re.MULTILINE)
    assert set(documented) == {flag for flag in flags if flag.startswith("--")}
