import random
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

from solitaire_agents import evaluate
from solitaire_agents.workers.identity import identity_of
from solitaire_envs.errors import InputError
from toys import SMALL

pytestmark = pytest.mark.usefixtures("without_charts")
CODE = """
import functools, numba, threading
PLACES = {"first": 0}

@numba.njit
def compiled(place):
    return place + 0

@functools.cache
def place():
    return PLACES["first"] and compiled(0)

class Base:
    words = {"a", "b", "c"}

    def act(self, turn, step=1):  # A comment.
        return turn.moves[::step][place()]

class Agent(Base):
    def __init__(self):
        self.lock, self.me = threading.Lock(), self
"""


def identity_after(old, new):
    module = {"__name__": "__main__"}
    exec(CODE.replace(old, new), module)
    return identity_of(module["Agent"]())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"first": 0', '"first": -1'),
        ("step=1", "step=-1"),
        ("place + 0", "place + 1"),
        ("[::step]", "[:]"),
        ("return PLACES", "return -PLACES"),
    ],
)
def test_an_edit_to_any_code_or_constant_that_an_agent_uses_changes_it(old, new):
    assert identity_after(old, new) != identity_after("", "") == identity_after("# A comment.", "")


def test_it_is_the_same_in_another_process():
    Path("agent.py").write_text(CODE)
    line = "import agent, solitaire_agents.workers.identity as it\n"
    line += "print(it.identity_of(agent.Agent()))"
    assert len({subprocess.check_output([sys.executable, "-c", line]) for _ in range(2)}) == 1


class Sampling:
    def __init__(self, temperature):
        self.temperature, self.calls = temperature, 0
        self.unseeded = random.Random(), np.random.default_rng()
        self.network, self.lock = torch.nn.Linear(1, 1), threading.Lock()
        self.network.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.ones(1)})

    def act(self, turn):
        self.calls += 1
        return self.unseeded[0].choice(turn.moves)


def test_an_agent_that_samples_and_counts_resumes_until_it_is_changed():
    def resumed(agent):
        return evaluate(SMALL, {"it": agent}, "1-3", out="out", resume=True)["it"].mean_moves

    agent, fresh, retrained = Sampling(1), Sampling(1), Sampling(1)
    assert resumed(agent) == resumed(agent) == resumed(fresh)
    assert fresh.calls == 0
    retrained.network.bias.data += 1
    for changed in (Sampling(2), retrained):
        with pytest.raises(InputError, match="it has changed since out was begun"):
            resumed(changed)
