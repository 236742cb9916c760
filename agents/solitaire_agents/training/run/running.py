"""What a launch asks of a run. Every process of its team makes the same call."""

import contextlib
import ctypes
import dataclasses
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from solitaire_agents.networks.modules import torch_threads
from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage.checkpoints import History, has_begun, read_history
from solitaire_agents.storage.packing import pack, unpack
from solitaire_agents.storage.weights import Arrays
from solitaire_agents.training.run.loop import Loop
from solitaire_agents.training.run.plan import Plan
from solitaire_agents.training.run.tasks import tasks_of
from solitaire_agents.training.run.team import Team
from solitaire_agents.training.run.trainee import Trainee
from solitaire_agents.workers.generators import kept_generators
from solitaire_envs.errors import InputError

_OMP_PAUSE_SOFT = 1


def train_run(
    team: Team, plan: Plan, folder: Path, progress: bool, seconds: float = math.inf
) -> bool:
    """Go on with the run, giving each task at most `seconds`. Return whether it has more to do."""
    with _as_a_guest(plan):
        for task in tasks_of(team, plan, folder):
            loop = Loop(team, task)
            if not loop.run(progress, seconds):
                return not loop.is_stopped
    return False


def rehearse(team: Team, plan: Plan, weights: Arrays | None) -> None:
    """Take a throwaway learner through all that a run will ask of it, and compile its kernels."""
    plan = dataclasses.replace(plan, validation_deals=1, check_deals={})
    with _as_a_guest(plan), contextlib.suppress(NotANumberError):
        for task in tasks_of(team, plan, Path()):
            task.trainee = trainee = Trainee(task.plan, task.stage, team.rank, weights)
            with team.averaging_gradients():
                trainee.advance(0.0)
            team.share("a round's end", None)
            team.average_buffers(trainee.policy)
            trainee.load_state_dict(unpack(pack(trainee.state_dict()), plan.device))
            task.measure(History())


def share_of_run_done(plan: Plan, folder: Path) -> float:
    """It is 1 only once every task has finished."""
    shares = []
    for task in tasks_of(Team(), plan, folder):
        schedule, stage = task.plan.schedule, task.stage
        history = read_history(folder, stage) if has_begun(folder, stage) else History()
        is_finished = schedule.is_finished(history, stage.unit)
        shares.append(1 if is_finished else min(schedule.share_done(history), 0.99))
    return sum(shares) / len(shares)


def check_device(name: str) -> None:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"cannot train on the device {name!r}: {cause}") from None


@contextlib.contextmanager
def _as_a_guest(plan: Plan) -> Iterator[None]:
    """A run neither depends on the process's settings nor leaves them changed."""
    check_device(plan.device)
    with kept_generators(), torch_threads(plan.threads), torch.inference_mode(False):
        try:
            yield
        finally:
            if plan.threads > 1:
                _end_idle_threads()


def _end_idle_threads() -> None:
    """GNU OpenMP keeps torch's threads, and a child that is forked later would wait for them."""
    if sys.platform == "linux" and (
        pause := getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)
    ):
        pause(_OMP_PAUSE_SOFT)
