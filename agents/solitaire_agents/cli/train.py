"""`solitaire-rl train`."""

from pathlib import Path

from solitaire_agents.cli.shared import command_line
from solitaire_agents.reports.results import Results
from solitaire_agents.reports.words import game_flags
from solitaire_agents.storage.files import claim
from solitaire_agents.storage.runs import CURVE_FILE, find_run, has_pretrained
from solitaire_agents.tasks.evaluating import evaluate
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.train import train
from solitaire_envs.rules.deals import NAMED_SETS

Options = TrainOptions


def run(options: Options) -> None:
    folder = train(options)
    try:
        results = _judge(options.settled(), folder)
    except (KeyboardInterrupt, OSError) as error:
        error.add_note(
            f"Training is over. For its table, run the same command with --out {folder} --resume"
        )
        raise
    print(results)
    games = folder / "evaluation"
    if options.seeds:
        print(f"\nThe runs are in {folder}, and their curves are in {games / 'report.html'}")
    else:
        print(f"\nThe run is in {folder}, and its learning curve is {folder / CURVE_FILE}")
        if not find_run(str(folder), options.rules()).steps_kept:
            print("It keeps the weights that it began with, since every later check won less.")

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
    # The weights were picked on the first validation deals, so the last ones judge them.
    deals = NAMED_SETS["validation"][-2 * (options.validation_deals or 0) :]
    agents = {"ppo": folder, "heuristic": "heuristic", "random": "random"}
    with claim(folder, is_folder=True, resume=True):
        out = folder / "evaluation"
        return evaluate(
            options.rules(), agents, deals, out=out, resume=True, workers=options.workers
        )
