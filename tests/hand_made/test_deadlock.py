import dataclasses

import pytest

from small_games import SMALL_GAMES, can_be_won
from solitaire_agents import solve
from solitaire_agents.hand_made.deadlock import can_deadlock, find_deadlocks
from solitaire_agents.search.planning import Planner
from solitaire_envs import Game
from solitaire_envs.game.game import position_of
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS


def is_deadlocked(game):
    return find_deadlocks(game.rules, position_of(game))[0]


def table(*piles):
    lines = [f"{number}: {pile}" for number, pile in enumerate(piles, 1)]
    lines += [f"{number}: -" for number in range(len(piles) + 1, 10)]
    return Game.from_text("\n".join(["game: mount_olympus", *lines]))


def played_down_to(stock_size, deal):
    game, planner = Game(MOUNT_OLYMPUS, deal), Planner(MOUNT_OLYMPUS, 1000)
    while len(game.stock) > stock_size:
        for move in planner.plan(game):
            game.play(move)
    return game


def test_kings_that_cover_each_others_jacks_are_a_deadlock():
    assert is_deadlocked(table("JS KH", "JS KH", "JH KS", "JH KS"))
    assert not is_deadlocked(table("JS KH", "JS KH", "JH KS", "KS JH"))


@pytest.mark.parametrize("order", [1, -1])
def test_the_one_free_foundation_must_go_to_the_right_copy(order):
    # One king of spades can go up. Only the one on the jacks of hearts leads anywhere.
    piles = ["QC KS", "JH JH KS", "JS KH KH"][::order]
    assert not is_deadlocked(table(*piles))


def test_with_no_stock_it_agrees_with_the_solver():
    games = [played_down_to(0, deal) for deal in range(1, 121)]
    verdicts = [solve(game, seconds=None).verdict for game in games]
    assert verdicts == ["lost" if is_deadlocked(game) else "won" for game in games]
    assert 20 < verdicts.count("lost") < 100


def test_with_a_stock_a_deadlock_is_lost_even_to_the_solver():
    games = [played_down_to(12, deal) for deal in range(1, 61)]
    deadlocked = [game for game in games if is_deadlocked(game)]
    assert len(deadlocked) > 5
    assert all(solve(game, positions=20_000).verdict != "won" for game in deadlocked)


@pytest.mark.parametrize("name", ["olympus", "olympus, one chain"])
def test_hardly_any_small_deal_that_starts_deadlocked_can_be_won(name):
    rules = dataclasses.replace(SMALL_GAMES[name], dealt=4)
    deals = [deal for deal in range(1, 301) if is_deadlocked(Game(rules, deal))]
    assert len(deals) > 100
    assert sum(can_be_won(rules, deal) for deal in deals) < 0.02 * len(deals)


def test_it_applies_only_where_its_argument_holds():
    games = [MOUNT_OLYMPUS, MOUNT_OLYMPUS.with_options(open_spaces=True), CASTLE_MOUNT]
    assert [can_deadlock(rules) for rules in games] == [True, False, False]
