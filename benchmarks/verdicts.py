"""Solve the test deals and the benchmark's validation deals, and write the verdicts that ship.

    python benchmarks/verdicts.py --workers 2

It can be stopped and run again. Limits are in positions, so every machine gets the same verdicts.
"""

import dataclasses
import json
import sys
from pathlib import Path

from solitaire_agents.cli.flags import read_flags
from solitaire_agents.evaluation.solving import solve_deals
from solitaire_agents.storage.files import write_atomically
from solitaire_envs import Rules
from solitaire_envs.rules.games import BUILT_IN, MOUNT_OLYMPUS
from solitaire_envs.rules.verdicts import VERDICTS_VERSION, KnownVerdict, verdicts_file_name
from solitaire_envs.text.deals import list_deals

SHIPPED = Path(__file__).parent.parent / "envs" / "solitaire_envs" / "verdicts"
TASKS = [
    *((rules, "test,validation:1000") for rules in BUILT_IN.values()),
    (MOUNT_OLYMPUS.with_options(split_runs=False), "test:1000"),
    (MOUNT_OLYMPUS.with_options(open_spaces=True), "test:1000"),
    (MOUNT_OLYMPUS.with_options(open_spaces=True, split_runs=False), "test:1000"),
]


@dataclasses.dataclass
class Options:
    """Write the verdicts that ship with the package."""

    work: Path = Path("results/verdicts")
    """Where the solver's files are kept."""
    positions: tuple[int, ...] = (1_300_000, 4_000_000)
    """Each limit is tried in turn, on the deals that are still unknown."""
    workers: int = 1


def main(work: Path, positions: tuple[int, ...], workers: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    known: dict[Rules, dict[int, KnownVerdict]] = {rules: {} for rules, _ in TASKS}
    for limit in positions:
        for rules, deals in TASKS:
            verdicts = known[rules]
            unknown = [deal for deal, (verdict, _) in verdicts.items() if verdict == "unknown"]
            todo = unknown if verdicts else list_deals(deals, rules)
            if todo:
                out = work / f"{limit}-{verdicts_file_name(rules)}l"
                verdicts |= solve_deals(
                    rules,
                    todo,
                    seconds=None,
                    positions=limit,
                    out=out,
                    resume=True,
                    workers=workers,
                )
            ship(rules, verdicts, limit)


def ship(rules: Rules, verdicts: dict[int, KnownVerdict], limit: int) -> None:
    stored = {
        "version": VERDICTS_VERSION,
        "rules": dataclasses.asdict(rules),
        "position_limit": limit,
        "deals": [[deal, *known] for deal, known in verdicts.items()],
    }
    text = json.dumps(stored, separators=(",", ":"))
    write_atomically(SHIPPED / verdicts_file_name(rules), text + "\n")


if __name__ == "__main__":
    main(**vars(read_flags(Options, sys.argv[1:])))
