"""`solitaire-rl train`."""

import itertools
import os
from pathlib import Path

from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.evaluation.reports.commands import command_line
from solitaire_agents.evaluation.reports.results import Results
from solitaire_agents.evaluation.reports.words import game_flags
from solitaire_agents.networks.naming import name_of, short_name
from solitaire_agents.storage.files import claim
from solitaire_agents.storage.results import SUMMARY_FILE, read_summary
from solitaire_agents.storage.runs import (
    CURVE_FILE,
    EVALUATION_FOLDER,
    has_pretrained,
    read_run,
    runs_in_sweep,
)
from solitaire_agents.training.options import TrainOptions, torchrun_size
from solitaire_agents.training.train import train
from solitaire_envs.rules.deals import NAMED_SETS

Options = TrainOptions


def run(options: Options) -> None:
    folder = train(options)
    if torchrun_size() > 1 and os.environ["RANK"] != "0":
        return  # The first process has the folder.
    try:
        results = _judge(options.settled(), folder)
    except (KeyboardInterrupt, OSError) as error:
        error.add_note(
            f"Training is over. For its table, run the same command with --out {folder} --resume"
        )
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
    rules = options.rules()
    rivals = [f"{folder}+search", "pretrained-search"] if options.guide_games else ["heuristic"]
    rivals = [*rivals, "pretrained"] if has_pretrained(rules) else [f"{folder}+search", "search"]
    score = [
        "evaluate",
        *game_flags(rules),
        "--agents",
        folder,
        *rivals,
        "--deals",
        "validation:1000",
    ]
    print("Compare it with the agents that ship:\n ", command_line(*score))


def _judge(options: Options, folder: Path) -> Results:
    learner = short_name(name_of("learner", options.learner))
    agents = {learner: folder, "heuristic": "heuristic", "random": "random"}
    with claim(folder, is_folder=True, resume=True):
        out = folder / EVALUATION_FOLDER
        _set_aside_if_outdated(out, options, folder)
        deals = _unseen_deals(options.validation_deals or 0)
        return evaluate(
            options.rules(), agents, deals, out=out, resume=True, workers=options.workers
        )


def _unseen_deals(seen: int) -> range:
    """The first validation deals picked the weights. Twice as many end the set, or follow those."""
    validation = NAMED_SETS["validation"]
    first = max(validation.start + seen, validation.stop - 2 * seen)
    return range(first, first + 2 * seen)


def _set_aside_if_outdated(out: Path, options: Options, folder: Path) -> None:
    """A run that has been extended gets a new table, and the old one stays beside it."""
    if not (out / SUMMARY_FILE).exists():
        return
    summary = read_summary(out)
    weights = {read_run(run).weights.digest for run in runs_in_sweep(folder) or [folder]}
    scored = {it.identity for it in summary.profiles if it.recipe}
    if not scored <= weights or summary.deals != list(_unseen_deals(options.validation_deals or 0)):
        free = (out.with_name(f"{out.name}-{number}") for number in itertools.count(1))
        out.rename(next(path for path in free if not path.exists()))
