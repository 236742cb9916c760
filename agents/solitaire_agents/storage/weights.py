"""A network's weights in a safetensors file, with a note of what they are."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import safetensors.numpy
from numpy.typing import NDArray
from safetensors import safe_open

from solitaire_envs.errors import reading

Arrays: TypeAlias = dict[str, NDArray[Any]]

MAX_WEIGHTS_BYTES = 1_000_000_000
_NOTE = "note"  # Just one: safetensors writes several in no fixed order.


@dataclass(frozen=True)
class Weights:
    arrays: Arrays = field(repr=False)
    digest: str
    notes: dict[str, Any] = field(repr=False)
    """Any of "env_steps", "games", "fingerprint", "trained_on" and "has_chosen_starts"."""
    where: str
    """Its file, for messages."""


def weights_file(arrays: Arrays, notes: dict[str, Any]) -> bytes:
    return safetensors.numpy.save(arrays, {_NOTE: json.dumps(notes)})


def digest_of(arrays: Arrays) -> str:
    return hashlib.sha256(safetensors.numpy.save(arrays)).hexdigest()


def read_weights(path: Path) -> Weights:
    with reading(path):
        arrays, metadata = read_arrays(path, MAX_WEIGHTS_BYTES)
        notes = dict(json.loads(metadata.pop(_NOTE, "{}"))) | metadata
        return Weights(arrays, hashlib.sha256(path.read_bytes()).hexdigest(), notes, str(path))


def read_arrays(path: Path, most_bytes: int) -> tuple[Arrays, dict[str, str]]:
    if path.stat().st_size > most_bytes:
        raise ValueError(f"it is past the limit of {most_bytes:,} bytes")
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return arrays, file.metadata() or {}
