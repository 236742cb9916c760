"""A learner's games in progress and its random streams, as entries of a checkpoint.

With them, a resumed run goes on just as if it had never stopped. They are the engine's own records,
so they are used only if they are intact and its layout is unchanged. If not, new games start.
"""

import hashlib
import json

import numpy as np
import torch

from solitaire_agents.storage.runs import Arrays

_PREFIX = "live/"


def pack(games: Arrays, rng: np.random.Generator) -> Arrays:
    streams = {
        "rng": np.frombuffer(json.dumps(rng.bit_generator.state).encode(), np.uint8),
        "torch_rng": torch.get_rng_state().numpy(),
    }
    packed = {_PREFIX + name: np.ravel(it).view(np.uint8) for name, it in (games | streams).items()}
    return packed | {_PREFIX + "seal": _seal(packed, games)}


def unpack(state: Arrays, like: Arrays, rng: np.random.Generator) -> Arrays | None:
    """Restore the streams, and return the games with the types of `like`."""
    packed = {name: it for name, it in state.items() if name.startswith(_PREFIX)}
    if not np.array_equal(packed.pop(_PREFIX + "seal", ()), _seal(packed, like)):
        return None
    rng.bit_generator.state = json.loads(packed[_PREFIX + "rng"].tobytes())
    torch.set_rng_state(torch.tensor(packed[_PREFIX + "torch_rng"]))
    return {name: packed[_PREFIX + name].copy().view(it.dtype) for name, it in like.items()}


def _seal(packed: Arrays, games: Arrays) -> np.ndarray[tuple[int, ...], np.dtype[np.uint8]]:
    digest = hashlib.sha256(repr([(name, it.dtype.descr) for name, it in games.items()]).encode())
    for name in sorted(packed):
        digest.update(packed[name].tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
