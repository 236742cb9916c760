"""The examples and the speed benchmark, each run briefly as a user would run it."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from sb3_contrib import MaskablePPO

from solitaire_agents import TrainOptions, train
from solitaire_agents.storage.runs import read_run

ROOT = Path(__file__).parents[1]

# An example that loses the mask on the way fails here.
pytestmark = pytest.mark.filterwarnings("error:an action that the mask forbids")


@pytest.fixture
def run_script(tmp_path, monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(str(ROOT / script), run_name="__main__")
        return capsys.readouterr().out

    return run


def assert_learns(output, agent):
    """Its printed win rate rises, and it ends against `heuristic`, with no forbidden move."""
    first, *_, last = map(float, re.findall(r"steps: ([\d.]+)% won", output))
    assert last > first + 5
    assert win_rate(output, agent) > win_rate(output, "heuristic") - 5
    assert "illegal" not in games_and_ends(output, agent)[1]


def win_rate(output, agent):
    row = next(line for line in output.splitlines() if line.lstrip("| ").startswith(agent))
    return float(re.search(r"([\d.]+)%", row)[1])


def games_and_ends(output, agent):
    """How many deals there were, and how many of this agent's games ended in each way."""
    header, *rows = output.partition("How games ended\n")[2].splitlines()
    counts = next(row for row in rows if row.startswith(agent)).split()[1:]
    ends = dict(zip(header.split()[1:], map(int, counts), strict=True))
    return int(re.search(r"(\d+) deals", output)[1]), ends


def test_a_batched_network_plays_every_game_out_under_the_mask(run_script):
    games, ends = games_and_ends(run_script("examples/batched_network.py"), "linear")
    assert (sum(ends.values()), ends.get("illegal", 0)) == (games, 0)


def test_the_tree_search_beats_random_play(run_script):
    output = run_script("examples/tree_search.py", "--deals", "validation:12")
    assert win_rate(output, "look_ahead") > win_rate(output, "random")


@pytest.mark.slow
def test_the_one_line_rule_wins_about_a_third_of_mount_olympus(run_script):
    assert 28 < win_rate(run_script("examples/one_line_rule.py"), "rule") < 38


@pytest.mark.slow
def test_stock_maskable_ppo_beats_the_heuristic(run_script, tmp_path):
    output = run_script("examples/maskable_ppo.py")
    assert win_rate(output, "maskable_ppo") > win_rate(output, "heuristic")
    assert MaskablePPO.load(tmp_path / "maskable_ppo.zip").num_timesteps >= 500_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "agent", "steps"),
    [("torch", "ppo", "150000"), ("torchrl", "ppo", "150000"), ("tianshou", "dqn", "1000000")],
)
def test_our_network_learns_in_other_libraries(run_script, library, agent, steps):
    pytest.importorskip(library)
    assert_learns(run_script(f"examples/{library}_{agent}.py", "--steps", steps), agent)


@pytest.mark.slow
def test_a_minari_dataset_is_written_and_read_back(run_script, monkeypatch):
    pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", "")  # The example sets it, and this undoes that.
    assert set(re.findall(r"all legal: (\w+)", run_script("examples/minari_dataset.py"))) == {
        "True"
    }


@pytest.mark.slow
def test_the_speed_benchmark_fills_its_tables():
    pytest.importorskip("pyspiel")
    command = [sys.executable, ROOT / "benchmarks" / "speed.py", "--seconds", "0.01"]
    output = subprocess.check_output(command, text=True)  # Apart, as it measures memory.
    assert len(re.findall(r"\([\d.]+x\)", output)) == 26
    peaks = [int(peak.replace(",", "")) for peak in re.findall(r"([\d,]+) MB", output)]
    assert len(peaks) == 2
    assert max(peaks) < 1000


@pytest.mark.slow
def test_a_game_of_ones_own_trains_evaluates_and_solves(run_script):
    output = run_script("examples/beleaguered_castle.py", "--steps", "4096", "--deals", "1-12")
    assert win_rate(output, "heuristic") < win_rate(output, "ceiling") < 100
    assert win_rate(output, "ppo") <= win_rate(output, "ceiling")


@pytest.mark.slow
def test_afterstate_td_beats_the_heuristic(run_script):
    output = run_script("examples/afterstate_td.py")
    assert win_rate(output, "td") > win_rate(output, "heuristic")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "flags", "agent", "rival"),
    [
        ("batched_mcts", "--deals validation:60", "Mcts", "random"),
        ("alphazero", "--steps 4096 --seeds 0 --deals 1-300", "alphazero", "ppo"),
        ("imitate_solver", "--deals 500 --updates 400", "imitator", "random"),
        ("backward_curriculum", "--steps 80000", "curriculum", "heuristic"),
    ],
)
def test_a_method_of_ones_own_beats_a_baseline(run_script, script, flags, agent, rival):
    output = run_script(f"examples/{script}.py", *flags.split())
    assert win_rate(output, agent) > win_rate(output, rival)


@pytest.mark.slow
def test_our_network_learns_in_rllib(tmp_path):
    # It pins another Gymnasium, so it gets a folder of its own.
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", tmp_path]
    subprocess.run([*pip, "ray[rllib]==2.61.0"], check=True)
    local = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    environment = os.environ | local | {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path)}
    command = [sys.executable, ROOT / "examples" / "rllib_ppo.py", "--steps", "200000"]
    assert_learns(subprocess.check_output(command, env=environment, text=True), "ppo")


@pytest.mark.slow
def test_a_student_learns_from_a_shipped_teacher(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    sizes = {"steps": 6400, "envs": 64, "validation_deals": 200, "checks": 1}
    own = {"policy": "piles", "learner": "examples.distillation:Distillation"}
    (_, before), (_, after) = read_run(
        train(TrainOptions(game="castle_mount_tiny", **own, **sizes))
    ).curve
    assert after > before + 0.15
