"""The CPU time that each shipped agent takes for a game."""

import sys
from dataclasses import dataclass

from solitaire_agents import evaluate
from solitaire_agents.cli.flags import read_flags
from solitaire_envs.rules.games import BENCHMARK_GAMES

AGENTS = ("pretrained-search", "search", "pretrained", "heuristic")


@dataclass
class Options:
    """Time the agents."""

    deals: str = "validation:200"


def main(options: Options) -> None:
    results = [evaluate(rules, AGENTS, options.deals) for rules in BENCHMARK_GAMES]
    print("| CPU seconds a game |", " | ".join(rules.title for rules in BENCHMARK_GAMES), "|")
    print("| --- | --- | --- |")
    for agent in AGENTS:
        print(f"| `{agent}` |", " | ".join(f"{it[agent].mean_seconds:.2g}" for it in results), "|")


if __name__ == "__main__":
    main(read_flags(Options, sys.argv[1:]))
