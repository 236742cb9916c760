"""What other libraries expect of an env."""

import gymnasium as gym
import numpy as np
import pytest

from solitaire_envs import ENDS, Game, MaskInObservation, Rules, sample_actions
from solitaire_envs.errors import InputError

ENV = "MountOlympus-v0"


@pytest.mark.parametrize("library", [None, "torchrl", "rllib", "tianshou"])
def test_a_step_limit_and_the_mask_wrapper_work_as_in_sync_mode(library):
    both = [
        gym.make_vec(ENV, 2, vectorization_mode=mode, max_episode_steps=3)
        for mode in (None, "sync")
    ]
    ours, theirs = (MaskInObservation(envs, library) if library else envs for envs in both)
    (seen, info), expected = ours.reset(seed=0), theirs.reset(seed=0)[0]
    np.testing.assert_equal(seen, expected)
    for step in range(1, 9):
        actions = sample_actions(info["action_mask"], np.random.default_rng(step))
        *shown, info = ours.step(actions)
        np.testing.assert_equal(shown, list(theirs.step(actions)[:4]))
        assert shown[3].all() == (step % 4 == 3)


def test_numeric_info_passes_through_numpy_to_torch():
    envs = gym.wrappers.vector.NumpyToTorch(gym.make_vec(ENV, 2, numeric_info=True))
    info = envs.step(envs.reset(seed=0)[1]["action_mask"].argmax(1))[-1]
    assert [ENDS[end] for end in info["end"]] == ["", ""]


def test_a_generator_that_is_set_after_a_reset_decides_the_deals():
    def next_deal(first_seed):
        env = gym.make(ENV).unwrapped
        env.reset(seed=first_seed)
        env.np_random = np.random.default_rng(5)
        return env.reset(options={"minari_autoseed": False})[1]["deal"]

    assert next_deal(1) == next_deal(2)


def test_numpy_numbers_make_the_same_rules():
    rules = Rules(name="x", decks=np.uint8(1), piles=np.int64(6), dealt=np.int8(8))
    assert repr(rules) == repr(Rules(name="x", decks=1, piles=6, dealt=8))


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        ("1>9", "JS can only go on KS"),
        ("1>12", "there are only 9 piles"),
        ("1>2x5", "pile 1 has only 2 cards"),
        ("2>f", "KS can only go up on JS"),
    ],
)
def test_an_illegal_move_says_why(endgame, move, reason):
    with pytest.raises(InputError, match=reason):
        endgame.play(move)


@pytest.mark.parametrize("name", ["CastleMountTiny", "CastleMountSmall", "MountOlympusSmall"])
def test_the_small_games_are_registered_with_their_verdicts(name):
    env = gym.make(f"{name}-v0", deals="test-winnable")
    deal = env.reset(seed=0)[1]["deal"]
    assert env.unwrapped.game.tableau == Game(env.unwrapped.rules.name, deal).tableau
