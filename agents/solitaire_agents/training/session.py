"""One call of `train`: its checks, its folder, and the runs that it trains."""

import contextlib
import dataclasses
import hashlib
import itertools
import shlex
import warnings
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from solitaire_agents.networks.lookup import name_of
from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage.files import BusyError, claim, holds_work
from solitaire_agents.storage.runs import (
    CONFIG_FILE,
    Arrays,
    History,
    create_run,
    find_run,
    read_config,
    runs_in_sweep,
    seed_folder,
)
from solitaire_agents.training.guide import GuideLearner
from solitaire_agents.training.options import TrainOptions, as_flags
from solitaire_agents.training.policy_learner import PolicyLearner
from solitaire_agents.training.stages import check_device, train_run, with_threads
from solitaire_agents.training.sweep import train_on_workers
from solitaire_envs.errors import InputError
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.text.deals import list_deals
from solitaire_envs.text.saved_games import check_same_rules

_FREE_ON_RESUME = ("game", "device", "threads", "has_callback")  # The rules are compared instead.
_TINY: dict[str, Any] = {"envs": 4, "rollout_steps": 2, "batch_size": 8, "validation_deals": 1}


def run_training(options: TrainOptions, progress: bool, callback: Any) -> Path:
    """Train under settled options, and return the folder."""
    is_elsewhere = options.workers > 1 or options.cluster is not None
    _check_callback(callback, is_elsewhere)
    if options.cluster is None:
        check_device(options.device)
    initial = _initial_weights(options)
    stored = (
        options.stored() | _deals_digest(options) | ({"has_callback": True} if callback else {})
    )
    with contextlib.ExitStack() as stack:
        if options.out is None:
            rehearse(options)  # Before any folder is made.
        folder = _claim_folder(options, stack)
        runs = _runs(options, folder)
        for run, each in runs.items():
            if holds_work(run):
                _check_same_options(run, each, stored | {"seed": each.seed})
        if options.out is not None:
            rehearse(options)
        for run, each in runs.items():
            if not holds_work(run):
                _create(run, each, stored | {"seed": each.seed}, initial)
        try:
            if is_elsewhere:
                train_on_workers(runs, progress)
            for run, each in () if is_elsewhere else runs.items():
                train_run(each, run, progress, callback)
        except NotANumberError as error:
            kept = f"the best weights so far are kept in {folder}"
            raise InputError(f"{error}: {kept}. Try a lower --learning-rate") from None
        except (KeyboardInterrupt, OSError) as error:
            error.add_note(f"To go on, run the same command with --out {folder} --resume")
            raise
    return folder


def _runs(options: TrainOptions, folder: Path) -> dict[Path, TrainOptions]:
    if options.seeds and (folder / CONFIG_FILE).exists():
        raise InputError(f"{folder} holds one run, not a sweep: drop --seeds")
    if options.seeds and holds_work(folder) and not any(folder.glob("seed-*")):
        raise InputError(f"{folder} holds other work than a sweep: choose another --out")
    if not options.seeds and runs_in_sweep(folder):
        raise InputError(f"{folder} holds a sweep: give its --seeds")
    runs = {
        seed_folder(folder, seed): dataclasses.replace(options, seed=seed, seeds=())
        for seed in options.seeds
    }
    return runs or {folder: options}


def _claim_folder(options: TrainOptions, stack: contextlib.ExitStack) -> Path:
    if options.out is not None:
        stack.enter_context(claim(Path(options.out), is_folder=True, resume=options.resume))
        for seed in options.seeds:
            stack.enter_context(
                claim(seed_folder(Path(options.out), seed), is_folder=True, resume=True)
            )
        return Path(options.out)
    for number in itertools.count(1):
        folder = Path("runs", f"{options.rules().name}-{number}")
        with contextlib.suppress(BusyError):
            if not folder.exists():
                return _claim_folder(dataclasses.replace(options, out=folder), stack)
    raise AssertionError


def rehearse(options: TrainOptions) -> None:
    """Train a throwaway run for a moment. That compiles its kernels, and tries its network."""
    device = "cpu" if options.cluster else options.device
    tiny = dataclasses.replace(options, **_TINY, device=device)
    with with_threads(tiny), contextlib.suppress(NotANumberError):
        learner = PolicyLearner(tiny, Path())
        learner.model.set_logger(Logger(None, []))
        learner.begin(History())
        learner.advance(History())
        learner.check(History())
        if options.guide_games is not None:
            GuideLearner(tiny, Path(), learner.weights()).advance(History())


def _create(
    folder: Path, options: TrainOptions, stored: dict[str, Any], initial: Arrays | None
) -> None:
    on_cpu = dataclasses.replace(options, envs=1, batch_size=2, rollout_steps=2, device="cpu")
    with with_threads(on_cpu):
        weights = initial or PolicyLearner(on_cpu, folder).weights()
    # The command sets every option, since defaults may change.
    command = shlex.join(["solitaire-rl", "train", *as_flags(options.stored())])
    create_run(folder, command, stored, options.rules(), weights)


def _check_same_options(folder: Path, options: TrainOptions, stored: dict[str, Any]) -> None:
    rules, before = read_config(folder)
    check_same_rules(folder, rules, options.rules())
    changed = [
        name for name in stored if name not in _FREE_ON_RESUME and before.get(name) != stored[name]
    ]
    if changed == ["deals_digest"]:
        raise InputError(f"the deals in {options.deals} have changed since {folder} was begun")
    if changed:
        typed = (
            shlex.join(as_flags({it: before.get(it)})) or f"no --{it.replace('_', '-')}"
            for it in changed
            if it != "deals_digest"
        )
        raise InputError(
            f"{folder} was begun with {', '.join(typed)}: resume it with the same options"
        )


def _deals_digest(options: TrainOptions) -> dict[str, str]:
    """What tells whether a list of deals has changed. It warns of any in a named set."""
    if options.deals is None:
        return {}
    deals = list_deals(options.deals, options.rules())
    for name, named in NAMED_SETS.items():
        if count := sum(deal in named for deal in deals):
            warnings.warn(
                f"training on {count:,} of the {name} deals, so results on those will mislead",
                stacklevel=4,
            )
    return {"deals_digest": hashlib.sha256(repr(deals).encode()).hexdigest()}


def _initial_weights(options: TrainOptions) -> Arrays | None:
    if options.init is None:
        return None
    run, policy = find_run(options.init, options.rules()), name_of(options.policy)
    if run.options["policy"] != policy:
        raise InputError(f"{options.init} holds a {run.options['policy']} policy, not {policy}")
    try:
        options.network().load(run.weights.arrays)
    except ValueError:
        raise InputError(
            f"the weights of {options.init} do not fit {policy} with these options"
        ) from None
    return options.network().upgraded(run.weights.arrays)


def _check_callback(callback: Any, is_elsewhere: bool) -> None:
    if callback is None:
        return
    if not (
        callable(callback)
        or all(
            isinstance(it, BaseCallback)
            for it in (callback if isinstance(callback, list) else [callback])
        )
    ):
        raise InputError(
            f"callback must be a Stable-Baselines3 callback or a list of them, not {callback!r}"
        )
    if is_elsewhere:
        raise InputError("a callback runs in this process: drop workers and cluster")
