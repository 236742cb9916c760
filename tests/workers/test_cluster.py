"""A real Dask scheduler and two workers: separate processes, all bound to 127.0.0.1."""

import contextlib
import functools
import importlib
import json
import platform
import signal
import socket
import traceback
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import own_learners
from own_networks import Ahead
from processes import PATIENCE, python, wait_until, waiting_workers, write_held_agent
from solitaire_agents import TrainOptions, benchmark, evaluate, train
from solitaire_agents.evaluation.solving import solve_deals
from solitaire_agents.players.own import AgentError
from solitaire_agents.storage.runs import read_run
from solitaire_agents.workers import cluster, dispatch
from solitaire_envs.errors import InputError
from toys import SMALL, faulty, games_of

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
pytestmark = pytest.mark.usefixtures("without_charts")
LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"


class OtherPython:
    """Claims another version here. A worker that is sent it gets the true function."""

    def __call__(self):
        return "3", "0", "0"

    def __reduce__(self):
        return functools.partial, (platform.python_version_tuple,)


def test_a_dead_address_gets_one_line_and_writes_nothing(refusal, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))  # The port is ours, and nothing listens on it.
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        for line in ("evaluate --agents random", "solve"):
            message = refusal(f"{line} --deals 1-2 --out out --cluster {address}")
            assert f"no Dask scheduler answers at {address}" in message
    assert not Path("out").exists()


def test_the_users_code_travels_and_a_library_installed_beside_it_does_not(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "a_library-1.dist-info").mkdir()
    (tmp_path / "a_library-1.dist-info" / "RECORD").write_text("a_library.py,,\n")
    for module, travels in {"a_library": False, "a_script": True}.items():
        (tmp_path / f"{module}.py").write_text("def work(item):\n    return 'in the body'\n")
        packed = dispatch._pack(importlib.import_module(module).work, with_code=True)
        assert (b"in the body" in packed) == travels


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(
    tmp_path, monkeypatch, tiny, tiny_run
):
    hold = write_held_agent(tmp_path, "only_here")
    agents = ["only_here:Agent", "heuristic"]
    evaluate("mount_olympus", agents, "1-40", out="local")
    elsewhere = tmp_path / "elsewhere"  # The workers cannot import the agent from there.
    elsewhere.mkdir()
    contact = elsewhere / "scheduler.json"

    def start(role, flags):
        return stack.enter_context(python(f"-m dask {role} {flags} {LOOPBACK}", cwd=elsewhere))

    def in_background(out):
        hold.touch()
        return thread.submit(evaluate, "mount_olympus", agents, "1-40", out=out, cluster=address)

    with ThreadPoolExecutor(1) as thread, contextlib.ExitStack() as stack:
        scheduler = start("scheduler", f"--port 0 --scheduler-file {contact.name}")
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with monkeypatch.context() as patch, pytest.raises(InputError, match="has no workers"):
            patch.setattr(cluster, "FIRST_WORKER_SECONDS", 0.2)
            solve_deals(SMALL, 1, cluster=address)

        workers = [start("worker", f"{address} --nthreads 1 --no-nanny") for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=PATIENCE)
        with monkeypatch.context() as patch, pytest.raises(InputError, match=r"needs 3\.0"):
            ours = types.SimpleNamespace(python_version_tuple=OtherPython())
            patch.setattr(cluster, "platform", ours)
            solve_deals(SMALL, 1, cluster=address)
        evaluation = in_background("cluster")
        wait_until(lambda: evaluation.done() or waiting_workers(tmp_path))
        assert not evaluation.done(), evaluation.result()
        busy = psutil.Process(waiting_workers(tmp_path)[0]).ppid()
        next(worker for worker in workers if worker.pid == busy).kill()
        hold.unlink()
        evaluation.result(PATIENCE)
        assert games_of(Path("cluster")) == games_of(Path("local"))

        method = {"mine": lambda task, seed: [(seed, "heuristic")]}
        task = {"tasks": "castle_mount_tiny", "seeds": [0, 1]}
        assert str(benchmark(method, cluster=address, **task)) == str(benchmark(method, **task))

        assert solve_deals(SMALL, "1-20", cluster=address) == solve_deals(SMALL, "1-20")
        group = train(TrainOptions(seeds=[0, 1], cluster=address, **tiny))
        assert read_run(group / "seed-0").weights.digest == read_run(tiny_run).weights.digest
        last_weights = (read_run(run, "last").weights for run in (group / "seed-0", tiny_run))
        assert len({weights.digest for weights in last_weights}) == 1
        with pytest.raises(AgentError, match="failed on deal 41") as caught:
            evaluate("mount_olympus", [faulty], 41, cluster=address)
        assert "in faulty" in "".join(traceback.format_exception(caught.value))

        for file in tmp_path.glob("waiting-*"):
            file.unlink()
        hold.touch()
        hanging = f"evaluate --agents only_here:Agent --deals 1-40 --cluster {address}"
        with python(f"-m solitaire_agents.cli {hanging}") as command:
            wait_until(lambda: waiting_workers(tmp_path))
            command.send_signal(signal.SIGINT)
            command.wait(PATIENCE)
        wait_until(lambda: not any(map(psutil.pid_exists, waiting_workers(tmp_path))))

        for file in tmp_path.glob("waiting-*"):
            file.unlink()
        evaluation = in_background("orphaned")
        wait_until(lambda: evaluation.done() or waiting_workers(tmp_path))
        scheduler.kill()
        with pytest.raises(InputError, match="lost the scheduler"):
            evaluation.result(PATIENCE)


HELD_LEARNER = """
import os, pathlib, time
from own_learners import Replaying

class Held(Replaying):
    def advance(self, share_done):
        with open({log!r}, "a") as log:
            print(share_done, file=log)
        while share_done > 0.5 and pathlib.Path({hold!r}).exists():
            pathlib.Path({hold!r}).with_name(f"waiting-{{os.getpid()}}").touch()
            time.sleep(0.05)
        return super().advance(share_done)
"""


@pytest.mark.slow
def test_a_run_sends_its_checkpoints_home_and_a_second_worker_goes_on_from_them(tmp_path):
    log, hold, contact = tmp_path / "log", tmp_path / "hold", tmp_path / "scheduler.json"
    Path("held.py").write_text(HELD_LEARNER.format(log=str(log), hold=str(hold)))
    options = {"policy": Ahead, "learner": "held:Held", **own_learners.SMALL}
    unbroken = train(TrainOptions(**options))
    hold.touch()
    with ThreadPoolExecutor(1) as thread, contextlib.ExitStack() as stack:
        stack.enter_context(
            python(f"-m dask scheduler --port 0 --scheduler-file {contact} {LOOPBACK}")
        )
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        worker = f"-m dask worker {address} --nthreads 1 --no-nanny {LOOPBACK}"
        with python(worker):
            group = thread.submit(
                train, TrainOptions(seeds=[0], cluster=address, out="group", **options)
            )
            run = Path("group/seed-0")
            wait_until(lambda: group.done() or (run / "checks/32.safetensors").exists())
            wait_until(lambda: group.done() or len(read_run(run).curve) == 2)
        wait_until(
            lambda: (
                not any(
                    psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"
                    for pid in waiting_workers(tmp_path)
                )
            )
        )
        hold.unlink()
        log.unlink()
        with python(worker):
            group.result(PATIENCE)
    assert float(log.read_text().split()[0]) == pytest.approx(1 / 3)
    assert read_run(run, "last").weights.digest == read_run(unbroken, "last").weights.digest
