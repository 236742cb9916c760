"""Taking one run through its learners, in the process that does the work."""

import contextlib
import math
from pathlib import Path
from typing import Any

import torch

from solitaire_agents.networks.modules import torch_threads
from solitaire_agents.storage.runs import History, has_begun, read_history, read_run
from solitaire_agents.training.guide import GuideLearner
from solitaire_agents.training.loop import Learner, drive, is_finished
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.policy_learner import PolicyLearner
from solitaire_envs.errors import InputError


def train_run(
    options: TrainOptions,
    folder: Path,
    progress: bool,
    callback: Any = None,
    seconds: float = math.inf,
) -> None:
    """Go on with the run in `folder`, giving each learner at most `seconds`."""
    with with_threads(options):
        has_finished = drive(PolicyLearner(options, folder, callback), progress, seconds)
        if has_finished and options.guide_games is not None:
            drive(GuideLearner(options, folder, read_run(folder).weights.arrays), progress, seconds)


def share_of_run_done(options: TrainOptions, folder: Path) -> float:
    """It is 1 only once every learner has finished."""
    learners: list[type[Learner]] = [PolicyLearner, GuideLearner][: 2 if options.guide_games else 1]
    shares = []
    for learner in learners:
        history = (
            read_history(folder, learner.stage) if has_begun(folder, learner.stage) else History()
        )
        most = 1 if is_finished(learner, options, history) else 0.99
        shares.append(min(learner.share_done(options, history), most))
    return sum(shares) / len(shares)


def with_threads(options: TrainOptions) -> contextlib.AbstractContextManager[None]:
    """Our own networks are shared among our threads, and a module among torch's."""
    return torch_threads(1 if options.network().is_thread_safe else options.threads)


def check_device(name: str) -> None:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"cannot train on the device {name!r}: {cause}") from None
