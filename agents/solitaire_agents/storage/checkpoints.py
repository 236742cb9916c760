"""A checkpoint: the latest weights, how far a learner has come, and each process's state."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import safetensors.numpy
from safetensors import safe_open

from solitaire_agents.storage.files import write_atomically, write_unless_open
from solitaire_agents.storage.weights import Arrays, read_arrays
from solitaire_envs.errors import InputError, reading

Check: TypeAlias = dict[str, Any]  # A row of the metrics.

MAX_CHECKPOINT_BYTES = 16_000_000_000
STOPPED = "stopped_within"  # A column of the metrics: see `History.budget_at_early_stop`.
_PROCESS = ".process-"  # No name in a torch module starts with a dot.


class PhaseFiles(NamedTuple):
    """The files of one phase of a run: training its policy, or then fitting a guide."""

    weights: str
    checkpoint: str
    metrics: str
    unit: str
    """What they call the phase's steps."""


POLICY = PhaseFiles("weights.safetensors", "checkpoint.safetensors", "metrics.csv", "env_steps")
GUIDE = PhaseFiles("guide.safetensors", "guide-checkpoint.safetensors", "guide.csv", "games")
COLUMNS = ("seconds", "cpu_seconds", "training_win_rate", "validation_win_rate")  # After the unit.


@dataclass
class History:
    """How far a learner has come, and what its checks have measured."""

    steps: int = 0
    """Env steps, or for a guide, games."""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    checks: list[Check] = field(default_factory=list)
    metrics: dict[str, list[float]] = field(default_factory=dict)
    """The sum and the count of each metric that the learner has reported since the last check."""
    trained_on: list[int] = field(default_factory=list)
    """The deals that the learner has chosen to play, besides those of the run's own options."""
    has_chosen_starts: bool = False
    """Whether the learner or a callback has chosen where any game starts."""
    budget_at_early_stop: float | None = None
    """If the learner has asked to stop, the budget at the time. Only a larger one goes on."""


@dataclass(frozen=True)
class Checkpoint:
    weights: Arrays
    history: History = field(default_factory=History)
    states: list[bytes] = field(default_factory=list)
    """What else each process needs to go on. None has any before its first round."""


def best_check(checks: Sequence[Check]) -> Check:
    """The check that won most validation deals. Of equals, the latest."""
    return max(reversed(checks), key=lambda check: float(check.get("validation_win_rate", 0)))


def has_begun(folder: Path, files: PhaseFiles) -> bool:
    # Weights that have lost their checkpoint count too, so that new ones never replace them.
    return (folder / files.checkpoint).exists() or (folder / files.weights).exists()


def read_history(folder: Path, files: PhaseFiles) -> History:
    path = folder / files.checkpoint
    with reading(path), safe_open(path, "numpy") as file:
        return _history(file.metadata(), files)


def read_checkpoint(folder: Path, files: PhaseFiles) -> Checkpoint:
    with reading(folder / files.checkpoint):
        arrays, metadata = read_arrays(folder / files.checkpoint, MAX_CHECKPOINT_BYTES)
        ranks = range(sum(name.startswith(_PROCESS) for name in arrays))
        states = [arrays.pop(f"{_PROCESS}{rank}").tobytes() for rank in ranks]
        return Checkpoint(arrays, _history(metadata, files), states)


def _history(metadata: dict[str, str], files: PhaseFiles) -> History:
    stored = json.loads(metadata["history"])
    renamed = {key: name for name, key in _stored_keys(files).items()}
    return History(**{renamed.get(key, key): value for key, value in stored.items()})


def _stored_keys(files: PhaseFiles) -> dict[str, str]:
    """The fields of `History` that a checkpoint keeps under another name."""
    return {"steps": files.unit, "metrics": "figures", "budget_at_early_stop": STOPPED}


def write_checkpoint(folder: Path, files: PhaseFiles, checkpoint: Checkpoint) -> None:
    """Write the checkpoint, and then the metrics, which are a copy of its checks."""
    keys = _stored_keys(files)
    history = {keys.get(name, name): value for name, value in vars(checkpoint.history).items()}
    states = {
        f"{_PROCESS}{rank}": np.frombuffer(state, np.uint8)
        for rank, state in enumerate(checkpoint.states)
    }
    content = safetensors.numpy.save(checkpoint.weights | states, {"history": json.dumps(history)})
    if len(content) > MAX_CHECKPOINT_BYTES:
        raise InputError(f"the checkpoint is past the limit of {MAX_CHECKPOINT_BYTES:,} bytes")
    write_atomically(folder / files.checkpoint, content)
    write_metrics(folder, files, checkpoint.history)


def write_metrics(folder: Path, files: PhaseFiles, history: History) -> None:
    names = (name for check in history.checks for name in check)
    table = io.StringIO()
    columns = dict.fromkeys([files.unit, *COLUMNS, *names])
    writer = csv.DictWriter(table, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(history.checks)
    write_unless_open(folder / files.metrics, table.getvalue())
