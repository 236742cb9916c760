"""The options of a training run. This module needs no torch."""

import ast
import contextlib
import dataclasses
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_agents.analysis.deadlock import can_deadlock
from solitaire_agents.networks.lookup import find_class, name_of, new_network
from solitaire_agents.networks.network import Network
from solitaire_agents.parallel.running import check_job_options
from solitaire_envs import Rules
from solitaire_envs.engine.observations import IDLE_BASE
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, as_flag, as_positive, as_real, as_whole, check_choice
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.rules.games import find_rules, is_built_in, rules_as_json
from solitaire_envs.rules.importing import IMPORT_NAME
from solitaire_envs.text.deals import Deals, as_ranges, list_deals

DEFAULT_MINUTES = 3.0
_MOST_MINUTES = 60 * 24 * 365
_MOST_STEPS = 10**13
_MOST_ROLLOUT = 2**18
_MOST_BATCH = 2**13
_MOST_THREADS = 256
_MOST_SEEDS = 100
_LAST_SEED = 2**32 - 1
_NOT_STORED = ("out", "resume", "seeds", "workers", "cluster")

# Tuned on Mount Olympus and on Castle Mount. Other games take the set that matches their stock.
_WITH_STOCK = {"gamma": 1.0, "gae_lambda": 0.5, "value_weight": 100.0, "validation_deals": 500}
_WITHOUT_STOCK = {
    "gamma": 0.995,
    "gae_lambda": 0.8,
    "value_weight": 1000.0,
    "validation_deals": 200,
}
_FOR_ANY = {"learning_rate": 3e-3, "entropy": 0.002}


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """Train a MaskablePPO agent. A PPO setting that shows None is tuned for the game."""

    game: str | Rules = "mount_olympus"
    """mount_olympus, castle_mount, one of the small games, or module:NAME for your own."""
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
    """It decides the first weights, the deals and the moves that are sampled."""
    seeds: Sequence[int] = ()
    """Train a sweep: a run for each of these, in --out/seed-0 and so on."""
    workers: int = 1
    """How many processes train a sweep's seeds."""
    cluster: str | None = None
    """The address of a Dask scheduler to train on, such as tcp://127.0.0.1:8786."""
    threads: int = 1
    """How many cores one run uses. Another number gives other weights."""
    deals: Deals | None = None
    """The deals to train on, as for `evaluate`. Without it, the training range."""
    out: Path | None = None
    """The run folder. Without it, a fresh one under runs/."""
    resume: bool = False
    """Go on with the run in --out, or start it if there is none."""
    init: str | None = None
    """Start from the weights of a run folder, or of `pretrained`."""
    policy: str | type = "moves"
    """moves: the network made for these games. tokens: a plain one that reads afterstates. mlp:
    the layers of Stable-Baselines3's MlpPolicy. module:Class: your own torch.nn.Module."""
    policy_options: Sequence[str] | Mapping[str, Any] = ()
    """Keywords for the policy's class, each as NAME=VALUE."""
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
    """Steps in each minibatch."""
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

    def network(self) -> Network:
        """The policy's network, with no weights yet."""
        name, keywords = name_of(self.policy), _keywords(self.policy_options)
        return new_network(name, find_class(self.policy), keywords, self.rules(), self.reward)

    def settled(self) -> "TrainOptions":
        """These options, checked and made plain, with every default filled in."""
        rules = self.rules()
        check_choice("reward", self.reward, REWARDS)
        defaults: dict[str, Any] = _FOR_ANY | (_WITH_STOCK if rules.stock else _WITHOUT_STOCK)
        defaults |= self.network().tuned | rules.settings
        if self.steps is None:
            defaults["minutes"] = DEFAULT_MINUTES
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        options = dataclasses.replace(self, **unset)
        options = dataclasses.replace(options, **options._numbers(), **options._names(rules))
        options._check_together(rules)
        return options

    def _numbers(self) -> dict[str, Any]:
        wholes = {
            "steps": (1, _MOST_STEPS),
            "guide_games": (1, _MOST_STEPS),
            "seed": (0, _LAST_SEED),
            "threads": (1, _MOST_THREADS),
            "max_idle_moves": (1, IDLE_BASE**2),
            "validation_deals": (1, len(NAMED_SETS["validation"])),
            "envs": (1, _MOST_BATCH),
            "rollout_steps": (2, _MOST_ROLLOUT // as_whole("envs", self.envs, 1, _MOST_BATCH)),
            "batch_size": (2, _MOST_BATCH),
            "epochs": (1, _MOST_BATCH),
        }
        unset = {name for name in ("steps", "guide_games") if getattr(self, name) is None}
        plain: dict[str, Any] = {
            name: as_whole(name, getattr(self, name), *wholes[name])
            for name in wholes
            if name not in unset
        }
        plain |= {
            name: as_real(name, getattr(self, name), 0, 1)
            for name in ("gamma", "gae_lambda", "entropy")
        }
        seeds = self.seeds if isinstance(self.seeds, Iterable) else [self.seeds]
        return plain | {
            "minutes": None
            if self.minutes is None
            else as_positive("minutes", self.minutes, _MOST_MINUTES),
            "learning_rate": as_positive("learning_rate", self.learning_rate, 1),
            "value_weight": as_real("value_weight", self.value_weight, 0),
            "seeds": tuple(as_whole("each seed", seed, 0, _LAST_SEED) for seed in seeds),
            "workers": check_job_options(self.workers, self.cluster, self.out, self.resume),
        }

    def _names(self, rules: Rules) -> dict[str, Any]:
        """What may be given in several ways, as text that means the same in any process."""
        game = self.game
        if not (isinstance(game, str) and IMPORT_NAME.fullmatch(game)):
            game = rules.name if is_built_in(rules) else rules_as_json(rules)
        deals = self.deals
        if deals is not None:
            numbers = list_deals(deals, rules)
            deals = os.fspath(deals) if isinstance(deals, str | os.PathLike) else as_ranges(numbers)
        flags = ((name, getattr(self, name)) for name in ("open_spaces", "split_runs"))
        return {name: on if on is None else as_flag(name, on) for name, on in flags} | {
            "game": game,
            "deals": deals,
            "init": None if self.init is None else os.fspath(self.init),
            "device": str(self.device),
            "policy_options": _keywords(self.policy_options) or (),
        }

    def _check_together(self, rules: Rules) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("give minutes or steps, not both")
        if self.seeds and self.seed != TrainOptions.seed:
            raise InputError("give --seed or --seeds, not both")
        if len(set(self.seeds)) < as_whole("the number of seeds", len(self.seeds), 0, _MOST_SEEDS):
            raise InputError("a seed is listed more than once")
        if self.workers > 1 and not self.seeds:
            raise InputError(
                "--workers share out --seeds. For one run on several cores, give --threads"
            )
        if self.envs * self.rollout_steps % self.batch_size:
            raise InputError("batch_size must divide envs times rollout_steps")
        if self.guide_games is not None and self.policy != "moves":
            raise InputError(f"guide_games needs the moves policy, not {name_of(self.policy)}")
        # Only in these games does the test for deadlock tell how the game ends.
        if self.guide_games and not (can_deadlock(rules) and rules.move_runs and rules.split_runs):
            raise InputError(
                "guide_games needs a game like Mount Olympus with its default rules: "
                "one that has a stock, builds in suit, splits runs and has no open spaces"
            )

    def stored(self) -> dict[str, Any]:
        """What a run folder keeps of settled options."""
        names = (field.name for field in dataclasses.fields(self))
        stored = {name: getattr(self, name) for name in names if name not in _NOT_STORED}
        return stored | {
            "policy": name_of(self.policy),
            "policy_options": _keywords(self.policy_options),
        }


def _keywords(given: Sequence[str] | Mapping[str, Any]) -> dict[str, Any]:
    """A policy's options, as JSON will give them back."""
    keywords = dict(given) if isinstance(given, Mapping) else {}
    for text in () if isinstance(given, Mapping) else [given] if isinstance(given, str) else given:
        name, equals, value = str(text).partition("=")
        if not equals or name in keywords:
            raise InputError(
                f"write each of the policy's options once, as NAME=VALUE, not {text!r}"
            )
        keywords[name] = _literal(value)
    try:
        return dict(json.loads(json.dumps(keywords, default=lambda number: number.tolist())))
    except (AttributeError, TypeError, ValueError):
        raise InputError("a policy's options are numbers, text, flags or lists of them") from None


def _literal(text: str) -> object:
    for read in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return read(text)
    return text


def as_flags(values: Mapping[str, object]) -> list[str]:
    """The command line's words for these options. One that is None is left out."""
    words = []
    for name, value in values.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif isinstance(value, dict):
            words += [f"--{flag}"] * bool(value) + [
                f"{key}={json.dumps(it)}" for key, it in value.items()
            ]
        elif value is not None:
            words += [f"--{flag}", str(value)]
    return words
