import json
import shutil
import traceback
from pathlib import Path

import pytest

import own_networks
from agent_support import checkpoint, flags
from solitaire_agents import TrainOptions, evaluate, train
from solitaire_agents.cli import main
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
    assert all(it.ends["illegal"] == 0 for it in evaluate(GAME, agents, "1-3").values())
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
        ("moves --policy-options width=3", "has no option 'width'"),
        ("own_networks:Misshapen", "must return logits and values"),
    ],
)
def test_a_bad_policy_gets_one_line_before_a_folder_is_made(policy, cause, refusal):
    assert cause in refusal(f"train --policy {policy} --out run")
    assert not list(Path().iterdir())


def test_an_error_in_a_network_keeps_its_traceback(tiny):
    with pytest.raises(UserCodeError) as caught:
        train(TrainOptions(policy=own_networks.Faulty, **tiny))
    assert "return 1 // 0" in "".join(traceback.format_exception(caught.value))


def test_a_loss_that_turns_nan_keeps_the_best_weights(tiny, capsys):
    assert main(f"train --policy own_networks:Diverging {flags(tiny)} --out run".split()) == 2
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
    assert resume(Path("run")) == 0
    assert read_run(Path("run")).curve[-1][0] == 256
