"""The example that makes puzzles, run as a user would run it."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

from solitaire_agents import solve
from solitaire_envs import Game

SCRIPT = str(Path(__file__).parents[1] / "examples" / "move_puzzles.py")


@pytest.fixture
def make_puzzles(monkeypatch):
    def make(flags):
        monkeypatch.setattr(sys, "argv", [SCRIPT, *flags.split()])
        runpy.run_path(SCRIPT, run_name="__main__")
        files = Path("puzzles.jsonl"), Path("puzzles-held-out.jsonl")
        return [list(map(json.loads, file.read_text().splitlines())) for file in files]

    return make


def test_a_puzzle_rewards_just_the_moves_after_which_the_solver_wins(make_puzzles):
    puzzles, _ = make_puzzles("--deals 8 --held-out 0 --max-chance 1")
    reward = runpy.run_path(SCRIPT)["keeps_winnable"]
    assert puzzles
    for puzzle in puzzles:
        wins = {}
        for move in re.search("Allowed moves: (.*)", puzzle["prompt"][1]["content"])[1].split(", "):
            game = Game.from_text(puzzle["position"])
            game.play(move)
            wins[move] = solve(game).verdict == "won"
        assert set(wins.values()) == {True, False}
        assert puzzle["winning_moves"] == [move for move in wins if wins[move]]
        assert puzzle["chance"] == sum(wins.values()) / len(wins)
        wins["no idea"] = False
        # As TRL calls it: by keyword, with each column repeated for each completion.
        columns = {name: [value] * len(wins) for name, value in puzzle.items()}
        completions = [[{"role": "assistant", "content": f"\\boxed{{{it}}}"}] for it in wins]
        assert reward(completions=completions, trainer_state=None, **columns) == [*wins.values()]


@pytest.mark.slow
def test_a_guess_earns_a_third_at_most_and_held_out_puzzles_are_of_test_deals(make_puzzles, capsys):
    training, held_out = make_puzzles("--deals 80")
    assert max(puzzle["chance"] for puzzle in training + held_out) <= 1 / 3
    assert min(Game.from_text(puzzle["position"]).deal for puzzle in training) >= 2**32
    assert max(Game.from_text(puzzle["position"]).deal for puzzle in held_out) < 100_080
    assert capsys.readouterr().out.count("random earns 0.33") == 2


def test_a_held_out_position_is_not_trained_on_whatever_the_order_of_its_piles():
    def puzzle(*piles):
        return {"position": "\n".join(["game: castle_mount_tiny", *piles, *"----"])}

    same, other = puzzle("KC", "QS KS"), puzzle("KC", "KS QS")
    assert runpy.run_path(SCRIPT)["unlike"]([puzzle("QS KS", "KC")], [same, other]) == [other]
