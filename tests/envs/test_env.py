"""The single env's contract, as docs/reference.md gives it."""

import warnings

import gymnasium as gym
import numpy as np
import pytest

from env_support import (
    RULE_SETS,
    SMALL,
    assert_same,
    both_envs,
    every_rule_set,
    position,
    random_action,
)
from solitaire_envs import Game
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.errors import InputError


def forbidden_action(info):
    return int(info["action_mask"].argmin())


def rewards_of_a_won_game(reward):
    env, rng = SolitaireEnv(SMALL, reward=reward), np.random.default_rng(0)
    for deal in range(1, 200):
        _, info = env.reset(options={"deal": deal})
        rewards = []
        while not info["end"]:
            _, earned, _, _, info = env.step(random_action(info, rng))
            rewards.append(earned)
        if info["is_success"]:
            return rewards
    pytest.fail("no game was won")


@every_rule_set
def test_the_number_of_actions_does_not_depend_on_the_options(rules):
    expected = {"mount_olympus": 136, "castle_mount": 288}[rules.name]
    assert SolitaireEnv(rules).action_space == gym.spaces.Discrete(expected)


@both_envs
def test_every_step_has_the_same_plain_types_and_fresh_arrays(env_id):
    env = gym.make(f"solitaire_envs:{env_id}")
    env.action_space.seed(0)
    seen, info = env.reset(seed=0)
    assert (seen.dtype, seen.ndim) == (np.float32, 1)
    while not info["end"]:
        earlier = (seen, info["action_mask"])
        kept = tuple(array.copy() for array in earlier)
        seen, *flags, info = env.step(env.action_space.sample(mask=info["action_mask"]))
        assert_same(earlier, kept)
        assert [type(flag) for flag in flags] == [float, bool, bool]
        types = {"action_mask": np.ndarray, "end": str, "is_success": bool, "deal": int}
        assert {key: type(value) for key, value in info.items()} == types
        assert_same(env.get_wrapper_attr("action_masks")(), info["action_mask"].astype(bool))


def test_the_mask_is_made_after_the_refill():
    game = position(RULE_SETS["olympus"], "3S | 9H | KC | KC | KD | KD | KH | KH | KS", "7H KS")
    env = SolitaireEnv(game.rules)
    env.reset(options={"game": game})
    info = env.step(game.move_to_action("1>f"))[-1]
    assert str(env.game.tableau[0]) == "[7H]"
    assert info["action_mask"][env.game.move_to_action("1>2")]


def test_cards_reward_shares_out_1_and_win_reward_pays_it_at_the_end():
    shares = [reward for reward in rewards_of_a_won_game("cards") if reward]
    assert shares == pytest.approx([1 / SMALL.cards] * SMALL.cards)
    *during, last = rewards_of_a_won_game("win")
    assert (set(during), last) == ({0}, 1)


def test_shaped_reward_pays_for_order_and_for_the_win():
    *during, last = rewards_of_a_won_game("shaped")
    assert sum(during) > 0
    assert last >= 1


@both_envs
def test_seeds_repeat_and_deals_come_from_the_training_range(env_id):
    def deals(seed):
        env = gym.make(env_id)
        return [env.reset(seed=seed)[1]["deal"], *(env.reset()[1]["deal"] for _ in range(50))]

    assert deals(0) == deals(0)
    drawn = deals(0) + deals(1) + deals(None) + deals(None)
    assert len(set(drawn)) == len(drawn)
    assert all(2**32 <= deal < 2**48 for deal in drawn)


@pytest.mark.parametrize(
    ("deals", "expected"),
    [("3-5,9", {3, 4, 5, 9}), ("validation:2", {200000, 200001}), (7, {7}), ([8, 2], {2, 8})],
)
def test_resets_draw_from_the_deals_given(deals, expected):
    env = gym.make("CastleMount-v0", deals=deals)
    env.reset(seed=0)
    assert {env.reset()[1]["deal"] for _ in range(60)} == expected


@pytest.mark.parametrize(
    ("deal", "shown"), [(5, 5), (2**63 - 1, 2**63 - 1), (2**63, 0), (2**64, 0)]
)
def test_info_shows_a_deal_that_fits_64_bits(deal, shown):
    env = SolitaireEnv("mount_olympus")
    assert env.reset(options={"deal": deal})[1]["deal"] == shown
    assert env.step(81)[-1]["deal"] == shown
    assert env.game.deal == deal


def test_a_reset_starts_from_a_copy_of_a_game():
    game = Game("mount_olympus", 3).determinize(np.random.default_rng(0))
    before, options = game.key(), {"game": game}
    env = SolitaireEnv("mount_olympus")
    assert env.reset(options=options)[1]["deal"] == 0
    env.game.play("deal")
    assert env.game.key() == before
    env.step(game.move_to_action("deal"))
    assert game.key() == before != env.game.key()
    assert options == {"game": game}


@pytest.mark.parametrize("illegal_action", ["terminate", "raise", "ignore"])
@pytest.mark.parametrize("deal", [860, 100946])
def test_a_deal_with_no_move_has_ended_at_reset_and_steps_change_nothing(deal, illegal_action):
    env = SolitaireEnv("castle_mount", illegal_action=illegal_action)
    seen, info = env.reset(options={"deal": deal})
    assert info["end"] == "stuck"
    assert info["action_mask"].all()
    for action in (0, 17, 287):
        assert_same(env.step(action), (seen, 0.0, True, False, info))


def test_a_forbidden_action_terminates_with_one_warning():
    env = SolitaireEnv("castle_mount")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            seen, info = env.reset(options={"deal": 1})
            result = env.step(forbidden_action(info))
            ended = info | {"end": "illegal", "action_mask": np.ones(288, np.int8)}
            assert_same(result, (seen, 0.0, True, False, ended))
            assert_same(env.step(info["action_mask"].argmax()), result)
    assert ["mask forbids" in str(warning.message) for warning in caught] == [True]


def test_a_forbidden_action_can_raise_and_change_nothing():
    env = SolitaireEnv("castle_mount", illegal_action="raise")
    _, info = env.reset(options={"deal": 1})
    with pytest.raises(InputError, match="forbids"):
        env.step(forbidden_action(info))
    assert_same(env.action_masks(), info["action_mask"].astype(bool))


def test_an_ignored_action_is_an_idle_move():
    env = SolitaireEnv("castle_mount", illegal_action="ignore")
    _, info = env.reset(options={"deal": 1})
    ends = [env.step(forbidden_action(info))[-1]["end"] for _ in range(100)]
    assert ends == [""] * 99 + ["idle"]
    assert env.game.key() == Game("castle_mount", 1).key()


@pytest.mark.parametrize("action", [-1, 136, 10**30, 1.0, "3>f", None, np.array([1, 2])])
def test_an_action_out_of_range_is_refused(action):
    env = SolitaireEnv("mount_olympus")
    env.reset(seed=0)
    with pytest.raises(InputError, match="whole number below 136"):
        env.step(action)


def test_nothing_works_before_a_reset():
    env = SolitaireEnv("mount_olympus", render_mode="ansi")
    for use in (lambda: env.step(0), env.action_masks, lambda: env.game, env.render):
        with pytest.raises(gym.error.ResetNeeded):
            use()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"game": "klondike"}, "unknown game"),
        ({"observation": "pixels"}, "unknown observation"),
        ({"reward": None}, "unknown reward"),
        ({"illegal_action": "skip"}, "unknown illegal_action"),
        ({"render_mode": "svg"}, "unknown render_mode"),
        ({"mask_repeats": "False"}, "True or False"),
        ({"split_runs": "no"}, "True or False"),
        ({"max_idle_moves": 0}, "max_idle_moves"),
        ({"max_idle_moves": 10_001}, "max_idle_moves"),
        ({"deals": "0"}, "a deal must be"),
        ({"deals": "9-3"}, "backwards"),
        ({"deals": "1-99999999999999"}, "too many"),
        ({"game": "castle_mount", "open_spaces": False}, "no open_spaces option"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        SolitaireEnv(**{"game": "mount_olympus"} | options)


def test_a_bad_reset_is_named_and_leaves_the_episode_alone():
    env = SolitaireEnv("mount_olympus")
    env.reset(options={"deal": 1})
    for options, cause in [
        ({"deal": 0}, "a deal must be"),
        ({"deals": 1}, "unknown reset option"),
        ({"game": "mount_olympus"}, "must be a Game"),
        ({"game": Game("castle_mount", 1)}, "other rules"),
        ({"game": Game("mount_olympus", 1, open_spaces=True)}, "other rules"),
        ({"game": Game("mount_olympus", 1), "deal": 1}, "not both"),
    ]:
        with pytest.raises(InputError, match=cause):
            env.reset(options=options)
    assert env.game.key() == Game("mount_olympus", 1).key()
