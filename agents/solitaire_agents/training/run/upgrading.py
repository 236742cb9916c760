"""The state in a checkpoint of run folders 1 and 2, in the form that a trainee now takes."""

import hashlib
import json
from typing import Any

import numpy as np
import torch

from solitaire_agents.storage.checkpoints import GUIDE, POLICY, Stage
from solitaire_agents.storage.weights import Arrays
from solitaire_envs.engine.episode import EPISODE
from solitaire_envs.engine.records import POSITION

# The games in progress, which only run folder 2 has.
_LIVE: dict[Stage, dict[str, Any]] = {
    POLICY: {"episodes": EPISODE, "streams": np.uint64, "recent_wins": bool},
    GUIDE: {"stops": POSITION, "values": np.float32, "recent_wins": bool},
}


def upgraded_state(arrays: Arrays, stage: Stage) -> dict[str, Any]:
    """It has only the parts that were kept."""
    memory: dict[int, dict[str, torch.Tensor]] = {}
    for key in filter(lambda key: key.startswith("optimizer/"), arrays):
        _, parameter, name = key.split("/")
        memory.setdefault(int(parameter), {})[name] = torch.tensor(arrays[key])
    state: dict[str, Any] = {"learner": {"optimizer": memory}}
    live = {key.removeprefix("live/"): it for key, it in arrays.items() if key.startswith("live/")}
    if live.pop("seal", np.empty(0)).tobytes() != _seal(live, _LIVE[stage]):
        return state
    games = {name: live[name].copy().view(dtype) for name, dtype in _LIVE[stage].items()}
    state["rng"] = json.loads(live["rng"].tobytes())
    if stage is POLICY:
        return state | {"envs": games | {"starts": None}}
    return state | {"learner": state["learner"] | games}


def _seal(live: Arrays, dtypes: dict[str, Any]) -> bytes:
    """It shows that the games are intact, and that the engine's layout is unchanged."""
    layout = [(name, np.dtype(dtype).descr) for name, dtype in dtypes.items()]
    digest = hashlib.sha256(repr(layout).encode())
    for name in sorted(live):
        digest.update(live[name].tobytes())
    return digest.digest()
