"""Training runs on workers.

A worker on this machine trains a run in its folder. To a cluster, which shares no disk with us, a
run travels as its files, is trained for a while, and comes back. A checkpoint holds all that a run
depends on, so its weights do not depend on where the stretches fell, or on who trained them.
"""

import contextlib
import dataclasses
import math
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage.checkpoints import GUIDE, POLICY
from solitaire_agents.storage.files import naming, write_atomically, write_unless_open
from solitaire_agents.storage.runs import CHECKS_FOLDER, CURVE_FILE
from solitaire_agents.training.launch.processes import local_team
from solitaire_agents.training.run import loop
from solitaire_agents.training.run.plan import Plan
from solitaire_agents.training.run.running import share_of_run_done, train_run
from solitaire_agents.workers.progress import progress_bar
from solitaire_agents.workers.running import run_jobs

Files: TypeAlias = dict[str, bytes]

# In the order in which to write them, after any checks, so that a kill between two loses nothing.
_FILES = (
    POLICY.weights,
    CURVE_FILE,
    POLICY.checkpoint,
    POLICY.metrics,
    GUIDE.checkpoint,
    GUIDE.weights,
    GUIDE.metrics,
)
_EVENTS = "tensorboard/events.out.tfevents.sweep"  # TensorBoard's files can be joined end to end.
_SECONDS_A_REFRESH = 2
_LONGER_FOR_A_TEAM = 6  # Its processes take seconds to start.


class _Outcome(NamedTuple):
    seed: int
    has_more: bool
    files: Files
    failure: Exception | None = None


def train_on_workers(
    plans: dict[Path, Plan], workers: int, cluster: str | None, progress: bool
) -> None:
    folders = {plan.seed: folder for folder, plan in plans.items()}
    plan = next(iter(plans.values()))
    seconds: float = loop.CHECKPOINT_SECONDS * (_LONGER_FOR_A_TEAM if plan.processes > 1 else 1)
    unfinished = deque(seed for seed in folders if share_of_run_done(plan, folders[seed]) < 1)
    stretch = _Stretch(plan, math.inf if cluster is None else seconds)
    waiting = _Waiting(stretch, folders, unfinished, sends_files=cluster is not None)
    outcomes = run_jobs(waiting, min(workers, max(len(plans), 2)), cluster)
    with _showing_progress(plans, progress), contextlib.closing(outcomes):
        for seed, has_more, files, failure in outcomes:
            _write(folders[seed], files)
            if failure is not None:
                raise failure
            if has_more:
                waiting.seeds.append(seed)


@contextlib.contextmanager
def _showing_progress(plans: dict[Path, Plan], is_shown: bool) -> Iterator[None]:
    """As the runs' checkpoints tell it."""

    def done() -> float:
        return sum(share_of_run_done(plan, folder) for folder, plan in plans.items())

    def refresh() -> None:
        while is_shown and not is_over.wait(_SECONDS_A_REFRESH):
            bar.update(done() - bar.n)

    is_over, looks = threading.Event(), {"desc": "training", "bar_format": loop.BAR}
    with (
        progress_bar(len(plans), done(), is_shown, **looks) as bar,
        ThreadPoolExecutor(1) as thread,
    ):
        thread.submit(refresh)
        try:
            yield
        finally:
            is_over.set()


@dataclass(frozen=True)
class _Stretch:
    plan: Plan
    seconds: float

    def __str__(self) -> str:
        return "the policy, learner or callback"

    def __call__(self, job: tuple[int, Path | Files]) -> Iterator[_Outcome]:
        seed, run = job
        if isinstance(run, Path):
            yield _Outcome(seed, self._train(seed, run), {})
            return
        with tempfile.TemporaryDirectory() as name:
            folder, has_more, failure = Path(name), False, None
            _write(folder, run)
            try:
                has_more = self._train(seed, folder)
            except NotANumberError as error:  # The best weights so far must still go back.
                failure = error
            checks = (f"{CHECKS_FOLDER}/{it.name}" for it in folder.glob(f"{CHECKS_FOLDER}/*"))
            files = _read(folder, (*checks, *_FILES))
            events = b"".join(file.read_bytes() for file in sorted(folder.glob("tensorboard/*")))
        changed = {name: it for name, it in files.items() if it != run.get(name)}
        yield _Outcome(seed, has_more, changed | {_EVENTS: events}, failure)

    def _train(self, seed: int, folder: Path) -> bool:
        plan = dataclasses.replace(self.plan, seed=seed)
        with local_team(plan.processes, plan.device) as team:
            return team.do(train_run, plan, folder, False, self.seconds)


@dataclass
class _Waiting(Iterator[tuple[_Stretch, tuple[int, Path | Files]]]):
    """The runs that no worker has in hand. There may be more after it has run out."""

    stretch: _Stretch
    folders: dict[int, Path]
    seeds: deque[int]
    sends_files: bool

    def __next__(self) -> tuple[_Stretch, tuple[int, Path | Files]]:
        if not self.seeds:
            raise StopIteration
        seed = self.seeds.popleft()
        folder = self.folders[seed].absolute()
        return self.stretch, (seed, _read(folder, _FILES) if self.sends_files else folder)


def _read(folder: Path, names: tuple[str, ...]) -> Files:
    return {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        if name == _EVENTS:
            with naming(path), path.open("ab") as file:
                file.write(content)
        elif path.suffix in (".csv", ".png"):
            write_unless_open(path, content)
        else:
            write_atomically(path, content)
