"""Shapes with which a model draws itself on the live page and in the report. A drawing is only data.

x runs to the right and y upwards. The members of one network share a unit of length, and coordinates are
rounded to a thousandth of it. Colours are written as in CSS.

A shape's `name` has these uses:

- The page shows it under the pointer.
- A box, circle or label with the same name in two frames moves smoothly between them.
- Messages from and to the part of the entity with that name are drawn at the shape.
- The viewer can follow a box or a circle by its name, even into another entity's scene.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self, TypeAlias

Point: TypeAlias = tuple[float, float]


class Line(NamedTuple):
    """A line through two or more points."""

    points: Sequence[Point]
    width: float = 0.0  # never drawn thinner than a pixel
    colour: str = "gray"
    name: str = ""
    dashed: bool = False


class Area(NamedTuple):
    """A filled polygon."""

    points: Sequence[Point]  # its corners
    colour: str = "lightgray"
    name: str = ""


class Outline(NamedTuple):
    """The area that a model stands for. It is coloured by the entity's mode, and a click selects it."""

    points: Sequence[Point]  # its corners

    @classmethod
    def around(cls, points: Iterable[Point]) -> Self:
        """The convex hull of the points, by Andrew's monotone chain."""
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
    """A filled rectangle that can be rotated, such as a vehicle."""

    at: Point  # its centre
    length: float
    width: float
    angle_deg: float = 0.0  # of its length, anticlockwise from the x axis
    colour: str = "steelblue"
    name: str = ""


class Circle(NamedTuple):
    """A filled circle."""

    at: Point  # its centre
    radius: float
    colour: str = "steelblue"
    name: str = ""


class Label(NamedTuple):
    """A text whose size does not change with the zoom."""

    at: Point  # its centre
    text: str
    colour: str = "dimgray"
    name: str = ""


class Tint(NamedTuple):
    """Gives the scenery's shapes of this name another colour, for one frame."""

    name: str
    colour: str


class Legend(NamedTuple):
    """An entry of the legend, which says what a colour means."""

    colour: str
    text: str


class Focus(NamedTuple):
    """The rectangle that the page shows first. Without a `Focus`, it shows the whole drawing."""

    corner: Point
    opposite: Point  # the corner diagonally across from `corner`


Shape: TypeAlias = Line | Area | Outline | Box | Circle | Label | Tint | Legend | Focus


class Drawable:
    """A mixin that gives a model a picture. Later shapes cover earlier ones.

    Both methods run in the coordinator, which may skip frames. They must not change the model. They may read
    `path` and the `Final` fields.
    """

    def scenery(self) -> Iterable[Shape]:
        """Returns the shapes that never change.

        It is called once, on models that are not inside an entity.
        """
        return ()

    def scene(self) -> Iterable[Shape]:
        """Returns an entity's moving shapes. It may also read `mode`, `public` and `now`."""
        return ()
