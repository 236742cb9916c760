"""The decorators that compile a function, with a disk cache that cannot go stale."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])

_ENGINE = Path(__file__).parent
_SHARED_FOLDERS = (_ENGINE.with_name("rules"), _ENGINE)


def kernel(function: Function) -> Function:
    """Compile a function that makes no arrays, and so needs no reference counting.

    It may use kernels and constants from the rules, the engine, and any folder of its own package
    that holds kernels.
    """
    return _compile(function, allocates=False)


def allocating_kernel(function: Function) -> Function:
    """Like `kernel`, for a function that makes arrays."""
    return _compile(function, allocates=True)


def _compile(function: Function, allocates: bool) -> Function:
    """Give Python a cached entry point, and other kernels a bare copy, which compiles faster."""
    options = {"error_model": "numpy", "_nrt": allocates, "no_cfunc_wrapper": True}

    @functools.cache
    def entry_point() -> Any:
        try:
            return numba.njit(function, nogil=True, cache=True, **options)
        except RuntimeError:  # No cache folder is writable.
            return numba.njit(function, nogil=True, **options)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return entry_point()(*arguments, **keywords)

    in_kernels = overload(call, jit_options=options | {"forceinline": True}, strict=False)
    in_kernels(lambda *types, **keyword_types: function)
    # numba watches only a function's own file, and names its cache after the function. A digest in
    # that name makes it notice a change to a callee or a constant too.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parents[1])
    return cast(Function, call)


@functools.cache
def _digest(package: Path) -> str:
    """A digest of the rules, the engine, and each folder of the package that holds kernels."""
    folders = {file.parent for file in package.glob("*/*.py") if b"@kernel" in file.read_bytes()}
    digest = hashlib.sha256()
    for folder in (*_SHARED_FOLDERS, *sorted(folders)):
        for source in sorted(folder.glob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:10]
