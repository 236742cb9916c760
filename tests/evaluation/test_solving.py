import shutil
from pathlib import Path

import numpy as np
import pytest

from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.reports.verdicts import describe_deals
from solitaire_agents.evaluation.solving import solve_deals
from solitaire_agents.evaluation.statistics import wilson_interval
from solitaire_agents.search.solver import solve
from solitaire_agents.storage.games import start_of
from solitaire_envs import Game
from solitaire_envs.rules.verdicts import KnownVerdict
from solitaire_envs.text.deals import list_deals
from solitaire_envs.text.saved_games import read_games
from toys import SMALL, lines_of

FIXTURE = Path(__file__).parents[1] / "fixtures" / "solved-v1.jsonl"
OUT = Path("solved.jsonl")


def replays_to_a_win(game, moves):
    for move in moves:
        game.play(move)
    return game.won


def test_the_file_holds_the_solvers_verdicts_and_names_the_deals_it_won():
    verdicts = solve_deals(SMALL, "1-40", out=OUT)
    expected = {deal: solve(Game(SMALL, deal)).verdict for deal in range(1, 41)}
    assert set(expected.values()) == {"won", "lost"}
    assert {deal: known.verdict for deal, known in verdicts.items()} == expected
    assert {line["deal"]: line["verdict"] for line in lines_of(OUT)} == expected
    assert list_deals(OUT, SMALL) == [deal for deal in expected if expected[deal] == "won"]


def test_a_cut_off_file_resumes_with_nothing_lost_or_repeated():
    whole = solve_deals(SMALL, "1-10", out=OUT)
    kept = b"".join(OUT.read_bytes().splitlines(keepends=True)[:4])
    OUT.write_bytes(OUT.read_bytes()[: len(kept) + 30])
    assert solve_deals(SMALL, "1-10", out=OUT, resume=True) == whole
    assert OUT.read_bytes().startswith(kept)
    assert [line["deal"] for line in lines_of(OUT)] == list(range(1, 11))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--deals 1-2", "already holds work"),
        ("--deals 1-2 --resume --seconds 3", "begun with --seconds 10.0, not 3.0"),
        ("--deals 2-3 --resume", "other deals, such as 1"),
        ("--deals 1-2 --resume --game castle_mount", "other rules"),
    ],
)
def test_other_work_is_refused_and_nothing_is_lost(flags, message, refusal):
    shutil.copy(FIXTURE, OUT)
    assert message in refusal(f"solve --out {OUT} {flags}")
    assert OUT.read_bytes() == FIXTURE.read_bytes()


@pytest.mark.parametrize(
    "content",
    [b"my notes, with no newline", FIXTURE.read_bytes().replace(b"\n", b"\r")],
    ids=["notes", "cr"],
)
def test_a_resume_leaves_a_file_that_it_cannot_read_alone(content, refusal):
    OUT.write_bytes(content)
    assert "line 1 is damaged" in refusal(f"solve --deals 1-2 --out {OUT} --resume")
    assert OUT.read_bytes() == content


def test_a_file_of_version_1_opens():
    assert [replays_to_a_win(start_of(game)[0], game.moves) for game in read_games(FIXTURE)] == [
        True
    ] * 2


def test_the_summary_counts_unknown_deals_both_ways():
    verdicts = [KnownVerdict(word, 1) for word in ["won"] * 7 + ["lost"] + ["unknown"] * 2]
    summary = describe_deals(SMALL, Ceiling(verdicts))
    low, high = wilson_interval(7, 10).low, wilson_interval(9, 10).high
    assert "70.0% if no unknown deal is, and 90.0% if all are" in summary
    assert f"{low:.1%} to {high:.1%}" in summary


def test_a_limit_gives_unknown_and_only_a_stock_needs_the_label(command):
    olympus = command("solve --deals 1-2 --positions 5 --seconds inf")
    assert "2 unknown" in olympus
    assert "sees the stock" in olympus
    assert "sees the stock" not in command("solve --game castle_mount --deals 1-2 --positions 5")


def test_a_position_is_solved_under_its_own_rules(command, refusal):
    game = Game("mount_olympus", 1, open_spaces=True)
    game.play("deal")
    Path("position.txt").write_text(game.to_text(), encoding="utf-8")
    _, *moves, label = command(f"solve --position position.txt --out {OUT}").splitlines()
    assert replays_to_a_win(game, " ".join(moves).split())
    assert "sees the stock" in label
    [saved] = read_games(OUT)
    assert replays_to_a_win(start_of(saved)[0], saved.moves)
    assert "other rules" in refusal("solve --position position.txt --no-open-spaces")
    assert "other rules" in refusal("solve --position position.txt --game castle_mount")
    assert "already holds work" in refusal(f"solve --position position.txt --out {OUT}")


def test_numpy_numbers_are_as_good_as_plain_ones():
    plain = solve_deals(SMALL, [1, 2], positions=30_000)
    assert solve_deals(SMALL, np.int8([1, 2]), positions=np.int16(30_000), out=OUT) == plain


def test_a_made_up_stock_keeps_its_warning_when_the_solution_is_replayed(command):
    text = Game("mount_olympus", 1).to_text().partition("stock")[0] + "stock: unknown"
    Path("table.txt").write_text(text)
    command(f"solve --position table.txt --out {OUT}")
    command(f"replay {OUT} --out game.txt")
    assert "made up" in Path("game.txt").read_text()
