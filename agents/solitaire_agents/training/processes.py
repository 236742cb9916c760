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
PATIENCE_SECONDS, _PATIENCE_IN_WORK = 40, 3
_LONG_PATIENCE_SECONDS = 600  # For work that it has no measure of, such as another's writing.
_NEVER = timedelta(days=365)  # For torch's own timeouts, which run on while a run is stopped.
_TICK_SECONDS, _LONGEST_TICK_SECONDS = 0.2, 1.0
_SECONDS_TO_SAY_WHY = 3
_BYTES_A_PROCESS = 500_000_000  # With torch and our kernels, before any training.
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
_LOOPBACK = {"linux": "lo", "win32": "Loopback Pseudo-Interface 1"}.get(sys.platform, "lo0")
_calls_under_torchrun = itertools.count()


class TeamError(InputError):
    """A process has ended, hangs, or trains other networks than the rest."""


class Team:
    """A team of one. It needs no torch.distributed."""

    rank, size = 0, 1

    def __enter__(self) -> Self:
        self.clock = AwakeClock()
        return self

    def __exit__(self, *_: object) -> None:
        self.clock.stop()

    def share(self, value: Value, is_patient: bool = False) -> list[Value]:
        """Every process's value."""
        return [value]

    def collect(self, value: Value) -> list[Value]:
        """The same, but only the first process gets them."""
        return [value]

    def hand_out(self, work: Callable[[], list[Value]]) -> Value:
        """The first process does the work, which gives a value for each."""
        return work()[0]

    def lead(self, work: Callable[[], Value]) -> Value:
        """The first process does the work, and all get its value."""
        return self.hand_out(lambda: [work()] * self.size)

    def average(self, find_tensors: Callable[[], list[torch.Tensor]]) -> None:
        """Put in place of each tensor its mean over the processes."""


class AwakeClock:
    """Seconds, but for those in which the process was stopped or the machine slept."""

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


class DistributedTeam(Team):
    """The processes of torch.distributed's default group, which all make the same calls."""

    def __init__(self, store: Any, rank: int, size: int) -> None:
        self._store, self.rank, self.size = store, rank, size
        self._meetings = itertools.count()
        self._slowest_work = self._met_at = 0.0
        self.is_stuck = False
        """Whether a collective has been entered, and not left."""

    def join(self) -> None:
        where = {"store": self._store, "rank": self.rank, "world_size": self.size}
        with _with_polite_threads():
            self._wait_for(lambda: dist.init_process_group("gloo", timeout=_NEVER, **where), True)

    def share(self, value: Value, is_patient: bool = False) -> list[Value]:
        values: list[Any] = [None] * self.size
        self._wait_for(lambda: dist.all_gather_object(values, value), is_patient)
        return values

    def collect(self, value: Value) -> list[Value]:
        values: list[Any] = [None] * self.size * (self.rank == 0)
        self._wait_for(lambda: dist.gather_object(value, values or None, dst=0))
        return values

    def hand_out(self, work: Callable[[], list[Value]]) -> Value:
        """If the work fails, so does every process."""
        parcels, own = None, [b""]
        with contextlib.ExitStack() as sending:
            sending.callback(
                self._wait_for, lambda: dist.scatter_object_list(own, parcels, src=0), True
            )
            if self.rank == 0:
                try:
                    values = work()
                    parcels = [b"", *map(cloudpickle.dumps, values[1:])]
                except Exception as error:
                    parcels = [pickle.dumps(TeamError(f"process 0 failed: {error}"))] * self.size
                    raise
        value = values[0] if self.rank == 0 else pickle.loads(own[0])
        if isinstance(value, TeamError):
            raise value
        return value

    def average(self, find_tensors: Callable[[], list[torch.Tensor]]) -> None:
        tensors = [it.data for it in find_tensors()]  # A learner's graph may outlive its round.
        # In float64 a mean of equal numbers is exact, so a constant stays as it is.
        joined = torch.cat([it.flatten().cpu() for it in tensors]).double()
        if len(set(counts := self.share(len(joined)))) > 1:
            raise TeamError(f"the processes' learners hold different numbers of weights: {counts}")
        self._wait_for(lambda: dist.all_reduce(joined))
        means = joined.div_(self.size).split_with_sizes([it.numel() for it in tensors])
        for tensor, mean in zip(tensors, means, strict=True):
            tensor.copy_(mean.view(tensor.shape).to(tensor.dtype))

    def _wait_for(self, collective: Callable[[], object], is_patient: bool = False) -> None:
        """A collective cannot be left once it is entered, so another thread enters it."""
        meeting, arrived = next(self._meetings), self.clock()
        self._slowest_work = max(self._slowest_work, arrived - self._met_at) if meeting > 1 else 0
        patience = PATIENCE_SECONDS + _PATIENCE_IN_WORK * self._slowest_work
        patience = max(patience, _LONG_PATIENCE_SECONDS * is_patient)
        outcome, self.is_stuck = _in_a_thread(collective), True
        if not wait([outcome], _LONGEST_TICK_SECONDS).done:
            self._store.set(f"waiting/{meeting}/{self.rank}", "")
        while not wait([outcome], _TICK_SECONDS).done:
            if self.clock() - arrived > patience:
                ranks = range(self.size)
                absent = (it for it in ranks if not self._store.check([f"waiting/{meeting}/{it}"]))
                raise TeamError(
                    f"process {next(absent, 'unknown')} gave no answer for {patience:.0f} seconds"
                )
        self.is_stuck = False
        if error := outcome.exception():
            raise TeamError("another of the run's processes has ended") from error
        self._met_at = self.clock()


def _in_a_thread(work: Callable[[], object]) -> Future[object]:
    """Unlike an executor's, the thread does not keep the process from ending."""

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    outcome: Future[object] = Future()
    threading.Thread(target=run, daemon=True).start()
    return outcome


def check_room(processes: int, runs_at_once: int, device: str) -> None:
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


def on_processes(size: int, device: str, work: Callable[[Team], Value]) -> Value:
    """What `work` gives in the first of some new processes. This one only watches over them."""
    _check_gpus(size, device)
    with contextlib.ExitStack() as stack:
        meeting_point = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "team"))
        members = [stack.enter_context(contextlib.closing(Processes(1))) for _ in range(size)]
        jobs = [
            it.executor.submit(
                _take_part, meeting_point, rank, size, device, cloudpickle.dumps(work)
            )
            for rank, it in enumerate(members)
        ]
        while wait(jobs, _TICK_SECONDS, FIRST_EXCEPTION).not_done and not _failures(jobs):
            for member in members if interrupts.asked.is_set() else ():
                member.interrupt()
        if all(isinstance(it, TeamError) for it in _failures(jobs).values()):
            wait(jobs, _SECONDS_TO_SAY_WHY)  # One that has ended by itself can say more.
        if failures := _failures(jobs):
            rank = min(failures, key=lambda it: isinstance(failures[it], TeamError))
            raise _named_failure(rank, failures[rank])
        return jobs[0].result()  # type: ignore[no-any-return]


def _failures(jobs: list[Future[Any]]) -> dict[int, BaseException]:
    return {
        rank: error for rank, job in enumerate(jobs) if job.done() and (error := job.exception())
    }


def _named_failure(rank: int, error: BaseException) -> BaseException:
    if interrupts.asked.is_set() and isinstance(error, BrokenExecutor):  # It was still starting.
        return KeyboardInterrupt()
    if isinstance(error, BrokenExecutor):
        return TeamError(
            f"process {rank} was killed, or could not start: a script that uses processes must do "
            'so under `if __name__ == "__main__":`.'
        )
    if isinstance(error, InputError | OSError | KeyboardInterrupt):
        return error
    failure = UserCodeError(f"process {rank} failed: {error!r}")
    failure.__cause__ = error
    return failure


def _take_part(meeting_point: str, rank: int, size: int, device: str, work: bytes) -> Any:
    # Unless told, gloo listens on the address that the host's name resolves to.
    os.environ["GLOO_SOCKET_IFNAME"] = _LOOPBACK
    if device == "cuda":
        torch.cuda.set_device(rank)
    with DistributedTeam(dist.FileStore(meeting_point, size), rank, size) as team:
        team.join()
        return pickle.loads(work)(team)


@contextlib.contextmanager
def torchrun_team(device: str) -> Iterator[Team]:
    _check_gpus(int(os.environ["LOCAL_WORLD_SIZE"]), device)
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    store, rank, size = _torchrun_store()
    # The store outlives a restart and a group, and its old keys would mislead a new one.
    name = f"train/{os.environ['TORCHELASTIC_RESTART_COUNT']}/{next(_calls_under_torchrun)}"
    with DistributedTeam(dist.PrefixStore(name, store), rank, size) as team:
        if dist.is_initialized():  # By the user's own script.
            yield team
            return
        team.join()
        try:
            yield team
        finally:
            if not team.is_stuck:
                dist.destroy_process_group()


@functools.cache
def _torchrun_store() -> Any:
    return next(dist.rendezvous("env://", timeout=_NEVER))


@contextlib.contextmanager
def _with_polite_threads() -> Iterator[None]:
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
