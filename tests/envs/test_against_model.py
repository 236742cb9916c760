"""Random play, compared step by step with the plain model."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import plain_model
from env_support import SMALL, every_rule_set
from plain_episode import PlainEpisode
from solitaire_envs import Game, Rules
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.errors import InputError

EDGE_DEALS = [1, 31_999, 32_000, 2**32 - 1, 2**32, 2**63, 2**64 - 1, 2**64, 10**20 - 1]
MOVED = 64


@st.composite
def any_rules(draw):
    try:
        return Rules(
            name="any",
            decks=draw(st.integers(1, 4)),
            piles=draw(st.integers(2, 13)),
            dealt=draw(st.integers(1, 6)),
            step=draw(st.integers(1, 2)),
            suits=draw(st.sampled_from([4, 3, 2, 1])),
            lowest_rank=draw(st.integers(1, 10)),
            build_in_suit=draw(st.booleans()),
            move_runs=draw(st.booleans()),
            split_runs=draw(st.booleans()),
            open_spaces=draw(st.booleans()),
        )
    except InputError:
        reject()


def cards_by_the_docs(model):
    rules, table = model.rules, model.table
    cells = np.zeros((rules.piles, rules.tallest), int)
    for pile, cards in enumerate(table.piles):
        for level, (rank, suit) in enumerate(cards):
            cells[pile, level] = 4 * rank + suit + MOVED * ((pile, level) in model.moved)
    in_play = Counter(sum(table.piles, table.stock))
    up = [rules.decks - in_play[rank, suit] for rank in range(1, 14) for suit in range(4)]
    heights = [len(pile) for pile in table.piles]
    return [*cells.ravel(), *heights, *up, len(table.stock), *divmod(model.idle, 100)]


def features_by_the_docs(model):
    rules, table = model.rules, model.table
    piles = np.zeros((rules.piles, 21))
    on_table = {face: [] for face in rules.faces}
    for pile, cards in enumerate(table.piles):
        fits = [
            level > 0 and plain_model.fits(rules, card, cards[level - 1])
            for level, card in enumerate(cards)
        ]
        for level, card in enumerate(cards):
            place = [(pile + 1) / rules.piles, 1 / (len(cards) - level)]
            on_table[card].append([0, 0, *place, (pile, level) in model.moved, fits[level]])
        if cards:
            rank, suit = cards[-1]
            piles[pile, [rank - 1, 13 + suit]] = 1
            piles[pile, 17:] = [
                plain_model.one_lower(rules, cards[-1]) in table.foundations,
                len(cards) / rules.tallest,
                max(plain_model.movable_counts(rules, cards)) / rules.longest_run,
                fits[1:].count(False) / rules.tallest,
            ]
    copies = []
    for face, shown in on_table.items():
        hidden = table.stock.count(face)
        up = rules.decks - len(shown) - hidden
        copies += [[1, 0, 0, 0, 0, 0]] * up + shown + [[0, 1, 0, 0, 0, 0]] * hidden
    tail = [len(table.stock) / rules.cards, model.idle / model.max_idle_moves]
    return [*piles.ravel(), *np.ravel(copies), *tail]


def check_game(game, table):
    rules = game.rules
    assert plain_model.table_of(game) == table
    assert sorted(map(str, game.legal_moves())) == sorted(plain_model.legal_moves(rules, table))
    assert game.won == table.won
    sent_up = [
        (rank, top.suit)
        for top in game.foundations
        for rank in range(top.rank, rules.first_rank - 1, -rules.step)
    ]
    assert Counter(sum(game.tableau, game.stock) + sent_up) == Counter(rules.faces * rules.decks)


def check_episode(rules, deal, observation="cards", **limits):
    """Play one episode at random beside the model, and return how it ended."""
    rng = np.random.default_rng(deal)
    by_the_docs = cards_by_the_docs if observation == "cards" else features_by_the_docs
    model = PlainEpisode(rules, plain_model.deal(rules, deal), **limits)
    env = SolitaireEnv(rules, observation=observation, **limits)
    seen, info = env.reset(options={"deal": deal})
    while True:
        game = env.game
        check_game(game, model.table)
        assert np.allclose(seen, by_the_docs(model))
        assert seen in env.observation_space
        assert (info["end"], info["is_success"]) == (model.end, model.end == "won")
        if model.end:
            assert info["action_mask"].all()
            return model.end
        assert np.flatnonzero(info["action_mask"]).tolist() == sorted(model.allowed)
        action = rng.choice(sorted(model.allowed))
        move = model.allowed[action]
        assert str(game.action_to_move(action)) == move
        assert game.move_to_action(move) == action
        model.step(action)
        seen, reward, terminated, truncated, info = env.step(action)
        assert reward == pytest.approx(move.endswith(">f") / rules.cards)
        assert (terminated, truncated) == (bool(model.end), False)


@every_rule_set
def test_deals_match_at_the_edges_of_each_generator_and_word(rules):
    for deal in EDGE_DEALS:
        assert plain_model.table_of(Game(rules, deal)) == plain_model.deal(rules, deal)


@every_rule_set
@pytest.mark.parametrize("mask_repeats", [True, False])
def test_episodes_match_under_every_option(rules, mask_repeats):
    for deal in range(1, 4):
        check_episode(rules, deal, mask_repeats=mask_repeats, max_idle_moves=120)
    check_episode(rules, 2**40, "features", mask_repeats=mask_repeats)


def test_a_small_game_meets_every_end():
    unmet = {"won", "stuck", "repeat", "idle"}
    for deal in range(1, 200):
        unmet.discard(check_episode(SMALL, deal, max_idle_moves=8))
        if not unmet:
            break
    assert not unmet


@settings(max_examples=40)
@given(any_rules(), st.integers(1, 10**20 - 1), st.sampled_from(["cards", "features"]))
def test_episodes_match_under_any_record(rules, deal, observation):
    check_episode(rules, deal, observation, max_idle_moves=20)
