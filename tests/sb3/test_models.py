from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from solitaire_agents import SB3VecEnv, evaluate
from solitaire_envs import MaskInObservation
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.errors import InputError
from toys import SMALL, games_of

sb3 = pytest.importorskip("stable_baselines3")
sb3_contrib = pytest.importorskip("sb3_contrib")
pytestmark = pytest.mark.usefixtures("without_charts")


def test_a_zip_plays_as_its_model_predicts_and_reseeds_nothing():
    import torch

    model = sb3_contrib.MaskablePPO("MlpPolicy", SolitaireEnv(SMALL, observation="cards"), seed=1)
    model.save("model.zip")

    def predicting(turn):
        return model.predict(turn.observation, action_masks=turn.mask, deterministic=True)[0]

    predicting.observation = "cards"
    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()[1]  # noqa: NPY002
    evaluate(SMALL, ["model.zip", predicting], "1-5", out="out")
    games = games_of(Path("out"))
    assert all(games["model.zip", deal] == games["predicting", deal] for deal in range(1, 6))
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert np.array_equal(np.random.get_state()[1], numpy_state)  # noqa: NPY002
    with pytest.raises(InputError, match="does not fit Castle Mount"):
        evaluate("castle_mount", ["model.zip"], 1)


OFF_POLICY = {"buffer_size": 100, "learning_starts": 8}


@pytest.mark.filterwarnings("ignore:an action that the mask forbids")
@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        *((ppo, {"n_steps": 16, "batch_size": 16}) for ppo in (sb3.PPO, sb3_contrib.MaskablePPO)),
        *((sb3.A2C, {}), (sb3.DQN, OFF_POLICY), (sb3_contrib.QRDQN, OFF_POLICY)),
    ],
)
def test_a_trained_model_of_each_kind_plays_within_the_masks_saved_or_not(algorithm, options):
    model = algorithm("MlpPolicy", SolitaireEnv(SMALL), seed=0, **options).learn(32)
    model.save("model.zip")
    saved, in_memory = evaluate(SMALL, [Path("model.zip"), model], "1-5").values()
    assert saved.mean_moves == in_memory.mean_moves > 0
    assert saved.ends["illegal"] == 0


@pytest.mark.filterwarnings("ignore:an action that the mask forbids")
def test_a_dqn_from_under_vec_normalize_needs_its_statistics_unless_it_is_in_memory():
    from stable_baselines3.common.vec_env import VecNormalize

    model = sb3.DQN("MlpPolicy", VecNormalize(SB3VecEnv(SMALL, 2)), **OFF_POLICY).learn(32)
    model.save("model.zip")
    with pytest.raises(InputError, match="trained under VecNormalize"):
        evaluate(SMALL, ["model.zip"], 1)
    for _ in range(2):
        assert evaluate(SMALL, {"it": model}, 1, out="out", resume=True)["it"].games == 1


def test_a_damaged_zip_gets_one_line(refusal):
    Path("model.zip").write_text("not a zip")
    assert "cannot be read as an SB3 model" in refusal("evaluate --agents model.zip")


BRIEFLY = {"n_steps": 16, "batch_size": 16, "n_epochs": 1}


def test_a_model_from_under_vec_normalize_plays_only_with_its_statistics():
    from stable_baselines3.common.vec_env import VecNormalize

    envs = VecNormalize(SB3VecEnv(SMALL, 4))
    model = sb3_contrib.MaskablePPO("MlpPolicy", envs, seed=0, **BRIEFLY).learn(64)
    model.save("model.zip")
    envs.save("stats.pkl")
    with pytest.raises(InputError, match=r"VecNormalize.*model.zip\+stats.pkl"):
        evaluate(SMALL, ["model.zip"], 1)

    def as_trained(turn):
        seen = envs.normalize_obs(turn.observation)
        return model.predict(seen, action_masks=turn.mask, deterministic=True)[0]

    evaluate(SMALL, {"it": "model.zip+stats.pkl"}, "1-8", out="ours")
    evaluate(SMALL, {"it": as_trained}, "1-8", out="theirs")
    assert games_of(Path("ours")) == games_of(Path("theirs"))


@pytest.mark.parametrize("agent", ["model.zip", "model.zip+sample"])
def test_a_model_trained_with_the_mask_in_its_observation_plays(agent):
    env = MaskInObservation(SolitaireEnv(SMALL), "rllib")
    sb3_contrib.MaskablePPO("MultiInputPolicy", env, **BRIEFLY).learn(16).save("model.zip")
    score = evaluate(SMALL, [agent], "1-5")[agent]
    assert score.mean_moves > 0
    assert score.ends["illegal"] == 0


def test_a_wrapper_that_changes_observations_and_not_their_space_is_refused():
    env = SolitaireEnv(SMALL)
    halved = gym.wrappers.TransformObservation(env, lambda obs: obs / 2, env.observation_space)
    sb3_contrib.MaskablePPO("MlpPolicy", halved, **BRIEFLY).learn(16).save("model.zip")
    with pytest.raises(InputError, match=r"changed observations.*agent of your own"):
        evaluate(SMALL, ["model.zip"], 1)


@pytest.mark.parametrize(
    ("algorithm", "policy"), [("RecurrentPPO", "MlpLstmPolicy"), ("ARS", "MlpPolicy")]
)
def test_a_model_that_we_cannot_play_is_refused_and_the_way_shown(algorithm, policy):
    getattr(sb3_contrib, algorithm)(policy, SolitaireEnv(SMALL)).save("model.zip")
    with pytest.raises(InputError, match=r"cannot play.*agent of your own"):
        evaluate(SMALL, ["model.zip"], 1)
