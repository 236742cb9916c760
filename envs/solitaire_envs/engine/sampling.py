"""Uniform random actions under a batch of masks."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.errors import InputError

_FLAGS_PER_WORD = 8
_LOW_BITS = np.uint64(0x0101010101010101)  # Multiplying by this sums a word's bytes in the top one.
_TOP_BYTE_SHIFT = np.uint64(56)


def sample_actions(masks: ArrayLike, rng: np.random.Generator) -> NDArray[np.int64]:
    """One uniform legal action for each row of `masks`, which hold bools, or zeros and ones."""
    flags = np.asarray(masks)
    if flags.ndim == 0 or flags.shape[-1] == 0:
        raise InputError("masks must have shape (envs, actions)")
    if flags.dtype not in (np.int8, np.bool_):
        flags = flags != 0
    rows = np.ascontiguousarray(flags).view(np.int8).reshape(-1, flags.shape[-1])
    if spare := -rows.shape[1] % _FLAGS_PER_WORD:
        rows = np.pad(rows, [(0, 0), (0, spare)])
    actions = np.empty(len(rows), np.int64)
    words = rows.view(np.uint64)
    totals = np.empty(words.shape[1], np.int32)
    bad_row = _sample(rows, words, rng.random(len(rows)), totals, actions)
    if bad_row >= 0:
        raise InputError(f"mask {bad_row} must hold only 0 and 1, and allow at least one action")
    return actions.reshape(flags.shape[:-1])


@kernel
def _sample(
    rows: NDArray[np.int8],
    words: NDArray[np.uint64],
    uniforms: NDArray[np.float64],
    totals: NDArray[np.int32],
    actions: NDArray[np.int64],
) -> int:
    """Fill `actions`, reading eight flags at a time. Return the first bad row, or -1.

    `totals` is scratch: how many of a row's flags are set before each of its words.
    """
    for row in range(len(rows)):
        allowed = 0
        all_bits = np.uint64(0)
        for index in range(words.shape[1]):
            word = words[row, index]
            totals[index] = allowed
            allowed += _count_flags(word)
            all_bits |= word
        if allowed == 0 or all_bits & ~_LOW_BITS:
            return row
        actions[row] = _find_flag(rows[row], totals, int(uniforms[row] * allowed))
    return -1


@kernel
def _find_flag(flags: NDArray[np.int8], totals: NDArray[np.int32], skip: int) -> int:
    """The index of the flag that has `skip` set flags before it, found without branching."""
    word = -1
    for index in range(len(totals)):
        word += totals[index] <= skip
    skip -= totals[word]
    found = first = word * _FLAGS_PER_WORD
    for place in range(_FLAGS_PER_WORD):
        skip -= flags[np.uint64(first + place)]
        found += skip >= 0
    return found


@kernel
def _count_flags(word: np.uint64) -> int:
    return np.int64((word * _LOW_BITS) >> _TOP_BYTE_SHIFT)  # type: ignore[return-value]
