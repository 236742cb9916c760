"""Random streams that we do not own: to seed, to save, and to leave as we found them."""

import contextlib
import functools
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Stream(NamedTuple):
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    seed: Callable[[int], object]


class Streams:
    """Those of `random`, NumPy and torch on the CPU, and any others that it is given."""

    def __init__(self, others: Iterable[Stream] = ()) -> None:
        self._all = [*global_streams(), *others]

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Leave them as they were, however the block ends."""
        with contextlib.ExitStack() as undoing:
            for stream in self._all:
                undoing.callback(stream.set_state, stream.get_state())
            yield

    @contextlib.contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Seed them for the block alone."""
        with self.kept():
            seed_all(self._all, seed)
            yield


@contextlib.contextmanager
def kept_streams() -> Iterator[None]:
    """The global ones belong to the caller, those of any GPUs that are in use too."""
    torch = sys.modules.get("torch")
    gpus = range(torch.cuda.device_count()) if torch and torch.cuda.is_initialized() else ()
    with Streams(device_stream(f"cuda:{gpu}") for gpu in gpus).kept():
        yield


def seed_all(streams: Iterable[Stream], *entropy: int) -> None:
    for place, stream in enumerate(streams):
        stream.seed(int(np.random.SeedSequence([*entropy, place]).generate_state(1)[0]))


def global_streams() -> list[Stream]:
    # A caller who has not imported torch has drawn nothing from it.
    torch = sys.modules.get("torch")
    return streams_among([random, np.random, torch and torch.default_generator])


def device_stream(name: str) -> Stream:
    torch = sys.modules["torch"]
    device = torch.device(name)
    backend = torch.get_device_module(device)

    def set_state(state: Any) -> None:
        backend.set_rng_state(state, device)

    def seed(seed: int) -> None:  # The backend's own would seed its current device, not this one.
        set_state(torch.Generator(device).manual_seed(seed).get_state())

    return Stream(functools.partial(backend.get_rng_state, device), set_state, seed)


def streams_held_by(holders: Iterable[object]) -> list[Stream]:
    return streams_among(it for holder in holders for it in vars(holder).values())


def streams_among(things: Iterable[object]) -> list[Stream]:
    return [stream for stream in map(as_stream, things) if stream is not None]


def as_stream(it: Any) -> Stream | None:
    torch = sys.modules.get("torch")
    if it is random or type(it) is random.Random:
        return Stream(it.getstate, it.setstate, it.seed)
    if it is np.random or isinstance(it, np.random.RandomState):
        return Stream(functools.partial(it.get_state, legacy=False), it.set_state, it.seed)
    if torch and isinstance(it, torch.Generator):
        return Stream(it.get_state, it.set_state, it.manual_seed)
    if isinstance(it, np.random.Generator):
        bits = it.bit_generator
        set_state = functools.partial(setattr, bits, "state")
        return Stream(lambda: bits.state, set_state, lambda seed: set_state(type(bits)(seed).state))
    return None
