"""Intervals for win rates and their differences. Tests check by simulation that each covers.

`wins` is an array of (runs, deals): one row for an agent, or a row for each seed of a group.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy  # Loads `scipy.stats`, which is slow to import, only when it is first used.
from numpy.typing import NDArray

from solitaire_agents.evaluation.protocol import CONFIDENCE

Wins: TypeAlias = NDArray[np.bool_]

_QUANTILE = (1 + CONFIDENCE) / 2
# Imaginary deals that keep an interval honest when nearly all the real ones agree.
_RATE_PADDING = (0.0, 0.0, 1.0, 1.0)  # Agresti and Coull's.
_DIFFERENCE_PADDING = (-1.0, 1.0)  # Bonett and Price's.


class Interval(NamedTuple):
    low: float
    high: float


def wilson_interval(wins: int, games: int) -> Interval:
    low, high = scipy.stats.binomtest(wins, games).proportion_ci(CONFIDENCE, method="wilson")
    return Interval(float(low), float(high))


def group_interval(wins: Wins) -> Interval:
    """For the mean win rate over all seeds and deals. One seed may lie far outside it."""
    low, high = _interval(wins.mean(axis=0), _RATE_PADDING, _seed_margin(wins))
    return Interval(max(low, 0.0), min(high, 1.0))


def difference_interval(first: Wins, second: Wins) -> Interval:
    """For the first's win rate less the second's, paired by deal."""
    by_deal = first.mean(axis=0) - second.mean(axis=0)
    seed_margin = math.hypot(_seed_margin(first), _seed_margin(second))
    low, high = _interval(by_deal, _DIFFERENCE_PADDING, seed_margin)
    return Interval(max(low, -1.0), min(high, 1.0))


def mean_interval(values: Sequence[float], intervals: Sequence[Interval]) -> Interval:
    """For the mean of independent estimates. Their margins on each side add as squares."""
    lows, highs = zip(*intervals, strict=True)
    total, count = sum(values), len(values)
    return Interval(
        (total - math.dist(values, lows)) / count, (total + math.dist(values, highs)) / count
    )


def _interval(
    by_deal: NDArray[np.float64], padding: tuple[float, ...], seed_margin: float
) -> Interval:
    """Luck in the deals and luck in the seeds are independent, so their margins add as squares."""
    padded = np.sort(np.append(by_deal, padding))  # So the order of deals cannot alter rounding.
    deal_margin = scipy.special.ndtri(_QUANTILE) * padded.std() / math.sqrt(len(padded))
    centre, margin = float(padded.mean()), math.hypot(deal_margin, seed_margin)
    return Interval(centre - margin, centre + margin)


def _seed_margin(wins: Wins) -> float:
    runs = len(wins)
    if runs == 1:
        return 0.0
    standard_error = wins.mean(axis=1).std(ddof=1) / math.sqrt(runs)
    return float(scipy.special.stdtrit(runs - 1, _QUANTILE) * standard_error)
