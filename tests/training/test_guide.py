import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from agent_support import network_of
from solitaire_agents import TrainOptions, evaluate, train
from solitaire_agents.hand_made.deadlock import find_deadlocks
from solitaire_agents.learners import guide
from solitaire_agents.search.values import value_with_deadlock_check
from solitaire_agents.storage.checkpoints import GUIDE, read_history
from solitaire_agents.storage.runs import read_run
from solitaire_agents.storage.weights import read_weights
from solitaire_agents.training.phases import GuidePhase
from solitaire_envs import Game
from solitaire_envs.game.game import position_of
from solitaire_envs.rules.games import MOUNT_OLYMPUS

# A run that was interrupted in its guide's games. Its largest arrays are rounded, to pack small.
FIXTURE = Path(__file__).parents[1] / "fixtures" / "run-with-guide-v1.zip"


@pytest.fixture(autouse=True)
def few_games_at_once(monkeypatch):
    monkeypatch.setattr(guide, "GAMES_AT_ONCE", 16)
    monkeypatch.setattr(guide, "_UPDATES_A_ROUND", 2)


@pytest.fixture
def validating_well(monkeypatch):
    """Each check of a guide beats the search without one."""
    monkeypatch.setattr(
        GuidePhase, "_search_win_rate", lambda _, __, reward: float(reward == "win")
    )


def guide_value(folder):
    run = read_run(folder)
    return network_of(run, run.read_guide(), "win").value


def games_played(folder):
    return [int(row.split(",")[0]) for row in (folder / "guide.csv").read_text().split()[1:]]


@pytest.mark.usefixtures("validating_well")
@pytest.mark.slow
def test_a_guide_learns_the_chance_to_win_and_leaves_the_policy_alone(tiny_run, tiny, tmp_path):
    run = read_run(train(TrainOptions(out=tmp_path, guide_games=240, **tiny), progress=False))
    assert run.weights.digest == read_run(tiny_run).weights.digest
    assert games_played(tmp_path)[-1] == 240
    starts = np.concatenate([position_of(Game(MOUNT_OLYMPUS, deal)) for deal in range(1, 21)])
    chance = guide_value(tmp_path)(starts).mean()
    win_rate = np.loadtxt(tmp_path / "guide.csv", delimiter=",", skiprows=1)[:, 3].mean()
    assert chance == pytest.approx(win_rate, abs=0.2)
    assert not run.read_guide().arrays["heads.weight"][[0, 2]].any()


@pytest.mark.parametrize("open_spaces", [False, True])
def test_a_search_uses_the_guide_only_where_it_can_test_for_deadlocks(open_spaces):
    agents = ["pretrained-v1", "pretrained-v1+search:100"]
    results = evaluate("mount_olympus", agents, 1, open_spaces=open_spaces, progress=False)
    policy, search = (results[agent].profile for agent in agents)
    assert (search.identity == policy.identity) == open_spaces
    assert ("games of its own fair search" in search.trained_with["teacher"]) != open_spaces
    assert policy.trained_with["teacher"] == ""


@pytest.mark.usefixtures("validating_well")
def test_an_interrupted_guide_evaluates_and_then_goes_on(tiny, tmp_path, monkeypatch):
    tmp_path /= "run"
    options = TrainOptions(out=tmp_path, resume=True, guide_games=32, **tiny)
    advance = guide.Guide.advance

    def interrupted(self, share_done):
        if share_done >= 0.5:
            raise KeyboardInterrupt
        return advance(self, share_done)

    monkeypatch.setattr(guide.Guide, "advance", interrupted)
    with pytest.raises(KeyboardInterrupt, match="--resume"):
        train(options, progress=False)
    begun = games_played(tmp_path)
    [score] = evaluate("mount_olympus", [f"{tmp_path}+search:100"], 1, progress=False).values()
    assert score.ends["illegal"] == 0
    monkeypatch.setattr(guide.Guide, "advance", advance)
    train(options, progress=False)
    assert games_played(tmp_path)[: len(begun)] == begun
    assert games_played(tmp_path)[-1] == 32
    unbroken = train(TrainOptions(guide_games=32, **tiny), progress=False)
    assert read_run(tmp_path).read_guide().digest == read_run(unbroken).read_guide().digest


def test_a_damaged_guide_names_the_file_and_spares_the_policy(tmp_path):
    shutil.unpack_archive(FIXTURE, tmp_path)
    (tmp_path / "guide.safetensors").write_bytes(b"[1]")
    run = read_run(tmp_path)
    with pytest.raises(ValueError, match=r"guide\.safetensors"):
        run.read_guide()


def test_resuming_never_replaces_a_guide_that_has_lost_its_checkpoint(resume, tmp_path, capsys):
    shutil.unpack_archive(FIXTURE, tmp_path)
    (tmp_path / "guide-checkpoint.safetensors").unlink()
    before = (tmp_path / "guide.safetensors").read_bytes()
    assert resume(tmp_path) == 2
    assert "guide-checkpoint.safetensors" in capsys.readouterr().err
    assert (tmp_path / "guide.safetensors").read_bytes() == before


def test_a_deadlock_is_worth_less_than_a_live_game_that_ppo_expects_to_lose(tiny_run):
    games = [Game(MOUNT_OLYMPUS, deal) for deal in range(1, 41)]
    for game in games:
        for _ in range(6):
            game.play("deal")
    positions = np.concatenate([position_of(game) for game in games])
    worths = value_with_deadlock_check(
        MOUNT_OLYMPUS, network_of(read_run(tiny_run)).value, "shaped"
    )(positions)
    is_dead = find_deadlocks(MOUNT_OLYMPUS, positions)
    assert worths[is_dead].max() < worths[~is_dead].min() < 0


@pytest.mark.usefixtures("validating_well")
def test_a_version_1_guide_still_values_as_it_did_and_resumes(resume, tmp_path):
    shutil.unpack_archive(FIXTURE, tmp_path)
    starts = np.concatenate([position_of(Game(MOUNT_OLYMPUS, deal)) for deal in range(1, 6)])
    worths = guide_value(tmp_path)(starts)
    assert worths == pytest.approx(json.loads((tmp_path / "worths.json").read_text()), abs=1e-5)
    assert resume(tmp_path) == 0
    assert games_played(tmp_path)[-1] == 32


@pytest.mark.usefixtures("validating_well")
def test_a_run_that_is_extended_gets_a_new_guide_and_keeps_the_old(tiny):
    options = {"out": "run", "resume": True, "guide_games": 4, "checks": 1, **tiny}
    old = read_run(train(TrainOptions(**options | {"steps": 128}))).read_guide()
    train(TrainOptions(**options | {"steps": 256}))
    assert read_weights(Path("run/after-128-guide.safetensors")).digest == old.digest
    assert games_played(Path("run"))[-1] == 4


def test_a_guide_that_validates_no_better_than_none_is_not_kept(tiny):
    options = tiny | {"init": "pretrained", "steps": 1, "validation_deals": 20, "checks": 1}
    with mock.patch.object(guide, "_LEARNING_RATE", 1.0):
        run = train(TrainOptions(guide_games=16, **options))
    [check] = read_history(run, GUIDE).checks
    assert check["validation_win_rate"] < check["unguided_win_rate"]
    assert read_run(run).read_guide() is None
