"""Making a game known to Gymnasium."""

import gymnasium as gym

from solitaire_envs.rules.games import add_game
from solitaire_envs.rules.record import Rules


def register_game(rules: Rules) -> str:
    """Make a game known by its name, and register its envs. Return their id."""
    add_game(rules)
    env_id = rules.title.replace(" ", "") + "-v0"
    if env_id not in gym.registry:
        gym.register(
            env_id,
            entry_point="solitaire_envs.adapters.env:SolitaireEnv",
            vector_entry_point="solitaire_envs.adapters.vector:SolitaireVectorEnv",
            kwargs={"game": rules.name},
        )
    return env_id
