"""What each part of `pretrained-v1+search` adds, on validation deals that did not pick the weights.

    python benchmarks/parts.py --workers 2

It can be stopped and run again.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents import evaluate
from solitaire_agents.cli.flags import read_flags
from solitaire_agents.networks.moves.network import MoveNetwork
from solitaire_agents.players.built_in import SearchAgent
from solitaire_agents.search.planning import Planner, default_budget
from solitaire_agents.search.values import minding_deadlocks
from solitaire_agents.storage.results import Profile
from solitaire_agents.storage.runs import find_run
from solitaire_envs import MOUNT_OLYMPUS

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
        run = find_run("pretrained-v1", rules)
        weights, reward = (run.read_guide(), "win") if self.uses_guide else (run.weights, "shaped")
        network = MoveNetwork(rules, reward)
        network.load(weights.arrays)
        value = network.value
        value = minding_deadlocks(rules, value, reward) if self.tests_deadlocks else value
        planner = Planner(rules, OLYMPUS_BUDGET, value, looks_ahead=False)
        self.agent = SearchAgent(Profile("part"), lambda: planner)

    def act(self, turn):
        return self.agent.choose(turn.states, [turn.rng])[0]


@dataclass
class Options:
    """Measure each part of the search."""

    work: Path = Path("results/parts")
    workers: int = 1


def main(work: Path, workers: int) -> None:
    olympus = {
        "hand-made cost": f"search:{OLYMPUS_BUDGET}",
        "PPO's value": PartlyBuilt(tests_deadlocks=False, uses_guide=False),
        "deadlock test": PartlyBuilt(tests_deadlocks=True, uses_guide=False),
        "guide": PartlyBuilt(tests_deadlocks=True, uses_guide=True),
        "lookahead": "pretrained-v1+search",
    }
    castle = {
        "hand-made cost": f"search:{CASTLE_BUDGET}",
        "PPO's value": f"pretrained-v1+search:{CASTLE_BUDGET}",
    }
    for game, parts, deals in (
        ("mount_olympus", olympus, "208000-209999"),
        ("castle_mount", castle, "209500-209999"),
    ):
        results = evaluate(game, parts, deals, out=work / game, resume=True, workers=workers)
        print(results.to_markdown(), flush=True)


if __name__ == "__main__":
    main(**vars(read_flags(Options, sys.argv[1:])))
