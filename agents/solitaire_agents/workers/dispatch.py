"""Running jobs in this process, in spawned ones or on a cluster, with the same results."""

import contextlib
import contextvars
import inspect
import io
import itertools
import pickle
import re
import sys
import traceback
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from types import FunctionType, ModuleType
from typing import Any, TypeAlias, TypeVar

import cloudpickle

from solitaire_agents.workers import interrupts
from solitaire_agents.workers.processes import MAX_WORKERS, Pool, local_workers
from solitaire_agents.workers.user_code import is_users_own
from solitaire_envs.errors import InputError, as_whole

Item = TypeVar("Item")
Result = TypeVar("Result")
Work: TypeAlias = Callable[[Item], Iterable[Result]]

# What a job yielded, and any error with its traceback.
_Outcome: TypeAlias = tuple[list[Any], BaseException | None, str]

_POLL_SECONDS = 1.0
_JOBS_AHEAD = 2  # For each worker, so that none waits for the next.
# Without a host, Dask would pick an address or start a cluster of its own.
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", re.ASCII)
_LAST_PORT = 65535

_unpacked: dict[tuple[uuid.UUID, int], Work[Any, Any]] = {}  # In a worker, by call and work.
_is_sending_code = contextvars.ContextVar("is_sending_code", default=False)


def check_job_options(workers: int, cluster: str | None, out: object, resume: bool) -> int:
    """Refuse options that do not go together, and return the number of workers."""
    if resume and out is None:
        raise InputError("--resume needs the --out that holds the work")
    workers = as_whole("workers", workers, 1, MAX_WORKERS)
    if cluster is not None:
        match = _ADDRESS.fullmatch(str(cluster))
        if match is None or not 1 <= int(match[1]) <= _LAST_PORT:
            raise InputError(f"a cluster's address is written tcp://HOST:PORT, not {cluster!r}")
        if workers > 1:
            raise InputError("give workers or a cluster, not both")
    return workers


def run_jobs(
    jobs: Iterator[tuple[Work[Item, Result], Item]],
    workers: int,
    cluster: str | None,
    poll: Callable[[], None] = lambda: None,
) -> Generator[Result, None, None]:
    """Yield all that `work(item)` yields for each job, in the order that the jobs finish.

    Jobs are drawn only as workers come free. A worker keeps its copy of `work` from one job to the
    next, so `work` may cache what it builds. `poll` is called now and then as they work.
    """
    if workers == 1 and cluster is None:
        for work, item in jobs:
            yield from work(item)
        return
    waiting = list(itertools.islice(jobs, 1))
    if not waiting:
        return
    call = uuid.uuid4()
    packed: dict[int, tuple[object, bytes]] = {}
    with _workers(workers, cluster) as pool:
        running: set[Future[_Outcome]] = set()
        failure: BaseException | None = None
        while True:
            room = 0 if failure else max(0, _JOBS_AHEAD * pool.size() - len(running) - len(waiting))
            for work, item in [*waiting, *itertools.islice(jobs, room)]:
                if id(work) not in packed:
                    packed[id(work)] = work, _pack(work, with_code=cluster is not None)
                running.add(pool.submit(_do_job, (call, id(work)), packed[id(work)][1], item))
            waiting = []
            if not running:
                break
            finished, running = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
            poll()
            if interrupts.requested.is_set():
                pool.interrupt()
            # A failure comes last, so that it loses no finished work.
            for future in sorted(finished, key=lambda job: job.exception() is not None):
                results, error, trace = future.result()
                yield from results
                if error and not failure:
                    failure, error.__cause__ = error, RuntimeError(f"in a worker:\n{trace}")
            # Jobs that were interrupted get the time to save their work.
            if failure and not interrupts.requested.is_set():
                break
        if failure:
            raise failure


def _workers(count: int, cluster: str | None) -> contextlib.AbstractContextManager[Pool]:
    if cluster is None:
        return local_workers(count)
    from solitaire_agents.workers.cluster import cluster_workers

    return cluster_workers(cluster)


def _do_job(name: tuple[uuid.UUID, int], packed: bytes, item: object) -> _Outcome:
    if name not in _unpacked:
        if any(call != name[0] for call, _ in _unpacked):
            _unpacked.clear()
        _unpacked[name] = pickle.loads(packed)
    results: list[Any] = []
    try:
        results.extend(_unpacked[name](item))
    except (Exception, KeyboardInterrupt) as error:
        return results, error, traceback.format_exc()  # Pickle would drop the traceback.
    return results, None, ""


def _pack(work: Work[Item, Result], with_code: bool) -> bytes:
    file = io.BytesIO()
    with contextlib.ExitStack() as undoing:
        undoing.callback(_is_sending_code.reset, _is_sending_code.set(with_code))
        try:
            (_CodePickler(file, undoing) if with_code else cloudpickle.Pickler(file)).dump(work)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"{work} cannot be sent to workers: {error}") from error
    return file.getvalue()


class _CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends the user's own code along, since a cluster's workers cannot read it from disk."""

    def __init__(self, file: io.BytesIO, undoing: contextlib.ExitStack) -> None:
        super().__init__(file)
        self._undoing = undoing

    def reducer_override(self, value: object) -> Any:
        is_code = isinstance(value, type | FunctionType | ModuleType)
        module = inspect.getmodule(value if is_code else type(value))
        registered = cloudpickle.list_registry_pickle_by_value()
        if module is not None and is_users_own(module) and module.__name__ not in registered:
            cloudpickle.register_pickle_by_value(module)
            self._undoing.callback(cloudpickle.unregister_pickle_by_value, module)
        return super().reducer_override(value)


def travels_as_code(module: str) -> bool:
    """While work is being packed: whether this module's code goes with it."""
    return _is_sending_code.get() and is_users_own(sys.modules[module])
