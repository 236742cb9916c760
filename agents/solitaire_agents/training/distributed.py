"""The processes of one run. They learn apart, and average their weights after each round."""

import contextlib
import functools
import itertools
import os
import pickle
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, Future, wait
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

import cloudpickle
import psutil
import torch
import torch.distributed

from solitaire_agents.workers import interrupts
from solitaire_agents.workers.processes import Processes
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import UserCodeError

Value = TypeVar("Value")
dist: Any = torch.distributed  # It is only partly typed.

# A process waits this long for another, and a few times its own slowest piece of work.
TIMEOUT_SECONDS, _TIMEOUT_IN_ROUNDS = 40, 3
_LONG_TIMEOUT_SECONDS = 600  # For work that it has no measure of, such as another's writing.
_NEVER = timedelta(days=365)  # For torch's own timeouts, which run on while a run is stopped.
_TICK_SECONDS, _LONGEST_TICK_SECONDS = 0.2, 1.0
_GRACE_SECONDS = 3
_BYTES_A_PROCESS = 500_000_000  # With torch and our kernels, before any training.
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
_LOOPBACK = {"linux": "lo", "win32": "Loopback Pseudo-Interface 1"}.get(sys.platform, "lo0")


class ProcessGroupError(InputError):
    """A process has ended, hangs, or trains other networks than the rest."""


class ProcessGroup:
    """The collectives that training needs. This class is a group of one, with nothing to send."""

    rank, world_size = 0, 1

    def __enter__(self) -> Self:
        self.clock = AwakeClock()
        return self

    def __exit__(self, *_: object) -> None:
        self.clock.stop()

    def all_gather(self, value: Value, long_timeout: bool = False) -> list[Value]:
        """Give every process's value to every process."""
        return [value]

    def barrier(self, long_timeout: bool = False) -> None:
        self.all_gather(None, long_timeout)

    def gather(self, value: Value) -> list[Value]:
        """Give every process's value to rank 0. The others get an empty list."""
        return [value]

    def scatter(self, work: Callable[[], list[Value]]) -> Value:
        """Run `work` on rank 0, and give each process its own item of the result."""
        return work()[0]

    def on_rank_zero(self, work: Callable[[], Value]) -> Value:
        """Run `work` on rank 0, and broadcast its result."""
        return self.scatter(lambda: [work()] * self.world_size)

    def average(self, find_tensors: Callable[[], list[torch.Tensor]]) -> None:
        """All-reduce some tensors in place, to their means over the processes."""


class AwakeClock:
    """A clock in seconds, which skips any time in which the process was stopped or asleep."""

    def __init__(self) -> None:
        self._seconds, self._last = 0.0, (time.monotonic(), time.process_time())
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self.stop = self._stopped.set
        threading.Thread(target=self._tick, daemon=True).start()

    def __call__(self) -> float:
        with self._lock:
            (then, cpu_then), self._last = self._last, (time.monotonic(), time.process_time())
            # A long gap between ticks is a stop, unless a busy call kept the ticking thread out.
            longest = _LONGEST_TICK_SECONDS + self._last[1] - cpu_then
            self._seconds += min(self._last[0] - then, longest)
            return self._seconds

    def _tick(self) -> None:
        while not self._stopped.wait(_TICK_SECONDS):
            self()


class DistributedGroup(ProcessGroup):
    """Processes that talk through torch.distributed's gloo. All must make the same calls."""

    def __init__(self, store: Any, rank: int, world_size: int) -> None:
        self._store, self.rank, self.world_size = store, rank, world_size
        self._calls = itertools.count()
        self._gloo: Any = None  # None is torch's default group.
        self._slowest_work = self._synced_at = 0.0
        self._is_stuck = False
        """Whether a collective has been entered, and not left."""

    def join(self) -> None:
        with _batch_scheduling():
            self._wait_for(self._init_gloo, long_timeout=True)

    def _init_gloo(self) -> None:
        if dist.is_initialized():  # The user's own group may be NCCL's, which takes no CPU tensor.
            self._gloo = dist.new_group(backend="gloo", timeout=_NEVER)
        else:
            where = {"store": self._store, "rank": self.rank, "world_size": self.world_size}
            dist.init_process_group("gloo", timeout=_NEVER, **where)

    def leave(self) -> None:
        if not self._is_stuck:
            dist.destroy_process_group(self._gloo)

    def all_gather(self, value: Value, long_timeout: bool = False) -> list[Value]:
        values: list[Any] = [None] * self.world_size
        self._wait_for(lambda: dist.all_gather_object(values, value, self._gloo), long_timeout)
        return values

    def gather(self, value: Value) -> list[Value]:
        values: list[Any] = [None] * self.world_size if self.rank == 0 else []
        self._wait_for(lambda: dist.gather_object(value, values or None, dst=0, group=self._gloo))
        return values

    def scatter(self, work: Callable[[], list[Value]]) -> Value:
        """If the work fails, so does every process."""
        pickles, own = None, [b""]
        try:
            if self.rank == 0:
                values = work()
                pickles = [b"", *map(cloudpickle.dumps, values[1:])]
        except Exception as error:
            failure = ProcessGroupError(f"process 0 failed: {error}")
            pickles = [pickle.dumps(failure)] * self.world_size
            raise
        finally:
            self._wait_for(lambda: dist.scatter_object_list(own, pickles, 0, self._gloo), True)
        value = values[0] if self.rank == 0 else pickle.loads(own[0])
        if isinstance(value, ProcessGroupError):
            raise value
        return value

    def average(self, find_tensors: Callable[[], list[torch.Tensor]]) -> None:
        # Through .data, since a learner's graph may outlive its round.
        tensors = [tensor.data for tensor in find_tensors()]
        # In float64 a mean of equal numbers is exact, so a constant stays as it is.
        joined = torch.cat([tensor.flatten().cpu() for tensor in tensors]).double()
        if len(set(counts := self.all_gather(len(joined)))) > 1:
            raise ProcessGroupError(
                f"the processes' learners hold different numbers of weights: {counts}"
            )
        self._wait_for(lambda: dist.all_reduce(joined, group=self._gloo))
        means = joined.div_(self.world_size).split_with_sizes(
            [tensor.numel() for tensor in tensors]
        )
        for tensor, mean in zip(tensors, means, strict=True):
            tensor.copy_(mean.view(tensor.shape).to(tensor.dtype))

    def _wait_for(self, collective: Callable[[], object], long_timeout: bool = False) -> None:
        """Run a collective with a timeout. It cannot be interrupted, so it runs in a thread."""
        call, arrived = next(self._calls), self.clock()
        self._slowest_work = max(self._slowest_work, arrived - self._synced_at) if call > 1 else 0
        timeout = TIMEOUT_SECONDS + _TIMEOUT_IN_ROUNDS * self._slowest_work
        if long_timeout:
            timeout = max(timeout, _LONG_TIMEOUT_SECONDS)
        future, self._is_stuck = _in_a_thread(collective), True
        if not wait([future], _LONGEST_TICK_SECONDS).done:
            self._store.set(f"waiting/{call}/{self.rank}", "")
        while not wait([future], _TICK_SECONDS).done:
            if self.clock() - arrived > timeout:
                ranks = range(self.world_size)
                absent = (
                    rank for rank in ranks if not self._store.check([f"waiting/{call}/{rank}"])
                )
                raise ProcessGroupError(
                    f"process {next(absent, 'unknown')} gave no answer for {timeout:.0f} seconds"
                )
        self._is_stuck = False
        if error := future.exception():
            raise ProcessGroupError("another of the run's processes has ended") from error
        self._synced_at = self.clock()


def _in_a_thread(work: Callable[[], object]) -> Future[object]:
    """Run `work` in a daemon thread, which unlike an executor's lets the process end."""

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    future: Future[object] = Future()
    threading.Thread(target=run, daemon=True).start()
    return future


def check_resources(processes: int, runs_at_once: int, device: str) -> None:
    """Refuse more processes than this machine has the memory or the GPUs for."""
    memory = psutil.virtual_memory().total
    with contextlib.suppress(OSError, ValueError):  # A container may have less.
        memory = min(memory, int(_CGROUP_LIMIT.read_text()))
    if (total := processes * runs_at_once) > 1 and total * _BYTES_A_PROCESS > memory:
        raise InputError(
            f"{total} processes need more than this machine's {memory / 1e9:.0f} GB of memory: "
            f"give at most {max(1, memory // _BYTES_A_PROCESS)}"
        )
    if processes > 1:
        _check_gpus(processes, device)


def _check_gpus(processes: int, device: str) -> None:
    if device == "cuda" and processes > (count := torch.cuda.device_count()):
        raise InputError(
            f"with the device 'cuda', each of {processes} processes takes a GPU, and there are "
            f"{count}: give fewer --processes, or --device cuda:0 to share one"
        )


def spawn(world_size: int, device: str, work: Callable[[ProcessGroup], Value]) -> Value:
    """Run `work` in each of some new processes, and return rank 0's result. This one watches."""
    _check_gpus(world_size, device)
    with contextlib.ExitStack() as stack:
        store_file = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "group"))
        processes = [
            stack.enter_context(contextlib.closing(Processes(1))) for _ in range(world_size)
        ]
        futures = [
            process.executor.submit(
                _run_rank, store_file, rank, world_size, device, cloudpickle.dumps(work)
            )
            for rank, process in enumerate(processes)
        ]
        while wait(futures, _TICK_SECONDS, FIRST_EXCEPTION).not_done and not _failures(futures):
            if interrupts.requested.is_set():
                for process in processes:
                    process.interrupt()
        if all(isinstance(error, ProcessGroupError) for error in _failures(futures).values()):
            wait(futures, _GRACE_SECONDS)  # One that has ended by itself can say more.
        if failures := _failures(futures):
            rank = min(failures, key=lambda rank: isinstance(failures[rank], ProcessGroupError))
            raise _named_failure(rank, failures[rank])
        return futures[0].result()  # type: ignore[no-any-return]


def _failures(futures: list[Future[Any]]) -> dict[int, BaseException]:
    return {
        rank: error
        for rank, future in enumerate(futures)
        if future.done() and (error := future.exception())
    }


def _named_failure(rank: int, error: BaseException) -> BaseException:
    if interrupts.requested.is_set() and isinstance(error, BrokenExecutor):
        return KeyboardInterrupt()  # It was still starting.
    if isinstance(error, BrokenExecutor):
        return ProcessGroupError(
            f"process {rank} was killed, or could not start: a script that uses processes must do "
            'so under `if __name__ == "__main__":`.'
        )
    if isinstance(error, InputError | OSError | KeyboardInterrupt):
        return error
    failure = UserCodeError(f"process {rank} failed: {error!r}")
    failure.__cause__ = error
    return failure


def _run_rank(store_file: str, rank: int, world_size: int, device: str, work: bytes) -> Any:
    # Unless told, gloo listens on the address that the host's name resolves to.
    os.environ["GLOO_SOCKET_IFNAME"] = _LOOPBACK
    if device == "cuda":
        torch.cuda.set_device(rank)
    with DistributedGroup(dist.FileStore(store_file, world_size), rank, world_size) as group:
        group.join()
        return pickle.loads(work)(group)


@contextlib.contextmanager
def torchrun_group(device: str) -> Iterator[ProcessGroup]:
    _check_gpus(int(os.environ["LOCAL_WORLD_SIZE"]), device)
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    store, rank, world_size = _torchrun_store()
    store = dist.PrefixStore(_agree_on_a_name(store, rank, world_size), store)
    with DistributedGroup(store, rank, world_size) as group:
        group.join()
        try:
            yield group
        finally:
            group.leave()


def _agree_on_a_name(store: Any, rank: int, world_size: int) -> str:
    """A name that is new to the store, whose keys outlive a restart and would mislead a new group.

    Each process posts a random token, and rank 0 answers each token that it sees with its own.
    """
    token, deadline = uuid.uuid4().hex, time.monotonic() + _LONG_TIMEOUT_SECONDS
    store.set(f"train/token/{rank}", token)
    while time.monotonic() < deadline:
        if rank == 0:
            for key in (f"train/token/{other}" for other in range(1, world_size)):
                if store.check([key]):
                    store.set(f"train/answer/{store.get(key).decode()}", token)
            if store.add(f"{token}/joined", 0) == world_size - 1:
                return token
        elif store.check([f"train/answer/{token}"]):
            name: str = store.get(f"train/answer/{token}").decode()
            store.add(f"{name}/joined", 1)
            return name
        time.sleep(_TICK_SECONDS)
    raise ProcessGroupError(f"the processes did not all join in {_LONG_TIMEOUT_SECONDS} seconds")


@functools.cache
def _torchrun_store() -> Any:
    return next(dist.rendezvous("env://", timeout=_NEVER))


@contextlib.contextmanager
def _batch_scheduling() -> Iterator[None]:
    """Threads that start in the block will not take a core from another as they wake.

    gloo's would, and then spin on a lock that the other holds.
    """
    with contextlib.ExitStack() as undoing:
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                before = os.sched_getscheduler(0), os.sched_getparam(0)
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                undoing.callback(os.sched_setscheduler, 0, *before)
        yield
