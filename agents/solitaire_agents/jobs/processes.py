"""Worker processes on this machine."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from multiprocessing.connection import Connection, wait
from typing import NamedTuple

from solitaire_envs.errors import InputError

MAX_WORKERS = 61 if os.name == "nt" else 512  # Windows cannot wait on more.


class Pool(NamedTuple):
    executor: Executor
    size: Callable[[], int]
    """How many jobs it can run at once, which on a cluster may change."""


@contextlib.contextmanager
def local_workers(count: int) -> Iterator[Pool]:
    """Processes that end with the block, or with this process if it is killed."""
    context = multiprocessing.get_context("spawn")
    their_end, our_end = context.Pipe(duplex=False)
    executor = ProcessPoolExecutor(count, context, _start_worker, (their_end,))
    try:
        with _deaf_to_ctrl_c():  # Inherited, so that no worker prints a traceback as it starts.
            for _ in range(count):
                executor.submit(int)
        yield Pool(executor, lambda: count)
        executor.shutdown()
    except BrokenExecutor as error:
        raise InputError(
            "a worker process died. If memory ran out, resume with fewer workers. "
            'A script that uses workers must do so under `if __name__ == "__main__":`'
        ) from error
    finally:
        our_end.close()
        executor.shutdown()
        their_end.close()


def _start_worker(lifeline: Connection) -> None:
    def end_when_cut() -> None:
        wait([lifeline])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_when_cut, daemon=True).start()


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
