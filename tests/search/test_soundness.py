"""The solver's verdicts, against a search that tries everything."""

import dataclasses

import pytest

import plain_model
from small_games import SMALL_GAMES, can_be_won, goes_up
from solitaire_agents import solve
from solitaire_agents.hand_made.costs import weights_for
from solitaire_agents.search.best_first import Search
from solitaire_envs import Game

DEALS = range(1, 301)
LARGEST = ("castle, a stock", "castle, closed spaces")


def disagreements(rules, is_winnable):
    return (deal for deal in DEALS if is_winnable(deal) != can_be_won(rules, deal))


@pytest.mark.parametrize(
    "rules",
    [
        pytest.param(rules, id=name, marks=[pytest.mark.slow] if name in LARGEST else [])
        for name, rules in SMALL_GAMES.items()
    ],
)
def test_every_verdict_is_true_and_every_win_replays(rules):
    verdicts = set()

    def solver_wins(deal):
        solution = solve(Game(rules, deal), seconds=None, positions=30_000)
        verdicts.add(solution.verdict)
        table = plain_model.deal(rules, deal)
        for move in map(str, solution.moves):
            assert move in plain_model.legal_moves(rules, table)
            table = plain_model.play(rules, table, move)
        assert table.won == (solution.verdict == "won")
        return table.won

    assert list(disagreements(rules, solver_wins)) == []
    assert verdicts == {"won", "lost"}


@pytest.mark.parametrize("name", ["castle", "olympus"])
def test_these_games_catch_an_unsound_rule(name):
    rules = SMALL_GAMES[name]

    def always_to_a_foundation(moves):
        return [move for move in moves if goes_up(move)][:1] or moves

    assert any(disagreements(rules, lambda deal: can_be_won(rules, deal, always_to_a_foundation)))


def exhausted_search(skips_idle_splits=False):
    rules = dataclasses.replace(SMALL_GAMES["castle"], lowest_rank=7, dealt=6)
    for deal in DEALS:
        weights = weights_for(rules)
        search = Search(Game(rules, deal), 5000, weights, skips_idle_splits=skips_idle_splits)
        search.run()
        has_skipped = search._state["has_skipped"]
        if search.is_exhausted and search.positions > 10 and has_skipped == skips_idle_splits:
            return search
    raise AssertionError("no deal is lost")


def test_a_search_that_skipped_moves_proves_nothing():
    assert not exhausted_search(skips_idle_splits=True).proves_loss(bool)


def test_two_positions_that_shared_a_key_would_spoil_the_proof():
    search = exhausted_search()
    assert search.proves_loss(bool)
    slots = search._tree.slots
    slots["node_after"][slots["node_after"] == search.positions] = 1
    assert not search.proves_loss(bool)
