"""Seeding, saving and restoring random number generators, whichever library they are from."""

import contextlib
import functools
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Rng(NamedTuple):
    """One interface to a generator of Python, NumPy or torch."""

    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    seed: Callable[[int], object]


@contextlib.contextmanager
def fork_rng(seed: int | None = None, others: Iterable[Rng] = ()) -> Iterator[None]:
    """Restore the global generators, and `others`, when the block ends. `seed` seeds them for it.

    It is `torch.random.fork_rng`, but for Python's and NumPy's generators too.
    """
    rngs = [*global_rngs(), *others]
    torch = sys.modules.get("torch")
    gpus = range(torch.cuda.device_count()) if torch and torch.cuda.is_initialized() else ()
    with contextlib.ExitStack() as undoing:
        for rng in [*rngs, *(device_rng(f"cuda:{gpu}") for gpu in gpus)]:
            undoing.callback(rng.set_state, rng.get_state())
        if seed is not None:
            seed_all(rngs, seed)
        yield


def seed_all(rngs: Iterable[Rng], *entropy: int) -> None:
    """Give each generator a seed of its own, derived from `entropy`."""
    for index, rng in enumerate(rngs):
        rng.seed(int(np.random.SeedSequence([*entropy, index]).generate_state(1)[0]))


def global_rngs() -> list[Rng]:
    # A caller who has not imported torch has drawn nothing from it.
    torch = sys.modules.get("torch")
    return rngs_among([random, np.random, torch and torch.default_generator])


def device_rng(name: str) -> Rng:
    """The default generator of a torch device, such as "cuda:1"."""
    torch = sys.modules["torch"]
    device = torch.device(name)
    backend = torch.get_device_module(device)

    def set_state(state: Any) -> None:
        backend.set_rng_state(state, device)

    def seed(seed: int) -> None:  # The backend's own would seed its current device, not this one.
        set_state(torch.Generator(device).manual_seed(seed).get_state())

    return Rng(functools.partial(backend.get_rng_state, device), set_state, seed)


def rngs_held_by(holders: Iterable[object]) -> list[Rng]:
    """The generators among the attributes of some objects."""
    return rngs_among(value for holder in holders for value in vars(holder).values())


def rngs_among(values: Iterable[object]) -> list[Rng]:
    return [rng for rng in map(as_rng, values) if rng is not None]


def as_rng(value: Any) -> Rng | None:
    torch = sys.modules.get("torch")
    if value is random or type(value) is random.Random:
        return Rng(value.getstate, value.setstate, value.seed)
    if value is np.random or isinstance(value, np.random.RandomState):
        return Rng(functools.partial(value.get_state, legacy=False), value.set_state, value.seed)
    if torch and isinstance(value, torch.Generator):
        return Rng(value.get_state, value.set_state, value.manual_seed)
    if isinstance(value, np.random.Generator):
        bits = value.bit_generator
        set_state = functools.partial(setattr, bits, "state")
        return Rng(lambda: bits.state, set_state, lambda seed: set_state(type(bits)(seed).state))
    return None
