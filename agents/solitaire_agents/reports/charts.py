"""The charts of a result."""

import io
import itertools
import os
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.standings import Standings
from solitaire_agents.reports import words
from solitaire_agents.storage.files import write_atomically
from solitaire_envs.errors import check_choice

_FORMATS = ("png", "svg", "pdf")
WIDE, NARROW = 9.0, 3.9  # Inches, for a desk and for a phone.
_PLOT_HEIGHT, _BAR_HEIGHT, _MARGINS = 3.8, 0.36, 1.2
_DOTS_AN_INCH = 130
_LETTERS_AN_INCH = 4.8  # For a label, of the chart's whole width.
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
def win_rates(results: Standings, width: float = WIDE) -> Figure:
    ranking = results.ranking()
    figure, axes = _bar_chart([row.name for row in ranking], width)
    for place, row in enumerate(ranking):
        axes.barh(place, row.win_rate, height=0.65, color=_BLUE)
        axes.plot(row.interval, [place, place], color=_INK, marker="|", clip_on=False)
        if isinstance(row, Group):
            axes.plot(row.won.mean(axis=1), [place] * len(row.members), ".", color=_INK)
    rates = axes.secondary_yaxis("right")
    rates.set_yticks(range(len(ranking)), [words.percent(row.win_rate) for row in ranking])
    rates.tick_params(length=0, pad=8)
    rates.spines["right"].set_visible(False)
    if ceiling := results.ceiling:
        label = f"{words.ceiling_name(results)}: {words.span(ceiling.low, ceiling.high)}"
        axes.axvspan(ceiling.low, ceiling.high, color=_GOLD, alpha=0.25, linewidth=0)
        axes.axvline(
            ceiling.low, color=_GOLD, linestyle="--", label=_wrapped(label, width), clip_on=False
        )
        figure.legend(loc="outside lower right")
    figure.suptitle(_wrapped(words.heading(results), width), x=0.01, ha="left")
    seeds = ", and a dot for each seed" if results.groups else ""
    axes.set_xlabel(_wrapped(f"win rate, with its {words.INTERVAL}{seeds}", width / 1.5))
    return figure


@_with_style
def ends(results: Standings, width: float = WIDE) -> Figure:
    scores = list(results.ranked_scores())
    figure, axes = _bar_chart([score.name for score in scores], width)
    left = np.zeros(len(scores))
    for end, colour in _END_COLOURS.items():
        shares = np.array([score.ends[end] / score.games for score in scores])
        if shares.any():
            axes.barh(range(len(scores)), shares, height=0.65, left=left, color=colour, label=end)
            left += shares
    figure.legend(loc="outside lower right", ncols=len(_END_COLOURS) if width == WIDE else 3)
    return figure


@_with_style
def wins_by_difficulty(results: Standings, width: float = WIDE) -> Figure | None:
    bands = results.ceiling.bands() if results.ceiling else []
    if not bands:
        return None
    lines = {
        row.name: (range(len(bands)), [row.won[..., band.deals].mean() for band in bands])
        for row in results.ranking()
    }
    figure, axes = _line_chart(lines, "positions that the solver needed to win", "win rate", width)
    to = " to " if width == WIDE else " to\n"
    labels = [f"{it.least:,}{to}{it.most:,}\n{it.deals.sum():,} deals" for it in bands]
    axes.set_xticks(range(len(bands)), labels, fontsize="small" if width == WIDE else "x-small")
    return figure


@_with_style
def learning_curves(results: Standings, width: float = WIDE) -> Figure | None:
    """A line for each agent, and for each group its mean, in a band from its worst to its best."""
    lines, bands = {}, {}
    for row in results.ranking():
        members = row.members if isinstance(row, Group) else (row,)
        curves = [np.transpose(score.profile.curve) for score in members if score.profile.curve]
        if not curves:
            continue
        steps = min((curve[0] for curve in curves), key=max)  # Timed runs differ in their steps.
        rates = np.array([np.interp(steps, *curve) for curve in curves])
        lines[row.name], bands[row.name] = (steps, rates.mean(axis=0)), (rates.min(0), rates.max(0))
    if not lines:
        return None
    figure, axes = _line_chart(lines, "env steps", "win rate on validation deals", width)
    for line, band in zip(axes.get_lines(), bands.values(), strict=True):
        if not np.array_equal(*band):
            axes.fill_between(line.get_xdata(), *band, color=line.get_color(), alpha=0.2, lw=0)
    axes.xaxis.set_major_formatter(EngFormatter())
    return figure


@_with_style
def training_curve(title: str, checks: Sequence[Mapping[str, Any]], deals: int) -> Figure:
    steps = [check["env_steps"] for check in checks]
    columns = {
        f"{deals:,} validation deals, likeliest moves": "validation_win_rate",
        "training deals, sampled moves": "training_win_rate",
    }
    lines = {name: (steps, [check[key] for check in checks]) for name, key in columns.items()}
    figure, axes = _line_chart(lines, "env steps", "win rate", WIDE)
    axes.set_title(title, loc="left")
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


def _bar_chart(names: Sequence[str], width: float) -> tuple[Figure, Axes]:
    figure = Figure(
        (width, _MARGINS * (1 if width == WIDE else 1.6) + _BAR_HEIGHT * len(names)),
        layout="constrained",
    )
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [_label(name, width) for name in names])
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _line_chart(
    lines: dict[str, Any], x_label: str, y_label: str, width: float
) -> tuple[Figure, Axes]:
    columns = 2 if width == WIDE else 1
    height = _PLOT_HEIGHT + _BAR_HEIGHT * len(lines) / (columns + 1)
    figure = Figure((width, height), layout="constrained")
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
    figure.legend(
        drawn, [_label(name, WIDE) for name in lines], loc="outside lower center", ncols=columns
    )
    return figure, axes


def _label(name: str, width: float) -> str:
    """A long path is told from its neighbours by its end."""
    longest = int(width * _LETTERS_AN_INCH)
    return name if len(name) <= longest else f"…{name[-longest:]}"


def _wrapped(text: str, width: float) -> str:
    return textwrap.fill(text, int(2 * width * _LETTERS_AN_INCH))
