"""A space of prompts that survives the shared memory of Gymnasium's async vector env.

That env reads its shared memory once, before any worker has written to it, and gives out deep
copies of what it read. Arrays are views and stay current. Gymnasium's own texts do not.
"""

import multiprocessing
from collections.abc import Sequence
from typing import Any

from gymnasium.spaces import Text
from gymnasium.vector import utils


class PromptSpace(Text):
    """A `Text` of ASCII characters."""


class _SharedPrompts(Sequence[str]):
    """A view of the workers' latest prompts. Its deep copy is a plain tuple."""

    def __init__(self, buffers: list[Any]) -> None:
        self._buffers = buffers

    def __len__(self) -> int:
        return len(self._buffers)

    def __getitem__(self, index: Any) -> Any:
        return tuple(buffer.value.decode() for buffer in self._buffers)[index]

    def __deepcopy__(self, memo: object) -> Any:
        return self[:]


@utils.create_shared_memory.register(PromptSpace)
def _create(space: PromptSpace, n: int = 1, ctx: Any = multiprocessing) -> list[Any]:
    return [ctx.Array("c", space.max_length) for _ in range(n)]


@utils.write_to_shared_memory.register(PromptSpace)
def _write(space: PromptSpace, index: int, prompt: str, buffers: list[Any]) -> None:
    buffers[index].value = prompt.encode()


@utils.read_from_shared_memory.register(PromptSpace)
def _read(space: PromptSpace, buffers: list[Any], n: int = 1) -> Any:
    return _SharedPrompts(buffers)
