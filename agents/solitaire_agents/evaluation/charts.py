"""The charts of a result."""

import io
import itertools
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from solitaire_agents.evaluation import tables
from solitaire_agents.evaluation.difficulty import difficulty_bands
from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.results import Results
from solitaire_agents.files import write_atomically
from solitaire_envs.errors import check_choice

_FORMATS = ("png", "svg", "pdf")
_WIDTH, _PLOT_HEIGHT, _BAR_HEIGHT, _MARGINS = 9.0, 3.8, 0.36, 1.2  # Inches.
_DOTS_AN_INCH = 130
_LONGEST_LABEL = 44
_BLUE, _GOLD, _INK = "#4c8cc9", "#c98a00", "#222222"
_END_COLOURS = {
    "won": "#009e73",
    "stuck": "#8c8c8c",
    "repeat": "#56b4e9",
    "idle": "#e69f00",
    "illegal": "#d55e00",
}
# A name with dollar signs is text, not a formula.
_with_style = matplotlib.rc_context(
    {
        "text.parse_math": False,
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "fixed",
    }
)


@_with_style
def win_rates(results: Results) -> Figure:
    ranking = results.ranking()
    figure, axes = _bar_chart([row.name for row in ranking])
    for place, row in enumerate(ranking):
        axes.barh(place, row.win_rate, height=0.65, color=_BLUE)
        axes.plot(row.interval, [place, place], color=_INK, marker="|", clip_on=False)
        if isinstance(row, Group):
            axes.plot(row.won.mean(axis=1), [place] * len(row.members), ".", color=_INK)
    rates = axes.secondary_yaxis("right")
    rates.set_yticks(range(len(ranking)), [tables.percent(row.win_rate) for row in ranking])
    rates.tick_params(length=0, pad=8)
    rates.spines["right"].set_visible(False)
    if ceiling := results.ceiling:
        label = f"{tables.ceiling_name(results)}: {tables.span(ceiling.low, ceiling.high)}"
        axes.axvspan(ceiling.low, ceiling.high, color=_GOLD, alpha=0.25, linewidth=0)
        axes.axvline(ceiling.low, color=_GOLD, linestyle="--", label=label, clip_on=False)
        figure.legend(loc="outside lower right")
    axes.set_title(tables.heading(results), loc="left")
    seeds = ", and a dot for each seed" if results.groups else ""
    axes.set_xlabel(f"win rate, with its {tables.INTERVAL}{seeds}")
    return figure


@_with_style
def ends(results: Results) -> Figure:
    scores = list(tables.ranked_scores(results))
    figure, axes = _bar_chart([score.name for score in scores])
    left = np.zeros(len(scores))
    for end, colour in _END_COLOURS.items():
        shares = np.array([score.ends[end] / score.games for score in scores])
        if shares.any():
            axes.barh(range(len(scores)), shares, height=0.65, left=left, color=colour, label=end)
            left += shares
    figure.legend(loc="outside lower right", ncols=len(_END_COLOURS))
    return figure


@_with_style
def wins_by_difficulty(results: Results) -> Figure | None:
    bands = difficulty_bands(results.ceiling) if results.ceiling else []
    if not bands:
        return None
    lines = {
        row.name: (range(len(bands)), [row.won[..., band.deals].mean() for band in bands])
        for row in results.ranking()
    }
    figure, axes = _line_chart(lines, "positions that the solver needed to win", "win rate")
    labels = [f"{it.least:,} to {it.most:,}\n{it.deals.sum():,} deals" for it in bands]
    axes.set_xticks(range(len(bands)), labels, fontsize="small")
    return figure


@_with_style
def learning_curves(results: Results) -> Figure | None:
    lines = {
        score.name: tuple(zip(*score.profile.curve, strict=True))
        for score in tables.ranked_scores(results)
        if score.profile.curve
    }
    if not lines:
        return None
    figure, axes = _line_chart(lines, "env steps", "win rate on validation deals")
    axes.xaxis.set_major_formatter(EngFormatter())
    return figure


@_with_style
def render(figure: Figure, image_format: str) -> bytes:
    image = io.BytesIO()
    metadata = {"Date": None} if image_format == "svg" else None
    with warnings.catch_warnings():
        # A browser draws the text of an SVG in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(image, format=image_format, dpi=_DOTS_AN_INCH, metadata=metadata)
    return image.getvalue()


def save_chart(figure: Figure, path: str | os.PathLike[str]) -> None:
    image_format = Path(path).suffix.removeprefix(".").lower()
    check_choice("chart format", image_format, _FORMATS)
    write_atomically(Path(path), render(figure, image_format))


def _bar_chart(names: Sequence[str]) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, _MARGINS + _BAR_HEIGHT * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [_label(name) for name in names])
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _line_chart(lines: dict[str, Any], x_label: str, y_label: str) -> tuple[Figure, Axes]:
    height = max(_PLOT_HEIGHT, _BAR_HEIGHT * len(lines))
    figure = Figure((_WIDTH, height), layout="constrained")
    axes = figure.subplots()
    looks = itertools.cycle(
        itertools.product(("-", "--", ":"), matplotlib.color_sequences["tab10"])
    )
    drawn = [
        axes.plot(*points, marker=".", linestyle=dashes, color=colour, clip_on=False)[0]
        for points, (dashes, colour) in zip(lines.values(), looks, strict=False)
    ]
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(drawn, [_label(name) for name in lines], loc="outside right upper")
    return figure, axes


def _label(name: str) -> str:
    """A long path is told from its neighbours by its end."""
    return name if len(name) <= _LONGEST_LABEL else f"…{name[-_LONGEST_LABEL:]}"
