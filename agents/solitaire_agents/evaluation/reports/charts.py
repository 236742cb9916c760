"""The charts of a result."""

import io
import itertools
import math
import os
import textwrap
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter

from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.reports import words
from solitaire_agents.evaluation.scoreboard import Row, Scoreboard, curves_of, scores_of
from solitaire_agents.storage.files import as_path, write_atomically
from solitaire_envs.errors import check_choice

_FORMATS = ("png", "svg", "pdf")
WIDE, NARROW = 9.0, 3.9  # Inches, for a desk and for a phone.
_PLOT_HEIGHT, _BAR_HEIGHT, _MARGINS = 3.8, 0.36, 1.2
_PANELS_IN_A_ROW, _PANEL_HEIGHT = 3, 2.7
_DOTS_AN_INCH = 130
_LETTERS_AN_INCH = 4.8  # For a label, of the chart's whole width.
_GOLD, _INK = "#c98a00", "#222222"
_DASHES = ("-", "--", ":", "-.")
_LOOKS: list[dict[str, Any]] = [
    {"color": colour, "linestyle": dashes}
    for dashes, colour in itertools.product(_DASHES, matplotlib.color_sequences["tab10"])
]
_OTHER_COLOURS = ("black", "navy", "darkcyan", "goldenrod", "magenta", "maroon", "olive", "indigo")
_MARKERS, _MARKER_SIZE = "os^DvPX", 3.5  # They tell lines apart when printed in grey.
_MOST_RATIO_ON_A_PLAIN_SCALE = 5  # Of the longest run's steps to the shortest's.
_SET_COLUMN = "win_rate_"  # In a run's metrics, before the name of a set of deals.
# Grey, because a colour stands for an agent.
_LOSS_SHADES = {"stuck": "#e0e0e0", "repeat": "#b0b0b0", "idle": "#686868", "illegal": "#000000"}
# A name with dollar signs is text, not a formula.
_with_style = matplotlib.rc_context(
    {
        "text.parse_math": False,
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "pdf.fonttype": 42,  # TrueType. Many conferences reject the default, Type 3.
        "svg.fonttype": "none",
        "svg.hashsalt": "fixed",
    }
)


class _Line(NamedTuple):
    label: str
    x: Any
    y: Any
    look: dict[str, Any]


@_with_style
def win_rates(results: Scoreboard, width: float = WIDE) -> Figure:
    ranking = results.ranking()
    figure, axes = _bar_chart(ranking, width)
    for place, (row, look) in enumerate(_with_looks(results)):
        axes.barh(place, row.win_rate, height=0.65, color=look["color"])
        axes.plot(row.interval, [place, place], color=_INK, marker="|", clip_on=False)
        if isinstance(row, Group):
            by_seed = row.won.mean(axis=1), [place] * len(row.members)
            axes.plot(*by_seed, "o", color=_INK, markerfacecolor="white", clip_on=False)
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
def ends(results: Scoreboard, width: float = WIDE) -> Figure:
    scores = list(results.ranked_scores())
    figure, axes = _bar_chart(scores, width)
    colours = [look["color"] for row, look in _with_looks(results) for _ in scores_of(row)]
    places, left = range(len(scores)), np.array([score.win_rate for score in scores])
    axes.barh(places, left, height=0.65, color=colours)
    for end, shade in _LOSS_SHADES.items():
        shares = np.array([score.ends[end] / score.games for score in scores])
        if shares.any():
            axes.barh(places, shares, height=0.65, left=left, color=shade, label=end)
            left = left + shares
    if any(score.wins < score.games for score in scores):
        figure.legend(loc="outside lower right", ncols=len(_LOSS_SHADES) if width == WIDE else 2)
    axes.set_xlabel(_wrapped("wins in colour, and losses in grey", width / 1.5))
    return figure


@_with_style
def wins_by_difficulty(results: Scoreboard, width: float = WIDE) -> Figure | None:
    bands = results.ceiling.bands() if results.ceiling else []
    if not bands:
        return None
    lines = [
        _Line(
            _legend(row), range(len(bands)), [row.won[..., it.deals].mean() for it in bands], look
        )
        for row, look in _with_looks(results)
    ]
    figure, axes = _line_chart(lines, "positions that the solver needed to win", "win rate", width)
    to = " to " if width == WIDE else " to\n"
    labels = [f"{it.least:,}{to}{it.most:,}\n{it.deals.sum():,} deals" for it in bands]
    axes.set_xticks(range(len(bands)), labels, fontsize="small" if width == WIDE else "x-small")
    return figure


@_with_style
def learning_curves(results: Scoreboard, width: float = WIDE) -> Figure | None:
    """A line for each agent, and for each group its mean, in a band from its worst to its best."""
    lines, seeds = [], []
    for row, look in _with_looks(results):
        if curves := curves_of(row):
            steps, rates = curves
            seeds.append(rates)
            lines.append(_Line(_legend(row), steps, rates.mean(axis=0), look))
    if not lines:
        return None
    figure, axes = _line_chart(lines, "env steps", "win rate on validation deals", width)
    for line, rates in zip(lines, seeds, strict=True):
        if len(rates) > 1:
            _draw_band(axes, line.x, rates, line.look)
    _make_room_for_short_runs(axes, [line.x[line.x > 0] for line in lines if line.x.any()])
    axes.xaxis.set_major_formatter(EngFormatter())
    return figure


def _make_room_for_short_runs(axes: Axes, steps_of_runs: Sequence[Any]) -> None:
    lengths = [steps.max() for steps in steps_of_runs]
    if lengths and max(lengths) > _MOST_RATIO_ON_A_PLAIN_SCALE * min(lengths):
        first_check = min(steps.min() for steps in steps_of_runs)
        powers = 10 ** np.arange(int(math.log10(first_check)), int(math.log10(max(lengths))) + 1)
        # A log scale has no place for step 0, so the scale is plain up to the first power of ten.
        axes.set_xscale("symlog", linthresh=powers[0], linscale=0.5)
        axes.set(xlabel="env steps, on a log scale", xticks=[0, *powers], xlim=(0, max(lengths)))
        axes.minorticks_off()


@_with_style
def curves_by_game(
    panels: Mapping[str, tuple[int, Mapping[str, Row]]], references: Sequence[str]
) -> Figure:
    """Each panel has a title, a budget of steps, and the row of each method that played there."""
    count = len(panels) + 1  # The last has the legend.
    shape = math.ceil(count / _PANELS_IN_A_ROW), min(count, _PANELS_IN_A_ROW)
    figure = Figure((WIDE, _PANEL_HEIGHT * shape[0]), layout="constrained")
    *grid, key = (figure.add_subplot(*shape, place + 1) for place in range(count))
    names = dict.fromkeys(name for _, rows in panels.values() for name in rows)
    looks, lines = _looks_of_methods(names, references), {}
    for axes, (title, (budget, rows)) in zip(grid, panels.items(), strict=True):
        for name, row in rows.items():
            if curves := curves_of(row):
                lines[name] = _draw_seeds(axes, *curves, looks[name])
        axes.set(title=title, xlim=(0, budget), ylim=(0, None), xlabel="env steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(axis="y", alpha=0.25)
    figure.supylabel("win rate on validation deals", fontsize="medium")
    labels = [_label(name, NARROW * 1.5) for name in lines]
    title = "The mean over seeds, in a band\nfrom the worst to the best"
    key.legend(list(lines.values()), labels, loc="center", title=title)
    key.set_axis_off()
    return figure


def _looks_of_methods(names: Iterable[str], references: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A colour depends on the name alone, so that it is the same in every figure.

    Methods that share one differ in their dashes.
    """
    looks, times_used = {}, Counter[Any]()
    for name in sorted(names):
        index = zlib.crc32(name.encode())
        colour = _OTHER_COLOURS[index % len(_OTHER_COLOURS)]
        if name in references:
            index = references.index(name)
            colour = _LOOKS[index]["color"]
        dashes = _DASHES[times_used[colour] % len(_DASHES)]
        times_used[colour] += 1
        marker = _MARKERS[index % len(_MARKERS)]
        looks[name] = {"color": colour, "linestyle": dashes, "marker": marker}
    return looks


def _draw_seeds(axes: Axes, steps: Any, rates: Any, look: dict[str, Any]) -> Line2D:
    if steps.tolist() == [0]:  # It does not train.
        return axes.axhline(rates.mean(), color=look["color"], linestyle="--", clip_on=False)
    _draw_band(axes, steps, rates, look)
    return axes.plot(steps, rates.mean(axis=0), markersize=_MARKER_SIZE, **look)[0]


def _draw_band(axes: Axes, steps: Any, rates: Any, look: dict[str, Any]) -> None:
    worst, best = rates.min(axis=0), rates.max(axis=0)
    axes.fill_between(steps, worst, best, color=look["color"], alpha=0.2, lw=0)


@_with_style
def training_curve(title: str, checks: Sequence[Mapping[str, Any]], deals: int) -> Figure:
    """The win rates among a run's metrics. A learner's own figures are not drawn."""
    labels = {
        "validation_win_rate": f"{deals:,} validation deals, likeliest moves",
        "training_win_rate": "training deals, as the learner played them",
    }
    for column in itertools.chain.from_iterable(checks):
        if column.startswith(_SET_COLUMN):
            deal_set = _label(column.removeprefix(_SET_COLUMN), NARROW)
            labels[column] = f"deals {deal_set}, likeliest moves"
    steps = [check["env_steps"] for check in checks]
    lines = [
        _Line(label, steps, [check.get(column, math.nan) for check in checks], look)
        for (column, label), look in zip(labels.items(), itertools.cycle(_LOOKS))
    ]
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
    file = as_path("a chart's file", path)
    image_format = check_choice("chart format", file.suffix.removeprefix(".").lower(), _FORMATS)
    write_atomically(file, render(figure, image_format))


def _with_looks(results: Scoreboard) -> list[tuple[Row, dict[str, Any]]]:
    """The ranking, each with the colour and dashes that it has in every chart."""
    return list(zip(results.ranking(), itertools.cycle(_LOOKS)))


def _bar_chart(rows: Sequence[Row], width: float) -> tuple[Figure, Axes]:
    names = [_bar_label(row, width) for row in rows]
    figure = Figure(
        (width, _MARGINS * (1 if width == WIDE else 1.6) + _BAR_HEIGHT * len(names)),
        layout="constrained",
    )
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _line_chart(
    lines: Sequence[_Line], x_label: str, y_label: str, width: float
) -> tuple[Figure, Axes]:
    columns = 2 if width == WIDE else 1
    height = _PLOT_HEIGHT + _BAR_HEIGHT * len(lines) / (columns + 1)
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots()
    drawn = [axes.plot(it.x, it.y, marker=".", clip_on=False, **it.look)[0] for it in lines]
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    labels = [_wrapped(line.label, width / columns) for line in lines]
    figure.legend(drawn, labels, loc="outside lower center", ncols=columns)
    return figure, axes


def _bar_label(row: Row, width: float) -> str:
    name, remarks = _label(row.name, width), words.remarks_beside_name(row)
    if not remarks:
        return name
    gravest = textwrap.shorten(remarks[0], int(width * _LETTERS_AN_INCH), placeholder="…")
    return f"{name}\n({gravest})"


def _legend(row: Row) -> str:
    return words.labelled(row).replace(row.name, _label(row.name, WIDE), 1)


def _label(name: str, width: float) -> str:
    """A long path is told from its neighbours by its end."""
    longest = int(width * _LETTERS_AN_INCH)
    return name if len(name) <= longest else f"…{name[-longest:]}"


def _wrapped(text: str, width: float) -> str:
    return textwrap.fill(text, int(2 * width * _LETTERS_AN_INCH))
