"""The options of a training run. This module needs no torch."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_agents.runs import NETWORKS
from solitaire_agents.search.deadlock import can_deadlock
from solitaire_envs import Rules
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, check_choice, check_whole
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.rules.games import find_rules

DEFAULT_MINUTES = 3.0
_MOST_MINUTES = 60 * 24 * 365
_MOST_STEPS = 10**13
_MOST_ROLLOUT = 2**18
_MOST_BATCH = 2**13
_LAST_SEED = 2**32 - 1

# Tuned on Mount Olympus and on Castle Mount. Other games take the set that matches their stock.
_WITH_STOCK = {"gamma": 1.0, "gae_lambda": 0.5, "value_weight": 100.0, "validation_deals": 500}
_WITHOUT_STOCK = {
    "gamma": 0.995,
    "gae_lambda": 0.8,
    "value_weight": 1000.0,
    "validation_deals": 200,
}
# The plain policy's critic shares no layer with its actor, and it needs more exploring.
_FOR_MLP = {
    "gamma": 0.995,
    "gae_lambda": 0.8,
    "value_weight": 0.5,
    "learning_rate": 1e-3,
    "entropy": 0.01,
}
_FOR_ANY = {"learning_rate": 3e-3, "entropy": 0.002}


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """Train a MaskablePPO agent. A PPO setting that shows None is tuned for the game."""

    game: str = "mount_olympus"
    """mount_olympus or castle_mount."""
    open_spaces: bool | None = None
    """Mount Olympus: let any card or run go to an empty pile. Off unless given."""
    split_runs: bool | None = None
    """Mount Olympus: let any top part of a run move. On unless turned off."""
    minutes: float | None = None
    """How long to train. 3 unless --steps is given."""
    steps: int | None = None
    """How many env steps to train for. Unlike minutes, it gives the same weights every time."""
    guide_games: int | None = None
    """Mount Olympus: after PPO, fit a guide for RUN+search to this many games of that search."""
    seed: int = 0
    out: Path | None = None
    """The run folder. Without it, a fresh one under runs/."""
    resume: bool = False
    """Go on with the run in --out, or start it if there is none."""
    init: str | None = None
    """Start from the weights of a run folder, or of `pretrained`."""
    policy: str = "moves"
    """moves: the network made for these games. mlp: Stable-Baselines3's plain MlpPolicy."""
    reward: str = "shaped"
    """shaped, cards or win."""
    device: str = "cpu"
    """A torch device, such as cpu or cuda."""
    max_idle_moves: int = 12
    """The idle limit in training. Validation uses the env's default."""
    validation_deals: int | None = None
    """How many validation deals to play at each check."""
    envs: int = 256
    """Games played side by side."""
    rollout_steps: int = 16
    """Steps of each game between updates."""
    batch_size: int = 512
    epochs: int = 1
    """Passes over each rollout."""
    learning_rate: float | None = None
    """At the start. It falls to 0 in a straight line."""
    gamma: float | None = None
    """The discount."""
    gae_lambda: float | None = None
    """How far ahead a return looks before it trusts the critic."""
    entropy: float | None = None
    """The weight of the entropy bonus."""
    value_weight: float | None = None
    """The weight of the value loss."""

    def rules(self) -> Rules:
        return find_rules(self.game, open_spaces=self.open_spaces, split_runs=self.split_runs)

    def settled(self) -> "TrainOptions":
        """These options, checked, and with every default filled in."""
        rules = self.rules()
        defaults: dict[str, Any] = _FOR_ANY | (_WITH_STOCK if rules.stock else _WITHOUT_STOCK)
        if self.policy == "mlp":
            defaults |= _FOR_MLP
        defaults |= {option: getattr(rules, option) for option in rules.options}
        if self.steps is None:
            defaults["minutes"] = DEFAULT_MINUTES
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        options = dataclasses.replace(self, **unset)
        options._check(rules)
        return options

    def _check(self, rules: Rules) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("give minutes or steps, not both")
        if self.steps is None:
            _check_between("minutes", self.minutes, 0, _MOST_MINUTES, may_be_least=False)
        else:
            check_whole("steps", self.steps, 1, _MOST_STEPS)
        if self.resume and self.out is None:
            raise InputError("--resume needs the --out of the run to go on with")
        check_choice("policy", self.policy, NETWORKS)
        if self.guide_games is not None:
            check_whole("guide_games", self.guide_games, 1, _MOST_STEPS)
            if self.policy != "moves":
                raise InputError(f"guide_games needs the moves policy, not {self.policy}")
            # Only in these games does the test for deadlock tell how the game ends.
            if not (can_deadlock(rules) and rules.move_runs and rules.split_runs):
                raise InputError(
                    "guide_games needs a game like Mount Olympus with its default rules: "
                    "one that has a stock, builds in suit, splits runs and has no open spaces"
                )
        check_choice("reward", self.reward, REWARDS)
        check_whole("seed", self.seed, 0, _LAST_SEED)
        check_whole("validation_deals", self.validation_deals, 1, len(NAMED_SETS["validation"]))
        check_whole("envs", self.envs, 1, _MOST_BATCH)
        check_whole("rollout_steps", self.rollout_steps, 2, _MOST_ROLLOUT // self.envs)
        check_whole("batch_size", self.batch_size, 2, _MOST_BATCH)
        if self.envs * self.rollout_steps % self.batch_size:
            raise InputError("batch_size must divide envs times rollout_steps")
        check_whole("epochs", self.epochs, 1, _MOST_BATCH)
        _check_between("learning_rate", self.learning_rate, 0, 1, may_be_least=False)
        _check_between("value_weight", self.value_weight, 0, math.inf)
        for name in ("gamma", "gae_lambda", "entropy"):
            _check_between(name, getattr(self, name), 0, 1)


def as_flags(values: Mapping[str, object]) -> list[str]:
    """The command line's words for these options. One that is None is left out."""
    words = []
    for name, value in values.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None:
            words += [f"--{flag}", str(value)]
    return words


def _check_between(
    name: str, value: float | None, least: float, most: float, may_be_least: bool = True
) -> None:
    if value is None or not math.isfinite(value) or not least <= value <= most:
        raise InputError(f"{name} must be a number from {least} to {most:,}, not {value}")
    if value == least and not may_be_least:
        raise InputError(f"{name} must be above {least}")
