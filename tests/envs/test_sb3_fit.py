"""Stable-Baselines3's own ways of using a single env."""

import gymnasium as gym
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from env_support import both_envs, both_observations


@both_envs
@both_observations
@pytest.mark.filterwarnings("error::UserWarning", "ignore:an action that the mask forbids")
def test_the_env_checker_passes(env_id, observation):
    check_env(gym.make(env_id, observation=observation))


@pytest.mark.parametrize(
    "vec_env", [DummyVecEnv, pytest.param(SubprocVecEnv, marks=pytest.mark.slow)]
)
def test_masks_reach_maskable_ppo(vec_env):
    envs = make_vec_env("solitaire_envs:MountOlympus-v0", 2, seed=0, vec_env_cls=vec_env)
    try:
        model = MaskablePPO(
            "MlpPolicy", envs, n_steps=128, batch_size=256, n_epochs=1, device="cpu"
        ).learn(256)
    finally:
        envs.close()
    # Without masks, nearly every episode would end at its first action.
    assert min(episode["l"] for episode in model.ep_info_buffer) > 8
    assert model.rollout_buffer.action_masks.mean() < 0.1


@pytest.mark.parametrize(("illegal_action", "longest"), [("terminate", 20), ("ignore", 200)])
@pytest.mark.filterwarnings("ignore:an action that the mask forbids")
def test_an_evaluator_that_ignores_masks_still_finishes(illegal_action, longest):
    options = {"illegal_action": illegal_action}
    envs = make_vec_env("solitaire_envs:CastleMount-v0", seed=0, env_kwargs=options)
    model = PPO("MlpPolicy", envs, seed=0, device="cpu")
    _, lengths = evaluate_policy(model, envs, n_eval_episodes=3, return_episode_rewards=True)
    assert len(lengths) == 3
    assert max(lengths) <= longest
