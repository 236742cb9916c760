"""Nested dicts and lists of tensors, arrays, numbers, text and states as bytes, with no pickle.

The bytes are a SHA-256 of the rest, and then arrays in NumPy's .npy format. The first is a JSON
outline, in which each array is a number that gives its place.
"""

import dataclasses
import hashlib
import io
import json
from collections import Counter, OrderedDict
from typing import Any

import numpy as np
import torch

from solitaire_agents.storage.weights import Arrays
from solitaire_envs import Rules, StateBuffer, States
from solitaire_envs.engine.episode import EPISODE
from solitaire_envs.errors import InputError
from solitaire_envs.game.buffer import contents_of
from solitaire_envs.game.setup import OPTIONS, Setup
from solitaire_envs.game.states import episodes_of, setup_of

_DIGEST_BYTES = hashlib.sha256().digest_size
_PLAIN = (bool, int, float, str, type(None))


def pack(state: object) -> bytes:
    arrays: list[Any] = []
    try:
        outline = json.dumps(_outline(state, "state", arrays))
    except RecursionError:
        raise InputError("the learner's state cannot be stored: it holds itself") from None
    file = io.BytesIO()
    for array in (np.frombuffer(outline.encode(), np.uint8), *arrays):
        np.save(file, array, allow_pickle=False)
    return hashlib.sha256(file.getbuffer()).digest() + file.getbuffer()


def unpack(packed: bytes, device: str) -> Any:
    """Tensors that were not on the CPU go to `device`. Raise ValueError if it is damaged."""
    file = io.BytesIO(packed)
    if file.read(_DIGEST_BYTES) != hashlib.sha256(memoryview(packed)[_DIGEST_BYTES:]).digest():
        raise ValueError("it is damaged")
    outline, arrays = json.loads(np.load(file).tobytes()), []
    while file.tell() < len(packed):
        arrays.append(np.load(file))
    return _filled(outline, arrays, device)


def _outline(thing: Any, path: str, arrays: list[Any]) -> Any:
    """A plain value stands for itself. Any other is a list that starts with its kind."""

    def place(array: Any) -> int:
        arrays.append(array)
        return len(arrays) - 1

    def within(name: object, part: object) -> Any:
        return part if type(part) in _PLAIN else _outline(part, f"{path}[{name!r}]", arrays)

    match thing:
        case np.ndarray() | np.generic() if not thing.dtype.hasobject:
            return ["array" if isinstance(thing, np.ndarray) else "number", place(thing)]
        case bool() | int() | float() | str() | None:
            return thing
        case Counter():  # As in torch's MultiStepLR.
            return ["counter", _outline(dict(thing), path, arrays)]
        case dict() if type(thing) in (dict, OrderedDict):
            return ["dict", [[within(key, key), within(key, it)] for key, it in thing.items()]]
        case list() | tuple() if type(thing) in (list, tuple, torch.Size):
            parts = [within(index, it) for index, it in enumerate(thing)]
            return ["list" if isinstance(thing, list) else "tuple", parts]
        case torch.Tensor() if thing.layout == torch.strided and not thing.is_quantized:
            flat = thing.detach().cpu().flatten().clone(memory_format=torch.contiguous_format)
            dtype = str(thing.dtype).removeprefix("torch.")
            return [
                "tensor",
                place(flat.view(torch.uint8).numpy()),
                dtype,
                thing.shape,
                thing.is_cpu,
            ]
        case States():
            options = {name: getattr(setup_of(thing), name) for name in OPTIONS}
            return ["states", place(episodes_of(thing)), dataclasses.asdict(thing.rules), options]
        case StateBuffer():
            rows, states = contents_of(thing)
            return ["buffer", len(thing), place(rows), _outline(states, path, arrays)]
    raise InputError(
        f"the learner's state cannot be stored: {path} is {type(thing).__name__}. Keep to plain "
        "dicts and lists of tensors, arrays, numbers, text, States and StateBuffers"
    )


def _filled(outline: Any, arrays: list[Any], device: str) -> Any:
    def filled(part: Any) -> Any:
        return _filled(part, arrays, device)

    match outline:
        case ["array", place]:
            return arrays[place]
        case ["number", place]:
            return arrays[place][()]
        case ["dict", items]:
            return {filled(key): filled(it) for key, it in items}
        case ["counter", counts]:
            return Counter(filled(counts))
        case ["list", parts]:
            return list(map(filled, parts))
        case ["tuple", parts]:
            return tuple(map(filled, parts))
        case ["tensor", place, dtype, shape, is_cpu]:
            tensor = torch.empty(shape, dtype=getattr(torch, dtype))
            tensor.view(-1).view(torch.uint8).copy_(torch.from_numpy(arrays[place]))
            return tensor if is_cpu else tensor.to(device)
        case ["states", place, rules, options]:
            return States(Setup(Rules(**rules), **options), as_records(arrays[place], EPISODE))
        case ["buffer", room, place, written]:
            buffer = StateBuffer(states := filled(written), room)
            buffer[arrays[place]] = states
            return buffer
    return outline


def as_tensors(arrays: Arrays) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def as_records(array: Any, dtype: np.dtype[Any]) -> Any:
    """Kernels read the engine's records unchecked, so the layout must be just this release's."""
    if array.dtype != dtype:
        raise ValueError("its games are not laid out as this release's are")
    return array.view(dtype)
