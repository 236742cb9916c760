import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plain_model
from env_support import RULE_SETS, SMALL, every_rule_set
from solitaire_envs import TOKEN_FIELDS, Card, Game, States, sample_actions, unpack_cards
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.engine.records import MOVED
from solitaire_envs.errors import InputError

OBSERVATIONS = ("features", "cards", "tokens")


def after_random_play(rules, steps=20, **options):
    envs, rng = SolitaireVectorEnv(rules, 6, **options), np.random.default_rng(0)
    info = envs.reset(seed=0)[1]
    for _ in range(steps):
        info = envs.step(sample_actions(info["action_mask"], rng))[-1]
    return envs.states


@settings(max_examples=40)
@given(
    rules=st.sampled_from([*RULE_SETS.values(), SMALL]),
    seed=st.integers(0, 1000),
    options=st.fixed_dictionaries(
        {
            "observation": st.sampled_from(OBSERVATIONS),
            "reward": st.sampled_from(["cards", "win", "shaped"]),
            "mask_repeats": st.booleans(),
            "max_idle_moves": st.integers(1, 30),
            "numeric_info": st.booleans(),
        }
    ),
)
def test_stepping_states_equals_stepping_the_env(rules, seed, options):
    envs, rng = SolitaireVectorEnv(rules, 4, **options), np.random.default_rng(seed)
    info = envs.reset(seed=seed)[1]
    states, is_live = envs.states, np.ones(4, bool)
    for _ in range(60):
        actions, keys = sample_actions(info["action_mask"], rng), states.keys()
        observations, rewards, ended, _, info = envs.step(actions)
        after, our_rewards = states.step(np.where(is_live, actions, 0))
        ours = after.observe(), our_rewards, after.masks(), after.ends
        theirs = observations, rewards, info["action_mask"], info["end"]
        for one, other in zip(ours, theirs, strict=True):
            assert np.array_equal(one[is_live], other[is_live])
        assert np.array_equal(states.keys(), keys)
        states, is_live = pickle.loads(pickle.dumps(after)), is_live & ~ended


@every_rule_set
def test_afterstates_agree_with_the_plain_model(rules):
    states = after_random_play(rules)
    moves = states.afterstates()
    allowed = states.masks() & (states.ends == "")[:, None]
    assert np.array_equal([moves.rows, moves.actions], allowed.nonzero())
    parts = unpack_cards(rules, moves.observe("cards"))
    for index, (row, action) in enumerate(zip(moves.rows, moves.actions, strict=True)):
        game = states.game(row)
        table, move = plain_model.table_of(game), str(game.action_to_move(action))
        expected = plain_model.play(rules, table._replace(stock=()), move)
        piles = [
            tuple(Card.from_code(code % MOVED) for code in pile if code)
            for pile in parts["piles"][index]
        ]
        assert tuple(piles) == expected.piles
        assert moves.reveals[index] == (plain_model.play(rules, table, move).stock != table.stock)
        assert moves.rewards[index] * rules.cards == pytest.approx(int(move.endswith("f")))


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_nothing_that_a_player_sees_depends_on_the_order_of_the_stock(observation):
    states = after_random_play("mount_olympus", 8, observation=observation, reward="shaped")
    reordered = states.determinize(np.random.default_rng(1))
    assert reordered.game(0).stock != states.game(0).stock

    def seen(states):
        moves, guess = states.afterstates(), states.determinize(np.random.default_rng(2))
        shown = states.observe(), states.masks(), guess.keys(), guess.game(0).to_text()
        return *shown, moves.observe(), moves.rewards, moves.reveals, moves.actions

    np.testing.assert_equal(seen(states), seen(reordered))


@every_rule_set
def test_tokens_say_where_each_card_lies(rules):
    states = after_random_play(rules)
    for row, tokens in enumerate(states.observe("tokens")):
        game = states.game(row)
        cards = [dict(zip(TOKEN_FIELDS, token.tolist(), strict=True)) for token in tokens]
        places = [[card for card in cards if card["where"] == where] for where in range(3)]
        assert (len(places[1]), len(places[2])) == (len(game.stock), game.cards_up)
        assert len(places[0]) == sum(map(len, game.tableau))
        for token in places[0]:
            pile, depth = game.tableau[token["pile"] - 1], token["depth"]
            card, under = pile[-depth], pile[-depth - 1] if depth < len(pile) else None
            assert (token["rank"], token["suit"]) == card
            assert token["under"] == (under.code if under else 0)
            assert token["fits"] == bool(under and plain_model.fits(rules, card, under))
            assert token["goes_up"] == (plain_model.one_lower(rules, card) in game.foundations)


def test_states_index_and_join_and_may_be_empty():
    states = after_random_play("castle_mount")
    keys = states.keys()
    for rows in (slice(1, 4), [5, 0, 0, -1], keys % 2 == 0, []):
        assert np.array_equal(states[rows].keys(), keys[rows])
    assert np.array_equal(States.concatenate([states[:2], states[:0], states[2:]]).keys(), keys)
    assert len(states[:0].step([])[0]) == len(states[:0].afterstates().observe()) == 0


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda it: it.step([0]), "6 whole numbers"),
        (lambda it: it.step(np.zeros(6)), "not float64"),
        (lambda it: it.step([136] * 6), "from 0 to 135"),
        (lambda it: it[6], "out of range"),
        (lambda it: it[[True]], "6 bools"),
        (lambda it: it[np.zeros(1_000_001, int)], "past the limit"),
        (lambda it: it.observe("pixels"), "unknown observation"),
        (lambda it: it.determinize(0), "Generator"),
        (lambda it: States.concatenate([it, after_random_play(SMALL)]), "of Small"),
        (lambda it: States.concatenate([it, after_random_play(it.rules, reward="win")]), "reward"),
        (lambda it: States.from_games([Game(it.rules, 1), Game(SMALL, 1)]), "other rules"),
    ],
)
def test_misuse_names_the_cause(misuse, cause):
    with pytest.raises(InputError, match=cause):
        misuse(after_random_play("mount_olympus"))


def test_a_reset_takes_a_deal_a_game_or_a_state_for_each_env():
    envs, states = gym.make_vec("CastleMount-v0", 6), after_random_play("castle_mount")
    assert envs.reset(options={"deal": range(7, 13)})[1]["deal"].tolist() == list(range(7, 13))
    observations, info = envs.reset(options={"states": states})
    np.testing.assert_equal([observations, info["action_mask"]], [states.observe(), states.masks()])
    envs.reset(options={"game": [states.game(row) for row in range(6)]})
    assert np.array_equal(envs.unwrapped.states.keys(), states.keys())
    with pytest.raises(InputError, match="one for each env"):
        envs.reset(options={"deal": [1, 2]})


def test_resets_and_autoresets_draw_from_the_starts_by_weight():
    envs = gym.make_vec("MountOlympus-v0", 2000, max_episode_steps=1)
    envs.unwrapped.set_starts([7, 8, Game("mount_olympus", 9)], weights=[1, 0, 3])
    for weights in ([1, -1], [0, 0], [1], [1, np.nan]):
        with pytest.raises(InputError, match="weights must be"):
            envs.unwrapped.set_starts([1, 2], weights)
    info = envs.reset(seed=0)[1]
    actions = sample_actions(info["action_mask"], np.random.default_rng(0))
    assert envs.step(actions)[3].all()
    for deals in (info["deal"], envs.step(actions)[-1]["deal"]):
        assert set(deals) == {7, 9}
        assert (deals == 9).mean() == pytest.approx(0.75, abs=0.04)
