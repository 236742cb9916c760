"""`solitaire-rl compare`."""

from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.cli.flags import Positional
from solitaire_agents.cli.shared import ReportOptions, read_groups, show_report
from solitaire_agents.evaluation.comparing import compare


@dataclass(frozen=True, kw_only=True)
class Options(ReportOptions):
    """Report on saved results, without playing again."""

    folders: Positional[tuple[Path, ...]]
    """Folders that `evaluate --out` wrote."""
    deals: str | None = None
    """Compare on these deals alone, which every folder must hold."""
    out: Path | None = None
    """A new folder for the report, the tables and the games behind them."""


def run(options: Options) -> None:
    options.check_new_files()
    groups = read_groups(options.groups)
    results = compare(
        options.folders, options.deals, groups=groups, solved=options.solved, out=options.out
    )
    show_report(results, options, options.out)
