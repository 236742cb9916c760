"""The parts of the flat "cards" observation."""

from typing import Any

import numpy as np

from solitaire_envs.engine.arranging import from_cells
from solitaire_envs.engine.observations import FACES, FIRST_CODE, IDLE_BASE, observation_shape
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup
from solitaire_envs.game.states import States, episodes_of, states_at
from solitaire_envs.rules.cards import CODES, KING, SUITS
from solitaire_envs.rules.games import find_rules
from solitaire_envs.rules.record import Rules


def unpack_cards(rules: str | Rules, observations: Any) -> dict[str, Any]:
    """Views of an array or tensor of "cards" observations, by name. docs/envs.md lists them."""
    rules = find_rules(rules)
    shape, wanted = tuple(getattr(observations, "shape", ())), observation_shape(rules, "cards")
    if shape[-1:] != wanted:
        raise InputError(
            f'"cards" observations of {rules.title} are arrays that end in {wanted[0]} entries, '
            f"not {type(observations).__name__} of shape {shape}"
        )
    heights = rules.piles * rules.tallest
    up = heights + rules.piles
    stock = up + FACES
    return {
        "piles": observations[..., :heights].reshape(*shape[:-1], rules.piles, rules.tallest),
        "heights": observations[..., heights:up],
        "foundations": observations[..., up:stock].reshape(*shape[:-1], KING, SUITS),
        "stock_size": observations[..., stock],
        "idle": observations[..., stock + 1 :],
    }


def states_from_cards(setup: Setup, observations: Any) -> States:
    """The states that "cards" observations show, with no history, and each stock sorted."""
    rules, parts = setup.rules, unpack_cards(setup.rules, observations)
    on_piles = from_cells(rules, parts["piles"], [])["up"][:, FIRST_CODE:]
    in_stock = on_piles - parts["foundations"].reshape(-1, FACES)
    stocks = [np.repeat(np.arange(FIRST_CODE, CODES), copies).tolist() for copies in in_stock]
    states = states_at(setup, from_cells(rules, parts["piles"], stocks))
    episodes_of(states)["idle"] = parts["idle"] @ np.array([IDLE_BASE, 1])
    return states
