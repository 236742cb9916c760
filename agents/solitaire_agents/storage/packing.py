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
        outline = json.dumps(_encode(state, "state", arrays))
    except RecursionError:
        raise InputError("the learner's state cannot be stored: it holds itself") from None
    file = io.BytesIO()
    for array in (np.frombuffer(outline.encode(), np.uint8), *arrays):
        np.save(file, array, allow_pickle=False)
    return hashlib.sha256(file.getbuffer()).digest() + file.getbuffer()


def unpack(packed: bytes, device: str) -> Any:
    """The inverse of `pack`. Tensors that were not on the CPU go to `device`."""
    file = io.BytesIO(packed)
    if file.read(_DIGEST_BYTES) != hashlib.sha256(memoryview(packed)[_DIGEST_BYTES:]).digest():
        raise ValueError("it is damaged")
    outline, arrays = json.loads(np.load(file).tobytes()), []
    while file.tell() < len(packed):
        arrays.append(np.load(file))
    return _decode(outline, arrays, device)


def _encode(value: Any, path: str, arrays: list[Any]) -> Any:
    """A value for the outline: itself if it is plain, or else a list that starts with its kind."""

    def store(array: Any) -> int:
        arrays.append(array)
        return len(arrays) - 1

    def encode(name: object, part: object) -> Any:
        return part if type(part) in _PLAIN else _encode(part, f"{path}[{name!r}]", arrays)

    match value:
        case np.ndarray() | np.generic() if not value.dtype.hasobject:
            return ["array" if isinstance(value, np.ndarray) else "number", store(value)]
        case bool() | int() | float() | str() | None:
            return value
        case Counter():  # As in torch's MultiStepLR.
            return ["counter", _encode(dict(value), path, arrays)]
        case dict() if type(value) in (dict, OrderedDict):
            return ["dict", [[encode(key, key), encode(key, item)] for key, item in value.items()]]
        case list() | tuple() if type(value) in (list, tuple, torch.Size):
            parts = [encode(index, item) for index, item in enumerate(value)]
            return ["list" if isinstance(value, list) else "tuple", parts]
        case torch.Tensor() if value.layout == torch.strided and not value.is_quantized:
            flat = value.detach().cpu().flatten().clone(memory_format=torch.contiguous_format)
            index, dtype = store(flat.view(torch.uint8).numpy()), str(value.dtype)
            # A product rounds differently if its factors lie differently in memory.
            order = value.dim_order()
            return ["tensor", index, dtype.removeprefix("torch."), value.shape, value.is_cpu, order]
        case States():
            options = {name: getattr(setup_of(value), name) for name in OPTIONS}
            return ["states", store(episodes_of(value)), dataclasses.asdict(value.rules), options]
        case StateBuffer():
            rows, states = contents_of(value)
            return ["buffer", len(value), store(rows), _encode(states, path, arrays)]
    raise InputError(
        f"the learner's state cannot be stored: {path} is {type(value).__name__}. Keep to plain "
        "dicts and lists of tensors, arrays, numbers, text, States and StateBuffers"
    )


def _decode(outline: Any, arrays: list[Any], device: str) -> Any:
    def decode(part: Any) -> Any:
        return _decode(part, arrays, device)

    match outline:
        case ["array", index]:
            return arrays[index]
        case ["number", index]:
            return arrays[index][()]
        case ["dict", items]:
            return {decode(key): decode(item) for key, item in items}
        case ["counter", counts]:
            return Counter(decode(counts))
        case ["list", parts]:
            return list(map(decode, parts))
        case ["tuple", parts]:
            return tuple(map(decode, parts))
        case ["tensor", index, dtype, shape, is_cpu, *order]:
            tensor = torch.empty(shape, dtype=getattr(torch, dtype))
            tensor.view(-1).view(torch.uint8).copy_(torch.from_numpy(arrays[index]))
            if order:
                tensor = torch.empty_permuted(shape, order[0], dtype=tensor.dtype).copy_(tensor)
            return tensor if is_cpu else tensor.to(device)
        case ["states", index, rules, options]:
            return States(Setup(Rules(**rules), **options), as_records(arrays[index], EPISODE))
        case ["buffer", room, index, written]:
            buffer = StateBuffer(states := decode(written), room)
            buffer[arrays[index]] = states
            return buffer
    return outline


def as_tensors(arrays: Arrays) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def as_records(array: Any, dtype: np.dtype[Any]) -> Any:
    """View an array as the engine's records. Kernels check nothing, so its layout is checked."""
    if array.dtype != dtype:
        raise ValueError("its games are not laid out as this release's are")
    return array.view(dtype)
