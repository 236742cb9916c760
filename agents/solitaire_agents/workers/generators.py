"""The global random generators, which belong to the caller."""

import contextlib
import random
import sys
from collections.abc import Iterator

import numpy as np


@contextlib.contextmanager
def kept_generators() -> Iterator[None]:
    """Leave the generators of `random`, NumPy and torch as they were, however the block ends."""
    with contextlib.ExitStack() as undoing:
        undoing.callback(random.setstate, random.getstate())
        undoing.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        # A caller who has not imported torch, or not started CUDA, has drawn nothing from it.
        if torch := sys.modules.get("torch"):
            undoing.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                undoing.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        yield
