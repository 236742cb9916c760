import io
import re

import numpy as np
import pytest
from PIL import Image

from solitaire_envs import Card, Game, Rules
from solitaire_envs.drawing.cards import HEIGHT, INDEX_HEIGHT, INDEX_WIDTH, WIDTH, card_image
from solitaire_envs.drawing.layout import Layout
from solitaire_envs.drawing.table import as_image
from solitaire_envs.drawing.terminal import as_ansi
from solitaire_envs.engine.arranging import arrange
from solitaire_envs.game.game import game_at, view_of
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS

CROWDED = Rules(name="crowded", decks=4, piles=13, dealt=12, step=2)
NARROW = Rules(name="narrow", decks=1, piles=2, dealt=3, suits=1, lowest_rank=7)
INDEX = (3, 2, INDEX_WIDTH - 1, INDEX_HEIGHT)  # Clear of the card's rounded corner.


def with_tallest_pile(rules):
    start = Game(rules, 1)
    cards = [card for pile in start.tableau for card in pile] + start.stock
    tall, rest = cards[: rules.tallest], cards[rules.tallest :]
    others = [rest[pile :: rules.piles - 1] for pile in range(rules.piles - 1)]
    return game_at(rules, arrange(rules, [tall, *others], []))


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, CASTLE_MOUNT, CROWDED, NARROW])
def test_every_card_can_be_read_on_a_table_of_one_size(rules):
    layout = Layout(rules)
    for game in (Game(rules, 1), with_tallest_pile(rules)):
        image = as_image(view_of(game))
        assert (image.mode, image.size) == ("RGB", layout.size)
        assert image.width % 2 == image.height % 2 == 0
        for number, pile in enumerate(game.tableau):
            for card, (x, y) in zip(pile, layout.pile(number, len(pile)), strict=True):
                assert 0 < x < image.width - WIDTH
                assert y < image.height - HEIGHT
                shown = image.crop((x, y, x + WIDTH, y + HEIGHT)).crop(INDEX)
                assert shown.tobytes() == card_image(card).convert("RGB").crop(INDEX).tobytes()


def test_no_two_cards_have_the_same_corner():
    cards = [Card(rank, suit) for rank in range(1, 14) for suit in range(4)]
    assert len({card_image(card).crop(INDEX).tobytes() for card in cards}) == 52


def test_nothing_shown_depends_on_the_order_of_the_stock():
    game = Game("mount_olympus", 5)
    other = game.determinize(np.random.default_rng(0))
    assert other.stock != game.stock
    assert as_ansi(view_of(other)) == as_ansi(view_of(game))
    assert as_image(view_of(other)).tobytes() == as_image(view_of(game)).tobytes()


def test_print_shows_the_piles_as_columns(endgame):
    assert str(endgame).splitlines() == [
        "Mount Olympus: 76 of 88 cards up",
        "Foundations: JC JC QC QC  9S 9S TS TS  JH JH QH QH  JD JD QD QD",
        "Cards in the stock: 1",
        "",
        " 1   2   3   4   5   6   7   8   9",
        "JS  KS  KH  KH  KD  KD  KC  KC  QS",
        "JS                              QS",
    ]


def test_ansi_is_the_same_text_with_red_suits_in_red(endgame):
    text = as_ansi(view_of(endgame))
    assert re.sub(r"\x1b\[\d+m", "", text) == str(endgame)
    assert {card[1] for card in re.findall(r"\x1b\[31m(..)", text)} == {"H", "D"}


def test_a_notebook_gets_the_picture(endgame):
    assert (
        Image.open(io.BytesIO(endgame._repr_png_())).tobytes()
        == as_image(view_of(endgame)).tobytes()
    )
