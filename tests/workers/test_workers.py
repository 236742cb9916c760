import os
import signal
import subprocess
import threading
import traceback
from pathlib import Path

import pytest

from processes import (
    PATIENCE,
    count_lines,
    python,
    wait_until,
    waiting_workers,
    write_held_agent,
)
from solitaire_agents import evaluate
from solitaire_agents.evaluation import protocol
from solitaire_agents.evaluation.solving import solve_deals
from solitaire_agents.players.own import AgentError
from solitaire_envs.errors import InputError
from toys import SMALL, SMALL_WITH_STOCK, Batched, dying, faulty, games_of, wanderer

pytestmark = pytest.mark.usefixtures("without_charts")


def test_workers_agent_order_and_hash_seed_change_no_move(monkeypatch):
    monkeypatch.setattr(protocol, "BATCH_DEALS", 8)
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    Path("locked.py").write_text(
        "import threading\n"
        "class Agent:\n"
        "    def __init__(self): self.unpicklable = threading.Lock()\n"
        "    def act(self, turn): return turn.mask.argmax()\n"
    )
    agents = ["random", "heuristic", "search:50", Batched(), "locked:Agent", lambda t: wanderer(t)]
    evaluate(SMALL_WITH_STOCK, agents, "1-20", out="one")
    evaluate(SMALL_WITH_STOCK, agents[::-1], "1-20", out="two", workers=2)
    assert games_of(Path("one")) == games_of(Path("two"))


@pytest.mark.slow
def test_workers_change_no_verdict():
    assert solve_deals(SMALL, "1-20", workers=2) == solve_deals(SMALL, "1-20")


@pytest.mark.slow
def test_an_error_in_a_worker_keeps_its_traceback_and_names_the_deal():
    with pytest.raises(AgentError, match="failed on deal 41") as caught:
        evaluate("mount_olympus", [faulty], 41, workers=2)
    assert "return 1 // 0" in "".join(traceback.format_exception(caught.value))


@pytest.mark.slow
def test_a_dead_worker_gets_a_message():
    with pytest.raises(InputError, match="a worker process died"):
        evaluate("mount_olympus", [dying], 1, workers=2)


@pytest.mark.slow
def test_an_agent_that_cannot_be_sent_gets_a_message():
    lock = threading.Lock()
    with pytest.raises(InputError, match="agent mine cannot be sent to workers"):
        evaluate(SMALL, {"mine": lambda turn: lock}, 1, workers=2)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="it sends POSIX signals")
@pytest.mark.parametrize("how", ["ctrl_c", "kill"])
def test_a_stopped_command_leaves_no_worker_and_resumes(how, tmp_path, command):
    hold = write_held_agent(tmp_path, how)
    evaluation = f"evaluate --agents {how}:Agent --deals 1-40"
    hold.touch()
    with python(
        f"-m solitaire_agents.cli {evaluation} --workers 2 --out out",
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        wait_until(lambda: len(waiting_workers(tmp_path)) == 2)
        wait_until(lambda: count_lines(Path("out/games.jsonl")))
        if how == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        # The workers share this pipe, so it closes only once they are all gone.
        _, errors = process.communicate(timeout=PATIENCE)
    assert "Traceback" not in errors
    assert how == "kill" or (process.returncode == 130 and "--out out --resume" in errors)
    hold.unlink()
    command(f"{evaluation} --out out --resume")
    command(f"{evaluation} --out whole")
    assert games_of(Path("out")) == games_of(Path("whole"))
