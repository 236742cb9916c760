import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from agent_support import checkpoint, flags
from solitaire_agents import TrainOptions, evaluate, train
from solitaire_agents.cli import main, parse
from solitaire_agents.storage.runs import find_run, read_run
from solitaire_agents.training import loop
from solitaire_agents.training.policy_learner import PolicyLearner
from solitaire_envs import Rules
from solitaire_envs.rules.games import CASTLE_MOUNT, GAMES, MOUNT_OLYMPUS

# A run that was interrupted halfway. Its largest arrays are rounded, so that it packs small.
FIXTURE = Path(__file__).parents[1] / "fixtures" / "run-v1.zip"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_short_run_learns_to_win_more(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKS", 1)
    small = Rules(name="small", decks=1, piles=6, dealt=6, lowest_rank=4)
    monkeypatch.setitem(GAMES, small.name, small)
    quick = {"steps": 30_000, "envs": 64, "batch_size": 128, "validation_deals": 150}
    options = TrainOptions(game=small.name, reward="win", out=tmp_path, **quick)
    (_, untrained), (_, trained) = read_run(train(options, progress=False)).curve
    assert trained > untrained + 0.2


def test_the_seed_and_steps_fix_the_weights(tiny_run, tiny, tmp_path):
    same = train(TrainOptions(out=tmp_path / "same", **tiny), progress=False)
    other = train(TrainOptions(out=tmp_path / "other", seed=1, **tiny), progress=False)
    assert read_run(same).weights.digest == read_run(tiny_run).weights.digest
    assert np.array_equal(checkpoint(same)["table"], checkpoint(tiny_run)["table"])
    assert not np.array_equal(checkpoint(other)["table"], checkpoint(tiny_run)["table"])


def test_the_command_picks_a_folder_prints_a_table_and_suggests_what_works(
    tiny, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("runs/mount_olympus-1").mkdir(parents=True)
    assert main(["train", "--open-spaces", "--policy", "mlp", *flags(tiny).split()]) == 0
    output = capsys.readouterr().out
    folder = Path("runs/mount_olympus-2")
    assert all(f"\n{agent} " in output for agent in ("ppo", "heuristic", "random"))
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert any((folder / "tensorboard").iterdir())
    assert read_run(folder).rules.open_spaces

    watch, compare = (shlex.split(line) for line in output.splitlines() if line.startswith("  "))
    assert main(watch[watch.index("replay") :]) == 0
    assert (folder / "game.gif").is_file()
    assert parse(compare[compare.index("evaluate") :]).open_spaces
    guided = evaluate("mount_olympus", [f"{folder}+search:500"], 1, progress=False)
    assert [score.ends["illegal"] for score in guided.values()] == [0]


def test_the_stored_command_gives_the_stored_options(tiny_run, tiny):
    command = json.loads((tiny_run / "config.json").read_text())["command"]
    assert parse(shlex.split(command)[1:]).settled() == TrainOptions(**tiny).settled()


def test_the_weights_kept_are_those_that_won_most(tiny, tmp_path, monkeypatch):
    rates, seen = iter([0.1, 0.2, 0.9, 0.3, 0.3]), []

    def scripted(self, history):
        if self.folder != tmp_path:  # The rehearsal.
            return {}
        seen.append(self.weights()["table"])
        return {"training_win_rate": 0, "validation_win_rate": next(rates)}

    monkeypatch.setattr(PolicyLearner, "check", scripted)
    run = read_run(train(TrainOptions(out=tmp_path, **tiny), progress=False))
    assert [np.array_equal(run.weights.arrays["table"], table) for table in seen].index(True) == 2
    assert run.steps_kept == 256


def test_an_interrupted_run_evaluates_and_then_ends_as_if_it_never_stopped(
    tiny, tiny_run, tmp_path, monkeypatch
):
    options = TrainOptions(out=tmp_path, resume=True, **tiny)
    first_rate = options.settled().learning_rate
    advance, rates = PolicyLearner.advance, []

    def interrupted_once(self, history):
        if history.work == 256 and None not in rates:
            rates.append(None)
            raise KeyboardInterrupt
        work = advance(self, history)
        if work >= 128:  # Not the rehearsal.
            rates.append(self.model.policy.optimizer.param_groups[0]["lr"] / first_rate)
        return work

    monkeypatch.setattr(PolicyLearner, "advance", interrupted_once)
    with pytest.raises(KeyboardInterrupt, match="--resume"):
        train(options, progress=False)
    assert evaluate("mount_olympus", [tmp_path], 1, progress=False)[str(tmp_path)].games == 1
    (tmp_path / "metrics.csv").write_text("env_st")
    train(options, progress=False)
    assert rates == [1, pytest.approx(0.75), None, pytest.approx(0.5), pytest.approx(0.25)]
    assert len((tmp_path / "metrics.csv").read_text().splitlines()) == 1 + 5
    np.testing.assert_equal(checkpoint(tmp_path)["table"], checkpoint(tiny_run)["table"])


def test_a_callback_is_called_and_may_stop_the_run(tiny):
    from stable_baselines3.common.callbacks import BaseCallback

    class Stopper(BaseCallback):
        def _on_step(self):
            self.training_env.env_method("set_starts", [7])
            return self.num_timesteps < 200

    stopper = Stopper()
    run = read_run(train(TrainOptions(**tiny), progress=False, callback=stopper))
    assert stopper.num_timesteps == run.curve[-1][0] == 208


def test_training_on_named_deals_warns(tiny):
    with pytest.warns(UserWarning, match="training on 5 of the test deals"):
        train(TrainOptions(deals="1-5,test:5", **tiny | {"steps": 1}), progress=False)


def test_threads_give_the_same_weights_each_time(tiny):
    first, second = (train(TrainOptions(threads=2, **tiny), progress=False) for _ in range(2))
    np.testing.assert_equal(checkpoint(first)["table"], checkpoint(second)["table"])


def test_init_starts_from_the_given_weights(tiny, tmp_path):
    options = TrainOptions(out=tmp_path, init="pretrained", learning_rate=1e-9, **tiny)
    run = read_run(train(options, progress=False))
    shipped = find_run("pretrained", MOUNT_OLYMPUS).weights.arrays["table"]
    np.testing.assert_allclose(run.weights.arrays["table"], shipped, atol=1e-6)
    assert "started from pretrained" in str(evaluate("mount_olympus", [tmp_path], 1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--game spider", "unknown game"),
        ("--minutes -1", "minutes"),
        ("--minutes nan", "minutes"),
        ("--minutes 1 --steps 5", "not both"),
        ("--steps 0", "steps"),
        ("--seed -1", "seed"),
        ("--policy cnn", "unknown policy"),
        ("--device toaster", "device"),
        ("--max-idle-moves 0", "max_idle_moves"),
        ("--game castle_mount --no-open-spaces", "no open_spaces"),
        ("--guide-games 0", "guide_games"),
        ("--guide-games 9 --policy mlp", "needs the moves policy"),
        ("--guide-games 9 --no-split-runs", "splits runs"),
        ("--guide-games 9 --open-spaces", "no open spaces"),
        ("--guide-games 9 --game castle_mount", "has a stock"),
        ("--resume", "--out"),
        ("--workers 2", "share out --seeds"),
        ("--seeds 1 1", "more than once"),
        ("--threads 0", "threads"),
        ("--deals nothing.txt", "names no deals"),
        ("--init nowhere", "not a run folder"),
        ("--init pretrained --policy mlp", "not mlp"),
        ("--game castle_mount --init RUN", "trained on mount_olympus"),
        ("--out RUN", "already holds work"),
        ("--out RUN --resume --steps 99", "was begun with --steps"),
        ("--out RUN --resume --minutes 1", "was begun with no --minutes, --steps"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
    arguments, cause, tiny_run, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    before = contents(tiny_run)
    words = [str(tiny_run) if word == "RUN" else word for word in arguments.split()]
    assert main(["train", *words]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert contents(tiny_run) == before
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["config.json", "weights.safetensors"])
@pytest.mark.parametrize("damage", [None, b"", b"[1]", b"\xff\x00"])
def test_a_damaged_run_folder_names_the_file(name, damage, tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    (folder / name).unlink()
    if damage is not None:
        (folder / name).write_bytes(damage)
    with pytest.raises(ValueError, match=name):
        read_run(folder)


def test_a_run_from_a_later_release_says_so(tmp_path):
    folder = tmp_path / "run"
    shutil.unpack_archive(FIXTURE, folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"version": 3}))
    with pytest.raises(ValueError, match="newer release"):
        read_run(folder)


def test_a_version_1_run_still_plays_as_it_did_and_resumes(resume, tmp_path):
    folder = tmp_path / "run"
    shutil.unpack_archive(FIXTURE, folder)
    score = evaluate("mount_olympus", {"run": folder}, "1-5", progress=False)["run"]
    assert score.outcomes["moves"].tolist() == json.loads((folder / "moves.json").read_text())
    assert resume(folder) == 0
    assert [steps for steps, _ in read_run(folder).curve] == [0, 128, 256]


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, CASTLE_MOUNT])
def test_a_shipped_network_is_small(rules):
    assert sum(map(len, contents(Path(find_run("pretrained", rules).folder)).values())) < 5e6


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_run_that_is_stopped_from_outside_resumes(stop, tiny, tmp_path):
    folder = tmp_path / "run"
    arguments = ["train", *flags(tiny | {"steps": 16384}).split(), "--out", str(folder), "--resume"]
    command = [sys.executable, "-m", "solitaire_agents.cli", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not (folder / "config.json").exists() or len(read_run(folder).curve) < 3:
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(getattr(signal, stop))
        assert "Traceback" not in process.communicate()[1]
    begun = read_run(folder).curve
    assert begun[-1][0] < 16384
    assert main(arguments) == 0
    assert read_run(folder).curve[: len(begun)] == begun
    assert read_run(folder).curve[-1][0] == 16384
