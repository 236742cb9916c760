"""Every random generator that a torch module may draw from, to seed, save and restore."""

import contextlib
import functools
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from solitaire_agents.workers.generators import kept_generators

# torch's functions that draw, besides those that are called with a `generator`.
_DRAWING = ("rand", "randn", "randint", "randperm", "normal", "normal_", "uniform_", "bernoulli")


class _Generator(NamedTuple):
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    seed: Callable[[int], object]


class Generators:
    """The global ones, that of a module's device, and any that its layers hold as attributes."""

    def __init__(self, module: torch.nn.Module | None = None) -> None:
        layers = () if module is None else module.modules()
        held = [it for layer in layers for it in vars(layer).values()]
        sources = [random, np.random, torch.default_generator, *held]
        self._all = [it for it in map(_as_generator, sources) if it is not None]
        # The device's comes last, since a run may go on with another.
        if module is not None and (device := next(module.parameters()).device).type != "cpu":
            self._all.append(_of_device(device))

    def seed(self, seed: int) -> None:
        for place, generator in enumerate(self._all):
            generator.seed(int(np.random.SeedSequence([seed, place]).generate_state(1)[0]))

    def state_dict(self) -> list[Any]:
        return [generator.get_state() for generator in self._all]

    def load_state_dict(self, states: list[Any]) -> None:
        for generator, state in zip(self._all, states, strict=False):
            generator.set_state(state)

    @contextlib.contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Seed them for the block alone."""
        before = self.state_dict()
        try:
            self.seed(seed)
            yield
        finally:
            self.load_state_dict(before)


def _as_generator(it: Any) -> _Generator | None:
    if it is random or type(it) is random.Random:
        return _Generator(it.getstate, it.setstate, it.seed)
    if it is np.random or isinstance(it, np.random.RandomState):
        return _Generator(functools.partial(it.get_state, legacy=False), it.set_state, it.seed)
    if isinstance(it, torch.Generator):
        return _Generator(it.get_state, it.set_state, it.manual_seed)
    if isinstance(it, np.random.Generator):
        bits = it.bit_generator
        set_state = functools.partial(setattr, bits, "state")
        return _Generator(
            lambda: bits.state, set_state, lambda seed: set_state(type(bits)(seed).state)
        )
    return None


def _of_device(device: torch.device) -> _Generator:
    backend = torch.get_device_module(device)
    return _Generator(
        lambda: backend.get_rng_state(device),
        lambda state: backend.set_rng_state(state, device),
        backend.manual_seed,
    )


@contextlib.contextmanager
def drawing_alone(seed: int) -> Iterator[None]:
    """For making first weights, which another thread's draws from torch must not change."""
    with kept_generators(), _OwnGenerator(seed):
        Generators().seed(seed)
        yield


class _OwnGenerator(TorchFunctionMode):
    """Gives this thread's draws a generator of their own."""

    def __init__(self, seed: int) -> None:
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        draws = "generator" in kwargs or getattr(func, "__name__", "") in _DRAWING
        if draws and kwargs.get("generator") is None and kwargs.get("device") is None:
            kwargs = kwargs | {"generator": self._generator}
        return func(*args, **kwargs)
