"""The suit signs and the court's crowns as polygons, so that no font has to have them."""

import math
from typing import TypeAlias

from solitaire_envs.rules.cards import KING, SUIT_LETTERS

# Polygons to fill, within a square from -1 to 1 whose y axis points down.
Polygon: TypeAlias = list[tuple[float, float]]
Shape: TypeAlias = list[Polygon]

_CURVE_POINTS = 48
_TURN = [math.tau * point / _CURVE_POINTS for point in range(_CURVE_POINTS)]


def is_red(suit: int) -> bool:
    return SUIT_LETTERS[suit] in "HD"


def _disc(x: float, y: float, radius: float) -> Polygon:
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in _TURN]


def _mirrored(right_half: Polygon) -> Polygon:
    return right_half + [(-x, y) for x, y in reversed(right_half)]


_STEM = _mirrored([(0.06, 0), (0.1, 0.6), (0.2, 0.85), (0.38, 1)])
_SIGNS: dict[str, Shape] = {
    "C": [
        _disc(0, -0.56, 0.43),
        _disc(-0.53, 0.2, 0.43),
        _disc(0.53, 0.2, 0.43),
        _disc(0, 0, 0.24),
        _STEM,
    ],
    "S": [
        _mirrored([(0, -1), (0.3, -0.62), (0.74, -0.13), (0.6, 0.3), (0, 0.3)]),
        _disc(-0.44, 0.2, 0.44),
        _disc(0.44, 0.2, 0.44),
        _STEM,
    ],
    "H": [
        _mirrored([(0, -0.45), (0.6, -0.4), (0.86, -0.13), (0.34, 0.52), (0, 1)]),
        _disc(-0.46, -0.44, 0.5),
        _disc(0.46, -0.44, 0.5),
    ],
    "D": [_mirrored([(0, -1), (0.37, -0.47), (0.8, 0), (0.37, 0.47), (0, 1)])],
}
SUIT_SHAPES = [_SIGNS[letter] for letter in SUIT_LETTERS]

_BAND = _mirrored([(0.72, 0.58), (0.72, 0.8)])
COURT_SHAPES: dict[int, Shape] = {
    KING - 2: [  # A shield.
        _mirrored([(0, -0.85), (0.35, -0.68), (0.7, -0.65), (0.68, 0.1), (0.42, 0.55), (0, 0.9)])
    ],
    KING - 1: [  # A coronet with pearls.
        _mirrored(
            [(0, -0.6), (0.16, 0.1), (0.46, -0.48), (0.46, 0.15), (0.88, -0.25), (0.7, 0.48)]
        ),
        *(_disc(x, -0.66 + 0.45 * x * x, 0.12) for x in (-0.88, -0.46, 0, 0.46, 0.88)),
        _BAND,
    ],
    KING: [  # A crown under a cross.
        _mirrored([(0, -0.55), (0.4, 0), (0.95, -0.5), (0.72, 0.48)]),
        _mirrored([(0.06, -1), (0.06, -0.4)]),
        _mirrored([(0.22, -0.84), (0.22, -0.72)]),
        _BAND,
    ],
}
