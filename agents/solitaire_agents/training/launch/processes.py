"""Starting the team that trains one run: as processes on this machine, or under torchrun."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import torch
import torch.distributed as dist

from solitaire_agents.training.run.team import LONG_WAIT, DistributedTeam, Team, TeamError
from solitaire_agents.workers.processes import Processes
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import UserCodeError

_BYTES_A_PROCESS = 500_000_000  # With torch and our kernels, before any training.
_LOOPBACK = {"linux": "lo", "win32": "Loopback Pseudo-Interface 1"}.get(sys.platform, "lo0")
_SECONDS_TO_SAY_WHY = 3
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_memory(processes: int) -> None:
    memory = psutil.virtual_memory().total
    with contextlib.suppress(OSError, ValueError):  # A container may have less.
        memory = min(memory, int(_CGROUP_LIMIT.read_text()))
    if processes > 1 and processes * _BYTES_A_PROCESS > memory:
        raise InputError(
            f"{processes} processes need more than this machine's {memory / 1e9:.0f} GB of memory: "
            f"give at most {max(1, memory // _BYTES_A_PROCESS)}"
        )


@contextlib.contextmanager
def local_team(size: int, device: str) -> Iterator[Team]:
    """This process leads, and the others end with the block, or with it if it is killed."""
    if size == 1:
        yield Team()
        return
    if dist.is_initialized():
        raise InputError("torch.distributed is in use already, so drop --processes")
    with contextlib.ExitStack() as stack:
        meeting_point = Path(stack.enter_context(tempfile.TemporaryDirectory()), "team").as_uri()
        others = []
        for _ in range(1, size):
            others.append(Processes(1))
            stack.callback(others[-1].stop)
        _raise_cause([it.executor.submit(_get_ready) for it in others], None)
        jobs = [
            it.executor.submit(_follow, meeting_point, rank, size, device)
            for rank, it in enumerate(others, 1)
        ]
        with _joined(meeting_point, 0, size, device) as team:
            try:
                yield team
                team.dismiss()
            except TeamError:
                _raise_cause(jobs, _SECONDS_TO_SAY_WHY)
                raise


def _get_ready() -> None:
    """Finding this imports torch. A process that cannot start must fail before we wait for it."""


def _follow(meeting_point: str, rank: int, size: int, device: str) -> None:
    with _joined(meeting_point, rank, size, device) as team:
        team.follow()


def _raise_cause(jobs: list[Future[None]], seconds: float | None) -> None:
    """If another process has failed by itself, say why."""
    done, _ = wait(jobs, seconds, FIRST_COMPLETED if seconds else "ALL_COMPLETED")
    for rank, job in enumerate(jobs, 1):
        error = job.exception() if job in done else None
        if isinstance(error, BrokenExecutor):
            guard = 'a script that uses processes must do so under `if __name__ == "__main__":`'
            hint = f"could not start: {guard}" if seconds is None else "was killed"
            raise TeamError(f"process {rank} {hint}") from None
        if isinstance(error, InputError) and not isinstance(error, TeamError):
            raise type(error)(f"in process {rank}, {error}") from None
        if error is not None and not isinstance(error, TeamError):
            raise UserCodeError(f"process {rank} failed: {error!r}") from error


@contextlib.contextmanager
def _joined(meeting_point: str, rank: int, size: int, device: str) -> Iterator[DistributedTeam]:
    # Unless told, gloo listens on the address that the host's name resolves to.
    only_here = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), _LOOPBACK)
    with contextlib.ExitStack() as stack:
        with mock.patch.dict(os.environ, only_here):
            where = {"init_method": meeting_point, "rank": rank, "world_size": size}
            team = stack.enter_context(_group(device, rank, **where))
        yield team


@contextlib.contextmanager
def torchrun_team(device: str) -> Iterator[DistributedTeam]:
    with _group(device, int(os.environ["LOCAL_RANK"])) as team:
        yield team


@contextlib.contextmanager
def _group(device: str, place: int, **where: Any) -> Iterator[DistributedTeam]:
    """`place` is the process's among those on its machine. Under torchrun, `where` is empty."""
    has_own_gpu = device == "cuda" and place < torch.cuda.device_count()
    if device == "cuda" and not has_own_gpu:
        raise InputError(f"cannot train on the device 'cuda': there is no GPU for process {place}")
    if has_own_gpu:
        torch.cuda.set_device(place)
    if dist.is_initialized():  # By the user's own script.
        yield DistributedTeam(is_patient=not where)
        return
    backend = "cpu:gloo,cuda:nccl" if has_own_gpu and dist.is_nccl_available() else "gloo"
    with _with_polite_threads():
        dist.init_process_group(backend, timeout=LONG_WAIT, **where)
    try:
        yield DistributedTeam(is_patient=not where)
    finally:
        dist.destroy_process_group()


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
