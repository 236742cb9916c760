"""Running jobs in this process, in spawned ones or on a cluster, with the same results."""

import functools
import itertools
import pickle
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeAlias, TypeVar

import cloudpickle

from solitaire_agents.jobs.cluster import check_address, cluster_workers
from solitaire_agents.jobs.processes import MAX_WORKERS, local_workers
from solitaire_envs.errors import InputError, check_whole

Item = TypeVar("Item")
Result = TypeVar("Result")
Work: TypeAlias = Callable[[Item], Iterable[Result]]

_JOBS_AHEAD = 2  # For each worker, so that none waits for the next.
_this_worker = threading.local()  # Dask's workers may be threads, which must not share an agent.


def check_job_options(workers: int, cluster: str | None, out: object, resume: bool) -> None:
    if resume and out is None:
        raise InputError("--resume needs the --out that holds the work")
    check_whole("workers", workers, 1, MAX_WORKERS)
    if cluster is not None:
        check_address(cluster)
        if workers > 1:
            raise InputError("give workers or a cluster, not both")


def run_jobs(
    jobs: Iterable[tuple[Work[Item, Result], Item]], workers: int, cluster: str | None
) -> Generator[Result, None, None]:
    """Yield all that `work(item)` yields for each job, in the order that the jobs finish.

    Jobs are drawn only as workers come free. A worker keeps its copy of `work` from one job to the
    next, so `work` may cache what is slow to build.
    """
    jobs = iter(jobs)
    if workers == 1 and cluster is None:
        for work, item in jobs:
            yield from work(item)
        return
    first = next(jobs, None)
    if first is None:
        return
    jobs = itertools.chain([first], jobs)
    pack = functools.lru_cache(maxsize=1)(_pack)
    with local_workers(workers) if cluster is None else cluster_workers(cluster) as pool:
        running: set[Future[list[Result]]] = set()
        while True:
            room = max(0, _JOBS_AHEAD * pool.size() - len(running))
            for work, item in itertools.islice(jobs, room):
                running.add(pool.executor.submit(_do_job, pack(work), item))
            if not running:
                return
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for future in finished:
                yield from future.result()


def _pack(work: Work[Item, Result]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(work))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"{work} cannot be sent to workers: {error}") from error


def _do_job(packed_work: bytes, item: object) -> list[Any]:
    if getattr(_this_worker, "packed_work", None) != packed_work:
        _this_worker.work = pickle.loads(packed_work)
        _this_worker.packed_work = packed_work
    return list(_this_worker.work(item))
