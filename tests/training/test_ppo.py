import multiprocessing
import signal
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.logger import Logger

from processes import PATIENCE
from solitaire_agents import SB3VecEnv, TrainOptions, evaluate, train
from solitaire_agents.networks.spec import NETWORKS
from solitaire_agents.storage.checkpoints import POLICY, read_history
from solitaire_agents.storage.runs import read_run
from solitaire_agents.storage.weights import digest_of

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


def test_an_update_equals_that_of_the_librarys_own_policy_on_the_same_rollout():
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
        theirs.policy.load_state_dict(model.policy.network.module.state_dict())
        ours, last = model.rollout_buffer, torch.tensor(model._last_obs)
        columns = ours.observations, ours.actions, ours.rewards, ours.episode_starts
        for *step, masks in zip(*columns, ours.action_masks, strict=True):
            with torch.no_grad():
                judged = theirs.policy.evaluate_actions(
                    torch.tensor(step[0]), torch.tensor(step[1]).flatten(), masks
                )
            theirs.rollout_buffer.add(*step, *judged[:2], action_masks=masks)
        last_values = theirs.policy.predict_values(last).detach()
        theirs.rollout_buffer.compute_returns_and_advantage(last_values, model._last_episode_starts)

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
    note = Calling(
        rollout_start=lambda model: rates.append(model.policy.optimizer.param_groups[0]["lr"])
    )
    train(TrainOptions(game=GAME, learning_rate=0.4, checks=1, policy="mlp", **tiny), callback=note)
    assert rates[1:] == pytest.approx([0.4, 0.3, 0.2])
    own = Calling(training_start=lambda model: setattr(model, "lr_schedule", lambda _: 1e-5))
    train(TrainOptions(game=GAME, checks=1, **tiny), callback=[own, note])
    assert rates[-3:] == [1e-5] * 3


@pytest.mark.parametrize("steps", [208, 256])
def test_a_run_that_a_callback_stops_is_finished(steps, tiny):
    options = TrainOptions(game=GAME, policy="mlp", out="run", resume=True, **tiny)
    train(options, callback=Calling(step=lambda model: model.num_timesteps < steps))
    run = read_run(train(options))
    assert (run.curve[-1][0], run.is_finished) == (steps, True)


@pytest.mark.parametrize("setting", [{"target_kl": 1e-9}, {"normalize_advantage": False}])
def test_any_of_the_librarys_settings_takes_effect(setting, tiny):
    options = TrainOptions(game=GAME, policy="mlp", checks=1, **tiny)
    changing = Calling(training_start=lambda model: vars(model).update(setting))
    usual, changed = (
        read_run(train(options, callback=callback), "last") for callback in (Calling(), changing)
    )
    assert usual.weights.digest != changed.weights.digest


def test_soap_and_the_dropping_of_games_resume_exactly(tiny):
    def interrupt(model):
        if model.num_timesteps > 256:
            raise KeyboardInterrupt
        return True

    settings = {"optimizer": "soap", "drop_decided": True, "policy_options": {"sweeps": 1}}
    options = {"game": GAME, "checks": 2, **settings, **tiny}
    with pytest.raises(KeyboardInterrupt):
        train(TrainOptions(out="run", **options), callback=Calling(step=interrupt))
    resumed, unbroken = (
        train(TrainOptions(out=out, resume=True, **options)) for out in ("run", "new")
    )
    assert read_run(resumed, "last").weights.digest == read_run(unbroken, "last").weights.digest
    assert read_history(resumed, POLICY).checks[-1]["rollout/dropped"] > 0


@pytest.mark.parametrize(
    ("policy", "stops"),
    [
        ("moves", [41]),
        *(
            pytest.param(policy, [1, 2, 39, 40, 41, 42, 79, 80, 81], marks=pytest.mark.slow)
            for policy in NETWORKS
        ),
    ],
)
def test_a_resume_is_exact_around_the_updates_at_which_soap_renews_its_axes(policy, stops):
    def last_weights(out, stops):
        def interrupt(model):
            if model.num_timesteps // 8 in stops:
                signal.raise_signal(signal.SIGINT)

        sizes = {"steps": 8 * (last + 3), "envs": 4, "rollout_steps": 2, "batch_size": 8}
        options = TrainOptions(
            game=GAME, policy=policy, checks=1, validation_deals=1, out=out, resume=True, **sizes
        )
        for _ in stops:
            with pytest.raises(KeyboardInterrupt):
                train(options, callback=Calling(rollout_end=interrupt))
        return read_run(train(options), "last").weights.digest

    last = stops[-1]
    assert last_weights("stopped", stops) == last_weights("unbroken", [])


def test_soap_refuses_a_device_that_has_no_eigenvectors(tiny, monkeypatch):
    monkeypatch.setattr(torch.nn.Parameter, "is_mps", True, raising=False)
    with pytest.raises(ValueError, match="give --optimizer adam"):
        train(TrainOptions(game=GAME, out="run", **tiny))
    assert not Path("run/config.json").exists()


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


@pytest.mark.parametrize(
    ("name", "moves"), [("0.2", [12, 13, 19, 222]), ("v3", [12, 27, 294, 260])]
)
def test_a_zip_that_a_callback_saved_in_an_earlier_release_plays_as_it_did(name, moves):
    saved = Path(__file__).parents[1] / "fixtures" / f"saved-by-callback-{name}.zip"
    assert evaluate(GAME, {"it": saved}, "1-4")["it"].outcomes["moves"].tolist() == moves


def test_a_zip_that_a_callback_saves_plays_like_the_run_and_learns_on(tiny):
    saving = Calling(training_end=lambda model: model.save("model.zip"))
    train(TrainOptions(game=GAME, out="run", checks=1, **tiny), callback=saving)
    zipped, last = evaluate(GAME, ["model.zip", "run@last"], "1-10").values()
    assert zipped.outcomes["moves"].tolist() == last.outcomes["moves"].tolist()
    model = MaskablePPO.load("model.zip", SB3VecEnv(GAME, 16, observation="cards", reward="shaped"))
    before = model.policy.network.weights()["table"]
    assert (model.learn(128).policy.network.weights()["table"] != before).any()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_forked_child_trains_as_its_parent_did(tiny):
    options = TrainOptions(game=GAME, policy="tokens", threads=2, **tiny)
    here = train(options)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.apply_async(train, [options]).get(PATIENCE)
    assert read_run(there, "last").weights.digest == read_run(here, "last").weights.digest


def test_the_games_that_are_dropped_are_those_whose_returns_held_no_surprise(tiny):
    is_decided = np.arange(tiny["envs"]) % 2 == 0
    has_new_deal, before = [], {}

    def fix_the_surprises(model):
        rollout = model.rollout_buffer
        rollout.q_taken[:] = rollout.returns + np.where(is_decided, 0, 1)
        before["is_old"] = ~(rollout.episode_starts.any(axis=0) | model._last_episode_starts)
        before["keys"] = model.env.states.keys()

    def compare_positions(model):
        if before:
            has_new_deal.append(model.env.states.keys() != before["keys"])
            assert not has_new_deal[-1][~before["is_old"]].any()

    watching = Calling(rollout_end=fix_the_surprises, rollout_start=compare_positions)
    options = TrainOptions(game="castle_mount", policy="mlp", drop_decided=True, checks=1, **tiny)
    train(options, callback=watching)
    assert not np.array(has_new_deal)[:, ~is_decided].any()
    assert np.array(has_new_deal)[:, is_decided].mean() > 0.5


def test_rollout_finalists_train_as_a_network_that_has_no_more_finalists_does(tiny):
    def last_weights(**options):
        sizes = tiny | {"checks": 1, "validation_deals": 1, "steps": 256}
        run = train(TrainOptions(game="castle_mount", **sizes, **options))
        return digest_of(read_run(run, "last").weights.arrays)

    few = last_weights(policy_options={"finalists": 2}, rollout_finalists=0)
    assert last_weights() == few != last_weights(rollout_finalists=0)
