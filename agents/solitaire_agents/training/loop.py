"""The one loop that checks, saves and resumes, whichever learner it drives."""

import contextlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from solitaire_agents.parallel.progress import progress_bar
from solitaire_agents.storage.runs import (
    Arrays,
    History,
    Stage,
    has_begun,
    read_history,
    read_state,
    write_checkpoint,
)
from solitaire_agents.training.options import TrainOptions
from solitaire_envs.errors import InputError

CHECKS = 8  # In a run, evenly spaced, after the one at its start.
CHECKPOINT_SECONDS = 20
BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class Learner(ABC):
    """It is made with new weights, and then given any state that a checkpoint holds."""

    name: str
    stage: Stage
    checks_at_start: bool
    has_stopped = False
    """Whether it has been told to stop early."""

    def __init__(self, options: TrainOptions, folder: Path) -> None:
        self.options, self.folder = options, folder

    @staticmethod
    @abstractmethod
    def share_done(options: TrainOptions, history: History) -> float: ...

    @abstractmethod
    def advance(self, history: History) -> int:
        """Learn a little, and return the work done in all."""

    @abstractmethod
    def check(self, history: History) -> dict[str, float]:
        """The stage's win rates."""

    @abstractmethod
    def state(self) -> Arrays: ...

    @abstractmethod
    def restore(self, state: Arrays, history: History) -> None: ...

    @abstractmethod
    def publish(self, history: History) -> None:
        """Write the files that others use. It follows every checkpoint."""

    @contextlib.contextmanager
    def running(self, history: History) -> Iterator[None]:
        yield


def is_finished(learner: type[Learner] | Learner, options: TrainOptions, history: History) -> bool:
    unit = learner.stage.columns[0]
    is_checked = bool(history.checks) and history.checks[-1][unit] == history.work
    return is_checked and learner.share_done(options, history) >= 1


def drive(learner: Learner, progress: bool, seconds: float = math.inf) -> bool:
    """Go on from the learner's checkpoint, for at most `seconds`. Return whether it finished."""
    options, history = learner.options, _resume(learner)
    last_saved = time.monotonic()
    deadline = last_saved + seconds
    bar = progress_bar(
        1, learner.share_done(options, history), progress, desc=learner.name, bar_format=BAR
    )
    with bar, learner.running(history):
        try:
            while not is_finished(learner, options, history) and time.monotonic() < deadline:
                is_check_due = _is_check_due(learner, history)
                if is_check_due or time.monotonic() - last_saved > CHECKPOINT_SECONDS:
                    _save(learner, history)  # A long check must not hold up a checkpoint.
                    last_saved = time.monotonic()
                if is_check_due:
                    _check(learner, history)
                    bar.set_postfix_str(_latest(history), refresh=False)
                elif learner.has_stopped:
                    break
                else:
                    with _on_the_clock(history):
                        history.work = learner.advance(history)
                bar.update(learner.share_done(options, history) - bar.n)
        except KeyboardInterrupt:
            _save(learner, history)
            raise
        _save(learner, history)
    return is_finished(learner, options, history)


def _resume(learner: Learner) -> History:
    folder, stage = learner.folder, learner.stage
    if not has_begun(folder, stage):
        return History()
    history = read_history(folder, stage)
    state = read_state(folder, stage)
    try:
        learner.restore(state, history)
    except (RuntimeError, ValueError):
        raise InputError(
            f"{stage.checkpoint} in {folder} does not fit the network as it is now"
        ) from None
    return history


def _is_check_due(learner: Learner, history: History) -> bool:
    unit = learner.stage.columns[0]
    if history.checks and history.checks[-1][unit] == history.work:
        return False
    due = (
        math.floor(learner.share_done(learner.options, history) * CHECKS) + learner.checks_at_start
    )
    return (
        learner.has_stopped
        or learner.share_done(learner.options, history) >= 1
        or due > len(history.checks)
    )


def _check(learner: Learner, history: History) -> None:
    with _on_the_clock(history) if history.work else contextlib.nullcontext():
        rates = learner.check(history)
    times = {"seconds": round(history.seconds, 1), "cpu_seconds": round(history.cpu_seconds, 1)}
    history.checks.append({learner.stage.columns[0]: history.work, **times, **rates})
    _save(learner, history)


def _save(learner: Learner, history: History) -> None:
    write_checkpoint(learner.folder, learner.stage, learner.state(), history)
    learner.publish(history)


def _latest(history: History) -> str:
    (unit, work), *_, (name, rate) = history.checks[-1].items()
    return f"{rate:.0%} {name.replace('_', ' ')} at {work:,} {unit.replace('_', ' ')}"


@contextlib.contextmanager
def _on_the_clock(history: History) -> Iterator[None]:
    started, cpu_started = time.monotonic(), time.process_time()
    yield
    history.seconds += time.monotonic() - started
    history.cpu_seconds += time.process_time() - cpu_started
