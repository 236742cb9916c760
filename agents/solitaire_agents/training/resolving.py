"""Checking the options of a run, and filling in their defaults. It needs no torch."""

import ast
import contextlib
import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any

from solitaire_agents.hand_made.deadlock import can_deadlock
from solitaire_agents.networks.naming import name_of
from solitaire_agents.networks.spec import (
    DEFAULT_NETWORK,
    NETWORKS,
    NetworkSpec,
    find_network_spec,
    spec_starting_from,
)
from solitaire_agents.sb3.settings import MAX_BATCH, PPO_SETTINGS, PPOSettings
from solitaire_agents.storage import upgrade
from solitaire_agents.storage.files import as_path
from solitaire_agents.storage.runs import (
    CONFIG_FILE,
    as_source,
    find_run,
    read_config,
    runs_in_group,
)
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.workers.dispatch import check_job_options
from solitaire_envs import Rules
from solitaire_envs.engine.observations import IDLE_BASE
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, as_one_or_more, as_positive, as_whole, check_choice
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.rules.games import BENCHMARK_GAMES, is_built_in, rules_as_json
from solitaire_envs.rules.importing import IMPORT_NAME
from solitaire_envs.text.deals import Deals, as_ranges, list_deals

DEFAULT_MINUTES = 3.0
_ANY = 2**63 - 1
_LAST_SEED = 2**32 - 1
_MOST_ENVS = 2**16  # Over all processes, to keep a run within a machine's memory.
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
    "envs": (1, MAX_BATCH),
}


def resolve(options: TrainOptions) -> TrainOptions:
    """The options, checked and made plain, with every default filled in.

    A run that resumes keeps its own settings, whatever the defaults have since become.
    """
    rules = options.rules()
    options = dataclasses.replace(options, **_as_names(options, rules))
    begun_with = _begun_with(options)
    spec, is_trained = _network(options, begun_with, rules)
    defaults = {"validation_deals": _validation_deals(rules), "processes": torchrun_world_size()}
    if torchrun_world_size() == 1:
        defaults["processes"] = begun_with.get("processes", 1)
    unset: dict[str, Any] = {
        name: defaults[name] for name in defaults if getattr(options, name) is None
    }
    options = dataclasses.replace(options, policy=spec.name, policy_options=spec.options, **unset)
    options = dataclasses.replace(options, **_as_numbers(options))
    options = dataclasses.replace(options, **_ppo_flags(options, begun_with, spec, is_trained))
    _check_together(options, rules)
    return options


def tuned_defaults() -> dict[str, str]:
    """For --help: the defaults that depend on the game, with the default network."""
    by_option: dict[str, dict[str, object]] = {}
    for rules in BENCHMARK_GAMES:
        settings = PPOSettings.tuned_for(find_network_spec(DEFAULT_NETWORK, {}, rules), rules)
        for name, value in {"validation_deals": _validation_deals(rules), **vars(settings)}.items():
            by_option.setdefault(name, {})[rules.title] = value
    texts = {}
    for name, by_game in by_option.items():
        first, *others = set(by_game.values())
        apart = ", ".join(f"{value} in {game}" for game, value in by_game.items())
        texts[name] = apart if others else str(first)
    return texts


def torchrun_world_size() -> int:
    """How many processes torchrun has started with this one."""
    return int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def as_keywords(role: str, options: object) -> dict[str, Any]:
    """The options of a policy or a learner, as JSON will give them back."""
    keywords = dict(options) if isinstance(options, Mapping) else {}
    if not isinstance(options, Mapping):
        for text in as_one_or_more(f"{role}_options", options, _MOST_IN_A_LIST):
            name, equals, value = str(text).partition("=")
            if not equals or name in keywords:
                raise InputError(
                    f"write each of the {role}'s options once, as NAME=VALUE, not {text!r}"
                )
            keywords[name] = _literal(value)
    try:
        return dict(json.loads(json.dumps(keywords, default=lambda number: number.tolist())))
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"a {role}'s options are numbers, text, flags or lists of them") from None


def _as_names(options: TrainOptions, rules: Rules) -> dict[str, Any]:
    """What may be given in several ways, as text that means the same in any process."""
    game = options.game
    if not (isinstance(game, str) and IMPORT_NAME.fullmatch(game)):
        game = rules.name if is_built_in(rules) else rules_as_json(rules)
    sets = [options.check_deals] if isinstance(options.check_deals, range) else options.check_deals
    sets = as_one_or_more("check_deals", sets, _MOST_IN_A_LIST)
    return {name: rules.settings.get(name) for name in ("open_spaces", "split_runs")} | {
        "game": game,
        "reward": check_choice("reward", options.reward, REWARDS),
        "deals": None if options.deals is None else _name_of_deals(options.deals, rules),
        "check_deals": tuple(_name_of_deals(deals, rules) for deals in sets),
        "device": str(options.device),
        "init": options.init and as_source(options.init),
        "policy": name_of("policy", options.policy),
        "learner": name_of("learner", options.learner),
        "learner_options": as_keywords("learner", options.learner_options),
        "callback": None if options.callback is None else name_of("callback", options.callback),
    }


def _begun_with(options: TrainOptions) -> dict[str, Any]:
    """The stored options of the run that these resume. Empty for a new run."""
    if not options.resume or options.out is None:
        return {}
    folder = as_path("out", options.out)
    runs = [folder] if (folder / CONFIG_FILE).is_file() else runs_in_group(folder)
    return read_config(runs[0]).options if runs else {}


def _network(
    options: TrainOptions, begun_with: dict[str, Any], rules: Rules
) -> tuple[NetworkSpec, bool]:
    """The network to train, and whether `init` gives it trained weights."""
    policy, keywords = options.policy, as_keywords("policy", options.policy_options)
    if begun_with and upgrade.is_same_policy(begun_with["policy"], policy):
        policy = begun_with["policy"]
        if policy in NETWORKS:
            keywords = begun_with["policy_options"] | keywords
    init = None if begun_with or options.init is None else find_run(str(options.init), rules)
    spec = spec_starting_from(init if policy in NETWORKS else None, policy, keywords, rules)
    return spec, init is not None and not init.lineage.is_untrained


def _as_numbers(options: TrainOptions) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for name, (least, most) in _WHOLE_NUMBERS.items():
        may_be_none = getattr(TrainOptions, name) is None
        if getattr(options, name) is not None or not may_be_none:
            numbers[name] = as_whole(name, getattr(options, name), least, most)
    if options.minutes is not None:
        numbers["minutes"] = as_positive("minutes", options.minutes)
    elif options.steps is None:
        numbers["minutes"] = DEFAULT_MINUTES
    seeds = as_one_or_more("seeds", options.seeds, _MOST_IN_A_LIST)
    points = as_one_or_more("check_at", options.check_at, _MOST_IN_A_LIST)
    last_step = numbers.get("steps", _ANY)
    check_at = {as_whole("each of check_at", point, 0, last_step) for point in points}
    return numbers | {
        "seeds": tuple(as_whole("each seed", seed, 0, _LAST_SEED) for seed in seeds),
        "check_at": tuple(sorted(check_at)),
        "workers": check_job_options(options.workers, options.cluster, options.out, options.resume),
    }


def _ppo_flags(
    options: TrainOptions, begun_with: dict[str, Any], spec: NetworkSpec, is_trained: bool
) -> dict[str, Any]:
    """PPO's settings, which have flags of their own. Any other learner must leave them unset."""
    flags = {name: getattr(options, name) for name in PPO_SETTINGS}
    flags = {name: value for name, value in flags.items() if value is not None}
    if options.learner != "ppo":
        if flags:
            raise InputError(
                f"--{next(iter(flags)).replace('_', '-')} is a setting of PPO: "
                f"give those of {options.learner} as --learner-options"
            )
        return {}
    if options.learner_options:
        raise InputError("PPO takes no --learner-options: its settings have flags of their own")
    if options.rollout_finalists and not (spec.name == "moves" and spec.options["sweeps"]):
        raise InputError("rollout_finalists needs the moves policy with a second stage (sweeps)")
    settings = dataclasses.asdict(PPOSettings.tuned_for(spec, options.rules(), is_trained))
    if options.processes != 1 and hasattr(spec.network_class, "distributed_rollout_steps"):
        settings["rollout_steps"] = spec.network_class.distributed_rollout_steps
    settings |= {name: begun_with[name] for name in PPO_SETTINGS if name in begun_with}
    return dataclasses.asdict(PPOSettings(**settings | flags).checked(options.envs))


def _check_together(options: TrainOptions, rules: Rules) -> None:
    if options.minutes is not None and options.steps is not None:
        raise InputError("give minutes or steps, not both")
    if options.seeds and options.seed != TrainOptions.seed:
        raise InputError("give --seed or --seeds, not both")
    if len(set(options.seeds)) < len(options.seeds):
        raise InputError("a seed is listed more than once")
    if options.workers > 1 and not options.seeds:
        raise InputError(
            "--workers share out --seeds. For one run on several cores, give --processes"
        )
    has_parallel_flags = (
        options.processes != torchrun_world_size() or options.workers > 1 or options.cluster
    )
    if torchrun_world_size() > 1 and has_parallel_flags:
        raise InputError("torchrun starts the processes: drop --processes, --workers and --cluster")
    if options.envs * (options.processes or 1) > _MOST_ENVS:
        raise InputError(
            f"each process has its own --envs, and {options.processes} times {options.envs:,} "
            f"is past the limit of {_MOST_ENVS:,}"
        )
    if options.guide_games is not None and options.policy != "moves":
        raise InputError(f"guide_games needs the moves policy, not {options.policy}")
    # Only in these games does the test for deadlock tell how the game ends.
    if options.guide_games and not (can_deadlock(rules) and rules.move_runs and rules.split_runs):
        raise InputError(
            "guide_games needs a game like Mount Olympus with its default rules: "
            "one that has a stock, builds in suit, splits runs and has no open spaces"
        )


def _validation_deals(rules: Rules) -> int:
    return 500 if rules.stock else 200


def _name_of_deals(deals: Deals, rules: Rules) -> str:
    numbers = list_deals(deals, rules)
    return os.fspath(deals) if isinstance(deals, str | os.PathLike) else as_ranges(numbers)


def _literal(text: str) -> object:
    for read in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return read(text)
    return text
