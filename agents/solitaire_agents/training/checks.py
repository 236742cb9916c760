"""What a run shows as it goes: its checks, and its figures for TensorBoard and any callbacks."""

import functools
import math
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from solitaire_agents.evaluation.playing import Playing
from solitaire_agents.evaluation.protocol import BATCH_DEALS, SEED
from solitaire_agents.evaluation.reports import charts
from solitaire_agents.networks.actor_critic import ActorCritic
from solitaire_agents.networks.playing import as_it_plays, playing_network
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import PolicyAgent, SearchAgent, guided_planner
from solitaire_agents.storage.checkpoints import GUIDE, POLICY, History
from solitaire_agents.storage.files import write_atomically, write_unless_open
from solitaire_agents.storage.results import Profile
from solitaire_agents.storage.runs import CURVE_FILE, check_file
from solitaire_agents.storage.weights import Arrays, weights_file
from solitaire_agents.training.plan import Plan
from solitaire_agents.training.processes import Team
from solitaire_agents.workers.streams import Streams
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.text.deals import as_ranges

_IN_VALIDATION = Profile("in validation")
_SEARCH_POSITIONS = 2000  # In a guide's checks.
_SECONDS_BETWEEN_CURVES = 10
# Writing costs more than a small round. So a point waits for this share of the run, or so long.
_SHARE_A_POINT, _SECONDS_A_POINT = 1 / 200, 5.0
_TAGS = {"validation_win_rate": "validation/win_rate", "training_win_rate": "rollout/success_rate"}


class Checker:
    """It plays the weights as `evaluate` will, and keeps them.

    For a guide, it is given the policy's weights too, since the search would otherwise use those.
    """

    def __init__(self, plan: Plan, team: Team, unguided: Arrays | None = None) -> None:
        self._plan, self._team, self._unguided = plan, team, unguided
        self._validation = NAMED_SETS["validation"][: plan.options.validation_deals]
        self._drawn_at = -math.inf

    def measure(self, policy: ActorCritic, history: History) -> dict[str, float]:
        """Win rates, by their columns in the metrics."""
        self._weights = policy.weights()
        if self._unguided is not None:
            self._notes: dict[str, Any] = {"games": history.work}
            guided = self._search_win_rate(self._weights, "win")
            return {"validation_win_rate": guided, "unguided_win_rate": self._unguided_win_rate}
        network = as_it_plays(policy)
        self._notes = {"env_steps": history.work, "fingerprint": network.fingerprint()}
        if history.trained_on:
            self._notes["trained_on"] = as_ranges(sorted(set(history.trained_on)))
        agent = PolicyAgent(_IN_VALIDATION, lambda: network, self._plan.options.reward)
        others = {f"win_rate_{name}": deals for name, deals in self._plan.check_deals.items()}
        sets = {"validation_win_rate": self._validation, **others}
        return {column: self._win_rate(agent, deals) for column, deals in sets.items()}

    def keep(self, folder: Path, history: History, is_last: bool) -> None:
        """Write the weights that were last measured, as the run's own if no check has won more."""
        content, latest = weights_file(self._weights, self._notes), history.checks[-1]
        best = max(it.get("validation_win_rate", 0) for it in history.checks)
        if self._unguided is not None:
            if best <= latest["unguided_win_rate"]:
                (folder / GUIDE.weights).unlink(missing_ok=True)
            elif latest["validation_win_rate"] == best:
                write_atomically(folder / GUIDE.weights, content)
            return
        (file := check_file(folder, history.work)).parent.mkdir(exist_ok=True)
        write_atomically(file, content)
        if latest["validation_win_rate"] == best:
            write_atomically(folder / POLICY.weights, content)
        if is_last or time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_CURVES:
            learner = "PPO" if self._plan.learner_name == "ppo" else self._plan.learner_name
            title = f"{learner} on {self._plan.rules.title}"
            curve = charts.training_curve(title, history.checks, len(self._validation))
            write_unless_open(folder / CURVE_FILE, charts.render(curve, "png"))
            self._drawn_at = time.monotonic()

    @functools.cached_property
    def _unguided_win_rate(self) -> float:
        return self._search_win_rate(self._unguided or {}, self._plan.options.reward)

    def _search_win_rate(self, weights: Arrays, reward: str) -> float:
        build = functools.partial(
            playing_network, self._plan.design, self._plan.rules, reward, weights
        )
        planner = functools.partial(guided_planner, build, _SEARCH_POSITIONS)
        return self._win_rate(SearchAgent(_IN_VALIDATION, planner), self._validation)

    def _win_rate(self, agent: Agent, deals: Sequence[int]) -> float:
        """Each process plays its share."""
        playing, own = (
            Playing(agent, self._plan.rules, SEED),
            deals[self._team.rank :: self._team.size],
        )
        wins = 0
        with Streams().seeded(SEED):  # A check must not move the streams that training draws from.
            for start in range(0, len(own), BATCH_DEALS):
                wins += sum(game["won"] for game in playing(own[start : start + BATCH_DEALS]))
        return sum(self._team.share(wins)) / len(deals)


class Log:
    """With no folder, it writes nothing."""

    def __init__(self, folder: Path | None, steps: int) -> None:
        # TensorBoard would put the machine's name in that of its file, and a run may be shared.
        with mock.patch("socket.gethostname", return_value="run"):
            boards: list[Any] = (
                [TensorBoardOutputFormat(str(folder / "tensorboard"))] if folder else []
            )
        self.logger = Logger(str(folder) if folder else None, boards)
        self.steps, self._share, self._time = steps, 0.0, time.monotonic()
        self._callbacks: _RunCallbacks | None = None

    def callback_keywords(self, plan: Plan) -> dict[str, Any]:
        """For a learner: the user's callbacks, if there are any."""
        if plan.callbacks is None:
            return {}
        self._callbacks = _RunCallbacks(plan, self)
        return {"callback": self._callbacks}

    def add_figures(self, figures: Mapping[str, float]) -> None:
        for name, figure in figures.items():
            self.logger.record_mean(name, figure)

    def end_round(self, steps: int, share_done: float) -> None:
        seconds = time.monotonic() - self._time
        if share_done - self._share >= _SHARE_A_POINT or seconds > _SECONDS_A_POINT:
            self.logger.record("time/fps", (steps - self.steps) / max(seconds, 1e-6))
            self.logger.dump(steps)
            self.steps, self._share, self._time = steps, share_done, time.monotonic()

    def add_check(self, rates: dict[str, float], steps: int) -> None:
        for column, rate in rates.items():
            self.logger.record(_TAGS.get(column, f"validation/{column}"), rate)
        self.logger.dump(steps)
        if self._callbacks is not None:
            self._callbacks.update_locals(rates)

    def end_training(self) -> None:
        if self._callbacks is not None:
            self._callbacks.on_training_end()

    def close(self) -> None:
        self.logger.close()


class _RunCallbacks(CallbackList):
    """The user's callbacks. Their model learns what only the run knows before they start."""

    def __init__(self, plan: Plan, log: Log) -> None:
        super().__init__(plan.callbacks() if plan.callbacks else [])
        self._options, self._log = plan.options, log

    def _init_callback(self) -> None:
        self.model.set_logger(self._log.logger)
        self.model.seed, self.model.num_timesteps = self._options.seed, self._log.steps
        self.model._total_timesteps = self._options.steps or sys.maxsize
        super()._init_callback()

    def _on_training_start(self) -> None:
        self.locals |= {"total_timesteps": self.model._total_timesteps, "callback": self}
        super()._on_training_start()
