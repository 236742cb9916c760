"""Make the published tables, or some of them.

    python benchmarks/published.py --workers 2
    python benchmarks/published.py --parts small --games castle_mount

It can be stopped and run again. It prints the tables for docs/results.md, and leaves a report and a
chart for each of them in --work.
"""

import dataclasses
import shutil
import sys
from pathlib import Path

import numpy as np

from solitaire_agents import TrainOptions, evaluate, train
from solitaire_agents.cli.flags import read_flags
from solitaire_agents.networks.design import design_of
from solitaire_agents.networks.moves.network import PREFERENCE_HEAD
from solitaire_agents.storage.checkpoints import POLICY
from solitaire_agents.storage.runs import find_run
from solitaire_agents.storage.weights import weights_file
from solitaire_envs.game.setup import Setup
from solitaire_envs.rules.games import BENCHMARK_GAMES, SMALL_GAMES, find_rules

SEEDS = (0, 1, 2)
STEPS = {"mount_olympus": 1_000_000, "castle_mount": 500_000}
POLICIES = ("moves", "mlp")
TRAINED_BY_PPO = {"mount_olympus": "pretrained-v1", "castle_mount": "pretrained-v2"}
OTHER_OPTIONS = ((False, False), (True, True), (True, False))


@dataclasses.dataclass
class Options:
    """Make the published tables."""

    parts: tuple[str, ...] = ("shipped", "search", "learners", "heads", "small", "options")
    games: tuple[str, ...] = tuple(rules.name for rules in BENCHMARK_GAMES)
    work: Path = Path("results/published")
    workers: int = 1

    def table(self, name: str, game: str, agents: object, deals: str, **rules: bool) -> None:
        out = self.work / f"{game}-{name}"
        results = evaluate(game, agents, deals, out=out, resume=True, workers=self.workers, **rules)
        results.save_chart(out.with_suffix(".png"))
        print(f"{out.name}\n{results.to_markdown(brief=True)}", flush=True)


def shipped(game: str, options: Options) -> None:
    earlier = ["pretrained-v3", "pretrained-v2"] * (game == "castle_mount") + ["pretrained-v1"]
    options.table("shipped", game, ["random", "heuristic", "pretrained", *earlier], "test")


def search(game: str, options: Options) -> None:
    agents = ["random", "heuristic", "pretrained", "search", "pretrained-search"]
    plain = ["pretrained-tokens"] * (game == "castle_mount")
    options.table("search", game, [*agents, *plain], "test:1000")


def learners(game: str, options: Options) -> None:
    agents = {}
    for policy in POLICIES:
        group = TrainOptions(
            game=game,
            policy=policy,
            steps=STEPS[game],
            validation_deals=100,
            seeds=SEEDS,
            workers=options.workers,
            out=options.work / "runs" / f"{game}-{policy}",
            resume=True,
        )
        agents[policy] = train(group)
    options.table("learners", game, agents | {"mlp+sample": f"{agents['mlp']}+sample"}, "test:1000")


def heads(game: str, options: Options) -> None:
    """What the move network wins with no training, and with its value and no preference."""
    run = find_run(TRAINED_BY_PPO[game], find_rules(game))
    valuing = {name: array.copy() for name, array in run.weights.arrays.items()}
    valuing["heads.weight"][PREFERENCE_HEAD] = valuing["heads.bias"][PREFERENCE_HEAD] = 0
    valuing["kinds"][:] = 0
    untrained = design_of(run).make(Setup(run.rules)).new_weights(np.random.default_rng(0))
    agents = {"pretrained": TRAINED_BY_PPO[game]}
    for name, weights in {"no preference": valuing, "untrained": untrained}.items():
        folder = options.work / "runs" / f"{game}-{name}"
        shutil.copytree(run.folder, folder, dirs_exist_ok=True)
        (folder / POLICY.weights).write_bytes(weights_file(weights, {}))
        agents[name] = folder
    options.table("heads", game, agents, "test:1000")


def small(game: str, options: Options) -> None:
    for rules in SMALL_GAMES:
        if rules.name.startswith(game):
            options.table("baselines", rules.name, ["random", "heuristic", "search"], "test:1000")


def other_options(game: str, options: Options) -> None:
    for number, (open_spaces, split_runs) in enumerate(OTHER_OPTIONS * (game == "mount_olympus")):
        agents, rules = (
            ["random", "heuristic", "search"],
            {"open_spaces": open_spaces, "split_runs": split_runs},
        )
        options.table(f"options-{number}", game, agents, "test:1000", **rules)


PARTS = {part.__name__: part for part in (shipped, search, learners, heads, small)}
PARTS["options"] = other_options

if __name__ == "__main__":
    chosen = read_flags(Options, sys.argv[1:])
    for part in chosen.parts:
        for name in chosen.games:
            PARTS[part](name, chosen)
