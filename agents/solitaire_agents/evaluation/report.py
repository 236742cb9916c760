"""The report: one HTML page that loads nothing else."""

import base64
from importlib.resources import files

import jinja2
from matplotlib.figure import Figure

from solitaire_agents.evaluation import charts, tables
from solitaire_agents.evaluation.results import Results

_MOST_DEALS_LISTED = 200  # For each side of a pair.


def as_html(results: Results) -> str:
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    pairs = list(results.differences())
    page: str = template.render(
        heading=tables.heading(results),
        notes=tables.notes(results),
        win_rates=tables.win_rates(results),
        win_rates_chart=_image(charts.win_rates(results)),
        differences=tables.differences(pairs),
        difficulty_chart=_image(charts.wins_by_difficulty(results)),
        ends=tables.ends(results),
        ends_chart=_image(charts.ends(results)),
        methods=tables.methods(results),
        curves_chart=_image(charts.learning_curves(results)),
        pairs=pairs,
        most_listed=_MOST_DEALS_LISTED,
        markdown=results.to_markdown(),
        csv=results.to_csv(),
    )
    return page


def _image(figure: Figure | None) -> str | None:
    if figure is None:
        return None
    return "data:image/svg+xml;base64," + base64.b64encode(charts.render(figure, "svg")).decode()
