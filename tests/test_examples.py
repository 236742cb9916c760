"""The examples and the speed benchmark, each run briefly as a user would run it."""

import json
import os
import re
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from sb3_contrib import MaskablePPO
from werkzeug import Request, Response
from werkzeug.serving import make_server

from solitaire_agents import TrainOptions, train
from solitaire_agents.storage.runs import read_run
from toys import games_of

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


def rewards_in(output):
    return [float(reward) for reward in re.findall(r"([\d.]+) reward a step", output)]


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
def test_plain_maskable_ppo_is_trained_saved_and_scored(run_script, tmp_path):
    output = run_script("examples/maskable_ppo.py", "--steps", "2048")
    games, ends = games_and_ends(output, "maskable_ppo")
    assert (sum(ends.values()), ends.get("illegal", 0)) == (games, 0)
    assert MaskablePPO.load(tmp_path / "maskable_ppo.zip").num_timesteps == 2048


@pytest.mark.slow
def test_the_single_file_ppo_learns(run_script):
    rewards = rewards_in(run_script("examples/torch_ppo.py", "--steps", "60000"))
    assert rewards[-1] > 1.3 * rewards[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "script"), [("torchrl", "torchrl_ppo"), ("tianshou", "tianshou_dqn")]
)
def test_other_libraries_train_under_the_mask(run_script, library, script):
    pytest.importorskip(library)
    assert rewards_in(run_script(f"examples/{script}.py", "--steps", "1024"))[-1] > 0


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
def test_rllib_trains_under_the_mask(tmp_path):
    # It pins another Gymnasium, so it gets a folder of its own.
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", tmp_path]
    subprocess.run([*pip, "ray[rllib]==2.61.0"], check=True)
    local = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    environment = os.environ | local | {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path)}
    command = [sys.executable, ROOT / "examples" / "rllib_ppo.py", "--steps", "1024"]
    assert rewards_in(subprocess.check_output(command, env=environment, text=True))[-1] > 0


@pytest.fixture
def chat_server(monkeypatch):
    """The address of a model that says nothing, and then the first allowed move. Its requests."""
    requests = []

    @Request.application
    def complete(request):
        requests.append(request.json)
        prompt = request.json["messages"][-1]["content"]
        move = re.search("Allowed moves: ([^,\n]+)", prompt)[1]
        message = {"role": "assistant", "content": move if "refused" in prompt else None}
        return Response(json.dumps({"choices": [{"message": message}]}), mimetype="text/json")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = make_server("127.0.0.1", 0, complete, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}/v1", requests
    server.shutdown()


@pytest.mark.slow
def test_a_served_language_model_is_scored_on_workers_and_never_asked_twice(
    run_script, chat_server
):
    pytest.importorskip("openai")
    url, requests = chat_server
    flags = f"--base-url {url} --model toy --deals 1-3 --workers 2 --out out".split()
    for _ in range(2):
        assert win_rate(run_script("examples/language_model.py", *flags), "toy") >= 0
        moves = [games_of(Path("out"))["toy", deal][0] for deal in (1, 2, 3)]
        assert len(requests) == 2 * sum(map(len, moves)) > 0
    assert {request["model"] for request in requests} == {"toy"}


@pytest.mark.slow
def test_a_student_learns_from_a_shipped_teacher(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    sizes = {"steps": 6400, "envs": 64, "validation_deals": 200, "checks": 1}
    own = {"policy": "piles", "learner": "examples.distillation:Distillation"}
    (_, before), (_, after) = read_run(
        train(TrainOptions(game="castle_mount_tiny", **own, **sizes))
    ).curve
    assert after > before + 0.15


@pytest.mark.slow
def test_the_learner_of_the_shipped_networks_learns_and_drops_some_games(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    sizes = {"steps": 40_000, "envs": 64, "validation_deals": 200, "checks": 1}
    own = {"learner": "examples.close_games:CloseGames", "learner_options": {"rate": 0.005}}
    run = train(TrainOptions(game="castle_mount_small", **own, **sizes))
    (_, before), (_, after) = read_run(run).curve
    assert after > before + 0.15
    assert 0 < float((run / "metrics.csv").read_text().split(",")[-1]) < 0.5


def test_a_second_stage_is_trained_alone_and_resumes(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    options = {"game": "castle_mount_small", "init": "pretrained-v3", "envs": 16}
    options |= {"policy_options": {"sweeps": 2}, "learner": "examples.second_stage:SecondStage"}
    options |= {"learner_options": {"batch": 64}, "validation_deals": 2, "checks": 1}
    train(TrainOptions(out="run", steps=512, **options))
    run = train(TrainOptions(out="run", steps=1024, resume=True, **options))
    first, last = (read_run(run, check).weights.arrays for check in ("0", "last"))
    changed = {name for name in first if (first[name] != last[name]).any()}
    assert changed == {name for name in first if name.startswith("sweeps.")} != set()


def test_soap_fits_correlated_inputs_far_sooner_than_adam(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from examples.second_stage import Soap

    def loss_after_training(kind):
        torch.manual_seed(0)
        inputs, truth = 5 + torch.randn(256, 8), torch.randn(8, 4)
        weights = torch.zeros(8, 4, requires_grad=True)
        optimizer = kind([weights], 0.05)
        for _ in range(150):
            optimizer.zero_grad()
            (loss := (inputs @ (weights - truth)).square().mean()).backward()
            optimizer.step()
        return loss.item()

    assert loss_after_training(Soap) < loss_after_training(torch.optim.Adam) / 10
