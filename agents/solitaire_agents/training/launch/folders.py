"""The folders of one call of `train`: claiming them, and making or reopening each run."""

import contextlib
import itertools
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.networks.lookup import design_of
from solitaire_agents.networks.naming import short_name
from solitaire_agents.networks.policy import weights_of
from solitaire_agents.storage.checkpoints import GUIDE, POLICY, read_checkpoint
from solitaire_agents.storage.files import BusyError, claim, holds_work, write_atomically
from solitaire_agents.storage.runs import (
    CONFIG_FILE,
    create_run,
    read_config,
    read_run,
    runs_in_sweep,
    seed_folder,
    write_config,
)
from solitaire_agents.storage.weights import Arrays, weights_file
from solitaire_agents.training.keywords import as_flags
from solitaire_agents.training.run.checks import as_it_plays
from solitaire_agents.training.run.plan import Plan
from solitaire_agents.training.run.running import share_of_run_done
from solitaire_agents.training.run.trainee import new_policy
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.text.saved_games import check_same_rules

# The rules are compared in place of the game.
_FREE_ON_RESUME = ("game", "device", "threads", "processes", "checks", "check_at", "callback")
_BUDGETS = ("steps", "minutes", "guide_games")
# What a config notes besides the flags.
_NOTES = (
    *("deals_digest", "learner_digest", "has_callback", "teacher", "init_game"),
    *("extended_from", "earlier_processes"),
)


def claim_runs(
    out: Path | None, resume: bool, seeds: list[int], name: str, stack: contextlib.ExitStack
) -> tuple[Path, list[Path]]:
    """The folder, and that of each run. With no `out`, it is a fresh one that has this name."""
    if out is None:
        for number in itertools.count(1):
            with contextlib.suppress(BusyError):
                if not (fresh := Path("runs", f"{name}-{number}")).exists():
                    return claim_runs(fresh, resume, seeds, name, stack)
    folder = Path(out or "")
    stack.enter_context(claim(folder, is_folder=True, resume=resume))
    if seeds and (folder / CONFIG_FILE).exists():
        raise InputError(f"{folder} holds one run, not a sweep: drop --seeds")
    if seeds and holds_work(folder) and not any(folder.glob("seed-*")):
        raise InputError(f"{folder} holds other work than a sweep: choose another --out")
    if not seeds and runs_in_sweep(folder):
        raise InputError(f"{folder} holds a sweep: give its --seeds")
    runs = _run_folders(folder, seeds)
    if seeds:
        for run in runs:
            stack.enter_context(claim(run, is_folder=True, resume=True))
    return folder, runs


def are_all_begun(out: Path | None, resume: bool, seeds: list[int]) -> bool:
    return resume and out is not None and all(map(holds_work, _run_folders(Path(out), seeds)))


def _run_folders(folder: Path, seeds: list[int]) -> list[Path]:
    return [seed_folder(folder, seed) for seed in seeds] or [folder]


def check_same_run(folder: Path, rules: Rules, stored: dict[str, Any]) -> None:
    """Refuse to go on with it under other options, or with a network whose code has changed."""
    run = read_run(folder)
    check_same_rules(folder, run.rules, rules)
    before = run.options
    changed = [it for it in stored if not _may_become(it, before.get(it), stored[it])]
    if changed == ["deals_digest"]:
        raise InputError(f"the deals in {stored['deals']} have changed since {folder} was begun")
    if changed:
        typed = (
            shlex.join(as_flags({it: before.get(it)})) or f"no --{it.replace('_', '-')}"
            for it in changed
            if it != "deals_digest"
        )
        raise InputError(
            f"{folder} was begun with {', '.join(typed)}: "
            "resume it with the same options, or with a larger budget"
        )
    design_of(run)


def _may_become(name: str, before: Any, now: Any) -> bool:
    if name in _FREE_ON_RESUME or (name in _NOTES and name != "deals_digest"):
        return True
    if name in ("policy", "learner"):
        return short_name(before) == short_name(now)
    if name in _BUDGETS and now is not None:
        return name == "guide_games" if before is None else bool(before <= now)
    return bool(before == now)


def open_run(folder: Path, plan: Plan, stored: dict[str, Any], initial: Arrays | None) -> None:
    """Make the run, or bring the config of one that has more to do up to date."""
    # The command sets every option, since defaults may change.
    flags = as_flags({name: it for name, it in stored.items() if name not in _NOTES})
    command = shlex.join(["solitaire-rl", "train", *flags])
    if not holds_work(folder):
        policy = new_policy(plan, initial)
        _, notes = as_it_plays(plan, policy, 0)
        create_run(folder, (command, stored, plan.rules), weights_of(policy), notes)
        return
    _recover_best_weights(folder)
    if share_of_run_done(plan, folder) < 1:
        before = read_config(folder)[1]
        notes = {name: before[name] for name in _NOTES if name in before}
        if before["processes"] != stored["processes"]:
            notes["earlier_processes"] = [*notes.get("earlier_processes", ()), before["processes"]]
        if (budget := before["steps"] or before["minutes"]) != (
            stored["steps"] or stored["minutes"]
        ):
            notes["extended_from"] = [*notes.get("extended_from", ()), budget]
            # A guide belongs to the weights that it started from, so a new one is fitted.
            for name in (GUIDE.weights, GUIDE.checkpoint, GUIDE.metrics):
                with contextlib.suppress(FileNotFoundError):
                    (folder / name).rename(folder / f"after-{budget}-{name}")
        write_config(folder, command, stored | notes, plan.rules)


def _recover_best_weights(folder: Path) -> None:
    """Run folders 1 and 2 wrote the checkpoint first, so a kill could leave the best only there."""
    run = read_run(folder)
    if run.weights.notes or not run.steps_kept:
        return
    latest = read_checkpoint(folder, POLICY)
    is_kept = all(
        np.array_equal(it, run.weights.arrays[name]) for name, it in latest.weights.items()
    )
    if latest.history.work == run.steps_kept and not is_kept:
        write_atomically(folder / POLICY.weights, weights_file(latest.weights, {}))
