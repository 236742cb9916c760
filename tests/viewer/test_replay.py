import numpy as np
import pytest
from PIL import Image, ImageSequence

from solitaire_agents.cli import main
from solitaire_agents.storage.games import start_of
from solitaire_agents.viewer.frames import frames
from solitaire_envs.drawing.table import as_image
from solitaire_envs.game.game import view_of
from solitaire_envs.text.saved_games import read_games


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    out = tmp_path_factory.mktemp("replay") / "results"
    agents = ["--agents", "random", "heuristic"]
    assert main(["evaluate", *agents, "--deals", "1-12", "--out", str(out)]) == 0
    return out


def test_text_shows_every_move_of_the_game_that_was_asked_for(results, capsys):
    [saved] = [game for game in read_games(results) if (game.agent, game.deal) == ("heuristic", 7)]
    assert main(["replay", str(results), "--agent", "heuristic", "--deal", "7"]) == 0
    text = capsys.readouterr().out
    game = start_of(saved)[0]
    for number, move in enumerate(saved.moves, 1):
        game.play(move)
        assert f"heuristic, deal 7, move {number}: {move}" in text
    assert text.endswith(f"{game}\n")


@pytest.mark.parametrize(("flag", "is_won"), [("--won", True), ("--no-won", False)])
def test_a_win_or_a_loss_can_be_asked_for(results, tmp_path, flag, is_won):
    out = tmp_path / "new" / "game.txt"
    assert main(["replay", str(results), "--agent", "heuristic", flag, "--out", str(out)]) == 0
    assert ("Mount Olympus: won" in out.read_text()) == is_won


def test_a_solver_file_says_that_the_solver_sees_the_stock(endgame_file, tmp_path, capsys):
    solved = str(tmp_path / "solved.jsonl")
    assert main(["solve", "--position", str(endgame_file), "--out", solved]) == 0
    assert main(["replay", solved]) == 0
    text = capsys.readouterr().out
    assert "solver (sees the stock), move 12" in text
    assert "Mount Olympus: won" in text


def test_each_frame_of_a_gif_is_the_table_after_that_move(thrown_game_file, tmp_path):
    out = tmp_path / "game.gif"
    flags = ["--out", str(out), "--seconds-per-move", "0.1"]
    assert main(["replay", str(thrown_game_file), *flags]) == 0
    [saved] = read_games(thrown_game_file)
    durations = []
    with Image.open(out) as gif:
        assert gif.info["loop"] == 0
        for shown, frame in zip(ImageSequence.Iterator(gif), frames(saved), strict=True):
            drawn = as_image(
                view_of(frame.game), caption=frame.caption, last_move=frame.move, tallest=3
            )
            error = np.abs(np.asarray(shown.convert("RGB"), np.int16) - np.asarray(drawn))
            assert error.max() < 64  # What the palette rounds away.
            durations.append(shown.info["duration"])
    assert durations == [2100, 100, 100, 100, 2100]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--agent", "ppo"], "no games by 'ppo', only by random, heuristic"),
        (["--deal", "99"], "has no game on deal 99"),
        (["--out", "game.mp4"], "must end in .gif or .txt"),
        (["--seconds-per-move", "nan"], "must be from"),
    ],
)
def test_bad_flags_get_one_line(results, capsys, flags, message):
    assert main(["replay", str(results), *flags]) == 2
    assert message in capsys.readouterr().err


def test_an_existing_file_is_kept(results, tmp_path, capsys):
    out = tmp_path / "game.txt"
    out.write_text("mine")
    assert main(["replay", str(results), "--out", str(out)]) == 2
    assert "already holds work" in capsys.readouterr().err
    assert out.read_text() == "mine"


def test_an_illegal_move_in_a_file_is_named(thrown_game_file, capsys):
    thrown_game_file.write_text(thrown_game_file.read_text().replace('"3>f"', '"1>2"'))
    assert main(["replay", str(thrown_game_file)]) == 2
    assert "1>2 is not a legal move" in capsys.readouterr().err
