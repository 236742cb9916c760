"""PPO as a learner: it trains the policy, and keeps the weights that win most validation deals."""

import contextlib
import math
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.utils import ConstantSchedule, set_random_seed

from solitaire_agents.evaluation.playing import Playing
from solitaire_agents.evaluation.protocol import BATCH_DEALS, SEED
from solitaire_agents.networks.network import Network
from solitaire_agents.players.built_in import PolicyAgent
from solitaire_agents.reports import charts
from solitaire_agents.storage.files import write_unless_open
from solitaire_agents.storage.results import Profile
from solitaire_agents.storage.runs import CURVE_FILE, POLICY, Arrays, History, write_weights
from solitaire_agents.training import live_games
from solitaire_agents.training.loop import Learner
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.policy import set_state, state_of, weights_of
from solitaire_agents.training.ppo import StatePPO, in_threads
from solitaire_agents.training.vec_env import SB3VecEnv
from solitaire_envs.rules.deals import NAMED_SETS

_RECENT_GAMES = 2000  # How many games the training win rate is taken over.
_SECONDS_A_MINUTE = 60


class PolicyLearner(Learner):
    name = "training"
    stage = POLICY
    checks_at_start = True

    def __init__(self, options: TrainOptions, folder: Path, callback: Any = None) -> None:
        super().__init__(options, folder)
        settled: Any = options  # So none of its options is None.
        rng = np.random.default_rng(options.seed)
        set_random_seed(int(rng.integers(2**32)))  # For a module's own first weights.
        network = options.network()
        self.env = SB3VecEnv(
            options.rules(),
            options.envs,
            observation="cards" if network.reads_afterstates else network.observation,
            reward=options.reward,
            max_idle_moves=options.max_idle_moves,
            deals=options.deals,
        )
        self.model = StatePPO(
            network,
            self.env,
            rng=rng,
            threads=options.threads,
            n_steps=options.rollout_steps,
            batch_size=options.batch_size,
            n_epochs=options.epochs,
            gamma=settled.gamma,
            gae_lambda=settled.gae_lambda,
            ent_coef=settled.entropy,
            vf_coef=settled.value_weight,
            stats_window_size=_RECENT_GAMES,
            device=options.device,
        )
        self._callback = callback
        self._checks_published = 0
        self._deal_new_games()

    def _deal_new_games(self) -> None:
        # Env i is seeded with seed + i, so nearby seeds would share deals. These lie far apart.
        self.env.seed(int(self.model.rng.integers(2**62)))
        self.model.begin_at(self.env.reset())

    @staticmethod
    def share_done(options: TrainOptions, history: History) -> float:
        if options.minutes is not None:
            return min(1.0, history.seconds / (options.minutes * _SECONDS_A_MINUTE))
        return min(1.0, history.work / (options.steps or 1))

    @contextlib.contextmanager
    def running(self, history: History) -> Iterator[None]:
        with contextlib.closing(TensorBoardOutputFormat(str(self.folder / "tensorboard"))) as board:
            self.model.set_logger(Logger(str(self.folder), [board]))
            self.begin(history)
            yield
            self._callback.on_training_end()

    def begin(self, history: History) -> None:
        self._callback = self.model.start(self._callback, self.options.steps, history.work)

    def advance(self, history: History) -> int:
        share_left = 1 - self.share_done(self.options, history)
        self.model.lr_schedule = ConstantSchedule((self.options.learning_rate or 0) * share_left)
        self.has_stopped = not self.model.learn_from_a_rollout(self._callback, share_left)
        return self.model.num_timesteps

    def check(self, history: History) -> dict[str, float]:
        deals = NAMED_SETS["validation"][: self.options.validation_deals]
        network = self._as_it_plays()
        agent = PolicyAgent(Profile("in validation"), lambda: network, self.options.reward)
        playing = Playing(agent, self.options.rules(), SEED)
        threads = self.options.threads if network.is_thread_safe else 1
        size = min(BATCH_DEALS, math.ceil(len(deals) / threads))
        batches = [deals[start : start + size] for start in range(0, len(deals), size)]
        wins = in_threads(
            lambda batch: sum(game["won"] for game in playing(batch)), batches, threads
        )
        rates = {
            "training_win_rate": statistics.fmean(self.model.ep_success_buffer or [math.nan]),
            "validation_win_rate": sum(wins) / len(deals),
        }
        self._callback.update_locals(rates)
        self.model.logger.record("validation/win_rate", rates["validation_win_rate"])
        self.model.logger.dump(history.work)
        return rates

    def _as_it_plays(self) -> Network:
        network = self.options.network()
        network.load(self.weights())
        return network

    def weights(self) -> Arrays:
        return weights_of(self.model.policy.module)

    def state(self) -> Arrays:
        policy = self.model.policy
        return state_of(policy.module, policy.optimizer) | live_games.pack(
            self._games(), self.model.rng
        )

    def _games(self) -> Arrays:
        dealer, recent = self.env.native.dealer, np.array(self.model.ep_success_buffer or (), bool)
        return {"episodes": dealer.episodes, "streams": dealer.streams, "recent_wins": recent}

    def restore(self, state: Arrays, history: History) -> None:
        model, dealer = self.model, self.env.native.dealer
        set_state(model.policy.module, model.policy.optimizer, model.policy.network.upgraded(state))
        if games := live_games.unpack(state, self._games(), model.rng):
            dealer.episodes, dealer.streams = games["episodes"], games["streams"]
            model.begin_at(self.env.states.observe(), games["recent_wins"].tolist())
        elif history.work:
            model.rng = np.random.default_rng([self.options.seed, history.work])
            self._deal_new_games()

    def publish(self, history: History) -> None:
        if len(history.checks) == self._checks_published:
            return
        self._checks_published = len(history.checks)
        latest = history.checks[-1]
        best = max(check["validation_win_rate"] for check in history.checks)
        if latest["env_steps"] == history.work and latest["validation_win_rate"] >= best:
            write_weights(self.folder, POLICY, self.weights())
        title, deals = f"PPO on {self.options.rules().title}", self.options.validation_deals or 0
        curve = charts.training_curve(title, history.checks, deals)
        write_unless_open(self.folder / CURVE_FILE, charts.render(curve, "png"))
