"""Games that PySolFC's own classes played: a check against a program that we did not write."""

import gzip
import json
from pathlib import Path

import pytest

import plain_model
from solitaire_envs import Game, Move

FOLDER = Path(__file__).parents[3] / "shared" / "reference-games"

pytestmark = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="no ../shared/reference-games: they are not part of the repository"
)


def reference_games(name):
    with gzip.open(FOLDER / f"{name}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def pile_texts(game):
    return [" ".join(map(str, pile)) for pile in game.tableau]


def legal_texts(game):
    return sorted(map(str, game.legal_moves()))


@pytest.mark.parametrize(("name", "count"), [("mount_olympus", 62), ("castle_mount", 66)])
def test_every_layout_legal_list_and_position_agrees(name, count):
    records = reference_games(name)
    assert len(records) == count
    for record in records:
        game = Game(name, record["pysol_deal"], open_spaces=True)
        assert pile_texts(game) == record["tableau"]
        assert " ".join(map(str, game.stock)) == record["stock"]
        for step in record["steps"]:
            assert legal_texts(game) == step["legal"]
            game.play(step["move"])
            assert "|".join(pile_texts(game)) == step["tableau"]
        assert legal_texts(game) == record["final_legal"]
        assert game.won == (record["outcome"] == "won")


def test_the_default_rules_only_lose_the_moves_to_an_empty_pile():
    games_that_differ = 0
    for record in reference_games("mount_olympus"):
        game = Game("mount_olympus", record["pysol_deal"])
        for step in record["steps"]:
            spaces = [pile for pile, cards in enumerate(game.tableau) if not cards]
            expected = [move for move in step["legal"] if Move.from_text(move).target not in spaces]
            assert legal_texts(game) == expected
            if step["move"] not in expected:
                games_that_differ += 1
                break
            game.play(step["move"])
    assert games_that_differ > 0


@pytest.mark.parametrize("name", ["mount_olympus", "castle_mount"])
def test_the_plain_model_agrees_too(name):
    rules = Game(name, 1, open_spaces=True).rules
    for record in reference_games(name)[::4]:
        table = plain_model.deal(rules, record["pysol_deal"])
        for step in record["steps"]:
            assert sorted(plain_model.legal_moves(rules, table)) == step["legal"]
            table = plain_model.play(rules, table, step["move"])
        assert table.won == (record["outcome"] == "won")
