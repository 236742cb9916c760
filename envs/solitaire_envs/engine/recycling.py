"""Large arrays whose memory is used again once nothing refers to them.

Memory that is new to a process costs more to touch than a step costs to compute.
"""

import functools
import math
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.machine import CACHE_LINE

_SMALL_BYTES = 1_000_000  # The allocator recycles anything smaller by itself.
_MOST_KEPT = 8
MOST_KEPT_BYTES = 200_000_000
_HEADROOM = 1.125  # So that a block also serves a slightly larger request.
_MOST_WASTE = 1.25


class Recycler:
    def __init__(self) -> None:
        self._lent: deque[tuple[memoryview, weakref.ref[NDArray[Any]]]] = deque(maxlen=_MOST_KEPT)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, ()

    def maker(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Callable[[], NDArray[Any]]:
        """`empty` for one shape, with no work of ours in the way of a small array."""
        is_small = math.prod(shape) * dtype.itemsize < _SMALL_BYTES
        return functools.partial(np.empty if is_small else self.empty, shape, dtype)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Like `np.empty`: the array is the caller's while it, or any view of it, lives."""
        count = math.prod(shape)
        size = count * dtype.itemsize
        if not _SMALL_BYTES <= size <= MOST_KEPT_BYTES / _HEADROOM:
            return np.empty(shape, dtype)
        with self._lock:
            block = self._free_block(size)
            # Made on a memoryview, this array is the base of every later view, so it dies last.
            flat = np.frombuffer(block, dtype, count)
            self._lent.append((block, weakref.ref(flat)))
            while sum(len(kept) for kept, _ in self._lent) > MOST_KEPT_BYTES:
                self._lent.popleft()
        return flat.reshape(shape)

    def _free_block(self, size: int) -> memoryview:
        for place, (block, user) in enumerate(self._lent):
            if user() is None and size <= len(block) <= size * _MOST_WASTE:
                del self._lent[place]
                return block
        padded = np.empty(int(size * _HEADROOM), np.uint8)
        return padded[-padded.ctypes.data % CACHE_LINE :].data
