"""How the city rounds, and what it calls an array.

Only routing, teaching and the lab need numpy. It is slow to import, so the modules that every run loads
import it where they use it.
"""

from math import floor
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats: TypeAlias = NDArray[np.float64]
else:
    Floats = Any


def hundredths(number: float) -> float:
    """`round(number, 2)` takes several times as long."""
    return floor(number * 100.0 + 0.5) / 100


def thousandths(number: float) -> float:
    """SUMO counts its time in milliseconds."""
    return floor(number * 1000.0 + 0.5) / 1000
