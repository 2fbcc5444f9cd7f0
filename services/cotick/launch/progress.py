"""Progress bars. Each is drawn by a thread that only reads the time, so that a step pays nothing for it."""

import contextlib
import html
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Final

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from cotick.coordinator.run_controller import RunController
from cotick.monitor.page.times import readable
from cotick_protocol.time import to_seconds

_REDRAW_S: Final = 0.1


@contextlib.contextmanager
def notebook_bar(controller: RunController) -> Iterator[None]:
    display, until_ns = sys.modules["IPython.display"], controller.manifest.until_ns
    name = html.escape(controller.manifest.name)

    def picture() -> object:
        time_s = controller.simulation.time
        share = f' value="{time_s / to_seconds(until_ns):.4f}"' if until_ns else ""
        end = "" if until_ns is None else f" of {readable(to_seconds(until_ns))}"
        return display.HTML(f"{name} <progress{share}></progress> {_rounded(time_s)}{end}")

    shown = display.display(picture(), display_id=True)
    try:
        with _repeated(lambda: shown.update(picture()), 2 * _REDRAW_S):
            yield
    finally:
        shown.update(picture())


@contextlib.contextmanager
def _repeated(draw: Callable[[], object], period_s: float) -> Iterator[Callable[[], None]]:
    """Draws in a thread until the block ends. It yields a function that ends the drawing sooner."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(period_s):
            draw()

    def stop() -> None:
        done.set()
        drawer.join()

    drawer = threading.Thread(target=repeat, name="cotick-progress", daemon=True)
    drawer.start()
    try:
        yield stop
    finally:
        stop()


def _rounded(time_s: float) -> str:
    return readable(round(time_s, 1 if time_s < 600 else 0))


@contextlib.contextmanager
def terminal_bar(controller: RunController) -> Iterator[None]:
    until_ns = controller.manifest.until_ns
    end = "" if until_ns is None else f" of {readable(to_seconds(until_ns))}"
    # What a model prints passes through this console, and must come out as it was written.
    as_written = Console(
        file=sys.stderr, force_jupyter=False, markup=False, emoji=False, highlight=False, soft_wrap=True
    )
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[time]}" + end),
        TimeElapsedColumn(),
        console=as_written,
        auto_refresh=False,
        redirect_stdout=False,
    )
    task = progress.add_task(controller.manifest.name, total=until_ns and to_seconds(until_ns), time="")

    def update(*, refresh: bool) -> None:
        time_s = controller.simulation.time
        progress.update(task, completed=time_s, time=_rounded(time_s), refresh=refresh)

    def make_way() -> None:
        stop_drawing()
        prints_above_bar = sys.stdout is sys.stderr
        progress.stop()
        if prints_above_bar:  # rich restores standard error alone, and its proxy ends each prompt's line
            sys.stdout = sys.stderr

    with progress, _before_a_breakpoint(make_way):
        try:
            with _repeated(lambda: update(refresh=True), _REDRAW_S) as stop_drawing:
                yield
        finally:
            update(refresh=False)
            if controller.first_tag_at is None:
                progress.remove_task(task)


@contextlib.contextmanager
def _before_a_breakpoint(make_way: Callable[[], None]) -> Iterator[None]:
    """Or the progress bar would be drawn over the debugger's prompt."""
    earlier = sys.breakpointhook

    def hook() -> None:
        import pdb

        make_way()
        pdb.Pdb(nosigint=True).set_trace(sys._getframe(1))

    if earlier is sys.__breakpointhook__ and not os.environ.get("PYTHONBREAKPOINT"):
        sys.breakpointhook = hook
    try:
        yield
    finally:
        sys.breakpointhook = earlier
