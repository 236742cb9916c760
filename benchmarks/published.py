"""Make the published tables, or some of them.

    python benchmarks/published.py --workers 2
    python benchmarks/published.py --parts search --games castle_mount

It can be stopped and run again. It prints the tables for docs/agents.md, and leaves a report and a
chart for each of them in --work.
"""

import dataclasses
import sys
from pathlib import Path

import torch

from solitaire_agents import ActorCritic, SB3VecEnv, evaluate
from solitaire_agents.cli.flags import read_flags
from solitaire_envs.rules.games import BENCHMARK_GAMES


@dataclasses.dataclass
class Options:
    """Make the published tables."""

    parts: tuple[str, ...] = ("shipped", "search", "options")
    games: tuple[str, ...] = tuple(rules.name for rules in BENCHMARK_GAMES)
    work: Path = Path("results/published")
    workers: int = 1

    def table(self, name: str, game: str, agents: object, deals: str, **rules: bool) -> None:
        out = self.work / f"{game}-{name}"
        results = evaluate(game, agents, deals, out=out, resume=True, workers=self.workers, **rules)
        results.save_chart(out.with_suffix(".png"))
        print(f"{out.name}\n{results.to_markdown(brief=True)}", flush=True)


def shipped(game: str, options: Options) -> None:
    options.table("shipped", game, ["random", "heuristic", "pretrained"], "test")


def search(game: str, options: Options) -> None:
    names = ["random", "heuristic", "pretrained", "search", "pretrained-search", "pretrained-piles"]
    names += ["pretrained-tokens"] * (game == "castle_mount")
    torch.manual_seed(0)
    network = ActorCritic(SB3VecEnv(game, 1, observation="cards", reward="shaped"), sweeps=0)
    options.table("search", game, {it: it for it in names} | {"moves": network}, "test:1000")


def other_options(game: str, options: Options) -> None:
    for option, value in {"split_runs": False, "open_spaces": True}.items():
        if game == "mount_olympus":
            agents = ["random", "heuristic", "search"]
            options.table(option, game, agents, "test:1000", **{option: value})


PARTS = {"shipped": shipped, "search": search, "options": other_options}

if __name__ == "__main__":
    chosen = read_flags(Options, sys.argv[1:])
    for part in chosen.parts:
        for name in chosen.games:
            PARTS[part](name, chosen)
