"""Uniform random actions under a batch of masks."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_envs.engine.compiling import compiled, kernel
from solitaire_envs.engine.machine import (
    WORD_BITS,
    count_bits,
    lowest_bit,
    shifted_down,
    which_of_64,
)
from solitaire_envs.engine.records import Actions
from solitaire_envs.errors import InputError, as_array

_USUAL_SKIP = 5
_MASK_DIMENSIONS = 2
_NO_FLAG = 2
_BYTE = np.dtype(np.int8)
_GENERATORS = (np.random.Generator, np.random.RandomState)


def sample_actions(masks: ArrayLike, rng: np.random.Generator) -> Actions:
    """One uniform legal action for each row of `masks`, which hold bools, or zeros and ones."""
    flags = as_array("masks", masks)
    if flags.ndim == 0 or flags.shape[-1] == 0 or flags.dtype.kind not in "biuf":
        raise InputError("masks must be numbers or bools, of shape (envs, actions)")
    if not isinstance(rng, _GENERATORS):
        raise InputError(f"rng must be a NumPy Generator, not {rng!r}")
    if flags.ndim != _MASK_DIMENSIONS:
        return sample_actions(flags.reshape(-1, flags.shape[-1]), rng).reshape(flags.shape[:-1])
    rows = _as_bytes(flags)
    count, width = rows.shape
    actions, words = np.empty(count, np.int64), np.empty(-(-width // WORD_BITS), np.int64)
    bad_row = compiled(_sample)(rows, rng.random(count), words, actions)
    if bad_row >= 0:
        raise InputError(f"mask {bad_row} must hold only 0 and 1, and allow at least one action")
    return actions


def _as_bytes(flags: NDArray[Any]) -> NDArray[np.int8]:
    """Rows of a word or more, in which anything that was not 0 or 1 still is not."""
    if flags.itemsize > 1:
        flags = np.where((flags == 0) | (flags == 1), flags, _NO_FLAG).astype(_BYTE)
    if flags.shape[1] < WORD_BITS:
        flags = np.pad(flags, [(0, 0), (0, WORD_BITS - flags.shape[1])])
    rows = np.ascontiguousarray(flags)
    return rows if rows.dtype is _BYTE else rows.view(_BYTE)


@kernel
def _sample(
    rows: NDArray[np.int8],
    uniforms: NDArray[np.float64],
    words: NDArray[np.int64],
    actions: Actions,
) -> int:
    """Fill `actions`, and return the first bad row or -1. `words` is scratch for a row's bits."""
    last_word, last_start = len(words) - 1, rows.shape[1] - WORD_BITS
    for row in range(len(rows)):
        flags = rows[row]
        last_ones = which_of_64(flags, last_start, 0, 1)  # These may overlap the word before.
        words[last_word] = shifted_down(last_ones, last_word * WORD_BITS - last_start)
        allowed, are_flags = count_bits(words[last_word]), which_of_64(flags, last_start, -1, 1)
        for word in range(last_word):
            are_flags &= which_of_64(flags, word * WORD_BITS, -1, 1)
            words[word] = ones = which_of_64(flags, word * WORD_BITS, 0, 1)
            allowed += count_bits(ones)
        if allowed == 0 or are_flags != -1:
            return row
        actions[row] = _find_bit(words, int(uniforms[row] * allowed))
    return -1


@kernel
def _find_bit(words: NDArray[np.int64], skip: int) -> int:
    """The index of the bit that has `skip` set bits before it. A branch here would be a toss-up."""
    word, left = 0, skip
    for index in range(len(words) - 1):
        skip -= count_bits(words[index])
        word += skip >= 0
        left = skip if skip >= 0 else left
    bits = words[word]
    for _ in range(_USUAL_SKIP):
        bits &= bits - (left > 0)
        left -= 1
    for _ in range(left):
        bits &= bits - 1
    return int(word * WORD_BITS + lowest_bit(bits))
