"""FMI 2 and 3 co-simulation FMUs, through FMPy. docs/guides/fmi.md is the guide.

`archive`, `description` and `wiring` only read the file. `instance` alone runs its code, and `model`
keeps that on the run's clock.
"""

from cotick.library.fmi.model import Fmu

__all__ = ["Fmu"]
