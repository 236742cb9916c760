"""Points of the rules that random play seldom reaches, and what `Game` promises about them."""

import dataclasses
import itertools

import numpy as np
import pytest

from env_support import RULE_SETS, both_observations, cards, every_rule_set, position, random_action
from solitaire_envs import Game, Move, Rules, register_game
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.errors import InputError

OLYMPUS, CASTLE = RULE_SETS["olympus"], RULE_SETS["castle"]


def legal(game):
    return sorted(map(str, game.legal_moves()))


def play_in_env(game, moves, observation):
    env = SolitaireEnv(game.rules, observation=observation, illegal_action="raise")
    env.reset(options={"game": game})
    for move in moves:
        seen, *_ = env.step(env.game.move_to_action(move))
        assert seen in env.observation_space
    return env.game


def test_a_game_is_not_stuck_while_part_of_a_run_can_move():
    piles = "5S 5S 7S JS 9S 7S | KS KS 9S JS"
    assert legal(position(OLYMPUS, piles)) == ["1>2x2"]
    _, info = SolitaireEnv(OLYMPUS).reset(options={"game": position(OLYMPUS, piles)})
    assert info["end"] == ""
    strict = RULE_SETS["olympus-whole-runs"]
    _, info = SolitaireEnv(strict).reset(options={"game": position(strict, piles)})
    assert info["end"] == "stuck"


def test_mixed_suits_never_move_together():
    game = position(CASTLE, "KS QH JH | KH")
    assert {move.count for move in game.legal_moves() if move.source == 0} == {1, 2}


def test_game_allows_any_empty_pile_and_the_action_means_the_leftmost():
    game = position(CASTLE, "QS KS")
    assert str(game.action_to_move(game.move_to_action("1>9"))) == "1>2"
    game.play("1>9")
    assert game.tableau[8] == cards("KS")


@both_observations
def test_mount_olympus_holds_a_pile_of_58(observation):
    odd = [[rank + suit for rank in "KJ9753"] for suit in "CSHDCSHD"]
    even = [[rank + suit for rank in "QT864"] for suit in "CSHDCSHD"]
    spare = (card for chain in even[2:] for card in chain)

    def spares(count):
        return [next(spare) for _ in range(count)]

    piles = odd[0] + spares(3)
    stock = spares(5)
    for chain in odd[1:]:
        stock += chain + spares(3)
    stock += even[0] + spares(1) + even[1][2:] + even[1][:2]
    gather = ["2>1", "3>1", "4>1", "5>1", "6>1"]
    moves = [*gather, "deal"] * 8 + [*gather[:4], "deal", "2>1", "7>1", "8>1", "9>1"]
    game = play_in_env(position(OLYMPUS, "|".join(piles), " ".join(stock)), moves, observation)
    assert game.tableau[0] == cards(" ".join(itertools.chain(*odd, *even[:2])))
    assert len(game.tableau[0]) == 58


@both_observations
def test_castle_mount_holds_a_pile_of_23(observation):
    build = [f"{rank}S" for rank in "QJT98765432"]
    first = " ".join(f"{rank}H" for rank in "23456789TJQK")
    start = position(CASTLE, "|".join([first, f"KS {build[0]}", *build[1:]]))
    game = play_in_env(start, [f"{pile}>1" for pile in range(2, 13)], observation)
    assert game.tableau[0] == cards(" ".join([first, *build]))


def test_a_position_may_have_over_400_moves():
    runs = [" ".join(rank + suit for rank in "KQJT98765432") for suit in "CSHDCS"]
    assert len(position(CASTLE, "|".join(runs)).legal_moves()) == 6 * 12 * 6 + 6


@every_rule_set
@both_observations
def test_no_observation_or_mask_changes_when_the_stock_is_reshuffled(rules, observation):
    rng = np.random.default_rng(0)
    env, first, second = (SolitaireEnv(rules, observation=observation) for _ in range(3))
    _, info = env.reset(seed=0)
    for _ in range(40):
        seen, seen_info = first.reset(options={"game": env.game})
        other, other_info = second.reset(options={"game": env.game.determinize(rng)})
        assert np.array_equal(seen, other)
        assert np.array_equal(seen_info["action_mask"], other_info["action_mask"])
        assert len(env.game.stock) < 10 or first.game.stock != second.game.stock
        info = env.step(random_action(info, rng))[-1]


def test_determinize_leaves_no_trace_of_the_true_order():
    game = Game("mount_olympus", 5)
    other = game.determinize(np.random.default_rng(1))
    guesses = [each.determinize(np.random.default_rng(2)) for each in (game, other)]
    assert guesses[0].to_text() == guesses[1].to_text()
    assert guesses[0].deal is None
    assert sorted(guesses[0].stock) == sorted(game.stock)


def test_a_key_ignores_the_order_of_piles_only_without_a_stock():
    assert position(OLYMPUS, "KS | QH").key() == position(OLYMPUS, "QH | KS").key()
    assert position(OLYMPUS, "KS | QH", "KD").key() != position(OLYMPUS, "QH | KS", "KD").key()


def test_a_copy_is_independent():
    game = Game("mount_olympus", 1)
    game.copy().play("deal")
    assert game.key() == Game("mount_olympus", 1).key()


@pytest.mark.parametrize(
    "move", ["1>1", "1>13", "99>f", "1>2x9", "deal", "", "one", 3, Move(-5, 2)]
)
def test_an_illegal_move_changes_nothing(move):
    game = Game("castle_mount", 1)
    with pytest.raises(ValueError, match="not a"):
        game.play(move)
    assert game.key() == Game("castle_mount", 1).key()


@pytest.mark.parametrize("deal", [0, -1, 10**20, 1.0, "7", True, None])
def test_a_bad_deal_is_refused(deal):
    with pytest.raises(InputError, match="a deal must be a whole number"):
        Game("castle_mount", deal)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "Two Words"}, "name"),
        ({"decks": 5}, "decks"),
        ({"piles": 14}, "piles"),
        ({"dealt": 13}, "dealt"),
        ({"dealt": 1}, "stock"),
        ({"dealt": 5}, "a pile could reach"),
        ({"move_runs": "no"}, "move_runs"),
        ({"options": ("decks",)}, "options"),
    ],
)
def test_a_record_that_the_engine_cannot_hold_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        dataclasses.replace(CASTLE, **change)


def test_a_name_cannot_be_taken_from_another_game():
    with pytest.raises(InputError, match="already named"):
        register_game(Rules(name="castle_mount", decks=1, piles=8, dealt=6))
