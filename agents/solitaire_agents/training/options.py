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

from solitaire_agents.hand_made.deadlock import can_deadlock
from solitaire_agents.networks.design import NETWORKS, Design, design_from, find_design
from solitaire_agents.networks.naming import name_of
from solitaire_agents.storage.files import as_path
from solitaire_agents.storage.runs import (
    CONFIG_FILE,
    as_source,
    find_run,
    read_config,
    runs_in_group,
)
from solitaire_agents.workers.running import check_job_options
from solitaire_envs import Rules
from solitaire_envs.engine.observations import IDLE_BASE
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import (
    InputError,
    as_flag,
    as_list,
    as_positive,
    as_real,
    as_whole,
    check_choice,
)
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.rules.games import BENCHMARK_GAMES, find_rules, is_built_in, rules_as_json
from solitaire_envs.rules.importing import IMPORT_NAME
from solitaire_envs.text.deals import Deals, as_ranges, list_deals

DEFAULT_MINUTES = 3.0
PPO_SETTINGS = (
    *("rollout_steps", "batch_size", "epochs", "learning_rate", "gamma"),
    *("gae_lambda", "entropy", "value_weight", "optimizer", "drop_decided"),
)
_NOT_STORED = ("out", "resume", "seeds", "workers", "cluster")
_ANY = 2**63 - 1
_LAST_SEED = 2**32 - 1
# These limits keep a run within a machine's memory.
_MOST_ROLLOUT, _MOST_BATCH = 2**18, 2**13
_MOST_ENVS = 2**16  # Over all processes.
_MOST_IN_A_LIST = 1000
_WHOLE_NUMBERS = {
    "steps": (1, _ANY),
    "guide_games": (1, _ANY),
    "seed": (0, _LAST_SEED),
    "threads": (1, 256),
    "processes": (1, 256),
    "max_idle_moves": (1, IDLE_BASE**2),
    "validation_deals": (1, len(NAMED_SETS["validation"])),
    "checks": (1, _MOST_IN_A_LIST),
    "envs": (1, _MOST_BATCH),
}


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """Train an agent, by PPO or your own learner. PPO's settings are tuned for each network."""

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
    """Train a group: a run for each of these, in --out/seed-0 and so on."""
    workers: int = 1
    """How many processes share out --seeds."""
    cluster: str | None = None
    """The address of a Dask scheduler to train on, such as tcp://127.0.0.1:8786."""
    processes: int | None = None
    """How many processes train one run, each with its own envs. 1 unless given, but a resume
    keeps the run's own number, since another gives other weights."""
    threads: int = 1
    """torch's own threads in each process. They help only a large network."""
    deals: Deals | None = None
    """The deals to train on, as for `evaluate`. Without it, the training range."""
    out: Path | None = None
    """The run folder. Without it, a fresh one under runs/."""
    resume: bool = False
    """Go on with the run in --out, or start it if there is none. A larger budget extends it."""
    init: str | os.PathLike[str] | None = None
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
    rollout_steps: int | None = None
    """PPO: steps of each game between updates."""
    batch_size: int | None = None
    """PPO: steps in each process's minibatch."""
    epochs: int | None = None
    """PPO: passes over each rollout."""
    learning_rate: float | None = None
    """PPO: at the start. It falls in a straight line. With --init, a tenth of the default."""
    gamma: float | None = None
    """PPO: the discount."""
    gae_lambda: float | None = None
    """PPO: how far ahead a return looks before it trusts the critic."""
    entropy: float | None = None
    """PPO: the weight of the entropy bonus."""
    value_weight: float | None = None
    """PPO: the weight of the value loss."""
    optimizer: str | None = None
    """PPO: adam or soap."""
    drop_decided: bool | None = None
    """PPO: after each rollout, deal anew in most games that are as good as won or lost."""

    @staticmethod
    def tuned_defaults() -> dict[str, str]:
        """For --help: those that depend on the game and the network."""
        by_game = {
            rules.title: _defaults(rules) | find_design("moves", {}, rules).ppo_settings(rules)
            for rules in BENCHMARK_GAMES
        }
        shown = {}
        for name in ("validation_deals", *PPO_SETTINGS):
            values = {game: str(defaults[name]) for game, defaults in by_game.items()}
            apart = ", ".join(f"{value} in {game}" for game, value in values.items())
            shown[name] = apart if len({*values.values()}) > 1 else next(iter(values.values()))
        return shown

    def rules(self) -> Rules:
        return find_rules(self.game, open_spaces=self.open_spaces, split_runs=self.split_runs)

    def design(self) -> Design:
        return find_design(self.policy, _as_keywords("policy", self.policy_options), self.rules())

    def settled(self) -> "TrainOptions":
        """These options, checked and made plain, with every default filled in."""
        rules = self.rules()
        options = dataclasses.replace(self, **self._names(rules))
        options = dataclasses.replace(options, **options._filled_in(rules))
        options = dataclasses.replace(options, **options._numbers(), **options._ppo_settings())
        options._check_together(rules)
        return options

    def stored(self) -> dict[str, Any]:
        """What a run folder keeps of settled options, as JSON will give it back."""
        left_out = (*_NOT_STORED, *(() if self.learner == "ppo" else PPO_SETTINGS))
        kept = {name: value for name, value in vars(self).items() if name not in left_out}
        return dict(json.loads(json.dumps(kept)))

    def _names(self, rules: Rules) -> dict[str, Any]:
        """What may be given in several ways, as text that means the same in any process."""
        game = self.game
        if not (isinstance(game, str) and IMPORT_NAME.fullmatch(game)):
            game = rules.name if is_built_in(rules) else rules_as_json(rules)
        is_one_set = isinstance(self.check_deals, range | os.PathLike)
        sets = (self.check_deals,) if is_one_set else _as_tuple("check_deals", self.check_deals)
        return {name: rules.settings.get(name) for name in ("open_spaces", "split_runs")} | {
            "game": game,
            "reward": check_choice("reward", self.reward, REWARDS),
            "deals": None if self.deals is None else _named(self.deals, rules),
            "check_deals": tuple(_named(deals, rules) for deals in sets),
            "device": str(self.device),
            "policy": name_of("policy", self.policy),
            "policy_options": _as_keywords("policy", self.policy_options),
            "learner": name_of("learner", self.learner),
            "learner_options": _as_keywords("learner", self.learner_options),
            "callback": None if self.callback is None else name_of("callback", self.callback),
        }

    def _filled_in(self, rules: Rules) -> dict[str, Any]:
        """A run goes on with its own settings, whatever the defaults have since become."""
        begun_with = self._begun_with()
        policy, given = self.policy, dict(_as_keywords("policy", self.policy_options))
        if begun_with and begun_with["policy"].replace(".py:", ":") == policy:
            policy = begun_with["policy"]
            given = (begun_with["policy_options"] if policy in NETWORKS else {}) | given
        init = None if begun_with or self.init is None else find_run(as_source(self.init), rules)
        design = design_from(init if policy in NETWORKS else None, policy, given, rules)
        defaults = _defaults(rules) | (
            {} if self.steps is not None else {"minutes": DEFAULT_MINUTES}
        )
        if self.learner == "ppo":
            defaults |= design.ppo_settings(rules, bool(init and not init.lineage.is_untrained))
            if (self.processes or torchrun_size()) > 1:
                own = defaults["rollout_steps"]
                defaults["rollout_steps"] = getattr(design.kind, "shared_rollout_steps", own)
        kept = ["processes"] if torchrun_size() == 1 else []
        kept += PPO_SETTINGS if self.learner == "ppo" else ()
        defaults |= {name: begun_with[name] for name in kept if name in begun_with}
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        source = self.init and as_source(self.init)
        return unset | {"policy": policy, "policy_options": dict(design.options), "init": source}

    def _begun_with(self) -> dict[str, Any]:
        """The options of the run that these resume. Empty for a new run."""
        if not self.resume or self.out is None:
            return {}
        folder = as_path("out", self.out)
        runs = [folder] if (folder / CONFIG_FILE).is_file() else runs_in_group(folder)
        return read_config(runs[0]).options if runs else {}

    def _numbers(self) -> dict[str, Any]:
        plain: dict[str, Any] = {
            name: as_whole(name, getattr(self, name), *span)
            for name, span in _WHOLE_NUMBERS.items()
            if getattr(self, name) is not None or getattr(TrainOptions, name) is not None
        }
        if self.minutes is not None:
            plain["minutes"] = as_positive("minutes", self.minutes)
        seeds, points = _as_tuple("seeds", self.seeds), _as_tuple("check_at", self.check_at)
        check_at = {as_whole("each of check_at", it, 0, plain.get("steps", _ANY)) for it in points}
        return plain | {
            "seeds": tuple(as_whole("each seed", seed, 0, _LAST_SEED) for seed in seeds),
            "check_at": tuple(sorted(check_at)),
            "workers": check_job_options(self.workers, self.cluster, self.out, self.resume),
        }

    def _ppo_settings(self) -> dict[str, Any]:
        if self.learner != "ppo":
            if given := [name for name in PPO_SETTINGS if getattr(self, name) is not None]:
                raise InputError(
                    f"--{given[0].replace('_', '-')} is a setting of PPO: "
                    f"give those of {self.learner} as --learner-options"
                )
            return {}
        if self.learner_options:
            raise InputError("PPO takes no --learner-options: its settings have flags of their own")
        envs = as_whole("envs", self.envs, *_WHOLE_NUMBERS["envs"])
        steps = as_whole("rollout_steps", self.rollout_steps, 2, _MOST_ROLLOUT // envs)
        batch_size = as_whole("batch_size", self.batch_size, 2, _MOST_BATCH)
        if envs * steps % batch_size:
            raise InputError("batch_size must divide envs times rollout_steps")
        shares = ("gamma", "gae_lambda", "entropy")
        return {name: as_real(name, getattr(self, name), 0, 1) for name in shares} | {
            "rollout_steps": steps,
            "batch_size": batch_size,
            "epochs": as_whole("epochs", self.epochs, 1, _ANY),
            "learning_rate": as_positive("learning_rate", self.learning_rate, 1),
            "value_weight": as_real("value_weight", self.value_weight, 0),
            "optimizer": check_choice("optimizer", self.optimizer, ("adam", "soap")),
            "drop_decided": as_flag("drop_decided", self.drop_decided),
        }

    def _check_together(self, rules: Rules) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("give minutes or steps, not both")
        if self.seeds and self.seed != TrainOptions.seed:
            raise InputError("give --seed or --seeds, not both")
        if len(set(self.seeds)) < len(self.seeds):
            raise InputError("a seed is listed more than once")
        if self.workers > 1 and not self.seeds:
            raise InputError(
                "--workers share out --seeds. For one run on several cores, give --processes"
            )
        is_placed = self.processes != torchrun_size() or self.workers > 1 or self.cluster
        if torchrun_size() > 1 and is_placed:
            raise InputError(
                "torchrun starts the processes: drop --processes, --workers and --cluster"
            )
        if self.envs * (self.processes or 1) > _MOST_ENVS:
            raise InputError(
                f"each process has its own --envs, and {self.processes} times {self.envs:,} "
                f"is past the limit of {_MOST_ENVS:,}"
            )
        if self.guide_games is not None and self.policy != "moves":
            raise InputError(f"guide_games needs the moves policy, not {self.policy}")
        # Only in these games does the test for deadlock tell how the game ends.
        if self.guide_games and not (can_deadlock(rules) and rules.move_runs and rules.split_runs):
            raise InputError(
                "guide_games needs a game like Mount Olympus with its default rules: "
                "one that has a stock, builds in suit, splits runs and has no open spaces"
            )


def torchrun_size() -> int:
    """How many processes torchrun has started with this one."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def as_flags(values: Mapping[str, object]) -> list[str]:
    """The command line's words for these options. One that is None or empty is left out."""
    words = []
    for name, value in values.items():
        flag = name.replace("_", "-")
        if isinstance(value, dict):
            value = [f"{key}={json.dumps(it)}" for key, it in value.items()]
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value not in (None, []):
            words += [f"--{flag}", *map(str, _as_tuple(name, value))]
    return words


def _defaults(rules: Rules) -> dict[str, Any]:
    return {"validation_deals": 500 if rules.stock else 200, "processes": torchrun_size()}


def _named(deals: Deals, rules: Rules) -> str:
    numbers = list_deals(deals, rules)
    return os.fspath(deals) if isinstance(deals, str | os.PathLike) else as_ranges(numbers)


def _as_keywords(kind: str, given: object) -> dict[str, Any]:
    """The options of a policy or a learner, as JSON will give them back."""
    keywords = dict(given) if isinstance(given, Mapping) else {}
    for text in () if isinstance(given, Mapping) else _as_tuple(f"{kind}_options", given):
        name, equals, value = str(text).partition("=")
        if not equals or name in keywords:
            raise InputError(
                f"write each of the {kind}'s options once, as NAME=VALUE, not {text!r}"
            )
        keywords[name] = _literal(value)
    try:
        return dict(json.loads(json.dumps(keywords, default=lambda number: number.tolist())))
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"a {kind}'s options are numbers, text, flags or lists of them") from None


def _as_tuple(name: str, given: Any) -> tuple[Any, ...]:
    """One value may stand for a list of one."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return (given,) if is_one else tuple(as_list(name, given, _MOST_IN_A_LIST))


def _literal(text: str) -> object:
    for read in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return read(text)
    return text
