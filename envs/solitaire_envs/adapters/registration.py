"""Making a game known to Gymnasium, here and in every process that this one starts."""

import dataclasses
import os
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from solitaire_envs.errors import InputError
from solitaire_envs.rules.games import BUILT_IN, GAMES, env_id_of, rules_as_json, rules_from_json
from solitaire_envs.rules.record import Rules

_FOR_CHILDREN = "SOLITAIRE_RL_GAMES"  # An environment variable, with a record on each line.
_inherited: set[str] = set()


def register_game(rules: Rules) -> str:
    """Make a game known by its name, and register its envs. Return their id."""
    if not isinstance(rules, Rules):
        raise InputError(f"only a Rules record can be registered, not {rules!r}")
    env_id = env_id_of(rules)
    if rules.name in _inherited:  # This process's own record goes before its parent's.
        _inherited.remove(rules.name)
        del GAMES[rules.name], gym.registry[env_id]
    if GAMES.setdefault(rules.name, rules) != rules:
        raise InputError(f"another game is already named {rules.name}")
    is_ours = rules.name in BUILT_IN
    if env_id not in gym.registry:
        gym.register(
            env_id,
            entry_point="solitaire_envs.adapters.env:SolitaireEnv",
            vector_entry_point="solitaire_envs.adapters.vector:SolitaireVectorEnv",
            disable_env_checker=True,  # Our tests run the checker, and its wrapper slows each step.
            # With the whole record in it, a spec needs no registry wherever it is sent.
            kwargs={"game": rules.name if is_ours else rules_as_json(rules)},
        )
    if not is_ours:
        others = (rules_as_json(game) for name, game in GAMES.items() if name not in BUILT_IN)
        os.environ[_FOR_CHILDREN] = "\n".join(others)
    return env_id


def register_known_games() -> None:
    """The built-in games, and those that a parent process registered."""
    for rules in BUILT_IN.values():
        register_game(rules)
    for rules in map(rules_from_json, os.environ.get(_FOR_CHILDREN, "").splitlines()):
        register_game(rules)
        _inherited.add(rules.name)


def spec_of(rules: Rules, options: dict[str, Any]) -> EnvSpec | None:
    """What would make one env of a vector env with these options, if its game is registered."""
    if (registered := gym.registry.get(env_id_of(rules))) is None:
        return None
    game = rules.name if rules == BUILT_IN.get(rules.name) else rules_as_json(rules)
    kwargs: dict[str, Any] = {"game": game} | options
    kwargs.pop("num_threads", None)
    limit = kwargs.pop("max_episode_steps", None)
    return dataclasses.replace(registered, kwargs=kwargs, max_episode_steps=limit)
