"""Ctrl-C and SIGTERM as a flag, for work that stops only where it can save itself."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

requested = threading.Event()


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """In this block, either signal only sets `requested`. A second Ctrl-C stops at once."""

    def request(number: int, _: object) -> None:
        if number == signal.SIGINT and requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    with handled_by(request) as is_listening:
        try:
            yield
            was_requested = requested.is_set()
        finally:
            if is_listening:
                requested.clear()
    if was_requested:
        raise KeyboardInterrupt


@contextlib.contextmanager
def handled_by(handler: Any) -> Iterator[bool]:
    """Install a handler for both signals during the block, and give whether it took either.

    A signal that the program already handles or ignores is left alone.
    """
    numbers = []
    if threading.current_thread() is threading.main_thread():
        defaults = (signal.SIG_DFL, signal.default_int_handler)
        signals = (signal.SIGINT, signal.SIGTERM)
        numbers = [number for number in signals if signal.getsignal(number) in defaults]
    with contextlib.ExitStack() as undoing:
        for number in numbers:
            undoing.callback(signal.signal, number, signal.signal(number, handler))
        yield bool(numbers)
