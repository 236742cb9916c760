"""A checkpoint: the latest weights, how far a learner has come, and each process's state."""

import csv
import dataclasses
import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import safe_open

from solitaire_agents.storage.files import write_atomically, write_unless_open
from solitaire_agents.storage.weights import Arrays, read_arrays, reading
from solitaire_envs.errors import InputError

MAX_CHECKPOINT_BYTES = 16_000_000_000
_PROCESS = ".process-"  # No name in a torch module starts with a dot.


class Stage(NamedTuple):
    """A learner's files, and the first columns of its metrics."""

    weights: str
    checkpoint: str
    metrics: str
    columns: tuple[str, ...]

    @property
    def unit(self) -> str:
        """What its work is counted in."""
        return self.columns[0]


_TIMES_AND_WINS = ("seconds", "cpu_seconds", "training_win_rate")
POLICY = Stage(
    "weights.safetensors",
    "checkpoint.safetensors",
    "metrics.csv",
    ("env_steps", *_TIMES_AND_WINS, "validation_win_rate"),
)
GUIDE = Stage(
    "guide.safetensors", "guide-checkpoint.safetensors", "guide.csv", ("games", *_TIMES_AND_WINS)
)


@dataclass
class History:
    """How far a learner has come, and what its checks have measured."""

    work: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    checks: list[dict[str, Any]] = field(default_factory=list)
    figures: dict[str, list[float]] = field(default_factory=dict)
    """The sum and the count of each figure that the learner has reported since the last check."""


@dataclass(frozen=True)
class Checkpoint:
    weights: Arrays
    history: History = field(default_factory=History)
    states: list[bytes] = field(default_factory=list)
    """What else each process needs to go on. None has any before its first round."""
    older_state: Arrays = field(default_factory=dict)
    """The same, as run folders 1 and 2 kept it."""


def has_begun(folder: Path, stage: Stage) -> bool:
    # Weights that have lost their checkpoint count too, so that new ones never replace them.
    return (folder / stage.checkpoint).exists() or (folder / stage.weights).exists()


def read_history(folder: Path, stage: Stage) -> History:
    path = folder / stage.checkpoint
    with reading(path), safe_open(path, "numpy") as file:
        return _history(file.metadata(), stage)


def read_checkpoint(folder: Path, stage: Stage) -> Checkpoint:
    with reading(folder / stage.checkpoint):
        arrays, metadata = read_arrays(folder / stage.checkpoint, MAX_CHECKPOINT_BYTES)
        history = _history(metadata, stage)
        if "processes" not in metadata:
            older = {name: arrays.pop(name) for name in list(arrays) if "/" in name}
            return Checkpoint(arrays, history, older_state=older)
        ranks = range(int(metadata["processes"]))
        states = [arrays.pop(f"{_PROCESS}{rank}").tobytes() for rank in ranks]
        return Checkpoint(arrays, history, states)


def _history(metadata: dict[str, str], stage: Stage) -> History:
    stored = json.loads(metadata["history"])
    return History(stored.pop(stage.unit), **stored)


def write_checkpoint(folder: Path, stage: Stage, checkpoint: Checkpoint) -> None:
    """And the metrics, which are a copy of its checks."""
    history = dataclasses.asdict(checkpoint.history)
    history[stage.unit] = history.pop("work")
    metadata = {"history": json.dumps(history), "processes": str(len(checkpoint.states))}
    states = {
        f"{_PROCESS}{rank}": np.frombuffer(state, np.uint8)
        for rank, state in enumerate(checkpoint.states)
    }
    content = safetensors.numpy.save(checkpoint.weights | states, metadata)
    if len(content) > MAX_CHECKPOINT_BYTES:
        raise InputError(f"the checkpoint is past the limit of {MAX_CHECKPOINT_BYTES:,} bytes")
    write_atomically(folder / stage.checkpoint, content)
    write_metrics(folder, stage, checkpoint.history)


def write_metrics(folder: Path, stage: Stage, history: History) -> None:
    checks = history.checks
    columns = dict.fromkeys([*stage.columns, *(name for check in checks for name in check)])
    table = io.StringIO()
    writer = csv.DictWriter(table, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(checks)
    write_unless_open(folder / stage.metrics, table.getvalue())
