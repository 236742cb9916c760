import random
import re

import numpy as np
import pytest

from solitaire_envs import Game, Rules
from solitaire_envs.errors import InputError
from solitaire_envs.game.game import game_at, position_of
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS
from solitaire_envs.text.position import parse_position, read_position

SMALL = Rules(name="small", decks=2, piles=4, dealt=2, suits=2, lowest_rank=8)
OTHER_OPTIONS = MOUNT_OLYMPUS.with_options(open_spaces=True, split_runs=False)
CARD = re.compile(r"\b([A2-9TJQK])([CSHD])\b")


def read_game(path):
    written = read_position(path)
    return game_at(written.rules, written.positions, written.deal), written.caveat


def without(text, *labels):
    return "".join(line for line in text.splitlines(True) if not line.startswith(labels))


def with_signs(signs, suffix=""):
    def respell(match):
        return match[1].replace("T", "10") + signs["CSHD".index(match[2])] + suffix

    return lambda text: CARD.sub(respell, text)


def played(rules, deal, moves):
    game, rng = Game(rules, deal), random.Random(deal)
    yield game
    for _ in range(moves):
        if legal := game.legal_moves():
            game.play(rng.choice(legal))
            yield game


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, OTHER_OPTIONS, CASTLE_MOUNT, SMALL])
def test_every_position_of_a_game_comes_back_exactly(rules):
    for deal in (1, 2, 10**20 - 1):
        for game in played(rules, deal, 60):
            back = Game.from_text(game.to_text())
            assert (back.rules, back.deal) == (rules, deal)
            assert position_of(back).tobytes() == position_of(game).tobytes()


def test_the_first_version_still_opens(endgame, endgame_file):
    assert endgame.rules == MOUNT_OLYMPUS.with_options(split_runs=False)
    assert (str(endgame.tableau[0]), str(endgame.stock), endgame.cards_up) == (
        "[JS, JS]",
        "[KS]",
        76,
    )
    assert endgame.to_text() == endgame_file.read_text()


def test_a_determinized_game_has_no_deal_number():
    game = Game("mount_olympus", 123456).determinize(np.random.default_rng(0))
    assert "123456" not in game.to_text()
    assert Game.from_text(game.to_text()).deal is None


HABITS = {
    "lower case": str.lower,
    "upper case": str.upper,
    "tens": with_signs("cshd"),
    "signs": with_signs("♣♠♥♦"),
    "hollow signs": with_signs("♧♤♡♢"),
    "emoji": with_signs("♣♠♥♦", "\ufe0f"),
    "commas": lambda text: text.replace(" ", ", "),
    "tabs": lambda text: text.replace(" ", "\t"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "spreadsheet": lambda text: "Pile;Cards\n" + re.sub(":? ", ";", text).replace("\n", ";;\n"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "title": lambda text: "Tuesday: stuck with the 7S on pile 3\n" + text,
    "title like a label": lambda text: "Game 7\n" + without(text, "version"),
    "comment": lambda text: text + "# Ask Ann\n",
    "words": lambda text: re.sub(r"(?m)^(\d+):", r"Pile \1:", text).replace("_", " "),
    "bare piles": lambda text: re.sub(r"(?m)^\d+: ", "", text),
    "no foundations": lambda text: without(text, "foundations"),
    "game as title": lambda text: without(text, "version").replace("game:", "My game of"),
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("rules", [OTHER_OPTIONS, CASTLE_MOUNT], ids=lambda rules: rules.name)
def test_habits_of_typing_change_nothing(rules, habit, tmp_path):
    *_, game = played(rules, 3, 40)
    path = tmp_path / "position.txt"
    path.write_bytes(HABITS[habit](game.to_text()).encode())
    read, caveat = read_game(path)
    assert (read.to_text(), caveat) == (game.to_text(), "")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3: KH", "3: KH KS", "line 15: a third KS.*line 7, line 8"),
        ("3: KH", "3: KH 9S", "line 8: a third 9S.*a foundation"),
        ("1: JS JS", "1: JS", "missing JS: .* foundations of line 5"),
        ("3: KH", "3: KX", "line 8: 'KX' is not a card"),
        ("3: KH", "3: KH AS", "line 8: AS cannot be in play"),
        ("3: KH\n4: KH", "3: KH KH\n4: -", "line 9: pile 4 is empty"),
        ("4: KH", "3: KH", "line 9: pile 3 was already given on line 8"),
        ("4: KH", "10: KH", "line 9: pile 10, but Mount Olympus has piles 1 to 9"),
        ("4: KH\n", "", "pile 4 of 9 is missing"),
        ("JC JC QC", "JC JC 3C", "line 5: 3C is one foundation too many"),
        ("stock: KS", "stock: 2", "line 15: a stock of 2 cards, but 1 "),
        ("stock: KS\n", "", "missing KS.*add 'stock: unknown'"),
        ("version: 1", "version: 2", "line 1: .*version 2.*upgrade"),
        ("version: 1", "open space: true", "line 1: .* seems to set a rule option"),
        ("version: 1", "rules: {]", "line 1: this is not a record of rules"),
        ("version: 1", "deal: 0", "line 1: a deal must be"),
        ("mount_olympus", "klondike", "line 2: unknown game 'klondike'"),
        ("game: mount_olympus\n", "", "does not name its game"),
        ("mount_olympus", "castle_mount", "line 3: castle_mount has no open_spaces option"),
        ("split_runs: false", "split_runs: maybe", "line 4: write true or false"),
    ],
)
def test_an_impossible_position_names_the_line_and_the_cause(endgame, old, new, message):
    with pytest.raises(InputError, match=message):
        Game.from_text(endgame.to_text().replace(old, new))


def test_a_fourth_copy_and_a_missing_card_are_found_without_a_foundations_line():
    text = without(Game("castle_mount", 1).to_text(), "foundations")
    with pytest.raises(InputError, match=r"line \d+: a fourth 7S"):
        Game.from_text(text.replace("1: 3D", "1: 7S", 1))
    with pytest.raises(InputError, match="missing 3D: "):
        Game.from_text(text.replace("1: 3D", "1:", 1))


def written(rules, piles, stock=()):
    lines = [" ".join(map(str, pile)) or "-" for pile in piles]
    return "\n".join([f"game: {rules.name}", *lines, "stock: " + " ".join(map(str, stock))])


def test_a_pile_is_refused_exactly_when_it_could_outgrow_the_engine():
    def with_king_at(height):
        rest = sorted(CASTLE_MOUNT.faces * 3)
        tall = [*rest[: height - 1], rest.pop()]
        return written(CASTLE_MOUNT, [tall, *(rest[height - 1 + n :: 11] for n in range(11))])

    assert len(Game.from_text(with_king_at(12)).tableau[0]) == 12
    with pytest.raises(InputError, match="line 2: pile 1 is too tall"):
        Game.from_text(with_king_at(13))


def test_deals_still_to_come_count_towards_the_height_of_a_pile():
    cards = sorted(MOUNT_OLYMPUS.faces * 2, reverse=True)
    piles = [cards[:2], *([card] for card in cards[2:10])]
    with pytest.raises(InputError, match=r"pile 1 is too tall.*while the stock has 78"):
        Game.from_text(written(MOUNT_OLYMPUS, piles, cards[10:]))
    with pytest.raises(InputError, match="a stock of 88 cards, but Mount Olympus starts with 79"):
        Game.from_text(written(MOUNT_OLYMPUS, [[]] * 9, cards))


@pytest.mark.parametrize("stock", ["unknown", "?", "{} cards"])
def test_a_stock_of_unknown_order_is_made_up_with_a_warning(stock, tmp_path):
    *_, game = played(MOUNT_OLYMPUS, 3, 8)
    text = without(game.to_text(), "stock") + "stock: " + stock.format(len(game.stock))
    with pytest.warns(UserWarning, match="made up"):
        guessed = Game.from_text(text)
    assert (guessed.tableau, sorted(guessed.stock)) == (game.tableau, sorted(game.stock))
    assert guessed.deal is None
    (tmp_path / "table.txt").write_text(text)
    again, caveat = read_game(tmp_path / "table.txt")
    assert again.stock == guessed.stock
    assert "only for that order" in caveat


def with_unknown_stock(game):
    return without(game.to_text(), "stock") + "stock: unknown"


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, OTHER_OPTIONS, SMALL])
def test_a_true_position_is_never_said_to_lack_a_card_and_its_stock_is_counted(rules):
    for deal in range(1, 9):
        for game in played(rules, deal, 25):
            caveat = parse_position(with_unknown_stock(game)).caveat
            assert not game.stock or f"should hold {len(game.stock)} card" in caveat


def test_a_forgotten_card_is_caught_if_the_piles_show_too_many_deals_for_it():
    game = Game("mount_olympus", 1)
    game.play("deal")
    text = with_unknown_stock(game).replace(f" {game.tableau[8][-1]}\nstock", "\nstock")
    with pytest.raises(InputError, match=r"line 16: a card is missing.*71 cards.*at most 70"):
        Game.from_text(text)


def test_a_stock_of_unknown_order_needs_the_foundations(endgame):
    with pytest.raises(InputError, match="top card of each foundation"):
        Game.from_text(without(endgame.to_text(), "stock", "foundations") + "stock: unknown")


def test_any_damage_gives_a_message_or_a_position_that_can_be_played():
    rng = random.Random(0)
    text = Game("mount_olympus", 1).to_text()
    accepted = 0
    for _ in range(500):
        at = rng.randrange(len(text))
        damaged = text[:at] + rng.choice("0179TKSH:*-\n {\0é") + text[at + rng.randrange(4) :]
        try:
            game = Game.from_text(damaged)
        except InputError as error:
            assert "\n" not in str(error)
        else:
            accepted += 1
            assert game.cards_up + sum(map(len, game.tableau)) + len(game.stock) == 88
    assert 0 < accepted < 250


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" " * 100_001, "too large for a position: the limit is 100,000 bytes"),
        ("game: castle_mount".encode("utf-16"), "pile 1 of 12 is missing"),
        (b"", "does not name its game"),
        (None, "cannot read"),
    ],
    ids=["large", "utf-16", "empty", "absent"],
)
def test_a_bad_file_is_named(content, message, tmp_path):
    path = tmp_path / "mine.txt"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        read_position(path)
    assert "mine.txt" in str(refusal.value)


@pytest.mark.parametrize(
    "title", ["Mount Olympus (open_spaces=True)", "mount olympus, open spaces: yes"]
)
def test_an_option_in_the_title_is_used(title):
    text = without(Game(MOUNT_OLYMPUS, 1).to_text(), "game", "open", "split", "deal")
    assert Game.from_text(f"{title}\n{text}").rules.open_spaces


@pytest.mark.parametrize(
    "title",
    [
        "Mount Olympus (open_space=True)",
        "no_split_runs: true",
        "--no-split-runs=true",
        "Mount Olympus (open_spaces=True, no_split_runs=True)",
        "Mount Olympus, without open spaces: yes",
        "Mount Olympus, split_runs != true",
        "Mount Olympus, split runs: no idea",
    ],
)
def test_an_option_that_is_mistyped_or_has_words_round_it_is_refused(title):
    text = without(Game(MOUNT_OLYMPUS, 1).to_text(), "open", "split", "deal")
    with pytest.raises(InputError, match=r"line 1: .* seems to set a rule option"):
        Game.from_text(f"{title}\n{text}")
