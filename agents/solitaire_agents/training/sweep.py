"""Training runs on workers, which share no disk with this process.

A run travels as its files, is trained for a while, and comes back. A checkpoint holds all that
a run depends on, so its weights do not depend on where the stretches fell, or on who trained them.
"""

import contextlib
import dataclasses
import tempfile
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from solitaire_agents.networks.lookup import NETWORKS, find_class
from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.parallel.progress import progress_bar
from solitaire_agents.parallel.running import run_jobs
from solitaire_agents.storage.files import naming, write_atomically, write_unless_open
from solitaire_agents.storage.runs import CONFIG_FILE, CURVE_FILE, GUIDE, POLICY
from solitaire_agents.training import loop
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.stages import check_device, share_of_run_done, train_run
from solitaire_envs.errors import InputError
from solitaire_envs.text.deals import list_deals

Files: TypeAlias = dict[str, bytes]

# In the order in which to write them, so that a kill between any two loses nothing.
_FILES = (
    CONFIG_FILE,
    POLICY.weights,
    POLICY.checkpoint,
    POLICY.metrics,
    GUIDE.checkpoint,
    GUIDE.weights,
    GUIDE.metrics,
    CURVE_FILE,
)
_EVENTS = "tensorboard/events.out.tfevents.sweep"  # TensorBoard's files can be joined end to end.


def train_on_workers(runs: dict[Path, TrainOptions], progress: bool) -> None:
    folders = {options.seed: folder for folder, options in runs.items()}
    options = next(iter(runs.values()))
    stretch = _Stretch(_self_contained(options), loop.CHECKPOINT_SECONDS)
    shares = {seed: share_of_run_done(options, folder) for seed, folder in folders.items()}
    waiting = _Waiting(stretch, folders, deque(seed for seed in shares if shares[seed] < 1))
    returns = run_jobs(waiting, min(options.workers, max(len(runs), 2)), options.cluster)
    bar = progress_bar(
        len(runs), sum(shares.values()), progress, desc="training", bar_format=loop.BAR
    )
    with bar, contextlib.closing(returns):
        for seed, files, failure in returns:
            _write(folders[seed], files)
            if failure is not None:
                raise failure
            shares[seed] = share_of_run_done(options, folders[seed])
            bar.update(sum(shares.values()) - bar.n)
            if shares[seed] < 1:
                waiting.seeds.append(seed)


def _self_contained(options: TrainOptions) -> TrainOptions:
    """With nothing left that names a file or a module of this machine's."""
    rules, is_ours = options.rules(), options.policy in NETWORKS
    deals = None if options.deals is None else list_deals(options.deals, rules)
    policy = options.policy if is_ours else find_class(options.policy)
    return dataclasses.replace(options, game=rules, deals=deals, policy=policy)


@dataclass(frozen=True)
class _Stretch:
    options: TrainOptions
    seconds: float

    def __str__(self) -> str:
        return "the policy"

    def __call__(self, job: tuple[int, Files]) -> Iterator[tuple[int, Files, InputError | None]]:
        seed, files = job
        check_device(self.options.device)
        failure = None
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _write(folder, files)
            try:
                train_run(
                    dataclasses.replace(self.options, seed=seed), folder, False, None, self.seconds
                )
            except NotANumberError as error:  # The best weights so far must still go back.
                failure = error
            events = b"".join(file.read_bytes() for file in sorted(folder.glob("tensorboard/*")))
            changed = {name: it for name, it in _read(folder).items() if it != files.get(name)}
        yield seed, changed | {_EVENTS: events}, failure


@dataclass
class _Waiting(Iterator[tuple[_Stretch, tuple[int, Files]]]):
    """The runs that no worker has in hand. There may be more after it has run out."""

    stretch: _Stretch
    folders: dict[int, Path]
    seeds: deque[int]

    def __next__(self) -> tuple[_Stretch, tuple[int, Files]]:
        if not self.seeds:
            raise StopIteration
        seed = self.seeds.popleft()
        return self.stretch, (seed, _read(self.folders[seed]))


def _read(folder: Path) -> Files:
    return {name: (folder / name).read_bytes() for name in _FILES if (folder / name).exists()}


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        if name == _EVENTS:
            path.parent.mkdir(exist_ok=True)
            with naming(path), path.open("ab") as file:
                file.write(content)
        else:
            (write_unless_open if path.suffix in (".csv", ".png") else write_atomically)(
                path, content
            )
