"""Pictures of single cards. They are painted large and then shrunk, which smooths their edges."""

import functools

from PIL import Image, ImageDraw, ImageFont

from solitaire_envs.drawing import colours
from solitaire_envs.drawing.suits import COURT_SHAPES, SUIT_SHAPES, Shape, is_red
from solitaire_envs.rules.cards import ACE, RANK_LETTERS, Card

# Lengths are in pixels of a card on the table.
WIDTH, HEIGHT = 72, 100
CORNER = 6
INDEX_WIDTH, INDEX_HEIGHT = 34, 16  # The corner that must show for a card to be read.

_ZOOM = 6

_RANK_SIZE, _RANK_CENTRE = 15, (11.5, 9)
_INDEX_SIGN_RADIUS, _INDEX_SIGN_CENTRE = 5.8, (26.5, 9.2)
_PIP_RADIUS, _ACE_RADIUS, _COURT_RADIUS = 6.3, 17, 16
_PIP_SPREAD = (16, 22)
_PANEL_INSET = (11, 22)
_CROWN_CENTRE, _COURT_SIGN_CENTRE = (WIDTH / 2, 42), (WIDTH / 2, 66)
_BACK_INSET, _BACK_GRID = 5, 9

# For each rank, the rows of its two side columns of pips and of its middle one, from -1 to 1.
_FOUR_ROWS = (-1, -1 / 3, 1 / 3, 1)
_PIP_ROWS: dict[int, tuple[tuple[float, ...], tuple[float, ...]]] = {
    2: ((), (-1, 1)),
    3: ((), (-1, 0, 1)),
    4: ((-1, 1), ()),
    5: ((-1, 1), (0,)),
    6: ((-1, 0, 1), ()),
    7: ((-1, 0, 1), (-1 / 2,)),
    8: ((-1, 0, 1), (-1 / 2, 1 / 2)),
    9: (_FOUR_ROWS, (0,)),
    10: (_FOUR_ROWS, (-2 / 3, 2 / 3)),
}


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The font that comes inside Pillow."""
    return ImageFont.load_default(size)


@functools.cache
def card_image(card: Card | None, width: int = WIDTH) -> Image.Image:
    """A card's face, or its back for None. The picture is shared: do not change it."""
    image = Image.new("RGBA", (WIDTH * _ZOOM, HEIGHT * _ZOOM))
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle(_inset(0, 0), CORNER * _ZOOM, colours.PAPER, colours.CARD_EDGE, _ZOOM)
    if card is None:
        _paint_back(draw)
    else:
        ink = colours.RED if is_red(card.suit) else colours.BLACK
        index = _index(card, ink, image.size)
        image.alpha_composite(index)
        image.alpha_composite(index.transpose(Image.Transpose.ROTATE_180))
        _paint_middle(draw, card, ink)
    return image.resize((width, width * HEIGHT // WIDTH), Image.Resampling.BOX)


def _index(card: Card, ink: str, size: tuple[int, int]) -> Image.Image:
    layer = Image.new("RGBA", size)
    draw = ImageDraw.Draw(layer)
    rank = RANK_LETTERS[card.rank - ACE].replace("T", "10")
    x, y = _RANK_CENTRE
    lettering = font(_RANK_SIZE * _ZOOM)
    draw.text((x * _ZOOM, y * _ZOOM), rank, ink, lettering, anchor="mm", stroke_width=_ZOOM // 2)
    _paint(draw, SUIT_SHAPES[card.suit], _INDEX_SIGN_CENTRE, _INDEX_SIGN_RADIUS, ink)
    return layer


def _paint_middle(draw: ImageDraw.ImageDraw, card: Card, ink: str) -> None:
    sign = SUIT_SHAPES[card.suit]
    if card.rank == ACE:
        _paint(draw, sign, (WIDTH / 2, HEIGHT / 2), _ACE_RADIUS, ink)
    elif card.rank in COURT_SHAPES:
        draw.rectangle(_inset(*_PANEL_INSET), colours.COURT_PANEL, colours.GOLD, _ZOOM)
        _paint(draw, COURT_SHAPES[card.rank], _CROWN_CENTRE, _COURT_RADIUS, colours.GOLD)
        _paint(draw, sign, _COURT_SIGN_CENTRE, _PIP_RADIUS, ink)
    else:
        sides, middle = _PIP_ROWS[card.rank]
        across, down = _PIP_SPREAD
        for column, rows in ((-1, sides), (0, middle), (1, sides)):
            for row in rows:
                centre = (WIDTH / 2 + column * across, HEIGHT / 2 + row * down)
                # A negative radius turns the lower pips upside down, as on real cards.
                _paint(draw, sign, centre, -_PIP_RADIUS if row > 0 else _PIP_RADIUS, ink)


def _paint_back(draw: ImageDraw.ImageDraw) -> None:
    draw.rounded_rectangle(_inset(_BACK_INSET, _BACK_INSET), CORNER * _ZOOM / 2, colours.BACK)
    lozenge: Shape = [[(0, -1), (1, 0), (0, 1), (-1, 0)]]
    margin = _BACK_INSET + _BACK_GRID
    for x in range(margin, WIDTH - _BACK_GRID, _BACK_GRID):
        for y in range(margin, HEIGHT - _BACK_GRID, _BACK_GRID):
            _paint(draw, lozenge, (x, y), _BACK_GRID / 2, colours.BACK_PATTERN)


def _paint(
    draw: ImageDraw.ImageDraw, shape: Shape, centre: tuple[float, float], radius: float, ink: str
) -> None:
    left, top = centre
    for polygon in shape:
        points = [((left + x * radius) * _ZOOM, (top + y * radius) * _ZOOM) for x, y in polygon]
        draw.polygon(points, ink)


def _inset(x: int, y: int) -> tuple[int, int, int, int]:
    return (x * _ZOOM, y * _ZOOM, (WIDTH - x) * _ZOOM - 1, (HEIGHT - y) * _ZOOM - 1)
