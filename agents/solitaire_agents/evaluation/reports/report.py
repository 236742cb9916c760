"""The report: one HTML page that loads nothing else."""

import base64
import functools
import urllib.parse
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from solitaire_agents.evaluation.reports import charts, tables, words
from solitaire_agents.evaluation.reports.conclusions import conclusions, notes
from solitaire_agents.evaluation.reports.shell import how_to_get_a_ceiling, plain_command
from solitaire_agents.evaluation.scoreboard import Scoreboard, scores_of

_MOST_DEALS_LISTED = 200  # For each side of a pair.
_CHARTS = (charts.win_rates, charts.wins_by_difficulty, charts.ends, charts.learning_curves)


def as_html(results: Scoreboard, *, is_served: bool = False) -> str:
    """Served by `play`, the page links to the games. Otherwise its commands run from its folder."""
    if not is_served:  # The file may be shared.
        names = [*results, *results.groups]
        results = results.renamed(functools.partial(words.without_folders, names=names))
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    pairs = list(results.differences())
    advice = how_to_get_a_ceiling(results, Path(), plain_command)
    page: str = template.render(
        heading=words.heading(results),
        conclusions=conclusions(results),
        notes=notes(results),
        for_a_ceiling=None if results.ceiling else advice,
        win_rates=tables.win_rates(results),
        differences=tables.differences(pairs),
        ends=tables.ends(results),
        methods=tables.methods(results),
        charts={chart.__name__: _images(chart, results) for chart in _CHARTS},
        pairs=pairs,
        most_listed=_MOST_DEALS_LISTED,
        is_served=is_served,
        link=functools.partial(_link, results),
        command=_command,
        markdown=tables.as_markdown(results),
        latex=tables.as_latex(results),
        csv=tables.as_csv(results),
    )
    return page


def _link(results: Scoreboard, name: str, deal: int) -> str:
    """To the agent's game or, for a group, to that of a member that won."""
    place = results.deals.index(deal)
    player = max(scores_of(results[name]), key=lambda score: score.won[place]).name
    return "/#" + urllib.parse.urlencode({"player": player, "deal": deal})


def _command(name: str, deal: int) -> str:
    return plain_command("play", "--saved", ".", f"--player={name}", "--deal", deal)


def _images(chart: Callable[[Scoreboard, float], Figure | None], results: Scoreboard) -> list[str]:
    """The chart for a wide screen and for a narrow one, or nothing if it has nothing to show."""
    figures = (chart(results, width) for width in (charts.WIDE, charts.NARROW))
    drawn = (charts.render(figure, "svg") for figure in figures if figure is not None)
    return ["data:image/svg+xml;base64," + base64.b64encode(svg).decode() for svg in drawn]
