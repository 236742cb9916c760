"""The winnable deals, sorted into bands by how many positions the solver needed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.evaluation.ceiling import Ceiling

_BANDS = 5


class Band(NamedTuple):
    least: int
    most: int
    deals: NDArray[np.bool_]


def difficulty_bands(ceiling: Ceiling) -> list[Band]:
    """Bands of about equal size, easiest first. Equally hard deals share a band."""
    if not ceiling.won:
        return []
    edges = np.quantile(ceiling.positions[ceiling.winnable], np.arange(1, _BANDS) / _BANDS)
    band_of_deal = np.searchsorted(edges, ceiling.positions)
    bands = []
    for band in np.unique(band_of_deal[ceiling.winnable]):
        deals = ceiling.winnable & (band_of_deal == band)
        positions = ceiling.positions[deals]
        bands.append(Band(int(positions.min()), int(positions.max()), deals))
    return bands
