"""Copies that own their arrays."""

from typing import Any

import numpy as np

from solitaire_envs.engine.records import copy_records


class OwnsArrays:
    """Ray and joblib unpickle arrays over memory that is read-only, or shared with other copies."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: owned(value) for name, value in state.items()})


def owned(value: Any) -> Any:
    """A copy of an array, and anything else as it is."""
    if not isinstance(value, np.ndarray):
        return value
    return copy_records(value) if value.dtype.names else np.array(value)
