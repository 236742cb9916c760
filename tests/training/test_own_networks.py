import json
import shutil
import subprocess
import sys
import traceback
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import own_networks
from agent_support import checkpoint, flags
from solitaire_agents import TrainOptions, evaluate, train
from solitaire_agents.cli import main
from solitaire_agents.networks.naming import find_named
from solitaire_agents.storage.runs import read_run
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import UserCodeError

pytestmark = pytest.mark.usefixtures("without_charts")
GAME = "mount_olympus_small"
FIXTURE = Path(__file__).parents[1] / "fixtures" / "run-v2.zip"


@pytest.mark.parametrize("policy", [own_networks.Flat, "own_networks:Ahead", "tokens"])
def test_a_module_gets_all_that_ours_get(policy, tiny, resume):
    options = {"game": GAME, "policy": policy, **tiny, "steps": 256}
    folder = train(TrainOptions(**options), progress=False)
    assert resume(folder) == 0
    agents = [folder, f"{folder}+sample", f"{folder}+search:300"]
    assert all(score.ends["illegal"] == 0 for score in evaluate(GAME, agents, "1-3").values())
    again = train(TrainOptions(init=folder, learning_rate=1e-9, **options), progress=False)
    for name, weights in read_run(folder).weights.arrays.items():
        assert checkpoint(again)[name] == pytest.approx(weights, abs=1e-6)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("nowhere:Flat", "no module nowhere"),
        ("pathlib:Path", "not a subclass of torch.nn.Module"),
        ("own_networks:Flat --policy-options depth=3", "unexpected keyword argument 'depth'"),
        ("own_networks:Flat --policy-options width", "NAME=VALUE"),
        ("moves --policy-options depth=3", "unexpected keyword argument 'depth'"),
        ("mlp --rollout-finalists 4", "needs the moves policy with a second stage"),
        ("moves --policy-options finalists=0", "finalists must be a whole number from 1 to"),
        ("moves --policy-options sweeps=1.5", "sweeps must be a whole number from 0 to 16"),
        ("own_networks:Layered --policy-options layer=unsaved", "made again from its weights"),
        ("own_networks:Layered --policy-options layer=extra_state", "is dict, not a tensor"),
        (
            "own_networks:Layered --policy-options layer=sparse_buffer",
            "'layer.graph' cannot be stored",
        ),
        ("own_networks:Layered --policy-options layer=half", "underflow in float16"),
        ("own_networks:Misshapen", "must return logits and values"),
    ],
)
def test_a_bad_policy_gets_one_line_before_a_folder_is_made(policy, cause, refusal):
    assert cause in refusal(f"train --policy {policy} --steps 1 --out run")
    assert not list(Path().iterdir())


def test_an_error_in_a_network_keeps_its_traceback(tiny):
    with pytest.raises(UserCodeError) as caught:
        train(TrainOptions(policy=own_networks.Faulty, **tiny))
    assert "return 1 // 0" in "".join(traceback.format_exception(caught.value))


def test_a_loss_that_turns_nan_keeps_the_best_weights(tiny, capsys):
    line = f"train --policy own_networks:Diverging {flags(tiny)} --out run"
    assert main([*line.split(), "--learning-rate", "0.2"]) == 2
    assert "NaN or infinite: the best weights so far are kept" in capsys.readouterr().err
    assert evaluate("mount_olympus", ["run"], 1)["run"].games == 1


@pytest.mark.parametrize(
    ("policy", "cause"), [("gone:Flat", "no module gone"), ("pathlib:Path", "torch.nn.Module")]
)
def test_only_a_module_is_ever_built_from_a_runs_name_for_it(policy, cause):
    shutil.unpack_archive(FIXTURE, "run")
    config = Path("run/config.json")
    config.write_text(config.read_text().replace("own_networks:Flat", policy))
    with pytest.raises(InputError, match=cause):
        evaluate("castle_mount_tiny", ["run"], 1)


def test_a_version_2_run_still_plays_as_it_did_and_resumes(resume):
    shutil.unpack_archive(FIXTURE, "run")
    score = evaluate("castle_mount_tiny", ["run"], "1-5")["run"]
    assert score.outcomes["moves"].tolist() == json.loads(Path("run/moves.json").read_text())
    assert evaluate("castle_mount_tiny", ["run@last"], 1)["run@last"].games == 1
    assert resume(Path("run")) == 0
    assert read_run(Path("run")).curve[-1][0] == 256


def layered(layer, tiny, **options):
    chosen = {"policy": own_networks.Layered, "policy_options": {"layer": layer}, "checks": 1}
    return TrainOptions(game="castle_mount_tiny", **tiny | chosen | {"steps": 256} | options)


@pytest.mark.filterwarnings("ignore:.*dropout is off")
@pytest.mark.parametrize(
    "layer",
    [
        *("double", "bfloat16", "lazy", "batch_norm", "spectral_norm", "transformer"),
        *("sparse", "infinite_buffer", "odd_names", "frozen_infinity"),
    ],
)
def test_any_ordinary_layer_learns_and_then_scores_as_its_check_did(layer, tiny):
    run = train(layered(layer, tiny))
    first, last = (read_run(run, check).weights.arrays for check in ("0", "last"))
    assert not np.array_equal(first["hidden.weight"], last["hidden.weight"])
    [score] = evaluate("castle_mount_tiny", [f"{run}@last"], "validation:4").values()
    assert score.wins / 4 == read_run(run).curve[-1][1]
    if layer == "batch_norm":
        assert last["layer.running_mean"].any()


def test_the_user_is_told_of_what_ppo_cannot_honour(tiny):
    with pytest.warns(UserWarning, match="dropout is off"):
        train(layered("transformer", tiny, steps=1))


def test_how_a_parameter_is_laid_out_does_not_change_what_it_learns(tiny):
    by_row, by_column = (
        checkpoint(train(layered(layer, tiny))) for layer in ("by_row", "by_column")
    )
    np.testing.assert_allclose(by_row["layer.matrix"], by_column["layer.matrix"], atol=1e-4)


def test_a_resume_goes_on_with_every_source_of_randomness(tiny):
    def interrupt(locals_, _):
        if locals_["self"].num_timesteps > 256:
            raise KeyboardInterrupt
        return True

    options = layered("noisy", tiny, steps=512, checks=2, out="broken", resume=True)
    with pytest.raises(KeyboardInterrupt):
        train(options, callback=interrupt)
    unbroken = train(layered("noisy", tiny, steps=512))
    assert (
        read_run(train(options), "last").weights.digest == read_run(unbroken, "last").weights.digest
    )


def test_a_class_that_was_edited_is_neither_scored_nor_resumed(tiny, monkeypatch):
    options = {"game": GAME, "policy": "own_networks:Ahead", "out": "run", **tiny, "steps": 128}
    train(TrainOptions(**options))
    edited = lambda self, seen, _: (self.heads(seen).relu() / 100).unbind(1)  # noqa: E731
    monkeypatch.setattr(own_networks.Ahead, "forward", edited)
    with pytest.raises(InputError, match="Ahead has changed since run was trained"):
        evaluate(GAME, ["run"], 1)
    with pytest.raises(InputError, match="Ahead has changed"):
        train(TrainOptions(**options | {"steps": 256}, resume=True))


SCRIPT = """
import torch
from solitaire_agents import TrainOptions, train
WIDTH = 3
SHAPE = (WIDTH, 2)

class Net(torch.nn.Module):
    reads_afterstates = True

    def __init__(self, rules, space):
        super().__init__()
        self.heads = torch.nn.Linear(*SHAPE)

    def forward(self, observations, reveals):
        return self.heads(observations[:, :WIDTH]).unbind(1)

"""


def test_a_class_in_a_script_is_found_without_running_the_rest():
    Path("try-2.py").write_text(SCRIPT + "run = train(TrainOptions(policy=Net))\nraise SystemExit")
    assert find_named("policy", "try-2.py:Net", {})(None, None).heads.in_features == 3
    assert not Path("runs").exists()
    with pytest.raises(InputError, match="defines no Other"):
        find_named("policy", "try-2.py:Other", {})


def test_a_version_2_run_whose_class_is_in_a_script_resumes_without_running_that(resume):
    shutil.unpack_archive(FIXTURE, "run")
    Path("script.py").write_text("from own_networks import Flat\ntrain(None)")
    config = Path("run/config.json")
    config.write_text(config.read_text().replace("own_networks:Flat", "script:Flat"))
    assert resume(Path("run")) == 0


@pytest.mark.slow
def test_a_run_that_a_script_trained_is_scored_elsewhere(tiny):
    Path("try-2.py").write_text(SCRIPT + f"train(TrainOptions(policy=Net, **{tiny}))")
    subprocess.run([sys.executable, "try-2.py"], check=True)
    assert len(evaluate("mount_olympus", runs := list(Path("runs").iterdir()), 1)) == 1
    assert list(Path("runs").iterdir()) == runs


@pytest.mark.parametrize(
    ("old", "new", "is_refused"),
    [
        ("WIDTH = 3", "import sys; WIDTH = 2 + len(sys.argv)", True),
        ("WIDTH = 3", "SIZES = {'width': 3}; WIDTH = 3; SIZES['width'] = 4", False),
        ("[:, :WIDTH])", "[:, :WIDTH] * GAIN[0])", True),
    ],
)
def test_a_class_that_cannot_be_cut_out_of_its_script_is_refused_at_once(
    old, new, is_refused, tiny, monkeypatch
):
    Path("mine.py").write_text(SCRIPT.replace(old, new) + "GAIN = [1]\nGAIN[0] = 2\n")
    monkeypatch.setattr(sys, "argv", ["mine.py", "--wide"])
    script = ModuleType("__main__")
    script.__file__ = "mine.py"
    monkeypatch.setitem(sys.modules, "__main__", script)
    exec(compile(Path("mine.py").read_text(), "mine.py", "exec"), vars(script))
    options = TrainOptions(game=GAME, policy=script.Net, out="run", **tiny | {"steps": 1})
    with pytest.raises(InputError, match="policy_options") if is_refused else nullcontext():
        train(options)
    assert Path("run").exists() != is_refused
