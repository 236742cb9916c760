import csv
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
from solitaire_agents import SB3Policy, SB3VecEnv, TrainOptions, evaluate, train
from solitaire_agents.cli import main, parse
from solitaire_agents.storage import runs
from solitaire_agents.storage.runs import find_run, read_run
from solitaire_agents.training.phases import Phase
from solitaire_agents.training.resolving import resolve
from solitaire_envs import Rules
from solitaire_envs.rules.games import CASTLE_MOUNT, GAMES, MOUNT_OLYMPUS

# A run that was interrupted halfway. Its largest arrays are rounded, so that it packs small.
FIXTURE = Path(__file__).parents[1] / "fixtures" / "run-v1.zip"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.slow
def test_a_short_run_learns_to_win_more(tmp_path, monkeypatch):
    small = Rules(name="small", decks=1, piles=6, dealt=6, lowest_rank=4)
    monkeypatch.setitem(GAMES, small.name, small)
    quick = {"steps": 30_000, "envs": 64, "batch_size": 128, "validation_deals": 150, "checks": 1}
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
    assert resolve(parse(shlex.split(command)[1:])) == resolve(TrainOptions(**tiny))


def test_the_weights_kept_are_those_that_won_most(tiny, tmp_path, monkeypatch):
    rates = iter([0, 0.1, 0.2, 0.9, 0.3, 0.3])  # The first is the dry run's.
    monkeypatch.setattr(Phase, "_win_rate", lambda *_: next(rates))
    run = read_run(train(TrainOptions(out=tmp_path, **tiny), progress=False))
    assert run.steps_kept == 256
    assert run.weights.digest == read_run(tmp_path, "256").weights.digest
    assert run.weights.digest != read_run(tmp_path, "last").weights.digest


def test_training_on_named_deals_warns(tiny):
    with pytest.warns(UserWarning, match="training on 5 of the test deals"):
        train(TrainOptions(deals="1-5,test:5", **tiny | {"steps": 1}), progress=False)


@pytest.mark.slow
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
        ("--optimizer sgd", "choose from adam, soap"),
        ("--device cuda --processes 200 --envs 32 --batch-size 64", "processes"),
        ("--processes 0", "processes"),
        ("--processes 64 --envs 8192", "past the limit"),
        ("--checks 0", "checks"),
        ("--steps 10 --check-at 11", "check_at"),
        ("--check-deals nothing.txt", "names no deals"),
        ("--callback nowhere:Logging", "no module nowhere"),
        ("--callback os:getcwd", "function of `seed`"),
        ("--callback own_learners:Noting --processes 2", "drop --processes"),
        ("--init RUN@5", "choose from 0, 128, 256, 384, 512, last"),
        ("--deals nothing.txt", "names no deals"),
        ("--init nowhere", "not a run folder"),
        ("--init pretrained --policy mlp", "not mlp"),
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
    words = [word.replace("RUN", str(tiny_run)) for word in arguments.split()]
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
    (folder / "config.json").write_text(json.dumps(config | {"version": 99}))
    with pytest.raises(ValueError, match="newer release"):
        read_run(folder)


def test_a_version_1_run_still_plays_as_it_did_and_resumes(resume, tmp_path):
    folder = tmp_path / "run"
    shutil.unpack_archive(FIXTURE, folder)
    score = evaluate("mount_olympus", {"run": folder}, "1-5", progress=False)["run"]
    assert score.outcomes["moves"].tolist() == json.loads((folder / "moves.json").read_text())
    assert resume(folder) == 0
    assert [steps for steps, _ in read_run(folder).curve] == [0, 128, 256]


def test_a_resume_keeps_the_settings_that_an_earlier_default_gave(tmp_path):
    alike = {"game": "castle_mount_tiny", "policy": "tokens", "envs": 32, "out": tmp_path / "run"}
    alike |= {"validation_deals": 1, "checks": 1}
    then = {"batch_size": 512, "learning_rate": 3e-3, "value_weight": 10.0, "gamma": 0.995}
    now = vars(resolve(TrainOptions(steps=512, resume=True, **alike)))
    assert all(now[name] != value for name, value in then.items())
    train(TrainOptions(steps=512, **alike, **then))
    run = read_run(train(TrainOptions(steps=1024, resume=True, **alike)))
    assert then.items() <= run.options.items()
    assert run.curve[-1][0] == 1024


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, CASTLE_MOUNT])
def test_a_shipped_network_is_small(rules):
    assert sum(map(len, contents(Path(find_run("pretrained", rules).folder)).values())) < 5e6


def test_the_shipped_networks_are_small_together():
    shipped = Path(find_run("pretrained", MOUNT_OLYMPUS).folder).parents[1]
    assert 1e6 < sum(file.stat().st_size for file in shipped.rglob("*.*")) < 16e6


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_run_that_is_stopped_from_outside_resumes(stop, tiny, tmp_path):
    folder = tmp_path / "run"
    arguments = ["train", *flags(tiny | {"steps": 8192}).split(), "--out", str(folder), "--resume"]
    command = [sys.executable, "-m", "solitaire_agents.cli", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not (folder / "config.json").exists() or len(read_run(folder).curve) < 3:
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(getattr(signal, stop))
        assert "Traceback" not in process.communicate()[1]
    begun = read_run(folder).curve
    assert begun[-1][0] < 8192
    assert main(arguments) == 0
    assert read_run(folder).curve[: len(begun)] == begun
    assert read_run(folder).curve[-1][0] == 8192


def test_the_checks_are_the_users_to_choose_and_each_can_be_played(tiny):
    chosen = {"check_at": [100, 256], "check_deals": ["1-3", range(5, 7)], "out": "run"}
    train(TrainOptions(game="castle_mount_tiny", **tiny | chosen))
    rows = list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))
    assert [row["env_steps"] for row in rows] == ["0", "128", "256", "512"]
    assert "win_rate_5-6" in rows[0]
    results = evaluate(
        "castle_mount_tiny", ["run@0", "run@256", "run@last", "run@128+sample"], "1-3"
    )
    for agent, row in {"run@0": rows[0], "run@256": rows[2], "run@last": rows[3]}.items():
        assert results[agent].wins / 3 == float(row["win_rate_1-3"])
        assert results[agent].profile.trained_with["env_steps"] == int(row["env_steps"])
    assert "equal new ones" in str(results)


@pytest.mark.usefixtures("without_charts")
def test_a_larger_budget_extends_a_finished_run_and_keeps_its_old_table(tiny, command, monkeypatch):
    monkeypatch.setattr(Phase, "_win_rate", lambda *_: 0)
    line = f"train --game castle_mount_tiny {flags(tiny)} --checks 2 --out run --resume"
    command(line)
    command(f"{line} --steps 1024")
    run = read_run(Path("run"))
    assert [steps for steps, _ in run.curve] == [0, 256, 512, 1024]
    assert (run.options["steps"], run.options["extended_from"]) == (1024, [512])
    assert Path("run/evaluation-1/games.jsonl").is_file()


@pytest.mark.usefixtures("without_charts")
def test_neither_the_final_table_nor_the_suggested_one_has_deals_that_picked_weights(tiny, command):
    output = command(f"train --game castle_mount_tiny {flags(tiny)} --checks 1 --out run")
    assert "picked on" not in output
    suggested = parse(shlex.split(output[output.rindex(" evaluate ") :])).deals
    assert suggested == "209000-209999"


def test_the_help_shows_each_default(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    described = " ".join(capsys.readouterr().out.split()).split(" --")
    for flag in ("gamma NUMBER PPO", "batch-size N PPO", "validation-deals N How"):
        assert "(default" in next(entry for entry in described if entry.startswith(flag))


def test_versions_sort_as_numbers(monkeypatch):
    for version in ("v10", "v9", "tokens"):
        Path(version, "castle_mount").mkdir(parents=True)
    monkeypatch.setattr(runs, "_SHIPPED", Path())
    assert list(runs.shipped_for(CASTLE_MOUNT)) == ["tokens", "v9", "v10"]


def test_a_network_goes_to_any_game_that_its_weights_fit(tiny):
    results = evaluate("castle_mount_small", ["pretrained", "heuristic"], "1-20")
    assert results["pretrained"].wins > results["heuristic"].wins
    assert "trained on castle_mount" in str(results)
    run = train(TrainOptions(game="castle_mount_tiny", init="pretrained-v2", **tiny | {"steps": 1}))
    assert "which was trained on castle_mount" in str(evaluate("castle_mount_tiny", [run], 1))
    with pytest.raises(ValueError, match="trained on castle_mount_tiny, not mount_olympus"):
        train(TrainOptions(init=run, **tiny))


def test_a_run_keeps_the_second_stage_that_it_starts_from(tiny):
    tiny = tiny | {"game": "castle_mount_tiny", "steps": 1}
    grown = train(TrainOptions(init="pretrained-v3", policy_options={"sweeps": 1}, **tiny))
    assert "sweeps.0.table" in checkpoint(train(TrainOptions(init=grown, **tiny)))
    with pytest.raises(ValueError, match="do not fit moves with these options"):
        train(TrainOptions(init=grown, policy_options={"sweeps": 2}, **tiny))


def test_a_run_resumes_after_its_init_has_gained_a_second_stage(tiny):
    tiny = tiny | {"game": "castle_mount_tiny", "steps": 1}
    train(TrainOptions(out="first", policy_options={"sweeps": 0}, **tiny))
    train(TrainOptions(out="run", init="first", **tiny))
    shutil.rmtree("first")
    train(TrainOptions(out="first", policy_options={"sweeps": 1}, **tiny))
    run = train(TrainOptions(out="run", init="first", resume=True, **tiny | {"steps": 256}))
    assert read_run(run).curve[-1][0] == 256
    assert "sweeps.0.table" not in checkpoint(run)


def test_a_run_resumes_after_the_run_that_it_began_from_is_gone(tiny, tiny_run, resume):
    shutil.copytree(tiny_run, "first")
    run = train(TrainOptions(out="run", init="first", **tiny))
    shutil.rmtree("first")
    train(TrainOptions(out=run, init="first", resume=True, **tiny | {"steps": 1024}))
    assert read_run(run).curve[-1][0] == 1024
    assert resume(run) == 0


def test_a_version_3_run_still_plays_as_it_did_and_resumes(resume):
    shutil.unpack_archive(FIXTURE.with_name("run-v3.zip"), "run")
    score = evaluate("castle_mount_tiny", ["run@last"], "1-5")["run@last"]
    assert score.outcomes["moves"].tolist() == json.loads(Path("run/moves.json").read_text())
    assert score.profile.trained_with["unfinished"]
    assert resume(Path("run")) == 0
    assert read_run(Path("run")).is_finished


def test_the_second_stage_of_a_version_3_run_keeps_its_four_finalists(tiny):
    tiny = tiny | {"game": "castle_mount_small", "optimizer": "adam", "drop_decided": False}
    run = train(TrainOptions(policy_options={"sweeps": 1, "finalists": 4}, **tiny | {"steps": 1}))
    config = json.loads((run / "config.json").read_text())
    del config["options"]["policy_options"]["finalists"]
    (run / "config.json").write_text(json.dumps(config | {"version": 3}))
    train(TrainOptions(out=run, resume=True, policy_options={"sweeps": 1}, **tiny))
    assert read_run(run).options["policy_options"] == {"sweeps": 1, "finalists": 4}


@pytest.mark.parametrize(("processes", "steps"), [(1, 4096), (2, 12_288)])
def test_the_flat_networks_rounds_are_longer_only_on_several_processes(processes, steps):
    options = resolve(TrainOptions(policy="mlp", processes=processes))
    assert options.envs * options.rollout_steps == steps


def test_castle_mounts_default_recipe_is_the_tuned_one():
    options = read_run(
        train(TrainOptions(game="castle_mount", steps=1, envs=16, validation_deals=1))
    ).options
    assert options["policy_options"] == {"sweeps": 3}
    tuned = {"optimizer": "soap", "drop_decided": True, "batch_size": 256, "gamma": 0.9985}
    tuned |= {"learning_rate": 3e-3, "value_weight": 1000, "rollout_finalists": 2}
    assert tuned.items() <= options.items()
    settings = SB3Policy.settings(SB3VecEnv("castle_mount", 256, observation="cards"))
    assert settings["policy_kwargs"]["optimizer_kwargs"]["weight_decay"] == 0.1


def test_a_trained_network_starts_at_a_tenth_of_the_rate(tiny):
    new, tuned = (
        train(TrainOptions(init=init, **tiny | {"steps": 1})) for init in (None, "pretrained")
    )
    rates = [read_run(run).options["learning_rate"] for run in (new, tuned)]
    assert rates[1] == pytest.approx(rates[0] / 10)
