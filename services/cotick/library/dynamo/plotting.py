"""Draws PLOT cards with Matplotlib, a panel for each card of each run."""

from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Final

from cotick import InputError
from cotick.errors import suggestion
from cotick.extras import require_extra
from cotick.library.dynamo.program import Curves, Program
from cotick.library.dynamo.simulation import Simulation
from cotick.library.dynamo.terms import TIME, Key

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PANELS: Final = 100

_FORMATS: Final = (".png", ".svg", ".pdf")
_WIDTH_INCHES, _PANEL_INCHES = 11, 3.6


class Panel:
    def __init__(self, program: Program, scales: list[Curves]) -> None:
        self.program, self.scales = program, scales
        keys = [TIME, *(key for scale in scales for key in scale.keys)]
        self.series: dict[Key, array[float]] = {key: array("d") for key in keys}

    def note(self, simulation: Simulation) -> None:
        for key, values in self.series.items():
            values.append(simulation[key])

    def draw(self, axes: "Axes") -> None:
        """Several scales each span the panel, as on a line printer, and the legend gives their ends."""
        is_shared = len(self.scales) > 1
        for scale in self.scales:
            low, high = self._ends(scale)
            for key in scale.keys:
                label, values = self.program.label(key).replace("$", r"\$"), list(self.series[key])
                if is_shared:
                    label += f"  {low:.4g} to {high:.4g}"
                    values = [100 * (value - low) / (high - low) for value in values]
                axes.plot(self.series[TIME], values, label=label)
            if is_shared or (scale.low, scale.high) != (None, None):
                axes.set_ylim(*((0, 100) if is_shared else (low, high)))
        axes.set_title(self.program.name, parse_math=False)
        axes.set(xlabel="TIME", ylabel="% of each scale" if is_shared else "", xmargin=0)
        axes.grid(alpha=0.3)
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)

    def _ends(self, scale: Curves) -> tuple[float, float]:
        low = min(min(self.series[key]) for key in scale.keys) if scale.low is None else scale.low
        high = max(max(self.series[key]) for key in scale.keys) if scale.high is None else scale.high
        margin = 0 if low != high else abs(low) / 10 or 1
        return low - margin, high + margin


def check_possible(path: Path, panels: int) -> None:
    """Checks the plot's options before anything runs."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--plot cannot write {path.name!r:.80}; {suggestion(path.suffix, _FORMATS)}")
    if not 0 < panels <= MAX_PANELS:
        too_many = f"--plot draws up to {MAX_PANELS} panels, not {panels}; choose a run with --run"
        raise InputError(too_many if panels else "there is no PLOT card; choose the curves with --vars")
    require_extra("matplotlib")


def draw(panels: Sequence[Panel], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    height = _PANEL_INCHES * len(panels)
    figure = Figure(figsize=(_WIDTH_INCHES, height))
    figure.subplots_adjust(left=0.08, right=0.75, bottom=0.55 / height, top=1 - 0.4 / height, hspace=0.36)
    for panel, axes in zip(panels, figure.subplots(len(panels), squeeze=False).flat, strict=True):
        panel.draw(axes)
    try:
        with rc_context({"svg.fonttype": "none"}):  # text stays text, in any script
            figure.savefig(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
