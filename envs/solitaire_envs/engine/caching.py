"""Compiled kernels on disk. Whatever goes wrong in reading, locking or writing one, we compile.

This leans on numba's private parts, as numba_internals.py does.
"""

import contextlib
import hashlib
import logging
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, config, serialize
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir

from solitaire_envs.engine.sources import sources_of

LONGEST_WAIT = 60  # In seconds, for another process that is compiling the same kernel.

_OUR_FOLDER = "solitaire-rl"
_NAME_DIGITS = 20
_log = logging.getLogger("solitaire_envs")


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One kernel's entries, a signature in each. Make it while its module is being imported."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._file, self._name = Path(function.__code__.co_filename), function.__name__
        folders_deep = max(function.__module__.count(".") - 1, 1)
        self._sources = sources_of(self._file.parents[folders_deep])

    @contextlib.contextmanager
    def alone(self, signature: Any) -> Iterator[None]:
        """One process compiles a missing entry, and any others wait to load it."""
        with contextlib.ExitStack() as afterwards:
            with _going_on():
                if self._read(signature) is None and (folder := self._folders()[1]):
                    lock = filelock.FileLock(folder / f"{self._entry(signature)}.lock")
                    lock.acquire(LONGEST_WAIT)
                    afterwards.callback(_going_on()(lock.release))
            yield

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with _going_on():
            if code := self._read(signature):
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with _going_on():
            folder = self._folders()[1]
            if folder and not result.library.has_dynamic_globals:  # Those are addresses.
                entry, code = self._entry(signature), serialize.dumps(result._reduce())
                files = caching.IndexDataCacheFile(str(folder), entry, None)
                files.flush()  # Or saving would read the old index, which may be broken.
                files.save(entry, (_checksum(entry, code), code))

    def _read(self, signature: Any) -> bytes | None:
        entry = self._entry(signature)
        for folder in self._folders()[0]:
            with _going_on():
                stored = caching.IndexDataCacheFile(str(folder), entry, None).load(entry)
                # Damaged machine code would load without a complaint.
                if stored and stored[0] == _checksum(entry, stored[1]):
                    return bytes(stored[1])
        return None

    def _entry(self, signature: Any) -> str:
        """A name for all that decides the machine code."""
        versions = sys.implementation.cache_tag, *(it.__version__ for it in (numba, llvmlite, np))
        machine = cpu_target.target_context.codegen().magic_tuple()
        settings = config.BOUNDSCHECK, int(config.OPT), config.DEBUGINFO_DEFAULT
        code = self._sources.digest, self._file.parent.name, [str(kind) for kind in signature]
        digest = hashlib.sha256(repr((versions, machine, settings, code)).encode()).hexdigest()
        return f"{self._file.stem}.{self._name}-{digest[:_NAME_DIGITS]}"

    def _folders(self) -> tuple[list[Path], Path | None]:
        """Those to read, and the first that can be written, which ends the search."""
        if not self._sources.cover(self._file):
            return [], None
        folders = [self._file.with_name("__pycache__"), Path(user_cache_dir("numba"), _OUR_FOLDER)]
        if config.CACHE_DIR:
            folders.insert(0, Path(config.CACHE_DIR, _OUR_FOLDER))
        for count, folder in enumerate(folders, 1):
            with _going_on():
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                return folders[:count], folder
        return folders, None


def _checksum(entry: str, code: bytes) -> bytes:
    return hashlib.sha256(entry.encode() + code).digest()


@contextlib.contextmanager
def _going_on() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Unpickling a damaged file can raise anything.
        _log.debug("Passing over the compiler's cache: %r", error)
