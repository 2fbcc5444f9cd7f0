import re
from pathlib import Path

from cotick.scenario.sections import SECTIONS
from tests.scenario.helpers import refusal, run, write

PAGE = (Path(__file__).parents[2] / "docs/scenario-file.md").read_text(encoding="utf-8")


def test_the_example_does_what_the_page_says(folder):
    for name, text in re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', PAGE, re.S | re.M):
        write(folder, name, text)
    sample = run("tank.yaml").partition.root.children["tank"].sample()
    assert (sample.mode, sample.public.litres) == (("fine",), 75.0)
    write(folder, "tank.yaml", (folder / "tank.yaml").read_text().replace("poured", "pored"))
    assert f"\n{refusal('tank.yaml')}\n" in PAGE


def test_every_section_is_described():
    assert [name for name in SECTIONS if f"| `{name}` |" not in PAGE] == []
