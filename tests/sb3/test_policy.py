from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from own_networks import Ahead
from solitaire_agents import SB3Policy, SB3VecEnv, evaluate, load_agent
from solitaire_agents.sb3.rollouts import Rollouts, StepExtras
from solitaire_envs.errors import InputError

pytestmark = [
    pytest.mark.usefixtures("without_charts"),
    pytest.mark.filterwarnings("error:an action that the mask forbids"),
]
TINY = "solitaire_envs:CastleMountTiny-v0"
CARDS = {"observation": "cards", "reward": "shaped"}


def model_for(envs, **network_keywords):
    settings = SB3Policy.settings(envs, **network_keywords) | {"n_steps": 8, "batch_size": 16}
    return MaskablePPO(SB3Policy, envs, seed=0, **settings)


@pytest.mark.parametrize("policy", ["moves", "piles", Ahead])
def test_a_model_saves_loads_predicts_and_learns_on(policy):
    envs = SB3VecEnv(TINY, 4, **CARDS)
    model = model_for(envs, policy=policy).learn(64)
    model.save("model.zip")
    loaded = MaskablePPO.load("model.zip", envs)

    def predicting(turn):
        return loaded.predict(turn.observation, action_masks=turn.mask, deterministic=True)[0]

    predicting.observation = "cards"
    results = evaluate(TINY, [model, "model.zip", predicting], "1-3")
    assert len({tuple(score.outcomes["moves"]) for score in results.values()}) == 1
    assert results["model.zip"].profile.trained_with["env_steps"] == 64
    before, after = model.policy.network.weights(), loaded.learn(32).policy.network.weights()
    assert any((before[name] != after[name]).any() for name in before)
    loaded.policy.save("policy.pth")
    np.testing.assert_equal(SB3Policy.load("policy.pth").network.weights(), after)


def test_each_update_starts_from_the_policy_that_played():
    model = model_for(SB3VecEnv("MountOlympus-v0", 8, **CARDS), init="pretrained")
    model.batch_size = 64
    model.learn(64)
    assert model.logger.name_to_value["train/approx_kl"] < 1e-6
    assert model.rollout_buffer.action_masks.sum() > 64  # Some steps had a choice.


def test_moves_are_drawn_as_often_as_their_chances_say():
    envs = SB3VecEnv(TINY, 1, observation="features")
    policy, seen = model_for(envs, policy="mlp").policy, torch.tensor(envs.reset())
    policy.network.module.action_net.bias.data.normal_()
    masks = np.ones((20_000, envs.action_space.n), bool)
    masks[:, 5:] = False
    actions, _, log_probs = policy(seen.expand(len(masks), -1), action_masks=masks)
    probs = policy.get_distribution(seen, masks[:1]).distribution.probs[0].detach()
    np.testing.assert_allclose(np.bincount(actions) / len(masks), probs[:5], atol=0.015)
    torch.testing.assert_close(log_probs.exp(), probs[actions])


def test_a_return_follows_the_likeliest_move_and_stops_at_a_games_end():
    space = gym.spaces.Box(0, 1, (1,))
    rollouts = Rollouts(3, space, gym.spaces.Discrete(1), gae_lambda=0.5, gamma=0.9)

    def values(expected, greedy):
        value = torch.ones(1)
        value.extras = StepExtras(np.ones((1, 1), bool), value, expected, greedy)
        return value

    for reward, is_first, expected, greedy in [(1, 1, 0, 0), (2, 0, 3, 5), (4, 1, 0, 0)]:
        rollouts.add(
            np.zeros((1, 1)), np.zeros(1), reward, is_first, values(expected, greedy), None
        )
    rollouts.compute_returns_and_advantage(values(0, 10), np.zeros(1))
    np.testing.assert_allclose(rollouts.returns[:, 0], [1 + 0.9 * (5 + 0.5 * (2 - 3)), 2, 13])
    np.testing.assert_allclose(rollouts.advantages, rollouts.returns - 1)


def test_a_saved_model_needs_nothing_of_the_run_that_it_started_from(tiny_run):
    model = model_for(SB3VecEnv("mount_olympus", 2, **CARDS), init=f"{tiny_run}@last")
    model.learn(16).save("model.zip")
    hidden = tiny_run.rename(tiny_run.with_name("hidden"))
    try:
        facts = evaluate("mount_olympus", ["model.zip"], 1)["model.zip"].profile.trained_with
    finally:
        hidden.rename(tiny_run)
    assert facts["env_steps"] == 512 + 16


@pytest.mark.parametrize("count", [1, 7, 256, 1031, 4993])
def test_the_settings_suit_any_number_of_envs(count):
    settings = SB3Policy.settings(SB3VecEnv(TINY, count, **CARDS))
    rollout, size = settings["n_steps"] * count, settings["batch_size"]
    assert rollout >= 4000
    assert size == pytest.approx(256, abs=20)
    assert (rollout % size or size) > 150


def test_a_model_loads_with_the_keywords_that_made_it_and_no_others():
    envs = SB3VecEnv(TINY, 2, **CARDS)
    same, again, other = (SB3Policy.settings(envs, init=f"pretrained-v{n}") for n in (2, 2, 3))
    MaskablePPO(SB3Policy, envs, **same).save("model")
    assert MaskablePPO.load("model", envs, **again).policy.network.origin.env_steps > 0
    other["policy_kwargs"]["network"]["origin"] = same["policy_kwargs"]["network"]["origin"]
    with pytest.raises(ValueError, match="do not equal"):
        MaskablePPO.load("model", envs, **other)


@pytest.mark.parametrize("kind", [None, pytest.param(SubprocVecEnv, marks=pytest.mark.slow)])
def test_it_works_under_the_librarys_own_vector_envs_and_callback(kind):
    spawning = {"start_method": "spawn"} if kind else None
    options = CARDS | {"max_episode_steps": 5}
    envs = make_vec_env(TINY, 2, env_kwargs=options, vec_env_cls=kind, vec_env_kwargs=spawning)
    judged = make_vec_env(TINY, env_kwargs=CARDS)
    callback = MaskableEvalCallback(
        judged, n_eval_episodes=1, eval_freq=8, best_model_save_path=".", verbose=0, warn=False
    )
    model_for(envs).learn(32, callback)
    envs.close()
    assert evaluate(TINY, [Path("best_model.zip")], 1)["best_model.zip"].games == 1


def test_settings_that_are_missing_or_for_other_envs_are_refused():
    envs = SB3VecEnv(TINY, 2, **CARDS)
    with pytest.raises(InputError, match=r"SB3Policy\.settings"):
        MaskablePPO(SB3Policy, envs)
    with pytest.raises(InputError, match="for an env of Castle Mount Tiny"):
        MaskablePPO(SB3Policy, SB3VecEnv("mount_olympus", 2, **CARDS), **SB3Policy.settings(envs))


@pytest.mark.parametrize(
    ("version", "moves", "steps"), [(1, [12, 159, 27, 183], 128), (2, [7, 54, 13, 29], 24)]
)
def test_a_stored_model_plays_as_it_did_and_learns_on(version, moves, steps):
    stored = Path(__file__).parents[1] / f"fixtures/sb3-policy-v{version}.zip"
    assert evaluate(TINY, {"it": stored}, "1-4")["it"].outcomes["moves"].tolist() == moves
    model = MaskablePPO.load(stored, SB3VecEnv("castle_mount_tiny", 4, **CARDS))
    assert model.learn(1, reset_num_timesteps=False).num_timesteps == steps


def test_a_models_steps_are_a_lower_bound_and_only_its_first_weights_are_untrained():
    def table(model):
        return evaluate(TINY, {"it": model}, 1).to_markdown()

    envs = SB3VecEnv(TINY, 4, **CARDS)
    model_for(envs).learn(64).learn(32).save("model.zip")
    assert "| it | at least 32 |" in table("model.zip")
    model = model_for(envs)
    assert "untrained" in table(model)
    model.set_parameters("model.zip")
    assert "untrained" not in table(model)
    assert "| it | unknown |" in table(model)
    assert "| it | at least 8 |" in table(
        MaskablePPO("MlpPolicy", envs, n_steps=2, batch_size=8).learn(8)
    )


def test_only_a_rollout_keeps_to_a_few_finalists():
    envs = SB3VecEnv("castle_mount", 32, **CARDS)
    settings = SB3Policy.settings(envs, init="pretrained-v5")
    settings["policy_kwargs"]["rollout_finalists"] = 1
    model = MaskablePPO(SB3Policy, envs, **settings)
    observations, masks = torch.tensor(envs.reset()), envs.action_masks()
    played = load_agent("pretrained-v5", "castle_mount").probabilities(envs.states).argmax(1)
    with torch.no_grad():
        sampled, values, _ = model.policy(observations, action_masks=masks)
        assert model.policy(observations, True, masks)[0].tolist() == played.tolist()
    assert (
        model.predict(observations.numpy(), None, None, True, masks)[0].tolist() == played.tolist()
    )
    assert (values.extras.support.sum(1) == 1).all()
    assert sampled.tolist() != played.tolist()
