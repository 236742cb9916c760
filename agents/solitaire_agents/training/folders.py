"""The folders of one call of `train`: claiming them, and making or reopening each run."""

import contextlib
import dataclasses
import hashlib
import shlex
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from solitaire_agents.networks.actor_critic import ActorCritic
from solitaire_agents.networks.design import NETWORKS, design_from
from solitaire_agents.networks.naming import short_name
from solitaire_agents.networks.playing import as_it_plays, checked_design
from solitaire_agents.storage import upgrade
from solitaire_agents.storage.checkpoints import GUIDE
from solitaire_agents.storage.files import claim, claim_fresh, holds_work
from solitaire_agents.storage.lineage import CHECKED, TRAINED
from solitaire_agents.storage.runs import (
    CONFIG_FILE,
    Config,
    create_run,
    find_run,
    read_config,
    read_run,
    runs_in_group,
    seed_folder,
    write_config,
)
from solitaire_agents.training.loop import share_done
from solitaire_agents.training.options import TrainOptions, as_flags
from solitaire_agents.training.plan import LEARNERS, Plan
from solitaire_agents.training.trainee import setup_for
from solitaire_agents.workers.identity import identity_of
from solitaire_agents.workers.streams import Streams
from solitaire_envs.errors import InputError
from solitaire_envs.rules.deals import NAMED_SETS, TRAINING_DEALS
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
    """The folder, and that of each run. With no --out, it is a fresh one that has this name."""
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


def check_same_runs(folder: Path, runs: Mapping[Path, Plan]) -> None:
    """Refuse to go on with any under other options, or with a network whose code has changed."""
    any_plan = next(iter(runs.values()))
    for path in sorted({*filter(holds_work, runs), *runs_in_group(folder)}):
        run, plan = read_run(path), runs.get(path, any_plan)
        check_same_rules(path, run.rules, plan.rules)
        now = plan.options.stored() | ({} if path in runs else {"seed": run.options["seed"]})
        if changed := [it for it in now if not _may_become(it, run.options.get(it), now[it])]:
            typed = (
                shlex.join(as_flags({it: run.options.get(it)})) or f"no --{it.replace('_', '-')}"
                for it in changed
            )
            raise InputError(
                f"{path} was begun with {', '.join(typed)}: "
                "resume it with the same options, or with a larger budget"
            )
        if run.options.get("deals_digest") != _notes(plan).get("deals_digest"):
            raise InputError(f"the deals in {now['deals']} have changed since {path} was begun")
        checked_design(
            dataclasses.replace(run, options=run.options | {"policy": now["policy"]}), run.rules
        )


def _may_become(name: str, before: Any, now: Any) -> bool:
    if name in ("policy", "learner"):
        return short_name(before) == short_name(now)
    if name in _BUDGETS and now is not None:
        return name == "guide_games" if before is None else bool(before <= now)
    return name in _FREE_ON_RESUME or bool(before == now)


def starting_point(plan: Plan) -> tuple[ActorCritic, dict[str, Any]]:
    """A new run's first policy, and the notes to store with its weights."""
    init = plan.options.init
    if init is not None:  # This refuses a run of another policy.
        design_from(
            find_run(str(init), plan.rules), plan.options.policy, plan.design.options, plan.rules
        )
    with Streams().seeded(plan.options.seed):
        policy = ActorCritic(setup_for(plan), plan.design, init=init)
    return policy, {"env_steps": 0, "fingerprint": as_it_plays(policy).fingerprint()}


def open_run(folder: Path, plan: Plan, start: tuple[ActorCritic, dict[str, Any]] | None) -> None:
    """Make the run, or bring the config of one that has more to do up to date."""
    stored = plan.options.stored()
    # The command sets every option, since defaults may change.
    command, notes = shlex.join(["solitaire-rl", "train", *as_flags(stored)]), _notes(plan)
    for name, named in NAMED_SETS.items():
        if count := sum(deal in named for deal in plan.deals or ()):
            message = f"training on {count:,} of the {name} deals, so results on those will mislead"
            warnings.warn(message, stacklevel=1)
    if start is not None:
        origin = start[0].origin
        for role, deals in [
            (TRAINED, plan.deals),
            *((CHECKED, it) for it in plan.check_deals.values()),
        ]:
            origin = origin.having(
                role, plan.rules, [it for it in deals or () if it not in TRAINING_DEALS]
            )
        config = Config(plan.rules, stored | notes, origin, command)
        create_run(folder, config, start[0].weights(), start[1])
        return
    upgrade.recover_best_weights(folder)
    if share_done(plan, folder) < 1:
        before = read_config(folder)
        options = before.options | stored | notes | _changes(folder, before.options, stored | notes)
        write_config(folder, before._replace(options=options, command=command))


def _notes(plan: Plan) -> dict[str, Any]:
    """What a run's config says besides its options."""
    notes: dict[str, Any] = {"has_callback": True} if plan.callbacks else {}
    facts = getattr(plan.learner, "trained_with", {})
    notes |= {name: str(facts[name]) for name in ("teacher", "help") if name in facts}
    # So that an edited class is not taken for another seed of the same one.
    if plan.learner_name not in LEARNERS:
        notes["learner_code"] = [identity_of(plan.learner)]
    if plan.design.name not in NETWORKS:
        notes["policy_code"] = identity_of(plan.design.kind)
    if plan.deals is not None:
        notes["deals_digest"] = hashlib.sha256(repr(plan.deals).encode()).hexdigest()
    return notes


def _changes(folder: Path, before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """Note each way in which a resume makes this differ from an unbroken run."""
    changes = {}
    if before["processes"] != now["processes"]:
        changes["earlier_processes"] = [*before.get("earlier_processes", ()), before["processes"]]
    if code := before.get("learner_code"):
        is_edited = code[-1:] != now["learner_code"]
        changes["learner_code"] = code + now["learner_code"] * is_edited
        if is_edited:
            message = f"{now['learner']} has been edited since {folder} was begun: results say so"
            warnings.warn(message, stacklevel=1)
    if (budget := before["steps"] or before["minutes"]) != (now["steps"] or now["minutes"]):
        changes["extended_from"] = [*before.get("extended_from", ()), budget]
        # A guide belongs to the weights that it started from, so a new one is fitted.
        for name in (GUIDE.weights, GUIDE.checkpoint, GUIDE.metrics):
            with contextlib.suppress(FileNotFoundError):
                (folder / name).rename(folder / f"after-{budget}-{name}")
    return changes
