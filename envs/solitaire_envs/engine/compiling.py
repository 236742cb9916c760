"""The decorator that compiles a function, with a disk cache that cannot go stale."""

import functools
import logging
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np
from numba.core import event

from solitaire_envs.engine.caching import KernelCache
from solitaire_envs.engine.numba_internals import callable_in_kernels, entry_point

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILING = "Compiling. This happens once, and takes some seconds: later runs load it from a cache."

_caches: dict[Any, KernelCache] = {}
_entry_points: dict[Any, Any] = {}
_log = logging.getLogger("solitaire_envs")


def kernel(function: Function) -> Function:
    """Compile a function, for Python and for other kernels to call.

    It makes no arrays, and its computed indices are never negative. It may use kernels and
    constants from the rules, the engine, and any folder of its own package that holds kernels.
    """

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(call)(*arguments)

    _caches[call] = KernelCache(function)
    callable_in_kernels(call, lambda *_: function)
    return cast(Function, call)


def kernel_for_array(kernels: Mapping[tuple[type, int], Callable[..., None]]) -> Any:
    """Stands for one of `kernels`, by the element type and dimensions of its last argument.

    The choice is made while compiling, so the others cost nothing.
    """

    def choose(*types: Any) -> Any:
        array = types[-1]
        return kernels[np.dtype(str(array.dtype)).type, array.ndim].__wrapped__  # type: ignore[attr-defined]

    @functools.wraps(next(iter(kernels.values())))
    def name(*_: Any) -> None:
        raise TypeError("only a kernel can call this")

    callable_in_kernels(name, choose)
    return name


@functools.cache
def compiled(call: Any) -> Any:
    """A kernel's entry point, which a hot loop may call directly."""
    # Threads that get here at once must share one entry point, or each would compile.
    return _entry_points.setdefault(call, entry_point(call.__wrapped__, _caches[call]))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Logs the first of our kernels that the cache does not hold."""

    has_spoken = False
    under_way = 0

    def on_start(self, started: Any) -> None:
        self.under_way += 1
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("solitaire_") and not self.has_spoken:
            self.has_spoken = True
            _log.info(COMPILING)

    def on_end(self, _: object) -> None:
        self.under_way -= 1


def is_compiling() -> bool:
    return _announcer.under_way > 0


_announcer = _Announcer()
event.register("numba:compile", _announcer)
