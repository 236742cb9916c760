import itertools

import pytest
from solitaire_agents.viewer.postmortem import explain

from solitaire_agents.search.turning_point import TurningPoint, find_turning_point


def test_only_what_was_proved_is_claimed_whichever_verdicts_are_unknown():
    for first_lost in range(7):
        truth = ["won"] * first_lost + ["lost"] * (6 - first_lost)
        for hidden in itertools.product([False, True], repeat=6):
            seen = ["unknown" if hide else true for true, hide in zip(truth, hidden, strict=True)]
            point = find_turning_point(range(6), seen.__getitem__)
            assert point.last_winnable is None or seen[point.last_winnable] == "won"
            assert point.first_lost is None or seen[point.first_lost] == "lost"
            if not any(hidden) and 0 < first_lost < 6:
                assert point == TurningPoint(first_lost - 1, first_lost)


def test_a_long_game_takes_few_searches():
    asked = []

    def judge(moves):
        asked.append(moves)
        return "won" if moves < 77 else "lost"

    assert find_turning_point(range(500), judge) == TurningPoint(76, 77)
    assert len(asked) <= 10


@pytest.mark.parametrize(
    ("point", "words"),
    [
        (TurningPoint(1, 2), "Move 2 (deal) lost the game"),
        (TurningPoint(None, 0), "could not be won from the start"),
        (TurningPoint(3, None), "winnable to the end"),
        (TurningPoint(0, 3), "It could be won before move 1. It could not be won after move 3."),
        (TurningPoint(None, None), "could not tell"),
    ],
)
def test_the_explanation(point, words):
    assert words in explain(point, ["1>2", "deal", "3>f"])
