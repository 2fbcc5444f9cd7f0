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
    name, done = html.escape(controller.manifest.name), threading.Event()

    def picture() -> object:
        time_s = controller.simulation.time
        share = f' value="{time_s / to_seconds(until_ns):.4f}"' if until_ns else ""
        end = "" if until_ns is None else f" of {readable(to_seconds(until_ns))}"
        return display.HTML(f"{name} <progress{share}></progress> {_rounded(time_s)}{end}")

    def draw() -> None:
        while not done.wait(2 * _REDRAW_S):
            shown.update(picture())

    shown = display.display(picture(), display_id=True)
    drawer = threading.Thread(target=draw, name="cotick-progress", daemon=True)
    drawer.start()
    try:
        yield
    finally:
        done.set()
        drawer.join()
        shown.update(picture())


def _rounded(time_s: float) -> str:
    return readable(round(time_s, 1 if time_s < 600 else 0))


@contextlib.contextmanager
def terminal_bar(controller: RunController) -> Iterator[None]:
    until_ns = controller.manifest.until_ns
    end = "" if until_ns is None else f" of {readable(to_seconds(until_ns))}"
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[time]}" + end),
        TimeElapsedColumn(),
        console=Console(file=sys.stderr, force_jupyter=False),
        auto_refresh=False,
        redirect_stdout=False,
    )
    task = progress.add_task(controller.manifest.name, total=until_ns and to_seconds(until_ns), time="")
    done = threading.Event()

    def update(*, refresh: bool) -> None:
        time_s = controller.simulation.time
        progress.update(task, completed=time_s, time=_rounded(time_s), refresh=refresh)

    def draw() -> None:
        while not done.wait(_REDRAW_S):
            update(refresh=True)

    def make_way() -> None:
        done.set()
        drawer.join()
        progress.stop()

    drawer = threading.Thread(target=draw, name="cotick-progress", daemon=True)
    with progress, _before_a_breakpoint(make_way):
        drawer.start()
        try:
            yield
        finally:
            done.set()
            drawer.join()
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
