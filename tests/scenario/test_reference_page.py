from pathlib import Path

from cotick.scenario.sections import SECTIONS

PAGE = Path(__file__).parents[2] / "docs/reference/scenario-file.md"


def test_every_section_is_described():
    assert [name for name in SECTIONS if f"| `{name}` |" not in PAGE.read_text(encoding="utf-8")] == []
