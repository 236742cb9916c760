"""What the tests of the engine and the envs share."""

import numpy as np
import pytest

from solitaire_envs import Card, Rules
from solitaire_envs.engine.arranging import arrange
from solitaire_envs.game.game import game_at
from solitaire_envs.rules.cards import RANK_LETTERS, SUIT_LETTERS
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS

RULE_SETS = {
    "olympus": MOUNT_OLYMPUS,
    "olympus-open": MOUNT_OLYMPUS.with_options(open_spaces=True),
    "olympus-whole-runs": MOUNT_OLYMPUS.with_options(split_runs=False),
    "olympus-open-whole-runs": MOUNT_OLYMPUS.with_options(open_spaces=True, split_runs=False),
    "castle": CASTLE_MOUNT,
}
# Small enough for random play to win, and to meet every other end too.
SMALL = Rules(name="small", decks=2, piles=4, dealt=3, suits=2, lowest_rank=9)

every_rule_set = pytest.mark.parametrize("rules", RULE_SETS.values(), ids=RULE_SETS)
both_envs = pytest.mark.parametrize("env_id", ["MountOlympus-v0", "CastleMount-v0"])
both_observations = pytest.mark.parametrize("observation", ["features", "cards"])


def cards(text):
    return [
        Card(RANK_LETTERS.index(rank) + 1, SUIT_LETTERS.index(suit)) for rank, suit in text.split()
    ]


def position(rules, piles, stock=""):
    """A game with these piles, written "9S 7S | KH". Every card that is left out is up."""
    tableau = [cards(pile) for pile in piles.split("|")]
    return game_at(rules, arrange(rules, tableau, cards(stock)))


def random_action(info, rng):
    return rng.choice(np.flatnonzero(info["action_mask"]))


def assert_same(first, second):
    """Compare what envs return, down to the types of the arrays."""
    assert type(first) is type(second)
    if isinstance(first, dict):
        assert first.keys() == second.keys()
        for key in first:
            assert_same(first[key], second[key])
    elif isinstance(first, tuple) or (isinstance(first, np.ndarray) and first.dtype == object):
        for one, other in zip(first, second, strict=True):
            assert_same(one, other)
    else:
        assert np.asarray(first).dtype == np.asarray(second).dtype
        assert np.array_equal(first, second)
