"""Makes glibc's allocator keep the memory of a large frame for the next one.

By default glibc returns large blocks to the system when they are freed. Each copy of the next frame then
causes a page fault for every 4 KiB, which takes several times as long as the copy.
"""

import ctypes
import sys
from functools import cache
from typing import Final

_M_TRIM_THRESHOLD: Final = -1
_M_MMAP_THRESHOLD: Final = -3
_KEPT_BYTES: Final = 128 * 2**20
_LARGEST_BLOCK_BYTES: Final = 32 * 2**20  # the most that glibc allows

# The same settings for another program, such as Mosquitto. Other allocators ignore them.
KEEP_FREED_MEMORY: Final = {
    "MALLOC_TRIM_THRESHOLD_": str(_KEPT_BYTES),
    "MALLOC_MMAP_THRESHOLD_": str(_LARGEST_BLOCK_BYTES),
}


@cache
def keep_freed_memory() -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_BLOCK_BYTES)
