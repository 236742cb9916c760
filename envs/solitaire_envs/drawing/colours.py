"""The table's colours."""

import numpy as np
from PIL import ImageColor

PAPER, CARD_EDGE = "#fdfcf7", "#77807a"
RED, BLACK = "#c41e2a", "#1b1d22"
GOLD, COURT_PANEL = "#c9982b", "#f8edcf"
BACK, BACK_PATTERN = "#24477f", "#5d7fb8"
FELT, FELT_SHADE, CHALK = "#1d6b45", "#155536", "#a9d2b9"
WOOD, WOOD_EDGE, CREAM = "#4b2e1b", "#2c190d", "#f6ead2"
MARK = "#ffc933"

_NEIGHBOURS = (
    (PAPER, RED),
    (PAPER, BLACK),
    (COURT_PANEL, GOLD),
    (BACK, BACK_PATTERN),
    (FELT, CHALK),
    (FELT_SHADE, CARD_EDGE),
    (WOOD, CREAM),
)
_SHADES = 5


def palette() -> list[int]:
    """Red, green and blue of each colour, and of the blends that smooth the edges between them."""
    colours = [ImageColor.getrgb(WOOD_EDGE), ImageColor.getrgb(MARK)]
    for one, other in _NEIGHBOURS:
        colours += np.linspace(ImageColor.getrgb(one), ImageColor.getrgb(other), _SHADES).tolist()
    return [round(channel) for colour in colours for channel in colour]
