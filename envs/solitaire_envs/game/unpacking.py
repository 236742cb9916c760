"""The parts of the flat "cards" observation."""

from typing import Any

from solitaire_envs.engine.observations import FACES, observation_shape
from solitaire_envs.errors import InputError
from solitaire_envs.rules.cards import KING, SUITS
from solitaire_envs.rules.games import find_rules
from solitaire_envs.rules.record import Rules


def unpack_cards(rules: str | Rules, observations: Any) -> dict[str, Any]:
    """Views of an array or tensor of "cards" observations, by name, as docs/reference.md has."""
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
