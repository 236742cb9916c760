"""A CPU clock that stands still while numba compiles a kernel or loads one from its cache."""

import threading
import time

from numba.core import event


class _Compiling(threading.local):
    depth = 0
    seconds = 0.0


_compiling = _Compiling()


def cpu_seconds() -> float:
    return _cpu_time() - _compiling.seconds


def _cpu_time() -> float:
    # Off the main thread we are one of a Dask worker's threads, and the others are not our cost.
    on_main_thread = threading.current_thread() is threading.main_thread()
    return time.process_time() if on_main_thread else time.thread_time()


class _CompilerWatch(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _compiling.depth += 1
        if _compiling.depth == 1:
            _compiling.seconds -= _cpu_time()

    def on_end(self, _: object) -> None:
        _compiling.depth -= 1
        if _compiling.depth == 0:
            _compiling.seconds += _cpu_time()


event.register("numba:compiler_lock", _CompilerWatch())
