"""One call of `train`: from its options to each run's plan, and on to where that runs."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage.files import holds_work
from solitaire_agents.storage.runs import read_config, runs_in_sweep
from solitaire_agents.training.launch.folders import (
    are_all_begun,
    check_same_run,
    claim_runs,
    open_run,
)
from solitaire_agents.training.launch.planning import initial_weights, notes_on, plan_of
from solitaire_agents.training.launch.processes import check_memory, local_team, torchrun_team
from solitaire_agents.training.launch.sweep import train_on_workers
from solitaire_agents.training.options import TrainOptions, torchrun_size
from solitaire_agents.training.run.plan import Plan
from solitaire_agents.training.run.running import rehearse, train_run
from solitaire_agents.training.run.team import Team, TeamError
from solitaire_agents.workers.generators import kept_generators
from solitaire_envs.errors import InputError

_TINY_PPO = {"rollout_steps": 2, "batch_size": 8, "epochs": 1}
_TINY_ENVS = 4


def launch(options: TrainOptions, progress: bool, callback: Any) -> Path:
    """Return the folder, which under torchrun is on the first process's machine."""
    with kept_generators():
        if torchrun_size() == 1:
            return _lead(None, options.settled(), progress, callback)
        # All join first, so that none is left waiting if the leader refuses its input.
        with torchrun_team(str(options.device)) as team:
            if team.rank == 0:
                folder = _lead(team, options.settled(), progress, callback)
                team.dismiss()
            else:
                team.follow()
            return team.lead("the folder's name", lambda: folder)


def _lead(team: Team | None, options: TrainOptions, progress: bool, callback: Any) -> Path:
    plan, seeds = plan_of(options, callback), list(options.seeds)
    # By the time of a resume, --init may stand for a newer network, or be gone.
    is_begun = are_all_begun(options.out, options.resume, seeds)
    initial, origin = (None, {}) if is_begun else initial_weights(options)
    stored = options.stored() | notes_on(plan) | origin
    is_elsewhere = options.workers > 1 or options.cluster is not None
    if team is None and options.cluster is None:
        check_memory(options.processes * min(options.workers, len(options.seeds) or 1))
    with contextlib.ExitStack() as stack:
        folder, runs = claim_runs(options.out, options.resume, seeds, plan.rules.name, stack)
        plans = {
            run: dataclasses.replace(plan, seed=seed)
            for run, seed in zip(runs, seeds or [plan.seed], strict=True)
        }
        for run in sorted({*filter(holds_work, runs), *runs_in_sweep(folder)}):
            seed = plans[run].seed if run in plans else read_config(run)[1]["seed"]
            check_same_run(run, plan.rules, stored | {"seed": seed})
        try:
            with contextlib.ExitStack() as teams:
                size = 1 if options.cluster else plan.processes
                team = team or teams.enter_context(local_team(size, plan.device))
                team.do(rehearse, for_rehearsal(plan, options.cluster is not None), initial)
                for run, each in plans.items():
                    open_run(run, each, stored | {"seed": each.seed}, initial)
                for run, each in () if is_elsewhere else plans.items():
                    team.do(train_run, each, run, progress)
            if is_elsewhere:
                train_on_workers(plans, options.workers, options.cluster, progress)
        except NotANumberError as error:
            kept = f": the best weights so far are kept in {folder}" * holds_work(runs[0])
            raise InputError(f"{error}{kept}. Try a lower learning rate") from None
        except (KeyboardInterrupt, OSError, TeamError) as error:
            if holds_work(runs[0]):
                error.add_note(f"To go on, run the same command with --out {folder} --resume")
            raise
    return folder


def for_rehearsal(plan: Plan, on_cpu: bool = False) -> Plan:
    """A round of PPO may be long, and we know how to make it short."""
    if plan.learner_name == "ppo":
        tiny = {**plan.learner_options, **_TINY_PPO}
        plan = dataclasses.replace(plan, envs=_TINY_ENVS, learner_options=tiny)
    return dataclasses.replace(plan, device="cpu" if on_cpu else plan.device)
