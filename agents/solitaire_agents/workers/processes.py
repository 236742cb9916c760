"""Worker processes on this machine."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from solitaire_agents.workers import interrupts
from solitaire_envs.errors import InputError

MAX_WORKERS = 61 if os.name == "nt" else 512  # Windows cannot wait on more.
_starting = threading.Lock()


class Pool(NamedTuple):
    submit: Callable[..., Future[Any]]
    size: Callable[[], int]
    """How many jobs it can run at once, which on a cluster may change."""
    interrupt: Callable[[], None]
    """Ask its jobs to save their work and stop."""


class Processes:
    """Processes that end when they are closed, or with this one if it is killed."""

    def __init__(self, count: int) -> None:
        context = multiprocessing.get_context("spawn")
        # Closing our end of a pipe signals every worker, and happens even if we are killed.
        self._stop_pipe, self._exit_pipe = context.Pipe(duplex=False), context.Pipe(duplex=False)
        readers = self._stop_pipe[0], self._exit_pipe[0]
        self.executor = ProcessPoolExecutor(count, context, _start_worker, readers)
        # Workers inherit this, so that none prints a traceback as it starts.
        with _starting, _ignoring_ctrl_c():
            others = set(multiprocessing.active_children())
            for _ in range(count):
                self.executor.submit(int)
            self._processes = set(multiprocessing.active_children()) - others

    def kill(self) -> None:
        for process in self._processes:
            process.kill()

    def interrupt(self) -> None:
        self._stop_pipe[1].close()

    def close(self) -> None:
        self.kill()
        self._exit_pipe[1].close()
        self.executor.shutdown()


@contextlib.contextmanager
def local_workers(count: int) -> Iterator[Pool]:
    processes = Processes(count)
    try:
        yield Pool(processes.executor.submit, lambda: count, processes.interrupt)
        processes.executor.shutdown()
    except BrokenExecutor as error:
        raise InputError(
            "a worker process died. If memory ran out, resume with fewer workers. "
            'A script that uses workers must do so under `if __name__ == "__main__":`'
        ) from error
    finally:
        processes.close()


def _start_worker(stop_pipe: Connection, exit_pipe: Connection) -> None:
    def listen() -> None:
        wait([stop_pipe, exit_pipe])
        interrupts.requested.set()
        wait([exit_pipe])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: interrupts.requested.set())
    threading.Thread(target=listen, daemon=True).start()


@contextlib.contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
