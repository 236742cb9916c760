"""The lists and paths that a caller gives. One of a kind that we do not know is refused."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from solitaire_envs.errors import InputError


def as_list(name: str, given: object) -> list[Any]:
    """Some things give a loop only a part of themselves: a dict its keys, a table its header."""
    is_flat = not isinstance(given, str | bytes | Mapping) and getattr(given, "ndim", 1) == 1
    if not (is_flat and isinstance(given, Iterable)):
        raise InputError(f"{name} must be a list, not {type(given).__name__}")
    return list(given)


def as_path(name: str, given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{name} must be one path, not {type(given).__name__}")
    return Path(given)
