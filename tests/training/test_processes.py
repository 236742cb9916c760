"""One run on several processes. Every one of them listens on 127.0.0.1 alone."""

import dataclasses
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import traceback
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from safetensors.numpy import load_file

from agent_support import flags
from own_learners import SMALL, Troubled
from own_networks import Ahead, Layered
from processes import PATIENCE, python, wait_until, waiting_workers
from solitaire_agents import TrainOptions, evaluate, train
from solitaire_agents.storage.checkpoints import POLICY, read_history
from solitaire_agents.storage.runs import read_run
from solitaire_agents.training import distributed
from solitaire_agents.training.resolving import resolve
from solitaire_agents.training.train_state import trained_tensors
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import UserCodeError

TROUBLED = TrainOptions(
    policy=Ahead, learner=Troubled, processes=2, out="run", resume=True, **SMALL
)
NAMES = "--policy own_networks:Ahead --learner own_learners:Troubled"
COMMAND = f"-m solitaire_agents.cli train {NAMES} {flags(SMALL)} --out run"
WITH_TESTS = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
ENVIRONMENT = os.environ | {"PYTHONPATH": WITH_TESTS}
slow = pytest.mark.slow


def last_weights(folder):
    return read_run(Path(folder), "last").weights


def others():
    return [
        process
        for process in psutil.Process().children()
        if "spawn_main" in " ".join(process.cmdline())
    ]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(dataclasses.replace(TROUBLED, out=tmp_path_factory.mktemp("unbroken")))


@slow
def test_steps_and_validation_count_over_all_processes(unbroken):
    curve = read_run(unbroken).curve
    assert [steps for steps, _ in curve] == [0, 32, 64, 96]
    [score] = evaluate(SMALL["game"], [f"{unbroken}@last"], "validation:4").values()
    assert curve[-1][1] == score.wins / 4
    assert not others()


@slow
def test_a_run_goes_on_with_another_number_of_processes(unbroken):
    longer = dataclasses.replace(TROUBLED, out=shutil.copytree(unbroken, "run"), steps=104)
    assert resolve(dataclasses.replace(longer, processes=None)).processes == 2
    run = read_run(train(dataclasses.replace(longer, processes=1)))
    assert (run.curve[-1][0], run.options["earlier_processes"]) == (104, [2])


def test_more_processes_than_fit_in_memory_are_refused(refusal, monkeypatch):
    monkeypatch.setattr("solitaire_agents.training.distributed._BYTES_A_PROCESS", 10**15)
    assert "2 processes need more than" in refusal("train --processes 2")


@slow
@pytest.mark.parametrize(("processes", "mean"), [(2, 1.5), (3, 2)])
def test_every_network_is_averaged_and_each_process_has_its_own_games(processes, mean):
    options = {"learner": "own_learners:Averaging", "steps": 2 * processes, "checks": 2}
    run = train(dataclasses.replace(TROUBLED, processes=processes, **options))
    first, last = (read_run(run, check).weights.arrays["heads.bias"] for check in ("0", "last"))
    np.testing.assert_allclose(last - first, 2 * mean, rtol=1e-6)
    assert read_history(run, POLICY).checks[-1]["own"] == mean
    assert len({Path(f"own-{rank}").read_text() for rank in range(processes)}) == 1
    assert Path("deals-0").read_text() != Path("deals-1").read_text()


@slow
def test_buffers_are_averaged_too():
    options = {"policy": Layered, "policy_options": {"layer": "batch_norm"}, "steps": 4}
    run = train(dataclasses.replace(TROUBLED, learner="own_learners:Averaging", **options))
    np.testing.assert_allclose(last_weights(run).arrays["layer.running_mean"], 2 * 1.5)


def test_what_is_averaged_is_all_that_can_change_however_long_its_list():
    constants = torch.nn.Module()
    constants.register_buffer("sparse", torch.eye(2).to_sparse())
    constants.register_buffer("view", torch.zeros(2).expand(2, 2))
    constants.register_buffer("unsaved", torch.zeros(2), persistent=False)
    population = [None] * 150 + [[torch.nn.Linear(1, 1, bias=False)] for _ in range(300)] + [0]
    memory = [(torch.zeros(1), 0.0) for _ in range(1000)]
    learner = types.SimpleNamespace(constants=constants, population=population, memory=memory)
    found = trained_tensors([learner], ignored=None)
    assert {id(tensor) for tensor in found} == {id(one[0].weight) for one in population[150:-1]}


@slow
def test_ppo_and_the_guide_give_the_same_weights_in_a_group_on_workers(tiny):
    options = {"processes": 2, "guide_games": 20, "game": "mount_olympus_small", **tiny}
    alone = read_run(train(TrainOptions(seed=1, **options)))
    in_group = train(TrainOptions(seeds=[1], workers=2, **options)) / "seed-1"
    assert last_weights(in_group).digest == last_weights(alone.folder).digest
    guides = (
        load_file(Path(folder, "guide-checkpoint.safetensors"))
        for folder in (in_group, alone.folder)
    )
    np.testing.assert_equal(*(guide["table"] for guide in guides))


@slow
@pytest.mark.parametrize(
    ("trouble", "error", "cause"),
    [
        ("raise", UserCodeError, "process 1 failed"),
        ("die", InputError, "process 1 was killed"),
        ("grow", InputError, "different numbers of weights"),
        ("sigterm", KeyboardInterrupt, "--resume"),
    ],
)
def test_a_process_in_trouble_ends_the_run_and_is_named(trouble, error, cause):
    Path("trouble").write_text(trouble)
    with pytest.raises(error, match=cause) as caught:
        train(TROUBLED)
    assert trouble != "raise" or "step([-1])" in "".join(traceback.format_exception(caught.value))
    assert not others()


@slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_a_kill_of_the_command_leaves_no_process_and_the_run_resumes(unbroken):
    Path("trouble").write_text("hang")
    with python(f"{COMMAND} --processes 2", env=ENVIRONMENT) as command:
        wait_until(lambda: waiting_workers(Path()))
        group = psutil.Process(command.pid).children()
        assert {link.laddr.ip for each in group for link in each.net_connections()} == {"127.0.0.1"}
        command.send_signal(signal.SIGKILL)
    wait_until(
        lambda: all(not process.is_running() or process.status() == "zombie" for process in group)
    )
    Path("trouble").unlink()
    assert last_weights(train(TROUBLED)).digest == last_weights(unbroken).digest


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="it names the loopback interface")
def test_two_torchrun_nodes_with_no_shared_folder_give_the_same_weights(unbroken):
    with socket.create_server(("127.0.0.1", 0)) as free:
        where = f"--master-addr 127.0.0.1 --master-port {free.getsockname()[1]} --nnodes 2"

    def node(rank):
        Path(f"node-{rank}").mkdir()
        line = f"-m torch.distributed.run {where} --node-rank {rank} {COMMAND}"
        environment = ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo"}
        return python(line, cwd=f"node-{rank}", env=environment, stdout=subprocess.PIPE, text=True)

    with node(0) as first, node(1) as second:
        assert "heuristic" in first.communicate(timeout=PATIENCE)[0]
        assert (second.communicate(timeout=PATIENCE)[0], second.returncode) == ("", 0)
    assert last_weights("node-0/run").digest == last_weights(unbroken).digest
    assert not list(Path("node-1").iterdir())


IMPATIENT = """
import sys
from solitaire_agents.cli import main
from solitaire_agents.training import distributed

distributed.TIMEOUT_SECONDS = 5
if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
"""


def impatient(launcher="", more="--processes 2", **options):
    """The command, with processes that soon give up on each other."""
    Path("impatient.py").write_text(IMPATIENT)
    line = COMMAND.replace("-m solitaire_agents.cli", f"{launcher} impatient.py")
    environment = ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo"}
    return python(f"{line} {more}", env=environment, stderr=subprocess.PIPE, text=True, **options)


def torchrun(more=""):
    with socket.create_server(("127.0.0.1", 0)) as free:
        where = f"--master-addr 127.0.0.1 --master-port {free.getsockname()[1]}"
    return f"-m torch.distributed.run --nproc-per-node 2 {where} {more}"


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="it names the loopback interface")
@pytest.mark.parametrize(("rank", "under_torchrun"), [(0, False), (1, False), (0, True)])
def test_a_process_that_hangs_ends_the_run_and_is_named(rank, under_torchrun):
    Path("trouble").write_text("hang")
    Path("last" if rank else "first").touch()
    with impatient(torchrun() * under_torchrun) as command:
        assert f"error: process {rank} gave no answer" in command.communicate(timeout=PATIENCE)[1]


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="it names the loopback interface")
def test_torchrun_restarts_a_run_whose_process_was_killed(unbroken):
    Path("trouble").write_text("hang")
    with impatient(torchrun("--max-restarts 1"), "--resume") as command:
        wait_until(lambda: waiting_workers(Path()))
        Path("trouble").unlink()
        os.kill(*waiting_workers(Path()), signal.SIGKILL)
        assert (command.communicate(timeout=PATIENCE), command.returncode)[1] == 0
    assert last_weights("run").digest == last_weights(unbroken).digest


def test_restarted_processes_agree_on_a_new_name_whatever_the_store_still_holds(monkeypatch):
    monkeypatch.setattr(distributed, "_TICK_SECONDS", 0.01)
    store, names = torch.distributed.HashStore(), []

    def join(rank, delay):
        time.sleep(delay)
        return distributed._agree_on_a_name(store, rank, 3)

    with ThreadPoolExecutor(3) as threads:
        for delays in [(0, 0, 0), (0, 0.1, 0.2), (0.2, 0.1, 0)]:
            [name] = set(threads.map(join, range(3), delays))
            names.append(name)
    assert len(set(names)) == 3


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="it names the loopback interface")
def test_a_process_that_waits_to_join_ends_on_sigterm():
    store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True)
    where = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port), "GLOO_SOCKET_IFNAME": "lo"}
    sizes = {"RANK": "1", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1"}
    elastic = {"TORCHELASTIC_RUN_ID": "test", "TORCHELASTIC_USE_AGENT_STORE": "True"}
    with python(COMMAND, env=ENVIRONMENT | where | sizes | elastic) as command:
        wait_until(lambda: any("token" in key for key in store.list_keys()))
        command.terminate()
        assert command.wait(timeout=10) != 0


OWN_GROUP = """
import sys
import torch.distributed as dist
from solitaire_agents.cli import main

dist.init_process_group("gloo")
sent = dist.group.WORLD._get_sequence_number_for_group
before = sent()
assert main(sys.argv[1:]) == 0
assert dist.is_initialized() and sent() == before
"""


@slow
@pytest.mark.skipif(sys.platform != "linux", reason="it names the loopback interface")
def test_the_users_own_group_is_sent_nothing(unbroken):
    Path("own_group.py").write_text(OWN_GROUP)
    line = COMMAND.replace("-m solitaire_agents.cli", f"{torchrun()} own_group.py")
    with python(line, env=ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo"}) as command:
        assert command.wait(timeout=PATIENCE) == 0
    assert last_weights("run").digest == last_weights(unbroken).digest


@slow
@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
def test_time_for_which_a_run_is_stopped_is_not_spent_and_ends_no_process():
    timed = "--processes 2 --learner own_learners:Idle --steps 300"
    with impatient(more=timed, start_new_session=True) as command:
        wait_until(Path("run/checks/0.safetensors").exists)
        time.sleep(1)
        os.killpg(command.pid, signal.SIGSTOP)
        time.sleep(20)
        os.killpg(command.pid, signal.SIGCONT)
        assert (command.communicate(timeout=PATIENCE), command.returncode)[1] == 0
    assert read_history(Path("run"), POLICY).seconds < 20


@slow
def test_a_version_3_run_of_two_processes_resumes():
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/run-of-two-processes-v3.zip", "run")
    begun = {
        name: read_run(Path("run")).options[name] for name in ("game", "envs", "validation_deals")
    }
    run = read_run(train(TrainOptions(policy=Ahead, steps=256, out="run", resume=True, **begun)))
    assert (run.options["processes"], run.curve[-1][0]) == (2, 256)
