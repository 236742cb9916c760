"""A network's weights in a safetensors file, with a note of what they are."""

import contextlib
import csv
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from solitaire_envs.errors import InputError

Arrays: TypeAlias = dict[str, NDArray[Any]]

MAX_WEIGHTS_BYTES = 1_000_000_000
_NOTE = "note"  # Just one: safetensors writes several in no fixed order.


@dataclass(frozen=True)
class Weights:
    arrays: Arrays = field(repr=False)
    digest: str
    notes: dict[str, Any] = field(repr=False)
    """Any of "env_steps", "games", "fingerprint" and "trained_on"."""
    where: str
    """For messages."""


def weights_file(arrays: Arrays, notes: dict[str, Any]) -> bytes:
    return safetensors.numpy.save(arrays, {_NOTE: json.dumps(notes)})


def digest_of(arrays: Arrays) -> str:
    return hashlib.sha256(safetensors.numpy.save(arrays)).hexdigest()


def read_weights(path: Path) -> Weights:
    with reading(path):
        arrays, metadata = read_arrays(path, MAX_WEIGHTS_BYTES)
        notes = dict(json.loads(metadata.pop(_NOTE, "{}"))) | metadata
        return Weights(arrays, hashlib.sha256(path.read_bytes()).hexdigest(), notes, where(path))


def read_arrays(path: Path, most_bytes: int) -> tuple[Arrays, dict[str, str]]:
    if path.stat().st_size > most_bytes:
        raise ValueError(f"it is past the limit of {most_bytes:,} bytes")
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return arrays, file.metadata() or {}


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Any fault in reading or parsing a file becomes one line that names it."""
    try:
        yield
    except (OSError, ValueError, TypeError, KeyError, csv.Error, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"cannot read {where(path)}: {cause}") from None


def where(path: Path) -> str:
    return f"{path.name} in {path.parent}"
