import math
import tracemalloc

import pytest

from solitaire_agents import solve
from solitaire_agents.hand_made.costs import weights_for
from solitaire_agents.search.best_first import Search
from solitaire_agents.search.shortening import shorten
from solitaire_envs import Game
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS
from solitaire_envs.rules.verdicts import known_verdicts
from solitaire_envs.text.deals import list_deals

RULES = [
    CASTLE_MOUNT,
    *(
        MOUNT_OLYMPUS.with_options(open_spaces=open_spaces, split_runs=split_runs)
        for open_spaces in (False, True)
        for split_runs in (False, True)
    ),
]


def end_in_env(game, moves):
    env = SolitaireEnv(game.rules, illegal_action="raise")
    _, info = env.reset(options={"game": game})
    for move in moves:
        assert info["end"] == ""
        assert env.game.action_to_move(env.game.move_to_action(move)) == move
        info = env.step(env.game.move_to_action(move))[-1]
    return info["end"]


def hardest_deal():
    verdicts = known_verdicts(CASTLE_MOUNT)
    return Game(CASTLE_MOUNT, max(verdicts, key=lambda deal: verdicts[deal].positions))


@pytest.mark.parametrize("rules", RULES)
def test_a_win_replays_through_the_env_from_the_start_or_the_middle(rules):
    game = Game(rules, 1)
    before = game.key()
    moves = solve(game, seconds=None).moves
    assert game.key() == before
    assert end_in_env(game, moves) == "won"
    for move in moves[:40]:
        game.play(move)
    assert end_in_env(game, solve(game, seconds=None).moves) == "won"


def test_a_won_game_needs_no_moves_and_a_stuck_one_is_lost():
    game = Game(MOUNT_OLYMPUS, 1)
    for move in solve(game).moves:
        game.play(move)
    assert (solve(game).verdict, solve(game).moves) == ("won", [])
    assert solve(Game(CASTLE_MOUNT, 860)).verdict == "lost"


def test_shortening_drops_moves_and_still_wins():
    game = Game(CASTLE_MOUNT, 1)
    search = Search(game, 1_000_000, weights_for(CASTLE_MOUNT))
    search.run()
    line = search.winning_line()
    shorter = shorten(game, line)
    assert len(shorter) < len(line)
    assert end_in_env(game, shorter) == "won"


@pytest.mark.parametrize("limit", [{"positions": 1}, {"positions": 2000}, {"seconds": 0.001}])
def test_reaching_a_limit_gives_unknown(limit):
    solution = solve(hardest_deal(), **limit)
    assert (solution.verdict, solution.moves) == ("unknown", [])
    assert solution.positions < limit.get("positions", 100_000) + CASTLE_MOUNT.actions


def test_the_memory_limit_holds_and_gives_unknown():
    solve(Game(CASTLE_MOUNT, 860))
    tracemalloc.start()
    solution = solve(hardest_deal(), seconds=None, memory_gb=0.5)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert solution.verdict == "unknown"
    assert 0.05e9 < peak < 0.11e9  # The rest of the limit is kept for the interpreter.


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ({"seconds": -1}, "seconds"),
        ({"seconds": math.nan}, "seconds"),
        ({"positions": 0}, "positions"),
        ({"memory_gb": 0.01}, "memory"),
    ],
)
def test_a_bad_limit_is_named(limit, cause):
    with pytest.raises(ValueError, match=cause):
        solve(Game(CASTLE_MOUNT, 1), **limit)


@pytest.mark.parametrize("rules", [CASTLE_MOUNT, MOUNT_OLYMPUS])
def test_the_shipped_verdicts_are_the_ones_that_the_solver_gives_now(rules):
    verdicts = known_verdicts(rules)
    assert list(verdicts) == [*NAMED_SETS["test"], *NAMED_SETS["validation"][:1000]]
    restarted = next(deal for deal in verdicts if 110_000 < verdicts[deal].positions < 200_000)
    easy = [deal for deal, known in verdicts.items() if known.positions < 20_000][:3]
    for deal in [restarted, *easy]:
        solution = solve(Game(rules, deal), seconds=None)
        assert (solution.verdict, solution.positions) == verdicts[deal]


@pytest.mark.parametrize("rules", [CASTLE_MOUNT, MOUNT_OLYMPUS])
def test_test_winnable_is_the_test_deals_that_were_won(rules):
    verdicts = known_verdicts(rules)
    won = [deal for deal in NAMED_SETS["test"] if verdicts[deal].verdict == "won"]
    assert list_deals("test-winnable", rules) == won
    assert len(won) < len(verdicts)
