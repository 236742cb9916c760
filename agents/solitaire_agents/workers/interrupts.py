"""Ctrl-C and SIGTERM as a flag, for work that stops only where it can save itself."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

asked = threading.Event()


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Within this, either one sets `asked`, and a second Ctrl-C stops at once."""

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    with handled_by(note) as is_listening:
        try:
            yield
            was_asked = asked.is_set()
        finally:
            if is_listening:
                asked.clear()
    if was_asked:
        raise KeyboardInterrupt


@contextlib.contextmanager
def handled_by(handler: Any) -> Iterator[bool]:
    """A program that handles or ignores either one keeps its own way. Give whether any is ours."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    usual = (signal.SIG_DFL, signal.default_int_handler)
    ours = [
        it
        for it in (signal.SIGINT, signal.SIGTERM)
        if is_main_thread and signal.getsignal(it) in usual
    ]
    with contextlib.ExitStack() as undoing:
        for number in ours:
            undoing.callback(signal.signal, number, signal.signal(number, handler))
        yield bool(ours)
