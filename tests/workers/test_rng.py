# ruff: noqa: NPY002 (the global generator is what is tested)
import random

import numpy as np
import pytest
import torch

from solitaire_agents import evaluate
from solitaire_agents.workers.rng import device_rng, fork_rng
from toys import SMALL, climber


def draws():
    return random.random(), np.random.standard_normal(), torch.rand(()).item()


def seed_all(seed):
    random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)


def reseeding(turn):
    seed_all(0)
    return climber(turn)


def interrupted():
    with pytest.raises(KeyboardInterrupt), fork_rng():
        seed_all(0)
        raise KeyboardInterrupt


@pytest.mark.parametrize("work", [interrupted, lambda: evaluate(SMALL, [reseeding], "1")])
def test_the_callers_draws_go_on_as_if_nothing_had_run(work):
    seed_all(1)
    expected = [draws(), draws()]
    seed_all(1)
    first = draws()
    work()
    assert [first, draws()] == expected


def test_a_device_that_is_not_the_current_one_gets_its_own_seed(monkeypatch):
    class Backend:
        def get_rng_state(self, device):
            return states[device.index]

        def set_rng_state(self, state, device):
            states[device.index] = state

    states, on_cpu = {}, torch.Generator
    monkeypatch.setattr(torch, "get_device_module", lambda _: Backend())
    monkeypatch.setattr(torch, "Generator", lambda _: on_cpu())
    (rng := device_rng("cuda:1")).seed(7)
    assert list(states) == [1]
    assert torch.equal(rng.get_state(), on_cpu().manual_seed(7).get_state())
