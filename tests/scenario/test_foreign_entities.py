"""The declaration of an entity whose code only its host has, and the types that it can be connected to."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import pytest

from cotick import InputError
from cotick.coordinator.declarations import disagreement
from cotick.scenario import load_scenario
from cotick.values import plain, value_type
from cotick.values.shapes import shape_of, spelled
from cotick.values.types import PlainType
from cotick_protocol.frames import Declaration


class Colour(StrEnum):
    RED = "red"


class Span(NamedTuple):
    start: float
    end: float


@dataclass(frozen=True)
class Point:
    x: float
    y: Annotated[float, "north"]


@dataclass
class Track:
    points: list[Point]
    colour: Colour
    span: Span
    seen: datetime | None
    earlier: "list[Track]"


POINT = {"x": "float", "y": "float"}


def test_a_value_passes_through_the_shape_of_its_type_and_comes_back():
    shape = shape_of(Track)
    assert (
        spelled(shape)
        == "{points: [{x: float, y: float}], colour: str, span: [any], seen: any, earlier: [any]}"
    )
    first = Track([], Colour.RED, Span(0.0, 0.5), None, [])
    track = Track([Point(1.0, 2.0)], Colour.RED, Span(0.5, 1.0), datetime(2024, 6, 1), [first])
    assert value_type(Track).conform(PlainType(shape).conform(plain(track))) == track


@pytest.mark.parametrize(
    ("shape", "annotation", "feeds", "is_fed"),
    [
        (POINT, Point, True, True),
        ({"x": "int", "y": "int"}, Point, True, False),
        ({"x": "float"}, Point, False, False),
        ([POINT], list[Point], True, True),
        (["str"], tuple[float, ...], False, False),
        ("float", float | None, True, False),
        ("float", Point | str, False, False),
        ("any", Point | None, True, True),
        (POINT, Any, True, True),
    ],
)
def test_what_fits(shape, annotation, feeds, is_fed):
    declared, native = PlainType(shape), value_type(annotation)
    assert (declared.feeds(native), native.feeds(declared)) == (feeds, is_fed)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("inputs: {a: {x: flaot}}", "'flaot' is not a type; did you mean 'float'"),
        ("inputs: {a: [float, int]}", "is not a type; write one such as"),
        ("inputs: {a: {}}", "is not a type"),
        ("inputs: {a: " + "[" * 20 + "int" + "]" * 20 + "}", "nested more than 16 deep"),
        ("inputs: {a: int}, outputs: {a: int}", "both an input and an output"),
        ("inputs: {_a: int}", "it begins with `_`"),
        ("inputs: {a.b: int}", "cannot name a port"),
        ("inputs: {flow: float}, units: {flwo: L}", "did you mean 'flow'"),
        ("inputs: {}, public: {litres: float}", "name at least one of its `resolutions`"),
        ("inputs: {}, resolutions: [a, a]", "named twice"),
        ("inputs: {mode: str}, resolutions: [a]", "cannot have a port called 'mode'"),
        ("image: pump, resolutions: {a: b}", "`resolutions` must be a list"),
        ("image: pump, comand: [a]", "did you mean 'command'"),
    ],
)
def test_a_wrong_declaration_is_refused_at_its_line(tmp_path, keys, complaint):
    (tmp_path / "s.yaml").write_text(f"entities:\n  pump: {{{keys}}}")
    with pytest.raises(InputError, match=f"s.yaml:2.*{re.escape(complaint)}"):
        load_scenario(str(tmp_path / "s.yaml"))


def test_setting_a_field_of_a_supplied_entity_says_where_that_is_done(tmp_path):
    (tmp_path / "s.yaml").write_text("entities: {pump: {inputs: {flow: float}}}")
    with pytest.raises(InputError, match=r"add `--set gain=\.\.\.` to its `cotick supply` command"):
        scenario = load_scenario(str(tmp_path / "s.yaml"), ["pump.gain=3"])
        scenario.build(scenario.settings)


def test_a_basic_model_may_have_ports_called_mode_and_public(tmp_path):
    (tmp_path / "s.yaml").write_text("entities: {pump: {inputs: {mode: str, public: bool}}}")
    scenario = load_scenario(str(tmp_path / "s.yaml"))
    assert scenario.build(scenario.settings).partition.entities() == ["pump"]


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"inputs": {"order": "any"}, "outputs": {"flow": "int"}}, ""),
        ({"inputs": {"order": "int"}}, "its 'order' is int, and the scenario declares float"),
        ({"outputs": {}}, "under `outputs` it has none, and the scenario declares flow"),
        ({"units": {}}, "under `units` it has {}, and the scenario declares {'flow': 'L'}"),
        ({"listens": True}, "under `listens` it has True, and the scenario declares False"),
    ],
)
def test_a_host_is_held_to_the_declaration(change, difference):
    declared = Declaration({"order": "float"}, {"flow": "float"}, {"flow": "L"}, ("a",), {}, False)
    assert disagreement(declared, declared._replace(**change)) == difference
