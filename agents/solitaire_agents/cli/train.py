"""`solitaire-rl train`."""

import itertools
import os
from pathlib import Path

from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.reports.results import Results
from solitaire_agents.evaluation.reports.shell import command_line
from solitaire_agents.evaluation.reports.words import game_flags
from solitaire_agents.networks.naming import short_name
from solitaire_agents.storage.files import claim, resume_advice
from solitaire_agents.storage.lineage import PICKED
from solitaire_agents.storage.runs import (
    CURVE_FILE,
    EVALUATION_FOLDER,
    Run,
    as_source,
    read_run,
    runs_in_group,
    shipped_for,
)
from solitaire_agents.storage.summary import SUMMARY_FILE, read_summary
from solitaire_agents.training import train
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.resolving import torchrun_world_size
from solitaire_agents.training.resolving import tuned_defaults as tuned_defaults
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.text.deals import as_ranges

Options = TrainOptions
_DEALS_TO_COMPARE_ON = 1000


def run(options: Options) -> None:
    folder = train(options)
    if torchrun_world_size() > 1 and os.environ["RANK"] != "0":
        return  # The first process has the folder.
    try:
        results = _evaluate_run(folder, options.workers)
    except (KeyboardInterrupt, OSError) as error:
        error.add_note(resume_advice(folder))
        raise
    print(results)
    games = folder / EVALUATION_FOLDER
    if options.seeds:
        print(f"\nThe runs are in {folder}, and their curves are in {games / 'report.html'}")
    else:
        print(f"\nThe run is in {folder}, and its learning curve is {folder / CURVE_FILE}")

    trained = next(iter(results.values()))
    watch = ["replay", games, "--agent", trained.name, "--out", folder / "game.gif"]
    print("\nWatch it play:\n ", command_line(*watch, *["--won"] * bool(trained.wins)))
    run = as_source(folder)
    rivals = [f"{run}+search", "pretrained-search"] if options.guide_games else ["heuristic"]
    rivals = [*rivals, "pretrained"] if shipped_for(results.rules) else [f"{run}+search", "search"]
    score = ["evaluate", *game_flags(results.rules), "--agents", run, *rivals]
    unseen = _unseen_deals(read_run((runs_in_group(folder) or [folder])[0]), _DEALS_TO_COMPARE_ON)
    print(
        "Compare it with the agents that ship:\n ",
        command_line(*score, "--deals", as_ranges(unseen)),
    )


def _evaluate_run(folder: Path, workers: int) -> Results:
    with claim(folder, is_folder=True, resume=True):
        runs = [read_run(run) for run in runs_in_group(folder) or [folder]]
        learner = short_name(runs[0].options["learner"])
        agents = {learner: folder, "heuristic": "heuristic", "random": "random"}
        deals = _unseen_deals(runs[0], 2 * runs[0].options["validation_deals"])
        _set_aside_if_outdated(out := folder / EVALUATION_FOLDER, runs, deals)
        return evaluate(runs[0].rules, agents, deals, out=out, resume=True, workers=workers)


def _unseen_deals(run: Run, count: int) -> range:
    """They end the validation set, or else follow the deals that picked the run's weights."""
    validation = NAMED_SETS["validation"]
    seen = max(run.lineage.deals(PICKED, run.rules), default=0)
    first = max(
        seen + 1, validation.stop - count, validation.start + run.options["validation_deals"]
    )
    return range(first, first + count)


def _set_aside_if_outdated(out: Path, runs: list[Run], deals: range) -> None:
    """A run that has been extended gets a new table, and the old one stays beside it."""
    if not (out / SUMMARY_FILE).exists():
        return
    summary = read_summary(out)
    scored = {profile.identity for profile in summary.profiles if profile.recipe}
    if not scored <= {run.weights.digest for run in runs} or summary.deals != list(deals):
        free = (out.with_name(f"{out.name}-{number}") for number in itertools.count(1))
        out.rename(next(path for path in free if not path.exists()))
