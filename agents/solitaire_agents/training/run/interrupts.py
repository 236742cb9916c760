"""Ctrl-C as a flag, which a run reads between rounds."""

import signal
import threading
from typing import Self


class CtrlC:
    """A second Ctrl-C stops at once. A program that handles or ignores it keeps its own way."""

    was_pressed = False

    def __enter__(self) -> Self:
        is_main_thread = threading.current_thread() is threading.main_thread()
        is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        self._is_listening = is_main_thread and is_default
        if self._is_listening:
            signal.signal(signal.SIGINT, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_listening:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _note(self, *_: object) -> None:
        if self.was_pressed:
            raise KeyboardInterrupt
        self.was_pressed = True
