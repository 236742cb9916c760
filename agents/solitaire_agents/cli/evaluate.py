"""`solitaire-rl evaluate`."""

from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.cli.shared import (
    GameOptions,
    ReportOptions,
    ResumeOptions,
    read_groups,
    resumable,
    show_report,
)
from solitaire_agents.evaluation import protocol
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.storage.runs import shipped_for

_BASELINES = ("random", "heuristic")
_DEFAULT_AGENTS = (*_BASELINES, "pretrained")


@dataclass(frozen=True, kw_only=True)
class Options(ResumeOptions, ReportOptions, GameOptions):
    """Play every agent once on each deal, and compare them."""

    agents: tuple[str, ...] = _DEFAULT_AGENTS
    """Any of random, heuristic, search, pretrained, pretrained-search, pretrained-piles, a run
    folder, a group of them, RUN+search, RUN+sample, an SB3 .zip or module:name. A search that
    ends in :N has a budget of N positions."""
    deals: str = protocol.DEALS
    """test, validation, test:1000, test-winnable, 7, 1-500, a comma list, or a file."""
    seed: int = protocol.SEED
    """The seed of the agents' random streams."""
    out: Path | None = None
    """A new folder for the games, the summary and the report."""


def run(options: Options) -> None:
    options.check_new_files()
    rules, agents = options.rules(), options.agents
    if agents is _DEFAULT_AGENTS and not shipped_for(rules):  # Not when they are named.
        agents = _BASELINES
    with resumable(options.out):
        results = evaluate(
            rules,
            agents,
            options.deals,
            seed=options.seed,
            groups=read_groups(options.groups),
            solved=options.solved,
            out=options.out,
            resume=options.resume,
            assume_same=options.assume_same,
            workers=options.workers,
            cluster=options.cluster,
        )
    show_report(results, options, options.out)
