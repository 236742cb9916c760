"""The one error that bad input raises, and the checks at the boundary.

Each check returns a plain Python value, which callers must use in place of what they were given:
a small NumPy integer overflows in silence, and JSON refuses every NumPy number.
"""

import contextlib
import itertools
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


class InputError(ValueError):
    """Bad input. The message is one line that names the cause, fit to show without a traceback."""


@contextlib.contextmanager
def reading(where: object) -> Iterator[None]:
    """Turn any fault in reading or parsing a stored file into one line that says `where`."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"cannot read {where}: it has no {error}") from error
    except Exception as error:  # Each format's library has errors of its own.
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {where}: {cause}") from error


def one_line(value: object) -> str:
    return " ".join(str(value).split())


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


def as_list(name: str, given: Any, most: int, *, in_order: bool = False) -> list[Any]:
    """The items of a flat collection. A kind is refused if a loop over it would miss its point.

    A loop gives a dict's keys without their values, a table's headings, or a text's characters.
    With `in_order`, each item's place matters, so a set is refused too.
    """
    is_flat = isinstance(given, Iterable) and getattr(given, "ndim", 1) == 1
    is_opaque = isinstance(given, Mapping | str | bytes | bytearray)
    if not is_flat or is_opaque or (in_order and isinstance(given, set | frozenset)):
        raise InputError(f"{name} must be a flat list or array, not {_kind_of(given)}")
    items = given.tolist() if hasattr(given, "tolist") else given
    listed = list(itertools.islice(items, most + 1))
    if len(listed) > most:
        raise InputError(f"too many {name}: the limit is {most:,}")
    return listed


def as_one_or_more(name: str, given: Any, most: int) -> list[Any]:
    """Like `as_list`, but a lone value stands for a list of one."""
    is_one = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    return [given] if is_one else as_list(name, given, most)


def as_array(name: str, given: Any) -> NDArray[Any]:
    if type(given) is np.ndarray:
        return given
    if np.ma.is_masked(given):
        raise InputError(f"{name} must have no masked entries")
    try:
        return np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} do not make an array: {str(error).splitlines()[0]}") from None


def _kind_of(given: object) -> str:
    shape = getattr(given, "shape", None)
    return type(given).__name__ + ("" if shape is None else f" of shape {tuple(shape)}")
