"""SUMO's XML as elements that know their line, so that every refusal can begin `FILE:LINE:`."""

import gzip
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final, TypeVar
from xml.parsers import expat

from cotick import InputError
from cotick.errors import suggestion

T = TypeVar("T")

MAX_DEPTH: Final = 20  # of elements, and of files that include files


@dataclass(slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    children: list["Element"]
    file: Path
    line: int
    offset: int = 0  # in bytes

    def __contains__(self, name: str) -> bool:
        return name in self.attributes

    def __getitem__(self, name: str) -> str:
        if name not in self.attributes:
            raise self.error(f"it needs the attribute {name!r}")
        return self.attributes[name]

    def get(self, name: str, default: str = "") -> str:
        return self.attributes.get(name, default)

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def number(self, name: str, default: float | None = None, *, least: float = -math.inf) -> float:
        return self._read(name, default, least, float, "a number")

    def seconds(self, name: str, default: float | None = None, *, least: float = -math.inf) -> float:
        return self._read(name, default, least, _seconds, "seconds or H:M:S")

    def look_up(self, name: str, known: Mapping[str, T], noun: str) -> T:
        if name not in known:
            raise self.error(f"there is no {noun} {name!r:.80}; {suggestion(name, known)}")
        return known[name]

    def error(self, reason: str) -> InputError:
        label = f"{self.tag} {self['id']!r:.80}" if "id" in self else self.tag
        return InputError(f"{self.file}:{self.line}: {label}: {reason}")

    def xml(self, attributes: Mapping[str, str] | None = None) -> str:
        written = "".join(
            f" {name}={quoted(value)}" for name, value in (attributes or self.attributes).items()
        )
        return f"<{self.tag}{written}>{''.join(child.xml() for child in self.children)}</{self.tag}>"

    def _read(
        self, name: str, default: float | None, least: float, parse: Callable[[str], float], form: str
    ) -> float:
        if default is not None and name not in self.attributes:
            return default
        try:
            value = parse(self[name])
        except (ValueError, TypeError):
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{name} must be {form}, not {self[name]!r:.80}")
        if value < least:
            raise self.error(f"{name} must be at least {least:g}, not {self[name]}")
        return value


def quoted(text: str) -> str:
    """As the value of an attribute."""
    from xml.sax.saxutils import quoteattr  # it brings urllib and email, which a run of queues never needs

    return quoteattr(text)


def _seconds(text: str) -> float:
    if ":" not in text:
        return float(text)
    *days, hours, minutes, seconds = map(float, text.split(":", 3))
    return ((sum(days) * 24 + hours) * 60 + minutes) * 60 + seconds


def read_bytes(file: Path) -> bytes:
    """The content of a file, which may be gzipped."""
    try:
        content = file.read_bytes()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {file}: {getattr(error, 'strerror', None) or error}") from None


def read_root(file: Path) -> Element:
    parser = expat.ParserCreate()
    document = Element("", {}, [], file, 0)
    stack = [document]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, [], file, parser.CurrentLineNumber, parser.CurrentByteIndex)
        if len(stack) > MAX_DEPTH:
            raise element.error(f"elements are nested more than {MAX_DEPTH} deep")
        stack[-1].children.append(element)
        stack.append(element)

    parser.StartElementHandler, parser.EndElementHandler = start, lambda tag: stack.pop()
    try:
        parser.Parse(read_bytes(file), True)
    except expat.ExpatError as error:
        raise InputError(f"{file}:{error.lineno}: this is not XML: {expat.ErrorString(error.code)}") from None
    except (LookupError, ValueError) as error:
        raise InputError(f"cannot read {file}: {error}") from None
    return document.children[0]


def named_file(element: Element, name: str) -> Path:
    """A file that an element names, relative to its own."""
    file = element.file.parent / name.strip().replace("\\", "/")
    if not file.is_file():
        beside = sorted(other.name for other in file.parent.glob("*.xml*"))
        raise element.error(f"there is no file {file}; {suggestion(file.name, beside)}")
    return file


def read_with_includes(file: Path, included: list[Path], depth: int = 0) -> list[Element]:
    """The root's children. An `include` is replaced by those of its file, which joins `included`."""

    def expanded(elements: list[Element]) -> Iterator[Element]:
        for element in elements:
            if element.tag != "include":
                if element.tag in ("rerouter", "calibrator"):
                    element.children = list(expanded(element.children))
                yield element
            elif depth == MAX_DEPTH:
                raise element.error(f"files include each other more than {MAX_DEPTH} deep")
            else:
                included.append(named_file(element, element["href"]))
                yield from read_with_includes(included[-1], included, depth + 1)

    root = read_root(file)
    return list(expanded([root] if root.tag == "interval" else root.children))
