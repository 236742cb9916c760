"""The phases of a run: training the policy, and then perhaps fitting a guide for the search.

Each has its own learner, budget and checks. loop.py runs either in the same way.
"""

import functools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from solitaire_agents.evaluation.protocol import BATCH_DEALS, SEED
from solitaire_agents.evaluation.reports import charts
from solitaire_agents.evaluation.runner import GameRunner
from solitaire_agents.learners import guide
from solitaire_agents.networks.actor_critic import ActorCritic
from solitaire_agents.networks.inference import inference_copy, inference_network
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import PolicyAgent, SearchAgent, guided_planner
from solitaire_agents.storage import upgrade
from solitaire_agents.storage.budget import CHECKS, Budget
from solitaire_agents.storage.checkpoints import (
    GUIDE,
    POLICY,
    Checkpoint,
    History,
    PhaseFiles,
    best_check,
    has_begun,
    read_checkpoint,
    write_metrics,
)
from solitaire_agents.storage.files import write_atomically, write_unless_open
from solitaire_agents.storage.provenance import Profile
from solitaire_agents.storage.runs import CURVE_FILE, check_file, read_run
from solitaire_agents.storage.weights import Arrays, weights_file
from solitaire_agents.training.distributed import ProcessGroup
from solitaire_agents.training.run_config import LEARNERS, RunConfig
from solitaire_agents.training.run_logger import RunCallbacks, RunLogger
from solitaire_agents.workers.rng import fork_rng
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.text.deals import as_ranges

_IN_VALIDATION = Profile("in validation")
_SEARCH_POSITIONS = 2000  # In a guide's checks.
_SECONDS_BETWEEN_CURVES = 10


class Phase(ABC):
    name: str
    files: PhaseFiles
    learner_class: Any
    num_envs: int
    budget: Budget
    min_steps = 1
    """The fewest steps that a round may report."""
    max_steps = math.inf
    """Steps past this are not counted."""

    def __init__(self, config: RunConfig, group: ProcessGroup) -> None:
        self.config, self.group = config, group
        self._validation = NAMED_SETS["validation"][: config.options.validation_deals]

    def read_checkpoint(self, folder: Path) -> Checkpoint:
        """The checkpoint to go on from."""
        stored = read_checkpoint(folder, self.files)
        # The run may have been killed between writing the checkpoint and the CSV.
        write_metrics(folder, self.files, stored.history)
        return upgrade.checkpoint(stored, self.files, self.config.rules, self.config.spec.name)

    def begin(self, folder: Path, steps: int) -> RunLogger:
        """Get ready to train from these steps on, and give the phase's logger."""
        return RunLogger(None, steps)

    def learner_keywords(self) -> dict[str, Any]:
        return {}

    def is_check_due(self, history: History) -> bool:
        return self.budget.is_check_due(history)

    @abstractmethod
    def validate(self, policy: ActorCritic) -> dict[str, float]:
        """Play the weights as `evaluate` will. Return win rates, by the metrics' columns."""

    @abstractmethod
    def save_weights(self, folder: Path, policy: ActorCritic, history: History) -> None:
        """Save the weights that were just validated, and also as the best if they are so far."""

    def _win_rate(self, agent: Agent, deals: Sequence[int]) -> float:
        """An agent's win rate on some deals, which the processes share out."""
        play = GameRunner(agent, self.config.rules, SEED)
        own_deals = deals[self.group.rank :: self.group.world_size]
        wins = 0
        with fork_rng(SEED):  # A check must not move the generators that training draws from.
            for start in range(0, len(own_deals), BATCH_DEALS):
                wins += sum(game["won"] for game in play(own_deals[start : start + BATCH_DEALS]))
        return sum(self.group.all_gather(wins)) / len(deals)


class PolicyPhase(Phase):
    """The run's own learner trains the policy. Each check keeps its weights."""

    name, files = "training", POLICY

    def __init__(self, config: RunConfig, group: ProcessGroup) -> None:
        super().__init__(config, group)
        self.learner_class, self.num_envs = config.learner_class, config.options.envs
        self.budget = Budget.of_policy(vars(config.options))
        self._callback_keyword: dict[str, Any] = {}
        self._curve_drawn_at = -math.inf

    def begin(self, folder: Path, steps: int) -> RunLogger:
        log = RunLogger(folder if self.group.rank == 0 else None, steps)
        if self.config.make_callbacks is not None:
            log.callback = RunCallbacks(self.config.make_callbacks(), self.config.options, log)
            self._callback_keyword = {"callback": log.callback}
        return log

    def learner_keywords(self) -> dict[str, Any]:
        return self._callback_keyword | self.config.learner_keywords

    def is_check_due(self, history: History) -> bool:
        """The first weights get a check too."""
        return not history.checks or super().is_check_due(history)

    def validate(self, policy: ActorCritic) -> dict[str, float]:
        network = inference_copy(policy)
        self._fingerprint = network.fingerprint()
        agent = PolicyAgent(_IN_VALIDATION, lambda: network, self.config.options.reward)
        win_rates = {"validation_win_rate": self._win_rate(agent, self._validation)}
        for name, deals in self.config.check_deals.items():
            win_rates[f"win_rate_{name}"] = self._win_rate(agent, deals)
        return win_rates

    def save_weights(self, folder: Path, policy: ActorCritic, history: History) -> None:
        notes = {"env_steps": history.steps, "fingerprint": self._fingerprint}
        if history.trained_on:
            notes["trained_on"] = as_ranges(sorted(set(history.trained_on)))
        if history.has_chosen_starts:
            notes["has_chosen_starts"] = True
        content, file = weights_file(policy.weights(), notes), check_file(folder, history.steps)
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, content)
        if best_check(history.checks) is history.checks[-1]:
            write_atomically(folder / POLICY.weights, content)
        is_curve_old = time.monotonic() - self._curve_drawn_at > _SECONDS_BETWEEN_CURVES
        if is_curve_old or self.budget.is_finished(history.checks):
            self._draw_curve(folder, history)

    def _draw_curve(self, folder: Path, history: History) -> None:
        learner = self.config.learner_name
        title = (
            f"{learner.upper() if learner in LEARNERS else learner} on {self.config.rules.title}"
        )
        curve = charts.training_curve(title, history.checks, len(self._validation))
        write_unless_open(folder / CURVE_FILE, charts.render(curve, "png"))
        self._curve_drawn_at = time.monotonic()


class GuidePhase(Phase):
    """A copy of the best policy learns to guide the search. It is kept if it does so better."""

    name, files, learner_class = "guide", GUIDE, guide.Guide
    min_steps = 0  # Its steps are games, and a round may end any number of them.

    def __init__(self, config: RunConfig, group: ProcessGroup) -> None:
        super().__init__(config, group)
        self.num_envs, self.max_steps = guide.GAMES_AT_ONCE, config.options.guide_games or 0
        self.budget = Budget(self.max_steps, GUIDE.unit, checks=config.options.checks or CHECKS)
        self._policy_weights: Arrays = {}
        self._unguided_win_rate: float | None = None

    def read_checkpoint(self, folder: Path) -> Checkpoint:
        if has_begun(folder, GUIDE):
            return super().read_checkpoint(folder)
        return Checkpoint(guide.with_only_the_win_head(read_run(folder).weights.arrays))

    def begin(self, folder: Path, steps: int) -> RunLogger:
        self._policy_weights = self.group.on_rank_zero(lambda: read_run(folder).weights.arrays)
        return super().begin(folder, steps)

    def validate(self, policy: ActorCritic) -> dict[str, float]:
        guided = self._search_win_rate(policy.weights(), "win")
        if self._unguided_win_rate is None:
            weights = self._policy_weights or policy.weights()  # A dry run has no folder.
            self._unguided_win_rate = self._search_win_rate(weights, self.config.options.reward)
        return {"validation_win_rate": guided, "unguided_win_rate": self._unguided_win_rate}

    def save_weights(self, folder: Path, policy: ActorCritic, history: History) -> None:
        best, latest = best_check(history.checks), history.checks[-1]
        if best.get("validation_win_rate", 0) <= latest["unguided_win_rate"]:
            (folder / GUIDE.weights).unlink(missing_ok=True)
        elif best is latest:
            content = weights_file(policy.weights(), {"games": history.steps})
            write_atomically(folder / GUIDE.weights, content)

    def _search_win_rate(self, weights: Arrays, reward: str) -> float:
        spec, rules = self.config.spec, self.config.rules
        build = functools.partial(inference_network, spec, rules, reward, weights)
        planner = functools.partial(guided_planner, build, _SEARCH_POSITIONS)
        return self._win_rate(SearchAgent(_IN_VALIDATION, planner), self._validation)


def phases_of(config: RunConfig, group: ProcessGroup) -> list[Phase]:
    guiding = [GuidePhase(config, group)] if config.options.guide_games else []
    return [PolicyPhase(config, group), *guiding]
