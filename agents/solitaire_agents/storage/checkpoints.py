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
STOPPED = "stopped_within"  # A column of the metrics: see `History.stopped_within`.
_PROCESS = ".process-"  # No name in a torch module starts with a dot.


class Phase(NamedTuple):
    """What one learner of a run writes. A run trains its policy, and then perhaps a guide."""

    name: str
    weights: str
    checkpoint: str
    metrics: str
    unit: str
    """What its work is counted in."""


POLICY = Phase(
    "training", "weights.safetensors", "checkpoint.safetensors", "metrics.csv", "env_steps"
)
GUIDE = Phase("guide", "guide.safetensors", "guide-checkpoint.safetensors", "guide.csv", "games")
COLUMNS = ("seconds", "cpu_seconds", "training_win_rate", "validation_win_rate")  # After the unit.


@dataclass
class History:
    """How far a learner has come, and what its checks have measured."""

    work: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    checks: list[dict[str, Any]] = field(default_factory=list)
    figures: dict[str, list[float]] = field(default_factory=dict)
    """The sum and the count of each figure that the learner has reported since the last check."""
    trained_on: list[int] = field(default_factory=list)
    """The deals that the learner has chosen to play, besides those of the run's own options."""
    stopped_within: float | None = None
    """If the learner has asked to stop, the budget at the time. Only a larger one goes on."""


@dataclass(frozen=True)
class Checkpoint:
    weights: Arrays
    history: History = field(default_factory=History)
    states: list[bytes] = field(default_factory=list)
    """What else each process needs to go on. None has any before its first round."""


def has_begun(folder: Path, phase: Phase) -> bool:
    # Weights that have lost their checkpoint count too, so that new ones never replace them.
    return (folder / phase.checkpoint).exists() or (folder / phase.weights).exists()


def read_history(folder: Path, phase: Phase) -> History:
    path = folder / phase.checkpoint
    with reading(path), safe_open(path, "numpy") as file:
        return _history(file.metadata(), phase)


def read_checkpoint(folder: Path, phase: Phase) -> Checkpoint:
    with reading(folder / phase.checkpoint):
        arrays, metadata = read_arrays(folder / phase.checkpoint, MAX_CHECKPOINT_BYTES)
        ranks = range(sum(name.startswith(_PROCESS) for name in arrays))
        states = [arrays.pop(f"{_PROCESS}{rank}").tobytes() for rank in ranks]
        return Checkpoint(arrays, _history(metadata, phase), states)


def _history(metadata: dict[str, str], phase: Phase) -> History:
    stored = json.loads(metadata["history"])
    return History(stored.pop(phase.unit), **stored)


def write_checkpoint(folder: Path, phase: Phase, checkpoint: Checkpoint) -> None:
    """And the metrics, which are a copy of its checks."""
    history = dataclasses.asdict(checkpoint.history)
    history[phase.unit] = history.pop("work")
    states = {
        f"{_PROCESS}{rank}": np.frombuffer(state, np.uint8)
        for rank, state in enumerate(checkpoint.states)
    }
    content = safetensors.numpy.save(checkpoint.weights | states, {"history": json.dumps(history)})
    if len(content) > MAX_CHECKPOINT_BYTES:
        raise InputError(f"the checkpoint is past the limit of {MAX_CHECKPOINT_BYTES:,} bytes")
    write_atomically(folder / phase.checkpoint, content)
    write_metrics(folder, phase, checkpoint.history)


def write_metrics(folder: Path, phase: Phase, history: History) -> None:
    names = (name for check in history.checks for name in check)
    table = io.StringIO()
    columns = dict.fromkeys([phase.unit, *COLUMNS, *names])
    writer = csv.DictWriter(table, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(history.checks)
    write_unless_open(folder / phase.metrics, table.getvalue())
