"""What each part of `pretrained-search` adds, on validation deals that did not pick the weights.

    python benchmarks/parts.py --workers 2

It can be stopped and run again.
"""

from dataclasses import dataclass
from pathlib import Path

import tyro
from solitaire_agents.runs import pretrained_run

from solitaire_agents import Turn, evaluate
from solitaire_agents.players.built_in import SearchAgent
from solitaire_agents.search.planning import Planner, default_budget
from solitaire_envs.rules.games import MOUNT_OLYMPUS

OLYMPUS_BUDGET = default_budget(MOUNT_OLYMPUS, is_learned=True)
CASTLE_BUDGET = 10_000


@dataclass
class PartlyBuilt:
    """The Mount Olympus search on a learned value, before it looks ahead."""

    tests_deadlocks: bool
    uses_guide: bool
    observation = "cards"

    def reset(self) -> None:
        rules = MOUNT_OLYMPUS
        run = pretrained_run(rules)
        run = run.for_search(rules) if self.uses_guide else run
        worth = run.search_worth(rules) if self.tests_deadlocks else run.network(rules).worth
        self.agent = SearchAgent(Planner(rules, OLYMPUS_BUDGET, worth, looks_ahead=False))

    def act(self, turn: Turn) -> int:
        return self.agent.act(turn)


def main(work: Path = Path("results/parts"), workers: int = 1) -> None:
    olympus = {
        "hand-made cost": f"search:{OLYMPUS_BUDGET}",
        "PPO's value": PartlyBuilt(tests_deadlocks=False, uses_guide=False),
        "deadlock test": PartlyBuilt(tests_deadlocks=True, uses_guide=False),
        "guide": PartlyBuilt(tests_deadlocks=True, uses_guide=True),
        "lookahead": "pretrained-search",
    }
    castle = {
        "hand-made cost": f"search:{CASTLE_BUDGET}",
        "PPO's value": f"pretrained-search:{CASTLE_BUDGET}",
    }
    for game, parts, deals in (
        ("mount_olympus", olympus, "208000-209999"),
        ("castle_mount", castle, "209500-209999"),
    ):
        results = evaluate(game, parts, deals, out=work / game, resume=True, workers=workers)
        print(results.to_markdown(), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
