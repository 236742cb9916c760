import csv
import random
import socket
import sys
import traceback
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from own_learners import SMALL, Converging, Replaying, Troubled
from own_networks import Ahead
from solitaire_agents import ActorCritic, TrainOptions, evaluate, train
from solitaire_agents.networks.spec import NETWORKS
from solitaire_agents.storage import files
from solitaire_agents.storage.checkpoints import POLICY, read_history
from solitaire_agents.storage.packing import pack, unpack
from solitaire_agents.storage.runs import read_run
from solitaire_envs import Game, StateBuffer, States
from solitaire_envs.rules.importing import UserCodeError

pytestmark = pytest.mark.usefixtures("without_charts")
TROUBLED = TrainOptions(policy=Ahead, learner=Troubled, out="run", resume=True, **SMALL)


def kept(folder):
    return {
        file.name: file.read_bytes()
        for file in Path(folder).glob("**/*.safetensors")
        if "checkpoint" not in file.name
    }


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    return train(TrainOptions(policy=Ahead, learner=Replaying, out=out, **SMALL))


def test_a_learner_gets_the_logs_and_is_scored_without_its_code(unbroken, monkeypatch):
    rows = list(csv.DictReader((unbroken / "metrics.csv").read_text().splitlines()))
    assert [(row["env_steps"], row["kept"]) for row in rows[:2]] == [("0", ""), ("32", "20.0")]
    assert EventAccumulator(str(unbroken / "tensorboard")).Reload().Scalars("kept")[-1].value == 96
    monkeypatch.setitem(sys.modules, "own_learners", None)
    results = evaluate(SMALL["game"], [unbroken, f"{unbroken}+search:50"], 1)
    assert "own_learners:Replaying" in str(results)


def test_the_command_takes_a_learner_and_its_stored_command_resumes(command, resume):
    line = "train --game castle_mount_tiny --steps 16 --envs 8 --validation-deals 2 --out run"
    table = command(f"{line} --learner own_learners:Replaying --learner-options rate=0")
    assert "\nown_learners:Replaying " in table
    assert resume(Path("run")) == 0
    first, last = (read_run(Path("run"), check).weights.arrays for check in ("0", "last"))
    np.testing.assert_equal(first, last)


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        ("nowhere:TD", "no module nowhere"),
        ("dqn", "choose from ppo, module:Class"),
        ("own_learners:Forgetful", "lacks state_dict and load_state_dict"),
        ("own_learners:Replaying --learner-options speed=1", "unexpected keyword argument 'speed'"),
        ("own_learners:Replaying --batch-size 512", "--batch-size is a setting of PPO"),
        ("own_learners:Replaying --gamma 0.9", "--gamma is a setting of PPO"),
        ("own_learners:Replaying --callback own_learners:Noting", "takes no callback"),
        ("ppo --learner-options gamma=1", "flags of their own"),
        ("own_learners:Reporting", '"env_steps" is a whole number above 0'),
        ("own_learners:Reporting --learner-options env_steps=0", "a whole number above 0"),
        ("own_learners:Reporting --learner-options env_steps=1 loss=low", "loss as str"),
        ("own_learners:Reporting --learner-options env_steps=1 seconds=1", "named 'seconds'"),
        ("own_learners:Hoarding", "['parts'][1] is ScoredMoves"),
    ],
)
def test_a_bad_learner_gets_one_line_and_leaves_no_folder(learner, cause, refusal):
    assert cause in refusal(f"train --game castle_mount_tiny --envs 4 --learner {learner}")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("trouble", "error", "steps_saved"),
    [
        ("raise", UserCodeError, 32),
        ("ctrl-c", KeyboardInterrupt, 56),
        ("sigterm", KeyboardInterrupt, 56),
        ("ctrl-c twice", KeyboardInterrupt, 32),
    ],
)
def test_a_run_that_stops_ends_as_if_it_never_had(trouble, error, steps_saved, unbroken):
    Path("trouble").write_text(trouble)
    with pytest.raises(error) as caught:
        train(TROUBLED)
    assert trouble != "raise" or "self.envs.step([-1])" in "".join(
        traceback.format_exception(caught.value)
    )
    assert read_history(Path("run"), POLICY).steps == steps_saved
    assert "unfinished" in str(evaluate(SMALL["game"], ["run"], 1))
    Path("trouble").unlink()
    assert kept(train(TROUBLED)) == kept(unbroken)


def test_a_kill_between_any_two_writes_loses_nothing(unbroken, monkeypatch):
    class Killed(BaseException):
        pass

    def replace_some(draft, path, pauses):
        if next(writes_left) == 0:
            raise Killed
        draft.replace(path)

    monkeypatch.setattr(files, "_replace", replace_some)
    monkeypatch.setattr("solitaire_agents.training.phases.charts.render", lambda *_: b"")
    for writes in range(4, 100):  # Each try gets one write further than the last.
        writes_left = iter(range(writes, -100, -1))
        try:
            train(TROUBLED)
            break
        except Killed:
            assert read_run(Path("run")).weights.arrays
    assert writes > 6
    assert kept("run") == kept(unbroken)


def test_a_run_leaves_the_callers_generators_and_grad_mode_alone(unbroken):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    torch.rand(5)
    before = states()
    with torch.no_grad():
        assert kept(train(TROUBLED)) == kept(unbroken)
    assert states() == before


@pytest.mark.parametrize(("reported", "counted"), [(2, 16), (20, 20)])
def test_the_trainer_counts_its_envs_steps_and_a_learner_may_only_add(reported, counted):
    class Miscounting(Replaying):
        def advance(self, share_done):
            super().advance(share_done)
            return super().advance(share_done) | {"env_steps": reported}

    run = read_run(train(TrainOptions(policy=Ahead, learner=Miscounting, **SMALL | {"steps": 1})))
    assert run.lineage.env_steps == counted


def test_a_run_that_stopped_itself_is_finished_until_it_gets_a_larger_budget():
    options = {"policy": Ahead, "learner": Converging, "out": "run", "resume": True, **SMALL}
    for _ in range(2):
        run = read_run(train(TrainOptions(**options)))
        assert (run.curve[-1][0], run.is_finished) == (24, True)
    assert read_run(train(TrainOptions(**options | {"steps": 104}))).curve[-1][0] == 104


def test_each_learner_gets_its_own_copy_of_a_list_option():
    class Popping(Replaying):
        def __init__(self, policy, envs, rng, rates):
            super().__init__(policy, envs, rng, rates.pop())

    options = {"policy": Ahead, "learner": Popping, "learner_options": {"rates": [0.1]}}
    group = train(TrainOptions(seeds=[0, 1], **options, **SMALL | {"steps": 8}))
    assert read_run(group / "seed-1").options["learner_options"] == {"rates": [0.1]}


def test_a_resume_with_an_edited_learner_says_so_now_and_in_its_results(monkeypatch):
    options = {"policy": Ahead, "learner": Troubled, "out": "run", "resume": True, **SMALL}
    train(TrainOptions(**options | {"steps": 16}))
    train(TrainOptions(**options | {"steps": 32}))
    assert "edited" not in str(evaluate(SMALL["game"], ["run"], 1))
    monkeypatch.setattr(Replaying.__init__, "__defaults__", (0.5,))
    with pytest.warns(UserWarning, match="Troubled has been edited"):
        train(TrainOptions(**options))
    assert "its learner was edited" in str(evaluate(SMALL["game"], ["run"], 1))


def test_no_file_of_a_run_names_the_machine(unbroken):
    names = [file.name for file in unbroken.rglob("*")]
    assert any(name.startswith("events.out.tfevents") for name in names)
    assert not any(f".{socket.gethostname()}." in name for name in names)
    assert str(unbroken.parent) not in (unbroken / "config.json").read_text()


@pytest.mark.parametrize("name", NETWORKS)
def test_a_policy_lists_moves_by_row_and_passes_over_a_row_that_has_ended(name):
    states = States.from_games([Game("castle_mount_tiny", deal) for deal in (1, 2, 3)])
    with pytest.warns(UserWarning, match="mask forbids"):
        states = States.concatenate(
            [states[0], states[1].step(states[1].masks().argmin(1))[0], states[2]]
        )
    observation = "features" if name == "mlp" else "cards"
    policy = ActorCritic(gym.make("CastleMountTiny-v0", observation=observation), name)
    rows, actions, logits, returns = policy(states)
    assert set(rows) == {0, 2}
    assert sorted(zip(rows, actions, strict=True)) == list(zip(rows, actions, strict=True))
    assert logits.shape == returns.shape == rows.shape
    assert (logits + returns).isfinite().all()
    policy(states[1]).returns.sum().backward()


def test_a_state_comes_back_with_its_types():
    states = States.from_games([Game("mount_olympus", 1), Game("mount_olympus", 2)], reward="win")
    buffer = StateBuffer(states, 9)
    buffer[[7, 2]] = states
    tensors = [torch.ones(2, 3).T.bfloat16(), torch.tensor(3), torch.empty(0, 2), torch.ones(1) > 0]
    plain = {0: [None, True, 2**80, -np.inf, "é"], (1, "a"): ([], {}), "n": np.float32(0.1)}
    state = {"plain": plain, "tensors": tensors, "array": np.eye(2).T, "states": [states, buffer]}
    back = unpack(packed := pack(state), "cpu")
    assert repr(back) == repr(state)
    assert back["states"][0].keys().tolist() == back["states"][1][[7, 2]].keys().tolist()
    assert back["states"][0].game(1).to_text() == states.game(1).to_text()
    with pytest.raises(ValueError, match="damaged"):
        unpack(packed[:-1] + b"?", "cpu")
