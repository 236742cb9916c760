"""The folders of one call of `train`: claiming them, and making or reopening each run."""

import contextlib
import dataclasses
import hashlib
import json
import shlex
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from solitaire_agents.networks.actor_critic import ActorCritic
from solitaire_agents.networks.inference import (
    check_rebuilds_from_script,
    checked_spec,
    inference_copy,
)
from solitaire_agents.networks.naming import short_name
from solitaire_agents.networks.spec import NETWORKS, spec_starting_from
from solitaire_agents.storage import upgrade
from solitaire_agents.storage.checkpoints import GUIDE
from solitaire_agents.storage.files import claim, claim_fresh, holds_work
from solitaire_agents.storage.lineage import CHECKED, TRAINED
from solitaire_agents.storage.provenance import stated_facts
from solitaire_agents.storage.runs import (
    CONFIG_FILE,
    StoredConfig,
    create_run,
    find_run,
    read_config,
    read_run,
    runs_in_group,
    seed_folder,
    write_config,
)
from solitaire_agents.training.loop import run_progress
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.run_config import LEARNERS, RunConfig
from solitaire_agents.workers.identity import digest_of_value, identity_of
from solitaire_agents.workers.rng import fork_rng
from solitaire_envs.errors import InputError
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.text.saved_games import check_same_rules

# The rules are compared in place of the game and its options.
_FREE_ON_RESUME = (
    *("game", "open_spaces", "split_runs", "device", "threads"),
    *("processes", "checks", "check_at", "callback"),
)
_BUDGETS = ("steps", "minutes", "guide_games")


def claim_runs(
    options: TrainOptions, name: str, stack: contextlib.ExitStack
) -> tuple[Path, list[Path]]:
    """Lock and give the folder, and each run's. With no --out, it is a fresh one of this name."""
    folder = claim_fresh(Path("runs", name), stack) if options.out is None else Path(options.out)
    if options.out is not None:
        stack.enter_context(claim(folder, is_folder=True, resume=options.resume))
    if not options.seeds:
        if runs_in_group(folder):
            raise InputError(f"{folder} holds a group of runs: give its --seeds")
        return folder, [folder]
    if (folder / CONFIG_FILE).exists():
        raise InputError(f"{folder} holds one run, not a group: drop --seeds")
    if holds_work(folder) and not any(folder.glob("seed-*")):
        raise InputError(f"{folder} holds other work than a group of runs: choose another --out")
    runs = [seed_folder(folder, seed) for seed in options.seeds]
    for run in runs:
        stack.enter_context(claim(run, is_folder=True, resume=True))
    return folder, runs


def check_same_runs(folder: Path, runs: Mapping[Path, RunConfig]) -> None:
    """Refuse to resume any run under other options, or with a network whose code has changed."""
    any_config = next(iter(runs.values()))
    for path in sorted({*filter(holds_work, runs), *runs_in_group(folder)}):
        run, config = read_run(path), runs.get(path, any_config)
        check_same_rules(path, run.rules, config.rules)
        now = config.stored_options | ({} if path in runs else {"seed": run.options["seed"]})
        changed = [name for name in now if not _may_become(name, run.options.get(name), now[name])]
        if changed:
            flags = (
                _as_flags({name: run.options.get(name)}) or f"no --{name.replace('_', '-')}"
                for name in changed
            )
            raise InputError(
                f"{path} was begun with {', '.join(flags)}: "
                "resume it with the same options, or with a larger budget"
            )
        if run.options.get("deals_digest") != _deals_digest(config):
            raise InputError(f"the deals in {now['deals']} have changed since {path} was begun")
        checked_spec(
            dataclasses.replace(run, options=run.options | {"policy": now["policy"]}), run.rules
        )


def _may_become(name: str, before: Any, now: Any) -> bool:
    """Whether a resume may change an option in this way."""
    if name in ("policy", "learner"):
        return short_name(before) == short_name(now)
    if name in _BUDGETS and now is not None:
        return name == "guide_games" if before is None else bool(before <= now)
    return name in _FREE_ON_RESUME or bool(before == now)


def initial_policy(config: RunConfig) -> tuple[ActorCritic, dict[str, Any]]:
    """A new run's first policy, and the notes to store with its weights."""
    check_rebuilds_from_script(config.spec, config.env_setup)
    init = config.options.init
    if init is not None:  # This refuses a run of another policy.
        spec_starting_from(
            find_run(str(init), config.rules),
            config.options.policy,
            config.spec.options,
            config.rules,
        )
    with fork_rng(config.options.seed):
        policy = ActorCritic(config.env_setup, config.spec, init=init)
    return policy, {"env_steps": 0, "fingerprint": inference_copy(policy).fingerprint()}


def open_run(
    folder: Path, config: RunConfig, start: tuple[ActorCritic, dict[str, Any]] | None
) -> None:
    """Make the run, or bring the config of one that has more to do up to date."""
    stored = config.stored_options
    # The command sets every option, since defaults may change.
    command, notes = f"solitaire-rl train {_as_flags(stored)}", _notes(config)
    for name, named in NAMED_SETS.items():
        if count := sum(deal in named for deal in config.deals or ()):
            message = f"training on {count:,} of the {name} deals, so results on those will mislead"
            warnings.warn(message, stacklevel=1)
    if start is not None:
        policy, weights_notes = start
        origin = policy.origin.with_use(TRAINED, config.rules, config.deals or ())
        for deals in config.check_deals.values():
            origin = origin.with_use(CHECKED, config.rules, deals)
        stored_config = StoredConfig(config.rules, stored | notes, origin, command)
        create_run(folder, stored_config, policy.weights(), weights_notes)
        return
    upgrade.recover_best_weights(folder)
    if run_progress(config, folder) < 1:
        before = read_config(folder)
        changes = _changes(folder, before.options, stored | notes)
        # It must stay like the finished seeds of its group, which may lack these notes.
        notes.pop("policy_code", None)
        if "learner_code" not in before.options:
            notes = {key: notes[key] for key in notes.keys() - {"learner_code", "trained_with"}}
        options = before.options | stored | notes | changes
        write_config(folder, before._replace(options=options, command=command))


def _as_flags(options: Mapping[str, Any]) -> str:
    """Stored options as a command line. One that is None or empty is left out."""
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, dict):
            value = [f"{key}={json.dumps(item)}" for key, item in value.items()]
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value not in (None, []):
            words += [f"--{flag}", *map(str, value if isinstance(value, list) else [value])]
    return shlex.join(words)


def _notes(config: RunConfig) -> dict[str, Any]:
    """What a run's config says besides its options."""
    notes: dict[str, Any] = {"has_callback": True} if config.make_callbacks else {}
    if stated := stated_facts(config.learner_name, config.learner_class):
        notes["trained_with"] = stated
    # So that an edited class is not taken for another seed of the same one.
    if config.learner_name not in LEARNERS:
        notes["learner_code"] = [digest_of_value(identity_of("learner", config.learner_class))]
    if config.spec.name not in NETWORKS:
        notes["policy_code"] = digest_of_value(identity_of("policy", config.spec.network_class))
    if digest := _deals_digest(config):
        notes["deals_digest"] = digest
    return notes


def _deals_digest(config: RunConfig) -> str | None:
    if config.deals is None:
        return None
    return hashlib.sha256(repr(config.deals).encode()).hexdigest()


def _changes(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """Note each way in which a resume makes this differ from an unbroken run."""
    changes = {}
    if before["processes"] != now["processes"]:
        changes["earlier_processes"] = [*before.get("earlier_processes", ()), before["processes"]]
    if code := before.get("learner_code"):
        changes["learner_code"] = code
        if code[-1:] != now["learner_code"]:
            changes["learner_code"] = code + now["learner_code"]
            message = f"{now['learner']} has been edited since {folder} was begun: results say so"
            warnings.warn(message, stacklevel=1)
    elif "learner_code" in now:
        message = (
            f"{folder} cannot tell whether {now['learner']} has been edited since it was begun"
        )
        warnings.warn(message, stacklevel=1)
    if (budget := before["steps"] or before["minutes"]) != (now["steps"] or now["minutes"]):
        changes["extended_from"] = [*before.get("extended_from", ()), budget]
        # A guide belongs to the weights that it started from, so a new one is fitted.
        for name in (GUIDE.weights, GUIDE.checkpoint, GUIDE.metrics):
            with contextlib.suppress(FileNotFoundError):
                (folder / name).rename(folder / f"after-{budget}-{name}")
    return changes
