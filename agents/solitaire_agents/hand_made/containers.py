"""A hash table and a binary heap, each in an array."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import kernel

Slots: TypeAlias = NDArray[Any]
Heap: TypeAlias = NDArray[Any]  # Least priority first.

SLOT = np.dtype([("key", np.uint64), ("node_after", np.int32)])  # 0 marks a free slot.
SLOTS_PER_KEY = 2  # A hash table stays quick while it is half empty.
ENTRY = np.dtype([("priority", np.float32), ("node", np.int32)])
_HALF_WORD = np.uint64(32)


@kernel
def find_slot(slots: Slots, key: np.uint64) -> Any:
    """The slot that holds a key or, if none does, the free slot where it belongs."""
    index = int(np.int64((key >> _HALF_WORD) * np.uint64(len(slots)) >> _HALF_WORD))
    while slots[index].node_after != 0 and slots[index].key != key:
        index = index + 1 if index + 1 < len(slots) else 0
    return slots[index]


@kernel
def enqueue(queue: Heap, size: int, priority: float, node: int) -> None:
    """Add a node to a heap of `size` entries."""
    place = size
    while place > 0 and queue[(place - 1) // 2].priority > priority:
        queue[place] = queue[(place - 1) // 2]
        place = (place - 1) // 2
    queue[place].priority = priority
    queue[place].node = node


@kernel
def dequeue(queue: Heap, size: int) -> int:
    """Take the first node from a heap of `size` entries."""
    first = queue[0].node
    last = size - 1
    hole = 0
    # Sink the hole to the bottom, which takes one comparison a level, and refill it from there.
    while 2 * hole + 2 <= last:
        child = 2 * hole + 1
        child += queue[child + 1].priority < queue[child].priority
        queue[hole] = queue[child]
        hole = child
    enqueue(queue, hole, queue[last].priority, queue[last].node)
    return int(first)
