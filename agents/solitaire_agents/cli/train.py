"""`solitaire-rl train`."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.training.options import TrainOptions, as_flags
from solitaire_agents.training.train import train
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.rules.record import RULE_OPTIONS

Options = TrainOptions


def run(options: Options) -> None:
    folder = train(options)
    # The weights were picked on the first validation deals, so the last ones judge them.
    deals = NAMED_SETS["validation"][-2 * (options.settled().validation_deals or 0) :]
    games = folder / "evaluation"
    agents = {"ppo": folder, "heuristic": "heuristic", "random": "random"}
    results = evaluate(options.rules(), agents, deals, out=games, resume=True)
    print(results)
    print(f"\nThe run is in {folder}, and its learning curve is {folder / 'curve.png'}")

    watch = ["replay", games, "--agent", "ppo", "--out", folder / "game.gif"]
    won = ["--won"] if results["ppo"].wins else []
    print("\nWatch it play:\n ", _command_line(*watch, *won))
    game = {option: getattr(options, option) for option in ("game", *RULE_OPTIONS)}
    score = ["evaluate", *as_flags(game)]
    others = [f"{folder}+search", "pretrained-search"] if options.guide_games else ["heuristic"]
    rivals = ["--agents", folder, *others, "pretrained", "--deals", "validation:1000"]
    print("Compare it with the network that ships:\n ", _command_line(*score, *rivals))


def _command_line(*arguments: object) -> str:
    """A command that works in the shell that started this one."""
    is_windows = os.name == "nt"
    if Path("run").is_file() and Path(sys.prefix) == Path(".venv").resolve():
        program = ["python", "run"] if is_windows else ["./run"]
    elif shutil.which("solitaire-rl"):
        program = ["solitaire-rl"]
    else:
        program = [sys.executable, "-m", "solitaire_agents.cli"]
    words = [*program, *map(str, arguments)]
    return subprocess.list2cmdline(words) if is_windows else shlex.join(words)
