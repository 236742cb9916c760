"""A binary heap in an array, least priority first."""

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.records import Records


@kernel
def enqueue(queue: Records, size: int, priority: float, node: int) -> None:
    """Add a node to a heap of `size` entries."""
    place = size
    while place > 0 and queue[(place - 1) // 2].priority > priority:
        queue[place] = queue[(place - 1) // 2]
        place = (place - 1) // 2
    queue[place].priority = priority
    queue[place].node = node


@kernel
def dequeue(queue: Records, size: int) -> int:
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
