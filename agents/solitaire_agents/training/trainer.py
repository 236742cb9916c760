"""The training loop."""

import contextlib
import math
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.utils import ConstantSchedule
from tqdm import tqdm

from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.networks.layers import Floats
from solitaire_agents.players.network import NetworkAgent
from solitaire_agents.runs import NETWORKS, find_run
from solitaire_agents.training import folder as run_folder
from solitaire_agents.training.guide import GuideTrainer
from solitaire_agents.training.history import Check, History
from solitaire_agents.training.model import (
    build_model,
    set_state,
    set_weights,
    state_of,
    weights_of,
)
from solitaire_agents.training.options import TrainOptions
from solitaire_envs.errors import InputError

CHECKS = 8  # Validations in a run, evenly spaced.
_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


def run_training(options: TrainOptions, progress: bool) -> Path:
    """Train under settled options, and return the run folder."""
    folder = run_folder.choose_folder(options)
    with _one_thread():
        if run_folder.holds_work(folder):
            state, history = run_folder.load_checkpoint(folder, options)
            model = build_model(options, history.env_steps)
            set_state(model, state)
        else:
            history = History()
            model = build_model(options, history.env_steps)
            if options.init is not None:
                set_weights(model, _initial_weights(options.init, options))
            run_folder.create_folder(folder, options, weights_of(model), state_of(model))
        try:
            _Trainer(options, folder, model, history).run(progress)
            if options.guide_games is not None:
                GuideTrainer(options, folder).run(progress)
        except KeyboardInterrupt:
            again = f"--out {folder} --resume"
            raise KeyboardInterrupt(f"To go on, run the same command with {again}") from None
    return folder


class _Trainer:
    def __init__(
        self,
        options: TrainOptions,
        folder: Path,
        model: MaskablePPO,
        history: History,
    ) -> None:
        self._options = options
        self._folder = folder
        self._model = model
        self._history = history
        self._last_saved = time.monotonic()

    def run(self, progress: bool) -> None:
        history, options = self._history, self._options
        board = TensorBoardOutputFormat(str(self._folder / "tensorboard"))
        self._model.set_logger(Logger(None, [board]))
        bar = tqdm(
            desc="training",
            total=1,
            initial=history.share_done(options),
            bar_format=_BAR,
            smoothing=0,
            disable=not progress,
        )
        with bar, contextlib.closing(board):
            try:
                if not history.checks:
                    self._check()  # Before the clock starts, as it compiles most of the kernels.
                while history.share_done(options) < 1:
                    self._advance()
                    won = f"{history.checks[-1].validation_win_rate:.0%} of validation deals won"
                    bar.set_postfix_str(f"{history.env_steps:,} steps, {won}", refresh=False)
                    bar.update(history.share_done(options) - bar.n)
                if history.checks[-1].env_steps < history.env_steps:
                    self._check()  # An interrupt came between the last update and its check.
            except KeyboardInterrupt:
                self._save()
                raise
        self._save()
        run_folder.save_curve(self._folder, options, history)

    def _advance(self) -> None:
        """One rollout and its update, then a check or a checkpoint if one is due."""
        history, options, model = self._history, self._options, self._model
        assert options.learning_rate is not None
        share_left = 1 - history.share_done(options)
        model.lr_schedule = ConstantSchedule(options.learning_rate * share_left)
        with history.on_the_clock():
            model.learn(options.envs * options.rollout_steps, reset_num_timesteps=False)
            history.env_steps = model.num_timesteps
        if math.floor(history.share_done(options) * CHECKS) >= len(history.checks):
            with history.on_the_clock():
                self._check()
        if time.monotonic() - self._last_saved > run_folder.CHECKPOINT_SECONDS:
            self._save()

    def _check(self) -> None:
        """Play the validation deals, and keep the weights unless earlier ones won more."""
        history, options = self._history, self._options
        self._save()  # A long check must not hold up a checkpoint.
        rules, weights = options.rules(), weights_of(self._model)
        agent = NetworkAgent(NETWORKS[options.policy](rules, options.reward, weights))
        deals = f"validation:{options.validation_deals}"
        win_rate = evaluate(rules, {"ppo": agent}, deals, progress=False)["ppo"].win_rate
        if win_rate >= history.best_win_rate():
            run_folder.save_weights(self._folder, weights)
        recent_win_rate = statistics.fmean(self._model.ep_success_buffer or [math.nan])
        history.checks.append(Check(history.env_steps, *history.times(), recent_win_rate, win_rate))
        self._model.logger.record("validation/win_rate", win_rate)
        self._model.logger.dump(history.env_steps)
        self._save()
        run_folder.save_curve(self._folder, options, history)

    def _save(self) -> None:
        run_folder.save_checkpoint(self._folder, state_of(self._model), self._history)
        self._last_saved = time.monotonic()


def _initial_weights(source: str, options: TrainOptions) -> dict[str, Floats]:
    rules = options.rules()
    run = find_run(source, rules)
    run.check_game(rules)
    if run.options["policy"] != options.policy:
        raise InputError(f"{source} holds a {run.options['policy']} policy, not {options.policy}")
    return run.weights


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """The layers are too small to share out, and a sum split among threads rounds differently."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
