"""How a model draws itself on the live page and in the report. A drawing is data, and nothing else.

x runs to the right and y upwards, in a unit that the members of one network share, and is kept to a
thousandth of it. Colours are as in CSS. A `name` shows under the pointer, lets a box, circle or label glide
from one frame to the next, and is where the messages from and to that part of the entity are drawn. The
reader can follow a box or a circle by its name, from one entity's scene into another's.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self, TypeAlias

Point: TypeAlias = tuple[float, float]


class Line(NamedTuple):
    points: Sequence[Point]
    width: float = 0.0  # never drawn thinner than a pixel
    colour: str = "gray"
    name: str = ""
    dashed: bool = False


class Area(NamedTuple):
    points: Sequence[Point]  # its corners
    colour: str = "lightgray"
    name: str = ""


class Outline(NamedTuple):
    """The ground that a model stands for. It has the colour of the entity's mode, and a click chooses it."""

    points: Sequence[Point]  # its corners

    @classmethod
    def around(cls, points: Iterable[Point]) -> Self:
        """Their convex hull, by Andrew's monotone chain."""
        ordered = sorted(set(points))
        return cls([*_turning_left(ordered)[:-1], *_turning_left(ordered[::-1])[:-1]] or ordered)


def _turning_left(points: Iterable[Point]) -> list[Point]:
    chain: list[Point] = []
    for x, y in points:
        while len(chain) > 1:
            (x0, y0), (x1, y1) = chain[-2:]
            if (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0):
                break
            chain.pop()
        chain.append((x, y))
    return chain


class Box(NamedTuple):
    at: Point  # its centre
    length: float
    width: float
    angle_deg: float = 0.0  # of its length, anticlockwise from the x axis
    colour: str = "steelblue"
    name: str = ""


class Circle(NamedTuple):
    at: Point
    radius: float
    colour: str = "steelblue"
    name: str = ""


class Label(NamedTuple):
    at: Point  # its centre; its size does not change with the zoom
    text: str
    colour: str = "dimgray"
    name: str = ""


class Tint(NamedTuple):
    """Gives the scenery's shapes of this name another colour, for one frame."""

    name: str
    colour: str


class Legend(NamedTuple):
    """Says what a colour means."""

    colour: str
    text: str


class Focus(NamedTuple):
    """The part that is shown at first, by two opposite corners. Without one, all is shown."""

    corner: Point
    opposite: Point


Shape: TypeAlias = Line | Area | Outline | Box | Circle | Label | Tint | Legend | Focus


class Drawable:
    """Mixed into a model, its picture. Later shapes cover earlier ones.

    Both methods run in the coordinator, as seldom as it likes, and must change nothing. They may read
    `path` and the Final fields.
    """

    def scenery(self) -> Iterable[Shape]:
        """What never changes. It is asked for once, of any model that is not a part of an entity."""
        return ()

    def scene(self) -> Iterable[Shape]:
        """An entity's moving parts, from the `mode`, `public` and `now` of one of its `state` records."""
        return ()
