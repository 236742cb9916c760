"""The options of a training run. This module needs no torch."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_agents.hand_made.deadlock import can_deadlock
from solitaire_agents.networks.lookup import NETWORKS, Design, find_design
from solitaire_agents.networks.naming import name_of
from solitaire_agents.networks.network import Network
from solitaire_agents.storage.files import as_path
from solitaire_agents.storage.runs import CONFIG_FILE, find_run, read_config, runs_in_sweep
from solitaire_agents.training.keywords import as_keywords, as_tuple
from solitaire_agents.workers.running import check_job_options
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
_MOST_ENVS = 2**16  # Over all processes.
_MOST_SEEDS = 100
_MOST_CHECKS = 1000
_MOST_SETS = 10
_LAST_SEED = 2**32 - 1
_WHOLE_NUMBERS = {
    "steps": (1, _MOST_STEPS),
    "guide_games": (1, _MOST_STEPS),
    "seed": (0, _LAST_SEED),
    "threads": (1, 256),
    "processes": (1, 256),
    "max_idle_moves": (1, IDLE_BASE**2),
    "validation_deals": (1, len(NAMED_SETS["validation"])),
    "checks": (1, _MOST_CHECKS),
    "envs": (1, _MOST_BATCH),
}
_NOT_STORED = ("out", "resume", "seeds", "workers", "cluster")

PPO_SETTINGS = (
    *("rollout_steps", "batch_size", "epochs", "learning_rate"),
    *("gamma", "gae_lambda", "entropy", "value_weight"),
)
# Tuned on Mount Olympus and on Castle Mount. Other games take the set that matches their stock.
_WITH_STOCK = {"gamma": 1.0, "gae_lambda": 0.5, "value_weight": 100.0}
_WITHOUT_STOCK = {"gamma": 0.995, "gae_lambda": 0.8, "value_weight": 1000.0}
_FOR_ANY = {"learning_rate": 3e-3, "entropy": 0.002}
# Its steps are costly, so it makes more updates from each, and most of all to its value.
_FOR_TOKENS = {"batch_size": 128, "learning_rate": 8e-3, "value_weight": 300.0}
_FOR_TOKENS_WITHOUT_STOCK = _FOR_TOKENS | {"gamma": 0.98}


class _Default(int):
    """A number that the user has not given."""


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """Train an agent, by PPO or your own learner. PPO's settings are tuned for the game."""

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
    processes: int = _Default(1)
    """How many processes train one run, each with its own envs. Another number gives other
    weights, so a resume keeps the run's own unless this is given."""
    threads: int = 1
    """torch's own threads in each process. They help only a large network."""
    deals: Deals | None = None
    """The deals to train on, as for `evaluate`. Without it, the training range."""
    out: Path | None = None
    """The run folder. Without it, a fresh one under runs/."""
    resume: bool = False
    """Go on with the run in --out, or start it if there is none. A larger budget extends it."""
    init: str | None = None
    """Start from the weights of a run folder, or of `pretrained`. One of our networks also takes
    its --policy-options, unless given some."""
    policy: str | type = "moves"
    """moves: the network made for these games. tokens: a plain one that reads afterstates. piles:
    a plain one that reads only the present cards. mlp: the layers of Stable-Baselines3's
    MlpPolicy. module:Class: your own torch.nn.Module."""
    policy_options: Sequence[str] | Mapping[str, Any] = ()
    """Keywords for the policy's class, each as NAME=VALUE."""
    learner: str | type = "ppo"
    """ppo, or module:Class for your own algorithm."""
    learner_options: Sequence[str] | Mapping[str, Any] = ()
    """Keywords for the learner's class, each as NAME=VALUE."""
    callback: str | type | None = None
    """module:name of a class or function that makes a Stable-Baselines3 callback for a `seed`."""
    reward: str = "shaped"
    """shaped, cards or win."""
    device: str = "cpu"
    """A torch device, such as cpu or cuda."""
    max_idle_moves: int = 12
    """The idle limit in training. Validation uses the env's default."""
    validation_deals: int | None = None
    """How many validation deals to play at each check."""
    checks: int | None = None
    """How many evenly spaced checks follow the first. 8 unless --check-at is given."""
    check_at: Sequence[int] = ()
    """Env steps at which to make a check, besides the start and the end."""
    check_deals: Sequence[str] | Sequence[Deals] = ()
    """More sets of deals to play at each check. Each adds a column, and picks no weights."""
    envs: int = 256
    """Games played side by side in each process."""
    rollout_steps: int = _Default(16)
    """PPO: steps of each game between updates."""
    batch_size: int = _Default(512)
    """PPO: steps in each process's minibatch. For the tokens policy, 128 unless given."""
    epochs: int = _Default(1)
    """PPO: passes over each rollout."""
    learning_rate: float | None = None
    """PPO: at the start. It falls to 0 in a straight line."""
    gamma: float | None = None
    """PPO: the discount."""
    gae_lambda: float | None = None
    """PPO: how far ahead a return looks before it trusts the critic."""
    entropy: float | None = None
    """PPO: the weight of the entropy bonus."""
    value_weight: float | None = None
    """PPO: the weight of the value loss."""

    def rules(self) -> Rules:
        return find_rules(self.game, open_spaces=self.open_spaces, split_runs=self.split_runs)

    def design(self) -> Design:
        return find_design(
            name_of("policy", self.policy), as_keywords("policy", self.policy_options)
        )

    def network(self) -> Network:
        """The policy's network, with no weights yet."""
        return self.design().build(self.rules(), self.reward)

    def settled(self) -> "TrainOptions":
        """These options, checked and made plain, with every default filled in."""
        rules = self.rules()
        check_choice("reward", self.reward, REWARDS)
        defaults: dict[str, Any] = {"validation_deals": 500 if rules.stock else 200}
        tuned = self.network().tuned
        if self.policy == "tokens":
            tuned = tuned | (_FOR_TOKENS if rules.stock else _FOR_TOKENS_WITHOUT_STOCK)
        if self.learner == "ppo":
            defaults |= _FOR_ANY | (_WITH_STOCK if rules.stock else _WITHOUT_STOCK) | tuned
        begun_with = self._begun_with()
        defaults |= self._kept_on_resume(begun_with)
        if self.steps is None:
            defaults["minutes"] = DEFAULT_MINUTES
        defaults |= rules.settings
        unset = {name: value for name, value in defaults.items() if not self._is_given(name)}
        options = dataclasses.replace(self, **unset, **self._inherited(rules, begun_with))
        plain = options._numbers() | options._ppo_settings() | options._names(rules)
        options = dataclasses.replace(options, **plain)
        options._check_together(rules)
        return options

    def _is_given(self, name: str) -> bool:
        return not isinstance(getattr(self, name), _Default | None)

    def _begun_with(self) -> dict[str, Any]:
        """The options of the run that these resume. Empty for a new run."""
        if not self.resume or self.out is None:
            return {}
        folder = as_path("out", self.out)
        runs = [folder] if (folder / CONFIG_FILE).is_file() else runs_in_sweep(folder)
        return read_config(runs[0])[1] if runs else {}

    def _inherited(self, rules: Rules, begun_with: dict[str, Any]) -> dict[str, Any]:
        """One of our networks takes the options of the one that it starts from, if given none."""
        if self.init is None or self.design().options or self.design().name not in NETWORKS:
            return {}
        source = begun_with or find_run(os.fspath(self.init), rules).options
        is_alike = source["policy"] == self.policy
        return {"policy_options": source["policy_options"]} if is_alike else {}

    def _kept_on_resume(self, stored: dict[str, Any]) -> dict[str, Any]:
        """A run goes on with its own settings, whatever the defaults have since become."""
        names = ["processes"] if torchrun_size() == 1 else []
        names += PPO_SETTINGS if self.learner == "ppo" else ()
        return {name: stored[name] for name in names if name in stored}

    def _numbers(self) -> dict[str, Any]:
        plain: dict[str, Any] = {
            name: as_whole(name, getattr(self, name), *span)
            for name, span in _WHOLE_NUMBERS.items()
            if getattr(self, name) is not None or getattr(TrainOptions, name) is not None
        }
        if self.minutes is not None:
            plain["minutes"] = as_positive("minutes", self.minutes, _MOST_MINUTES)
        if torchrun_size() > 1:
            if self.processes not in (1, torchrun_size()) or self.workers > 1 or self.cluster:
                raise InputError(
                    "torchrun starts the processes: drop --processes, --workers and --cluster"
                )
            plain["processes"] = torchrun_size()
        seeds = (
            as_whole("each seed", seed, 0, _LAST_SEED) for seed in as_tuple("seeds", self.seeds)
        )
        most = plain.get("steps", _MOST_STEPS)
        check_at = {
            as_whole("each of check_at", it, 0, most) for it in as_tuple("check_at", self.check_at)
        }
        return plain | {
            "seeds": tuple(seeds),
            "check_at": tuple(sorted(check_at)),
            "workers": check_job_options(self.workers, self.cluster, self.out, self.resume),
        }

    def _ppo_settings(self) -> dict[str, Any]:
        if self.learner != "ppo":
            for name in PPO_SETTINGS:
                if self._is_given(name):
                    raise InputError(
                        f"--{name.replace('_', '-')} is a setting of PPO: "
                        f"give those of {name_of('learner', self.learner)} as --learner-options"
                    )
            return {}
        if as_keywords("learner", self.learner_options):
            raise InputError("PPO takes no --learner-options: its settings have flags of their own")
        envs = as_whole("envs", self.envs, *_WHOLE_NUMBERS["envs"])
        steps = as_whole("rollout_steps", self.rollout_steps, 2, _MOST_ROLLOUT // envs)
        if envs * steps % as_whole("batch_size", self.batch_size, 2, _MOST_BATCH):
            raise InputError("batch_size must divide envs times rollout_steps")
        shares = ("gamma", "gae_lambda", "entropy")
        return {name: as_real(name, getattr(self, name), 0, 1) for name in shares} | {
            "rollout_steps": steps,
            "batch_size": int(self.batch_size),
            "epochs": as_whole("epochs", self.epochs, 1, _MOST_BATCH),
            "learning_rate": as_positive("learning_rate", self.learning_rate, 1),
            "value_weight": as_real("value_weight", self.value_weight, 0),
        }

    def _names(self, rules: Rules) -> dict[str, Any]:
        """What may be given in several ways, as text that means the same in any process."""
        game = self.game
        if not (isinstance(game, str) and IMPORT_NAME.fullmatch(game)):
            game = rules.name if is_built_in(rules) else rules_as_json(rules)
        # A range is one set of deals, and any other list is a list of sets.
        is_one_set = isinstance(self.check_deals, range)
        sets = (self.check_deals,) if is_one_set else as_tuple("check_deals", self.check_deals)
        as_whole("the number of sets in check_deals", len(sets), 0, _MOST_SETS)
        flags = ((name, getattr(self, name)) for name in ("open_spaces", "split_runs"))
        return {name: on if on is None else as_flag(name, on) for name, on in flags} | {
            "game": game,
            "deals": None if self.deals is None else _named(self.deals, rules),
            "check_deals": tuple(_named(deals, rules) for deals in sets),
            "init": None if self.init is None else os.fspath(self.init),
            "device": str(self.device),
            "policy_options": as_keywords("policy", self.policy_options) or (),
            "learner_options": as_keywords("learner", self.learner_options) or (),
            "callback": None if self.callback is None else name_of("callback", self.callback),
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
                "--workers share out --seeds. For one run on several cores, give --processes"
            )
        if self.envs * self.processes > _MOST_ENVS:
            raise InputError(
                f"each process has its own --envs, and {self.processes} times {self.envs:,} "
                f"is past the limit of {_MOST_ENVS:,}"
            )
        if self.guide_games is not None and self.policy != "moves":
            policy = name_of("policy", self.policy)
            raise InputError(f"guide_games needs the moves policy, not {policy}")
        # Only in these games does the test for deadlock tell how the game ends.
        if self.guide_games and not (can_deadlock(rules) and rules.move_runs and rules.split_runs):
            raise InputError(
                "guide_games needs a game like Mount Olympus with its default rules: "
                "one that has a stock, builds in suit, splits runs and has no open spaces"
            )

    def stored(self) -> dict[str, Any]:
        """What a run folder keeps of settled options, as JSON will give it back."""
        left_out = (*_NOT_STORED, *(() if self.learner == "ppo" else PPO_SETTINGS))
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if name not in left_out} | {
            "policy": name_of("policy", self.policy),
            "policy_options": as_keywords("policy", self.policy_options),
            "learner": name_of("learner", self.learner),
            "learner_options": as_keywords("learner", self.learner_options),
            "check_at": list(self.check_at),
            "check_deals": list(self.check_deals),
        }


def torchrun_size() -> int:
    """How many processes torchrun has started with this one."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def _named(deals: Deals, rules: Rules) -> str:
    numbers = list_deals(deals, rules)
    return os.fspath(deals) if isinstance(deals, str | os.PathLike) else as_ranges(numbers)
