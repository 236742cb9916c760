"""What `evaluate` and `compare` return, and the files in which they show it."""

import os
from pathlib import Path

from solitaire_agents.evaluation.protocol import departures
from solitaire_agents.evaluation.reports import tables
from solitaire_agents.evaluation.scoreboard import Scoreboard
from solitaire_agents.players.turns import LIMITS
from solitaire_agents.storage.files import write_unless_open
from solitaire_agents.storage.summary import REPORT_FILE, Summary, write_summary
from solitaire_envs.errors import InputError


class Results(Scoreboard):
    """Each agent's `Score`, by name. Printing it gives the table."""

    def __repr__(self) -> str:
        return tables.as_text(self)

    def to_markdown(self, *, brief: bool = False) -> str:
        """The tables and their notes. If `brief`, only the win rates."""
        return tables.win_rates(self).markdown() if brief else tables.as_markdown(self)

    def to_latex(self) -> str:
        """The win rates, as a tabular for the booktabs package."""
        return tables.as_latex(self)

    def to_csv(self) -> str:
        return tables.as_csv(self)

    def save_chart(self, path: str | os.PathLike[str]) -> None:
        """Draw the win rates against the ceiling, in the format that the file's suffix names."""
        from solitaire_agents.evaluation.reports import charts  # Matplotlib is slow to import.

        charts.save_chart(charts.win_rates(self), path)

    def save_curves(self, path: str | os.PathLike[str]) -> None:
        """Draw the trained agents' learning curves, in the format that the file's suffix names."""
        from solitaire_agents.evaluation.reports import charts

        curves = charts.learning_curves(self)
        if curves is None:
            raise InputError("there are no learning curves to draw: no agent is a training run")
        charts.save_chart(curves, path)


def save_summary(folder: Path, summary: Summary, results: Results | None) -> None:
    """With results, the folder is finished, and gets its tables and its report too."""
    if results is not None:
        from solitaire_agents.evaluation.reports.report import as_html

        write_unless_open(folder / "table.md", results.to_markdown())
        write_unless_open(folder / "table.csv", results.to_csv())
        write_unless_open(folder / REPORT_FILE, as_html(results))
    seeds = [summary.seed, *summary.other_seeds.values()]
    departing = departures(summary.rules, summary.deals, seeds, summary.profiles)
    protocol = {"limits": LIMITS, "departures": departing}
    write_summary(
        folder, summary, protocol, None if results is None else tables.all_figures(results)
    )
