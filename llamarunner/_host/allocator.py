"""Has the C library's allocator read now the files that it would read later."""

import contextlib
import ctypes
import os
import threading

from . import IS_LINUX

_M_ARENA_MAX = -8
_ARENAS_PER_CPU = 8
# Each below the size that malloc maps alone, and together nearly a thread's whole heap.
_BLOCK_BYTES, _BLOCK_COUNT = 100_000, 640


def _shrink_a_heap(libc: ctypes.CDLL) -> None:
    libc.malloc.restype = ctypes.c_void_p
    blocks = [0] * _BLOCK_COUNT  # a list that grew would pin the heap's top
    for index in range(_BLOCK_COUNT):
        blocks[index] = libc.malloc(_BLOCK_BYTES)
    for block in blocks:
        libc.free(ctypes.c_void_p(block))


def settle_malloc() -> None:
    """glibc reads /sys for its ninth arena, and /proc when a thread's heap first shrinks."""
    if not IS_LINUX or not hasattr(libc := ctypes.CDLL(None), "gnu_get_libc_version"):
        return
    if not os.getenv("MALLOC_ARENA_MAX") and "arena_max" not in os.getenv("GLIBC_TUNABLES", ""):
        libc.mallopt(_M_ARENA_MAX, _ARENAS_PER_CPU * (os.cpu_count() or 1))  # its own default
    with contextlib.suppress(RuntimeError):  # no thread can be started
        thread = threading.Thread(target=_shrink_a_heap, args=[libc])
        thread.start()
        thread.join()
