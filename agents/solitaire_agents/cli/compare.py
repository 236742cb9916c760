"""`solitaire-rl compare`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from solitaire_agents.cli.shared import ReportOptions, read_groups
from solitaire_agents.evaluation.comparing import compare
from solitaire_agents.evaluation.folder import REPORT_FILE


@dataclass(frozen=True, kw_only=True)
class Options(ReportOptions):
    """Report on saved results, without playing again."""

    folders: tyro.conf.Positional[tuple[Path, ...]]
    """Folders that `evaluate --out` wrote."""
    deals: str | None = None
    """Compare on these deals alone, which every folder must hold."""
    out: Path | None = None
    """A new folder for the report and the tables."""


def run(options: Options) -> None:
    groups = read_groups(options.groups)
    results = compare(
        options.folders, options.deals, groups=groups, solved=options.solved, out=options.out
    )
    print(results)
    if options.out is not None:
        print(f"\nThe report is {options.out / REPORT_FILE}")
