"""Settings of glibc's allocator. With another C library, nothing changes."""

import ctypes

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # mallopt(3)
_SPARE = 4 * 1024 * 1024


def tune() -> None:
    """Keep enough spare memory for NumPy's temporary arrays, and no more.

    Left to adapt, glibc gives those back after each use, yet keeps the memory of large messages.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, _SPARE)
        mallopt(_TRIM_THRESHOLD, _SPARE)
        mallopt(_ARENA_MAX, 1)  # or each thread would have spare memory of its own
