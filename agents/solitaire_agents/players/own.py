"""A user's own agent, given as an object or as `module:name`."""

import functools
import importlib
import inspect
import json
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from solitaire_agents.players.player import Entrant, Player, Profile
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.errors import InputError, check_choice

# No slash or backslash fits, so C:\runs\a is never taken for one.
IMPORT_NAME = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")


class AgentError(RuntimeError):
    """An error inside an agent. Its cause is that error, with its traceback."""


def own_name(agent: object) -> str:
    return getattr(agent, "__name__", type(agent).__name__)


def own_entrant(agent: Any, name: str | None = None) -> Entrant:
    """An entrant for a function, an object, or a class that needs no arguments."""
    name = name or own_name(agent)
    if inspect.isclass(agent):
        try:
            agent = agent()
        except Exception as error:
            raise AgentError(f"agent {name} could not be made: {error!r}") from error
    if not (callable(agent) or hasattr(agent, "act") or hasattr(agent, "act_batch")):
        raise InputError(
            f"{name} is not an agent: give a function of a turn, "
            "or an object with act(turn) or act_batch(observations, masks)"
        )
    check_choice("observation", Player(agent).observation, OBSERVATIONS)
    trained_with = getattr(agent, "trained_with", {})
    if not isinstance(trained_with, Mapping):
        raise InputError(f"{name}.trained_with must be a dict, not {trained_with!r}")
    as_stored = json.loads(json.dumps(dict(trained_with), default=str))
    return Entrant(Profile(name, trained_with=as_stored), functools.partial(Player, agent))


def imported_entrant(name: str) -> Entrant:
    entrant = own_entrant(_find(name), name)
    return Entrant(entrant.profile, _Imported(name, entrant.build))


@dataclass(frozen=True)
class _Imported:
    name: str
    build: Callable[[], Player]

    def __call__(self) -> Player:
        return self.build()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that can import the agent does so, which works even if it cannot be pickled."""
        module_name = self.name.partition(":")[0]
        if module_name in cloudpickle.list_registry_pickle_by_value():
            return _Imported, (self.name, self.build)
        return _import_again, (self.name,)


def _import_again(name: str) -> Callable[[], Player]:
    return imported_entrant(name).build


def _find(name: str) -> Any:
    module_name, _, attributes = name.partition(":")
    agent: Any = _import(module_name, name)
    for attribute in attributes.split("."):
        if not hasattr(agent, attribute):
            raise InputError(f"unknown agent {name!r}: {module_name} has no {attribute}")
        agent = getattr(agent, attribute)
    return agent


def _import(module_name: str, agent_name: str) -> object:
    here = str(Path.cwd())
    if sys.path[:1] != [here]:
        sys.path.insert(0, here)  # It stays, so that spawned workers look there too.
    importlib.invalidate_caches()
    try:
        return importlib.import_module(module_name)
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if f"{module_name}.".startswith(f"{missing}."):
            hint = " (leave out the .py)" if module_name.endswith(".py") else ""
            raise InputError(
                f"unknown agent {agent_name!r}: no module {module_name} is here or installed{hint}"
            ) from error
        raise AgentError(f"agent {agent_name} could not be imported: {error!r}") from error
