import gc
import json
import tracemalloc
from pathlib import Path

import pytest

from solitaire_agents import compare, evaluate
from solitaire_agents.evaluation import protocol
from solitaire_agents.players.own import AgentError
from solitaire_envs.errors import InputError
from toys import SMALL, Batched, Interrupted, climber, faulty, games_of, wanderer

pytestmark = pytest.mark.usefixtures("without_charts")
OUT = Path("out")
GAMES = OUT / "games.jsonl"


def test_a_resume_after_ctrl_c_loses_no_game_and_repeats_none():
    evaluate(SMALL, {"mine": Interrupted()}, "1-30", out="whole")
    agent = Interrupted(after_games=11)
    with pytest.raises(KeyboardInterrupt):
        evaluate(SMALL, {"mine": agent}, "1-30", out=OUT)
    assert len(games_of(OUT)) == 11
    assert not json.loads((OUT / "summary.json").read_text())["finished"]
    so_far = compare([OUT])
    assert so_far.deals == list(range(1, 12))
    assert "unfinished, at 11 of 30 games" in str(so_far)

    results = evaluate(SMALL, {"mine": agent}, "1-30", out=OUT, resume=True)
    assert agent.games == 30
    assert games_of(OUT) == games_of(Path("whole"))
    assert results["mine"].won.tolist() == compare("whole")["mine"].won.tolist()


def test_a_file_cut_at_any_byte_resumes_to_the_same_games(monkeypatch):
    monkeypatch.setattr(protocol, "BATCH_DEALS", 4)
    agents = [Batched(), wanderer]
    evaluate(SMALL, agents, "1-6", out=OUT)
    whole, games = GAMES.read_bytes(), games_of(OUT)
    line_end = whole.index(b"\n")
    for cut in [0, 3, line_end, line_end + 1, *range(line_end + 50, len(whole), len(whole) // 9)]:
        GAMES.write_bytes(whole[:cut])
        evaluate(SMALL, agents, "1-6", out=OUT, resume=True)
        assert games_of(OUT) == games


def test_a_resume_may_add_an_agent():
    evaluate(SMALL, [wanderer], "1-5", out=OUT)
    before = GAMES.read_bytes()
    evaluate(SMALL, [climber, wanderer], "1-5", out=OUT, resume=True)
    assert GAMES.read_bytes().startswith(before)
    assert list(compare(OUT)) == ["climber", "wanderer"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"resume": False}, "already holds work"),
        ({"deals": "1-4"}, "other deals"),
        ({"seed": 1}, "seed 0, not 1"),
        ({"open_spaces": True}, "other rules"),
        ({"agents": ["heuristic"]}, "begun with the agent random"),
        ({"agents": {"random": "heuristic"}}, "random has changed"),
    ],
)
def test_other_work_is_refused_and_nothing_is_lost(change, message):
    arguments = {"game": "mount_olympus", "agents": ["random"], "deals": "1-3", "resume": True}
    evaluate(**arguments, out=OUT)
    before = {file: file.read_bytes() for file in OUT.iterdir()}
    with pytest.raises(InputError, match=message):
        evaluate(**arguments | change, out=OUT)
    assert {file: file.read_bytes() for file in OUT.iterdir()} == before


def test_a_failure_before_the_first_game_leaves_no_folder():
    with pytest.raises(AgentError):
        evaluate(SMALL, [faulty], "1-5", out=OUT)
    assert not OUT.exists()


@pytest.mark.parametrize("damage", [lambda line: bytes(len(line)), lambda line: line[:30]])
def test_a_torn_line_or_nul_bytes_cost_only_their_games(damage):
    evaluate(SMALL, [wanderer], "1-6", out=OUT)
    games, lines = games_of(OUT), GAMES.read_bytes().split(b"\n")
    GAMES.write_bytes(b"\n".join([*lines[:2], damage(lines[2]), *lines[3:]]))
    evaluate(SMALL, [wanderer], "1-6", out=OUT, resume=True)
    assert games_of(OUT) == games


@pytest.mark.slow
def test_no_moves_are_kept_in_memory():
    in_use = []

    class Measuring(Interrupted):
        def reset(self):
            super().reset()
            if self.games in (10, 80):
                gc.collect()
                in_use.append(tracemalloc.get_traced_memory()[0])

    evaluate("castle_mount", [wanderer], "1-80")  # Fills the caches.
    tracemalloc.start()
    try:
        score = evaluate("castle_mount", [Measuring], "1-80", out=OUT, progress=False)["Measuring"]
    finally:
        tracemalloc.stop()
    moves_between = score.outcomes["moves"][9:79].sum()
    bytes_for_a_reference = 8
    assert in_use[1] - in_use[0] < moves_between * bytes_for_a_reference * 0.9
