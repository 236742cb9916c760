"""`solitaire-rl benchmark`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_agents.benchmarking.running import benchmark
from solitaire_agents.benchmarking.standings import CURVES_FILE
from solitaire_agents.cli.shared import ResumeOptions
from solitaire_agents.training.options import TrainOptions
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import IMPORT_NAME, import_named

_OF_TRAIN = ("policy", "policy_options", "learner", "learner_options", "reward", "device")


@dataclass(frozen=True, kw_only=True)
class Options(ResumeOptions):
    """Enter a method in the benchmark. With none, show the references."""

    method: str | None = None
    """module:name of a function of (task, seed) that yields (steps, agent), or of TrainOptions."""
    policy: str | None = None
    """In place of --method, as for `train`. Give `--policy moves` for our default."""
    policy_options: tuple[str, ...] = ()
    """As for `train`."""
    learner: str | None = None
    """As for `train`."""
    learner_options: tuple[str, ...] = ()
    """As for `train`."""
    reward: str | None = None
    """As for `train`."""
    device: str | None = None
    """As for `train`."""
    name: str | None = None
    """The method's name in the table. Without it, that of its function or classes."""
    tasks: tuple[str, ...] | None = None
    """The games to enter and to show. Without it, all five, which a rank needs."""
    seeds: tuple[int, ...] | None = None
    """Some of the seeds 0 to 4. Without it, all five, which a rank needs."""
    validation: bool = False
    """Score on validation:1000, and play no test deal. Use it while you tune."""
    references: tuple[str, ...] | None = None
    """Which of our references to show. Without it, all of them."""
    merge: tuple[Path, ...] = ()
    """Folders that `benchmark --out` wrote, whose methods join the table."""
    out: Path | None = None
    """The folder for the runs, games, tables and figure. Without it, a fresh one under runs/."""


def run(options: Options) -> None:
    standings = benchmark(
        _methods(options),
        tasks=options.tasks,
        seeds=options.seeds,
        validation=options.validation,
        references=options.references,
        merge=options.merge,
        out=options.out,
        resume=options.resume,
        assume_same=options.assume_same,
        workers=options.workers,
        cluster=options.cluster,
    )
    print(standings)
    if folder := standings.folder:
        print(f"\nThe tables are in {folder}, and the figure is {folder / CURVES_FILE}")


def _methods(options: Options) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in _OF_TRAIN if getattr(options, name)}
    if options.method is None and not given:
        if options.name or options.seeds:
            raise InputError("there is no method to enter: give --method, --policy or --learner")
        return {}
    if options.method is None:
        method = TrainOptions(**given)
        return {options.name or _name(str(method.learner), str(method.policy)): method}
    if given:
        raise InputError(f"give --method or --{next(iter(given)).replace('_', '-')}, not both")
    if not IMPORT_NAME.fullmatch(options.method):
        raise InputError(f"--method is written module:name, not {options.method!r}")
    return {options.name or _name(options.method): import_named("method", options.method)}


def _name(*parts: str) -> str:
    return " with ".join(re.split("[:.]", part)[-1] for part in parts)
