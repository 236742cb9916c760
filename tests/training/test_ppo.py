import copy
import multiprocessing
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.logger import Logger

from processes import PATIENCE
from solitaire_agents import SB3VecEnv, TrainOptions, evaluate, train
from solitaire_agents.storage.runs import read_run

GAME = "castle_mount_tiny"


class Calling(BaseCallback):
    """Calls each function that it is given with the model, at the event of that name."""

    def __init__(self, **functions):
        super().__init__()
        self._on_step = lambda: True
        for event, function in functions.items():
            setattr(self, f"_on_{event}", lambda function=function: function(self.model))

    def _on_step(self):
        raise NotImplementedError


def test_an_update_equals_maskable_ppos_on_the_same_rollout():
    settings = {"gamma": 0.9, "gae_lambda": 0.7, "learning_rate": 0.01, "batch_size": 128}
    theirs = MaskablePPO(
        "MlpPolicy",
        SB3VecEnv(GAME, 16),
        n_steps=8,
        n_epochs=4,
        ent_coef=0.05,
        vf_coef=0.3,
        policy_kwargs={"optimizer_kwargs": {"eps": 1e-6}},
        **settings,
    )
    theirs.set_logger(Logger(None, []))

    def lend_the_rollout(model):
        theirs.policy.load_state_dict(model.policy.module.state_dict())
        theirs.rollout_buffer = copy.deepcopy(model.rollout_buffer)

    sizes = {"steps": 128, "envs": 16, "rollout_steps": 8, "epochs": 4, "validation_deals": 1}
    options = TrainOptions(
        game=GAME, policy="mlp", entropy=0.05, value_weight=0.3, **settings, **sizes
    )
    run = train(options, callback=Calling(rollout_end=lend_the_rollout))
    theirs.train()
    assert theirs.logger.name_to_value["train/clip_fraction"] > 0
    first, last = (read_run(run, check).weights.arrays for check in ("0", "last"))
    for name, expected in theirs.policy.state_dict().items():
        assert abs(last[name] - first[name]).max() > 0.002
        np.testing.assert_allclose(last[name], expected, atol=2e-4)


def test_a_plain_mlp_learns_to_take_a_reward_which_only_the_policy_gradient_teaches():
    """Its critic shares no layer with its actor."""
    means = []
    note = Calling(rollout_end=lambda model: means.append(model.rollout_buffer.rewards.mean()))
    sizes = {"steps": 12_288, "envs": 64, "batch_size": 256, "validation_deals": 1, "checks": 1}
    settings = {"reward": "cards", "gamma": 0, "learning_rate": 0.01, "deals": "1-4"}
    train(TrainOptions(game=GAME, policy="mlp", **settings, **sizes), callback=note)
    assert np.mean(means[-3:]) > 1.25 * np.mean(means[:2])


def test_the_rate_falls_in_a_line_unless_a_callback_sets_its_own(tiny):
    rates = []
    note = Calling(rollout_start=lambda it: rates.append(it.policy.optimizer.param_groups[0]["lr"]))
    train(TrainOptions(game=GAME, learning_rate=0.4, checks=1, policy="mlp", **tiny), callback=note)
    assert rates[1:] == pytest.approx([0.4, 0.3, 0.2])
    own = Calling(training_start=lambda model: setattr(model, "lr_schedule", lambda _: 1e-5))
    train(TrainOptions(game=GAME, checks=1, **tiny), callback=[own, note])
    assert rates[-3:] == [1e-5] * 3


@pytest.mark.parametrize("steps", [208, 256])
def test_a_callback_may_stop_a_run_which_then_resumes_as_if_it_never_had(steps, tiny, tiny_run):
    options = TrainOptions(out="run", resume=True, **tiny)
    run = train(options, callback=Calling(step=lambda model: model.num_timesteps < steps))
    assert read_run(run).curve[-1][0] == steps
    assert (
        read_run(train(options), "last").weights.digest == read_run(tiny_run, "last").weights.digest
    )


def test_sb3s_own_callbacks_work_with_an_env_that_shows_the_policys_observation(tiny):
    def evaluating(observation):
        env = gym.make("CastleMountTiny-v0", observation=observation)
        return MaskableEvalCallback(env, n_eval_episodes=1, eval_freq=8, verbose=0, warn=False)

    options = TrainOptions(game=GAME, policy="tokens", **tiny | {"steps": 128})
    train(options, callback=[callback := evaluating("cards"), CheckpointCallback(8, "saved")])
    assert np.isfinite(callback.last_mean_reward)
    assert evaluate(GAME, [saved := next(Path("saved").iterdir())], 1)[str(saved)].games == 1
    with pytest.raises(ValueError, match='make the env with observation="cards"'):
        train(options, callback=evaluating("features"))


def test_a_zip_that_a_callback_saved_in_the_last_release_plays_as_it_did():
    saved = Path(__file__).parents[1] / "fixtures" / "saved-by-callback-0.2.zip"
    assert evaluate(GAME, {"it": saved}, "1-4")["it"].outcomes["moves"].tolist() == [
        12,
        13,
        19,
        222,
    ]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_child_trains_as_its_parent_did(tiny):
    options = TrainOptions(game=GAME, policy="tokens", threads=2, **tiny)
    here = train(options)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.apply_async(train, [options]).get(PATIENCE)
    assert read_run(there, "last").weights.digest == read_run(here, "last").weights.digest
