"""Workers behind a Dask scheduler.

A thread cannot be stopped, so each of a worker's threads hands its jobs to a process of its own.
A job that hangs can then be killed, and its memory does not count against the worker's limit.
"""

import contextlib
import functools
import importlib.metadata
import multiprocessing
import os
import platform
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from typing import Any

from solitaire_agents.extras import needs_extra
from solitaire_agents.workers.processes import Pool, Processes
from solitaire_envs.errors import InputError

with needs_extra("cluster"):
    import distributed

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 60
_DISTRIBUTION = "solitaire-rl"
_SCHEDULER = "SOLITAIRE_RL_SCHEDULER"  # An environment variable.
_TRIES = 3

dask: Any = distributed  # It is only partly typed.
_this_thread = threading.local()
_running: dict[object, Processes] = {}  # By the key of the job that each has in hand.


@contextlib.contextmanager
def cluster_workers(address: str) -> Iterator[Pool]:
    """The cluster's workers. The scheduler gives a dead worker's jobs to the others."""
    with connect(address) as client:
        _check_workers(client, address)
        client.register_plugin(_StopCancelled())
        executor = client.get_executor(pure=False)
        submit = functools.partial(executor.submit, _in_own_process, _versions())
        try:
            yield Pool(submit, functools.partial(_threads, client), _interrupt)
        except (dask.KilledWorker, BrokenExecutor) as error:
            raise InputError(f"one job keeps killing workers at {address}: {error}") from error
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise InputError(f"lost the scheduler at {address}: resume once it is back") from error


def connect(address: str) -> Any:
    try:
        return dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error


def own_scheduler() -> str:
    """For a job: the address at which its worker reaches the scheduler."""
    return os.environ[_SCHEDULER]


def _interrupt() -> None:
    """Jobs on a cluster cannot be asked to stop, only cancelled."""
    raise KeyboardInterrupt


def _threads(client: Any) -> int:
    try:
        return max(1, sum(client.nthreads().values()))
    except (OSError, AttributeError) as error:  # A closed client has no `scheduler` to ask.
        raise CancelledError from error


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError(f"the scheduler at {address} has no workers") from error
    installed = client.run(importlib.metadata.version, _DISTRIBUTION, on_error="return")
    for worker, theirs in installed.items():
        if isinstance(theirs, Exception):
            raise InputError(f"the worker at {worker} needs {_DISTRIBUTION} installed")


def _versions() -> dict[str, str]:
    """What a worker must share with us. Code is sent as bytecode."""
    python = ".".join(platform.python_version_tuple()[:2])
    return {"Python": python, _DISTRIBUTION: importlib.metadata.version(_DISTRIBUTION)}


def _in_own_process(needs: dict[str, str], function: Callable[..., Any], *arguments: object) -> Any:
    # With each job, since a worker may join at any time.
    for name, has in _versions().items():
        if has != needs[name]:
            worker = dask.get_worker().address
            raise InputError(f"the worker at {worker} has {name} {has}, and needs {needs[name]}")
    key = dask.get_worker().get_current_task()
    for tries_left in reversed(range(_TRIES)):
        if getattr(_this_thread, "processes", None) is None:
            multiprocessing.current_process().daemon = False  # Dask's setting forbids children.
            os.environ[_SCHEDULER] = dask.get_worker().scheduler.address
            _this_thread.processes = Processes(1)
        _running[key] = processes = _this_thread.processes
        try:
            return processes.executor.submit(function, *arguments).result()
        except BrokenExecutor:
            _this_thread.processes = None
            if key not in _running or not tries_left:
                raise
        finally:
            _running.pop(key, None)


class _StopCancelled(distributed.WorkerPlugin):
    """Kills a job once the command that sent it has gone."""

    name = "solitaire-rl"
    idempotent = True

    def transition(self, key: object, start: str, finish: str, **_: Any) -> None:
        # A job that ends by itself has left `_running` before Dask hears of it.
        if start == "executing" and (processes := _running.pop(key, None)):
            processes.kill()
