"""The relaxation's proofs, against a search that tries everything."""

import dataclasses

import pytest

from small_games import SMALL_GAMES, can_be_won
from solitaire_agents import solve
from solitaire_agents.hand_made.costs import weights_for
from solitaire_agents.hand_made.relaxation import is_first_lost, new_relaxation
from solitaire_agents.search.best_first import Search
from solitaire_envs import CASTLE_MOUNT, Game, Rules
from solitaire_envs.engine.records import rules_array
from solitaire_envs.game.game import position_of

CASTLE = SMALL_GAMES["castle"]
GAMES = {
    "castle": CASTLE,
    "three decks": Rules(name="small", decks=3, piles=3, dealt=6, suits=2, lowest_rank=10),
    "long runs": Rules(name="small", decks=2, piles=3, dealt=4, suits=1, lowest_rank=7),
    "whole runs": SMALL_GAMES["castle, whole runs"],
    "single cards": SMALL_GAMES["castle, single cards"],
    "in suit": dataclasses.replace(CASTLE, build_in_suit=True),
    "by twos": dataclasses.replace(CASTLE, step=2, lowest_rank=8),
    "closed spaces": dataclasses.replace(SMALL_GAMES["olympus"], dealt=4, lowest_rank=6),
}
DEALS = range(1, 401)
STATES = 5000


def is_proved_lost(game, as_rules=None):
    rules = rules_array(as_rules or game.rules)
    return is_first_lost(rules, position_of(game), new_relaxation(STATES), STATES)


@pytest.mark.parametrize("rules", GAMES.values(), ids=GAMES)
def test_no_deal_that_it_proves_lost_can_be_won(rules):
    lost = [deal for deal in DEALS if is_proved_lost(Game(rules, deal))]
    assert len(lost) >= 10
    assert [deal for deal in lost if can_be_won(rules, deal)] == []


def test_these_games_catch_a_relaxation_that_forgets_runs():
    rules = GAMES["long runs"]
    flawed = dataclasses.replace(rules, move_runs=False)
    lost = (deal for deal in range(1, 3000) if is_proved_lost(Game(rules, deal), flawed))
    assert any(can_be_won(rules, deal) for deal in lost)


@pytest.mark.parametrize("name", ["castle", "three decks", "long runs", "in suit"])
@pytest.mark.parametrize("memory", [2000, 20_000])
def test_pruning_inside_the_search_changes_no_verdict(name, memory):
    rules, spared = GAMES[name], 0
    for deal in DEALS:
        game, weights = Game(rules, deal), weights_for(rules)
        plain = Search(game, 5000, weights)
        pruned = Search(game, 5000, weights, relaxation=new_relaxation(memory))
        plain.run()
        pruned.run()
        assert (pruned.has_won, pruned.proves_loss(bool)) == (plain.has_won, not plain.has_won)
        spared += plain.positions - pruned.positions
    assert spared > 0


def test_no_position_on_a_real_winning_line_is_proved_lost():
    for deal in (1, 2, 3):
        game = Game(CASTLE_MOUNT, deal)
        for move in solve(game, seconds=None).moves:
            assert not is_proved_lost(game)
            game.play(move)
        assert game.won


def test_it_proves_nothing_while_there_is_a_stock():
    rules = dataclasses.replace(GAMES["long runs"], dealt=3)
    assert rules.stock
    assert not any(is_proved_lost(Game(rules, deal)) for deal in DEALS)


def test_the_solver_gives_up_at_once_on_a_proved_loss():
    games = (Game(CASTLE_MOUNT, deal) for deal in range(1, 100))
    solution = solve(next(filter(is_proved_lost, games)))
    assert (solution.verdict, solution.positions) == ("lost", 0)
