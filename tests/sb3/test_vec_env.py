import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from solitaire_agents import SB3VecEnv
from solitaire_envs import sample_actions
from solitaire_envs.adapters.env import SolitaireEnv


def test_it_equals_sb3s_own_vec_env_over_single_envs():
    native = SB3VecEnv("mount_olympus", 8)
    plain = DummyVecEnv([lambda: Monitor(SolitaireEnv("mount_olympus"))] * 8)
    native.seed(5)
    plain.seed(5)
    assert np.array_equal(native.reset(), plain.reset())
    rng = np.random.default_rng(0)
    games = 0
    for _ in range(200):
        masks = native.env_method("action_masks")
        assert np.array_equal(masks, plain.env_method("action_masks"))
        actions = sample_actions(masks, rng)
        (*ours, our_infos), (*theirs, their_infos) = native.step(actions), plain.step(actions)
        assert all(map(np.array_equal, ours, theirs))
        for env in np.flatnonzero(ours[-1]):
            games += 1
            for key in ("end", "is_success", "deal", "terminal_observation", "TimeLimit.truncated"):
                assert np.array_equal(our_infos[env][key], their_infos[env][key])
            for key in "rl":
                expected = their_infos[env]["episode"][key]
                assert our_infos[env]["episode"][key] == pytest.approx(expected, abs=1e-5)
        np.testing.assert_equal(native.reset_infos, plain.reset_infos)
    assert games > 8


def test_it_renders_and_takes_options_for_each_env():
    envs = SB3VecEnv("mount_olympus", 2, render_mode="ansi", observation="tokens")
    envs.set_options([{"deal": 7}, {"deal": 8}])
    assert envs.reset().shape == (2, *envs.observation_space.shape)
    assert [info["deal"] for info in envs.reset_infos] == [7, 8]
    assert envs.render().count("Mount Olympus") == 2
    assert [game.deal for game in envs.get_attr("game", [1])] == [8]


def test_it_says_of_itself_what_a_single_env_does():
    options = {"reward": "win", "split_runs": False, "render_mode": "rgb_array"}
    envs = SB3VecEnv("mount_olympus", 2, max_episode_steps=9, num_threads=2, **options)
    single = gym.make("MountOlympus-v0", max_episode_steps=9, **options)
    assert single.metadata.items() <= envs.metadata.items()
    assert envs.get_attr("spec") == [envs.spec] * 2
    remade = gym.make(envs.spec)
    assert (remade.spec.id, remade.spec.max_episode_steps) == (single.spec.id, 9)
    assert remade.spec.kwargs.items() >= options.items()
    assert remade.unwrapped.rules == single.unwrapped.rules == envs.get_attr("rules")[0]
