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
    return overall_interval([wins], [1])


def difference_interval(first: Wins, second: Wins) -> Interval:
    """For the first's win rate less the second's, paired by deal."""
    return overall_difference_interval([first], [second], [1])


def overall_interval(tasks: Sequence[Wins], weights: Sequence[float]) -> Interval:
    """For a weighted sum of the win rates on some tasks."""
    by_deal = [wins.mean(axis=0) for wins in tasks]
    low, high = _interval(by_deal, weights, _RATE_PADDING, _seed_margin(tasks, weights))
    return Interval(max(low, 0.0), min(high, 1.0))


def overall_difference_interval(
    firsts: Sequence[Wins], seconds: Sequence[Wins], weights: Sequence[float]
) -> Interval:
    """For the difference of two such sums, paired by deal."""
    by_deal = [
        one.mean(axis=0) - other.mean(axis=0) for one, other in zip(firsts, seconds, strict=True)
    ]
    seed_margin = math.hypot(_seed_margin(firsts, weights), _seed_margin(seconds, weights))
    low, high = _interval(by_deal, weights, _DIFFERENCE_PADDING, seed_margin)
    return Interval(max(low, -1.0), min(high, 1.0))


def _interval(
    by_deal: Sequence[NDArray[np.float64]],
    weights: Sequence[float],
    padding: tuple[float, ...],
    seed_margin: float,
) -> Interval:
    """Luck in each task's deals and in the seeds is independent, so the margins add as squares."""
    centre, margin = 0.0, seed_margin
    for values, weight in zip(by_deal, weights, strict=True):
        padded = weight * np.sort(np.append(values, padding))  # So no order alters the rounding.
        deal_margin = scipy.special.ndtri(_QUANTILE) * padded.std() / math.sqrt(len(padded))
        centre, margin = centre + float(padded.mean()), math.hypot(deal_margin, margin)
    return Interval(centre - margin, centre + margin)


def _seed_margin(tasks: Sequence[Wins], weights: Sequence[float]) -> float:
    """From each seed's own sum, since a seed that is bad on one task may be bad on all."""
    by_seed = np.dot(weights, np.broadcast_arrays(*(wins.mean(axis=1) for wins in tasks)))
    if (runs := len(by_seed)) == 1:
        return 0.0
    standard_error = by_seed.std(ddof=1) / math.sqrt(runs)
    return float(scipy.special.stdtrit(runs - 1, _QUANTILE) * standard_error)
