import csv
import html
import io

import pytest

from evaluation.made_up import results_of, score
from solitaire_agents.evaluation.reports import report
from solitaire_agents.evaluation.reports.conclusions import conclusions


@pytest.mark.parametrize(
    ("wins", "lead"),
    [
        ([3], "The agent a wins 30.0%."),
        ([3, 5], "The agent b is best, at 50.0%."),
        ([5, 5, 1], "The agents a and b share the lead, at 50.0%."),
        ([0, 0], "No agent won a game."),
    ],
)
def test_the_lead(wins, lead):
    assert next(conclusions(results_of(*map(score, "abc", wins)))) == lead


@pytest.mark.parametrize(
    ("verdicts", "gap"),
    [
        (["won"] * 8 + ["lost"] * 2, "80.0%, and a is 30.0 points below it."),
        (["won"] * 8 + ["unknown", "lost"], "80.0% to 90.0%, and a is 30.0 to 40.0 points below"),
        (["won"] * 5 + ["lost"] * 5, "50.0%, and a reaches it."),
    ],
)
def test_the_gap_to_the_ceiling(verdicts, gap):
    results = results_of(score("a", 5), score("b", 1), verdicts=verdicts)
    assert f"The ceiling (solver, sees the stock) is {gap}" in str(results)


def test_a_ceiling_needs_most_deals_tried():
    results = results_of(score("a", 9), verdicts=["won"] * 7)
    assert results.ceiling is None
    assert "the solver has tried only 7 of them" in str(results)
    assert "of winnable" not in str(results)


def test_deals_not_tried_are_told_from_those_left_undecided():
    results = results_of(score("a", 1), verdicts=["won"] * 7 + ["unknown"])
    assert "the solver left 1 undecided and has not tried 2:" in str(results)


@pytest.mark.parametrize(("seeds", "is_too_few"), [(2, True), (5, False)])
def test_a_group_says_what_its_interval_covers_and_what_each_seed_won(seeds, is_too_few):
    names = list("abcde"[:seeds])
    text = str(results_of(*map(score, names, range(1, 6)), mine=names))
    assert "for the mean over seeds, not for one new seed" in text
    assert f"The {seeds} seeds of mine win 10.0%" in text
    assert ("train more seeds" in text) == is_too_few


@pytest.mark.parametrize("groups", [{}, {"sweep": ["a", "b"]}], ids=["alone", "in a group"])
@pytest.mark.parametrize(
    ("state", "meaning"), [("untrained", "equal new ones"), ("unfinished", "its budget")]
)
def test_a_run_that_is_not_what_it_seems_is_marked_everywhere(state, meaning, groups, monkeypatch):
    monkeypatch.setattr(report, "_images", lambda *_: ["", ""])
    results = results_of(score("a", 9, **{state: True}), score("b", 8), score("c", 1), **groups)
    assert f"{state}) is best" in next(conclusions(results))
    [warning] = [it for it in conclusions(results) if meaning in it]
    assert state in warning
    assert warning in str(results)
    assert f"<li>{warning}</li>" in html.unescape(report.as_html(results))
    assert state in results.to_markdown(brief=True)
    assert state in results.to_latex()
    assert next(csv.DictReader(io.StringIO(results.to_csv())))[state] == "True"


def test_results_name_the_learner_the_checkpoint_and_the_game_of_training():
    facts = {"learner": "my_nets:TD", "checkpoint": 4096, "trained_on": "castle_mount_tiny"}
    text = str(results_of(score("a", 1, **facts), score("b", 2, policy="mlp")))
    assert "my_nets:TD  4,096" in text
    assert "trained on castle_mount_tiny" in text
    assert "untrained" not in text


def test_an_agent_that_is_named_untrained_is_not_called_so_twice():
    assert "untrained (untrained)" not in str(results_of(score("untrained", 1, untrained=True)))
