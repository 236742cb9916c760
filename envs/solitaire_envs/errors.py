"""The one error that bad input raises, and the checks at the boundary.

Each check returns a plain Python value, which callers must use in place of what they were given:
a small NumPy integer overflows in silence, and JSON refuses every NumPy number.
"""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np


class InputError(ValueError):
    """Bad input. The message is one line that names the cause, fit to show without a traceback."""


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}: choose from {', '.join(choices)}")
    return str(value)


def as_whole(name: str, value: object, least: int, most: int) -> int:
    is_whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not (is_whole and least <= (whole := int(value)) <= most):  # type: ignore[call-overload]
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return whole  # type: ignore[no-any-return]


def as_real(name: str, value: object, least: float, most: float = math.inf) -> float:
    """A finite number from `least` to `most`."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_real and least <= value <= most and abs(value) < math.inf):  # type: ignore[operator,arg-type]
        span = f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise InputError(f"{name} must be a number {span}, not {value!r}")
    return float(value)  # type: ignore[arg-type]


def as_positive(name: str, value: object, most: float = math.inf) -> float:
    if isinstance(value, Real) and not value > 0:  # type: ignore[operator]
        raise InputError(f"{name} must be above 0, not {value}")
    return as_real(name, value, 0, most)


def as_flag(name: str, value: object) -> bool:
    if np.ndim(value) or value not in (True, False):  # type: ignore[arg-type]
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)
