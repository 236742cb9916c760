"""A digest of an object's code and settings: the same in any process, until they change."""

import functools
import hashlib
import random
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from solitaire_agents.workers.dispatch import is_users_own
from solitaire_agents.workers.rng import as_rng

_PLAIN = (bool, int, float, complex, str, bytes, type(None))
_PICKLE_PROTOCOL = 4
_CACHED = type(functools.cache(len))


def identity_of(thing: object) -> str:
    """It covers the user's own code, all that this names, and the state that `thing` would pickle.

    A library's code counts by its name. Random generators, and what cannot be pickled, count by
    their type.
    """
    digest, waiting = hashlib.sha256(), [thing]
    places: dict[int, tuple[int, object]] = {}  # It holds each, so that no id is used again.
    while waiting:
        part = waiting.pop()
        if type(part) in _PLAIN:
            digest.update(part if isinstance(part, bytes) else ascii(part).encode())
        elif id(part) in places:
            waiting.append(places[id(part)][0])
        else:
            if not isinstance(part, tuple | frozenset):  # Equal ones may or may not be shared.
                places[id(part)] = len(places), part
            waiting += [type(part).__name__, *_parts(part)]
    return digest.hexdigest()


def _parts(thing: Any) -> list[Any]:
    torch = sys.modules.get("torch")
    match thing:
        case _ if as_rng(thing) or isinstance(thing, random.Random):
            return []
        case _ if torch and isinstance(thing, torch.Tensor) and thing.layout == torch.strided:
            flat = thing.detach().cpu().flatten().clone(memory_format=torch.contiguous_format)
            return [str(thing.dtype), *thing.shape, _digest(flat.view(torch.uint8).numpy())]
        case np.ndarray() if not thing.dtype.hasobject:
            return [str(thing.dtype), *thing.shape, _digest(thing)]
        case _ if type(thing) in (list, tuple):
            return [len(thing), *thing]
        case _ if type(thing) is dict:
            return list(thing.items())
        case set() | frozenset():
            return sorted(repr(it) if type(it) in _PLAIN else type(it).__name__ for it in thing)
        case CodeType():
            return [thing.co_code, thing.co_consts, thing.co_names]
        case FunctionType() | type() | ModuleType():
            return _definition(thing)
        case _ if isinstance(thing, _CACHED) or is_jitted(thing):
            return [thing.__wrapped__]
        case property():
            return [thing.fget]
        case staticmethod() | classmethod():
            return [thing.__func__]
    try:
        reduced = thing.__reduce_ex__(_PICKLE_PROTOCOL)
        return [list(it) if isinstance(it, Iterator) else it for it in reduced]
    except Exception:  # Each library has its own way to refuse.
        return []


def _definition(thing: Any) -> list[object]:
    is_module = isinstance(thing, ModuleType)
    home = thing if is_module else sys.modules.get(thing.__module__)
    wrapped = getattr(thing, "__wrapped__", None) if isinstance(thing, FunctionType) else None
    if home and home.__name__ not in ("__main__", "__mp_main__") and not is_users_own(home):
        return [getattr(thing, "__qualname__", thing.__name__), wrapped]
    if not isinstance(thing, FunctionType):
        members = {name: it for name, it in vars(thing).items() if _counts(name, it)}
        return [getattr(thing, "__bases__", ()), members]
    names = (name for name in _names_in(thing.__code__) if name in thing.__globals__)
    cells = (cell for cell in thing.__closure__ or () if cell != CellType())
    named = {name: thing.__globals__[name] for name in names if _counts(name, None)}
    enclosed = [cell.cell_contents for cell in cells]
    return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, vars(thing), named, enclosed]


def _counts(name: str, member: object) -> bool:
    """Python's own notes, such as a file's path, say nothing of what the code does."""
    return not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _digest(array: Any) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).tobytes()).digest()
