import itertools

from solitaire_agents.search.solver import Clock
from solitaire_agents.search.turning_point import TurningPoint, bisect_game, find_turning_point


def bisect_verdicts(verdicts):
    return bisect_game(len(verdicts), lambda moves, _: verdicts[moves], bool)


def test_only_what_was_proved_is_claimed_whichever_verdicts_are_unknown():
    for first_lost in range(7):
        truth = ["won"] * first_lost + ["lost"] * (6 - first_lost)
        for hidden in itertools.product([False, True], repeat=6):
            seen = ["unknown" if hide else true for true, hide in zip(truth, hidden, strict=True)]
            point = bisect_verdicts(seen)
            assert point.last_winnable is None or seen[point.last_winnable] == "won"
            assert point.first_lost is None or seen[point.first_lost] == "lost"
            if not any(hidden) and 0 < first_lost < 6:
                assert point == TurningPoint(first_lost - 1, first_lost)


def test_a_long_game_takes_few_searches():
    asked = []

    def judge(moves, _):
        asked.append(moves)
        return "won" if moves < 77 else "lost"

    assert bisect_game(500, judge, bool) == TurningPoint(76, 77)
    assert len(asked) <= 10


def test_hard_positions_get_a_larger_budget():
    def judge(moves, budget):
        return "unknown" if 30 < moves < 50 and budget < 10**6 else ["won", "lost"][moves > 40]

    assert bisect_game(100, judge, bool) == TurningPoint(40, 41)


def test_searches_that_go_on_from_each_other_do_just_the_work_of_one():
    def work(searches_at_a_time):
        asked, point = [], None

        def judge(moves, budget):
            asked.append((moves, budget))
            is_hard = 30 < moves < 50 and budget < 10**6
            return "unknown" if is_hard else ["won", "lost"][moves > 40]

        for _ in range(50):
            limit = len(asked) + searches_at_a_time
            point = bisect_game(100, judge, lambda limit=limit: len(asked) >= limit, point)
        return asked, point

    assert work(1) == work(1000)


def test_the_move_that_threw_a_game_is_found(endgame):
    positions = [endgame]
    for move in ["9>f", "deal", "3>f"]:
        positions.append(positions[-1].copy())
        positions[-1].play(move)
    assert find_turning_point(positions, Clock()) == TurningPoint(1, 2)
