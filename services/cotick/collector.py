"""Keeps Python's garbage collector from walking over every model, again and again, while they run."""

import atexit
import contextlib
import gc
import math
import os
import time
from collections.abc import Iterator
from typing import Final

# One tag of a large model makes and drops tens of thousands of tuples. Python's own 700 would have
# them promoted to the oldest generation, and so cause full collections, which double a run's time.
_YOUNG_OBJECTS: Final = 100_000
_MOST_SHARE_OF_TIME: Final = 0.05  # for freeing earlier runs

_next_collection_s = math.inf  # on the monotonic clock; there is nothing to free before the first run


@contextlib.contextmanager
def young_objects_spared() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], _YOUNG_OBJECTS), *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextlib.contextmanager
def seldom_collecting() -> Iterator[None]:
    had_frozen, pid = gc.get_freeze_count(), os.getpid()
    try:
        with young_objects_spared():
            yield
    finally:
        if not had_frozen and os.getpid() == pid:  # a fork would copy every page that it shares, only to exit
            gc.unfreeze()


def spare_what_is_built() -> None:
    """Within `seldom_collecting`: the models that have started will mostly live as long as the run."""
    _free_earlier_runs()
    gc.freeze()


def skip_collections_at_exit() -> None:
    """They take a second after a large run. Without them, a file that was left open may lose its buffer."""
    atexit.register(gc.freeze)


def _free_earlier_runs() -> None:
    """A freeze also freezes garbage and resets the collector's counts, so Python would never free it."""
    global _next_collection_s
    began_s = time.monotonic()
    if _next_collection_s == math.inf:
        _next_collection_s = began_s
    elif began_s >= _next_collection_s:
        gc.unfreeze()
        gc.collect()
        _next_collection_s = began_s + (time.monotonic() - began_s) / _MOST_SHARE_OF_TIME


def _forget_earlier_runs() -> None:
    """Their garbage is the parent's to free. A sweep would otherwise collect it again in every fork."""
    global _next_collection_s
    _next_collection_s = math.inf


os.register_at_fork(after_in_child=_forget_earlier_runs)
