"""The progress bar of a long job, and the clock that times its parts."""

import sys
import threading
import time
from typing import Any, NoReturn

from numba.core import event
from tqdm import tqdm

_SECONDS_BEFORE_SHOWING = 1.0  # Quick jobs and bad input print no bar.
_SECONDS_BETWEEN_UPDATES = 0.5
_SECONDS_BETWEEN_LINES = 20.0


class _Bar(tqdm):  # type: ignore[type-arg]
    _lock = threading.RLock()  # tqdm's own is a semaphore, which a process that is killed leaks.


class _Lines:
    """Each drawing of a bar becomes a line of stderr."""

    def write(self, drawing: str) -> None:
        if drawing.strip():
            print(drawing.strip(), file=sys.stderr, flush=True)


def progress_bar(total: float, done: float, shown: bool, **style: Any) -> "tqdm[NoReturn]":
    """A tqdm bar. Where stderr is no terminal, as in a log, it is a plain line now and then."""
    pace: dict[str, Any] = {
        "delay": _SECONDS_BEFORE_SHOWING,
        "mininterval": _SECONDS_BETWEEN_UPDATES,
    }
    if not sys.stderr.isatty():
        pace = dict.fromkeys(pace, _SECONDS_BETWEEN_LINES)
        style["bar_format"] = style.get("bar_format", "{percentage:3.0f}%{r_bar}").replace(
            "|{bar}|", ""
        )
        style["file"] = _Lines()
    return _Bar(
        total=total,
        initial=done,
        disable=not shown,
        leave=False,
        miniters=0,
        smoothing=0,
        **pace,
        **style,
    )


def cpu_seconds() -> float:
    """A CPU clock that stands still while numba compiles a kernel or loads one from its cache."""
    return time.process_time() - _compiling.seconds


class _Compiling(threading.local, event.Listener):  # type: ignore[misc]
    depth = 0
    seconds = 0.0

    def on_start(self, _: object) -> None:
        self.depth += 1
        if self.depth == 1:
            self.seconds -= time.process_time()

    def on_end(self, _: object) -> None:
        if self.depth == 1:
            self.seconds += time.process_time()
        self.depth -= 1


_compiling = _Compiling()
event.register("numba:compiler_lock", _compiling)
