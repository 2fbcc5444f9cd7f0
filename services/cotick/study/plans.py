"""A sweep's plan, parsed from its flags, and a row of its results."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Final, NamedTuple, TypeAlias

from cotick.errors import InputError
from cotick.study.estimates import Estimate

Setting: TypeAlias = tuple[str, ...]  # a PATH=VALUE for each of the paths that vary

MOST_RUNS: Final = 100_000

_SEEDS: Final = re.compile(r"([0-9]{1,18})(?:\s*(?:-|\.\.)\s*([0-9]{1,18}))?")
_TOKEN: Final = re.compile(r""""[^"]*"|(?<!\w)'[^']*'|.""", re.DOTALL)


class Row(NamedTuple):
    setting: Setting
    measure: str
    runs: int
    mean: Estimate
    difference: Estimate | None  # from the first setting, paired by seed

    @property
    def values(self) -> dict[str, str]:
        return {path: value for path, _, value in (one.partition("=") for one in self.setting)}

    def as_data(self) -> dict[str, Any]:
        values = {f"set {path}": value for path, value in self.values.items()}
        data: dict[str, Any] = {"measure": self.measure, **values, "runs": self.runs}
        for name, found in (("mean", self.mean), ("difference", self.difference)):
            data |= {name: found and found.mean, f"{name}_low": None, f"{name}_high": None}
            if found and found.margin is not None:
                data |= {f"{name}_low": found.mean - found.margin, f"{name}_high": found.mean + found.margin}
        return data


def seeds_in(text: str) -> list[int]:
    """Parses `--seeds`. `20` means 1 to 20, and `5-9,12` means those seeds."""
    text = text.strip()
    ranges = []
    for part in (f"1-{text}" if text.isdecimal() else text).removesuffix(",").split(","):
        written = _SEEDS.fullmatch(part.strip())
        ranges.append(range(int(written[1]), int(written[2] or written[1]) + 1) if written else range(0))
    if not all(ranges):
        raise InputError(f"--seeds is a count such as 20, or a list such as 5-9,12; not {text!r:.80}")
    if sum(map(len, ranges)) > MOST_RUNS:
        raise InputError(f"a sweep has at most {MOST_RUNS:,} runs")
    return list(dict.fromkeys(seed for seeds in ranges for seed in seeds))


def variations(flags: Iterable[str]) -> dict[str, list[str]]:
    varied: dict[str, list[str]] = {}
    for flag in flags:
        path, _, listed = (part.strip() for part in flag.partition("="))
        values = list(_split(listed))
        if not (path and all(values)):
            raise InputError(f"--vary {flag:.80}: write PATH=VALUE,VALUE, such as tank.cells=2,4,8")
        varied[path] = list(dict.fromkeys([*varied.get(path, ()), *values]))
    return varied


def _split(text: str) -> Iterator[str]:
    """Splits at the commas that are outside all brackets and quotes."""
    depth = start = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == "," and not depth:
            yield text[start : token.start()].strip()
            start = token.end()
    yield text[start:].strip()
