"""A position as a picture of a card table."""

import functools

from PIL import Image, ImageDraw

from solitaire_envs.drawing import colours
from solitaire_envs.drawing.cards import CORNER, HEIGHT, WIDTH, card_image, font
from solitaire_envs.drawing.layout import CAPTION_HEIGHT, RAIL, Layout, Point
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.moves import Move
from solitaire_envs.rules.record import Rules
from solitaire_envs.rules.view import View

_MARK_WIDTH = 3
_CAPTION_SIZE, _NUMBER_SIZE, _COUNT_SIZE = 18, 14, 20
_CAPTION_INSET = 22
_NUMBER_RISE = 12
_COUNT_REACH = 16
_SHADOW = 2


def as_image(
    view: View, *, caption: str = "", last_move: Move | None = None, tallest: int | None = None
) -> Image.Image:
    """The table in RGB, of one size for every position under the same rules.

    `last_move` outlines the cards that it carried to another pile. `tallest` trims the table, for
    a caller who knows that no pile will have more cards.
    """
    layout = Layout(view.rules, tallest)
    image = _bare_table(view.rules, tallest).copy()
    draw = ImageDraw.Draw(image)
    _write_heading(draw, image.width, view.status, caption)
    if view.stock_size:
        _lay_stock(image, layout, view.stock_size)
    for index, card in enumerate(view.foundations):
        _lay_cards(image, [card], [layout.foundation(index)], layout.foundation_width)
    for pile, cards in enumerate(view.tableau):
        places = layout.pile(pile, len(cards))
        _lay_cards(image, cards, places, WIDTH)
        if last_move is not None and last_move.target == pile:
            _outline(draw, places[-last_move.count :])
    return image


@functools.lru_cache(maxsize=4)
def _bare_table(rules: Rules, tallest: int | None) -> Image.Image:
    layout = Layout(rules, tallest)
    image = Image.new("RGB", layout.size, colours.WOOD)
    draw = ImageDraw.Draw(image)
    felt = (RAIL, CAPTION_HEIGHT, image.width - RAIL - 1, image.height - RAIL - 1)
    draw.rounded_rectangle(felt, 2 * CORNER, colours.FELT, colours.WOOD_EDGE, _SHADOW)
    if rules.stock:
        draw.rounded_rectangle(
            _box(layout.stock(), layout.foundation_width), CORNER, colours.FELT_SHADE
        )
    for pile in range(rules.piles):
        [(left, top)] = layout.pile(pile, 1)
        centre = (left + WIDTH / 2, top - _NUMBER_RISE)
        draw.text(centre, str(pile + 1), colours.CHALK, font(_NUMBER_SIZE), anchor="mm")
        draw.rounded_rectangle(_box((left, top), WIDTH), CORNER, colours.FELT_SHADE)
    return image


def _write_heading(draw: ImageDraw.ImageDraw, width: int, status: str, caption: str) -> None:
    room = width - 3 * _CAPTION_INSET
    size = _CAPTION_SIZE
    while size > 1 and font(size).getlength(status + caption) > room:
        size -= 1
    middle = CAPTION_HEIGHT / 2
    draw.text((_CAPTION_INSET, middle), status, colours.CREAM, font(size), anchor="lm")
    draw.text((width - _CAPTION_INSET, middle), caption, colours.CREAM, font(size), anchor="rm")


def _lay_stock(image: Image.Image, layout: Layout, cards: int) -> None:
    _lay_cards(image, [None], [layout.stock()], layout.foundation_width)
    left, top, right, bottom = _box(layout.stock(), layout.foundation_width)
    x, y = (left + right) / 2, (top + bottom) / 2
    label = (x - _COUNT_REACH, y - _COUNT_REACH, x + _COUNT_REACH, y + _COUNT_REACH)
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle(label, CORNER, colours.CREAM)
    draw.text((x, y), str(cards), colours.WOOD_EDGE, font(_COUNT_SIZE), anchor="mm")


def _lay_cards(
    image: Image.Image, cards: list[Card] | list[None], places: list[Point], width: int
) -> None:
    draw = ImageDraw.Draw(image)
    for left, top in places:
        draw.rounded_rectangle(
            _box((left + _SHADOW, top + _SHADOW), width), CORNER, colours.FELT_SHADE
        )
    for card, place in zip(cards, places, strict=True):
        face = card_image(card, width)
        image.paste(face, place, face)


def _outline(draw: ImageDraw.ImageDraw, places: list[Point]) -> None:
    lefts, tops = zip(*places, strict=True)
    box = (min(lefts) - 1, min(tops) - 1, max(lefts) + WIDTH, max(tops) + HEIGHT)
    draw.rounded_rectangle(box, CORNER, outline=colours.MARK, width=_MARK_WIDTH)


def _box(place: Point, width: int) -> tuple[int, int, int, int]:
    left, top = place
    return left, top, left + width - 1, top + width * HEIGHT // WIDTH - 1
