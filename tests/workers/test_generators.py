# ruff: noqa: NPY002 (the global generator is what is tested)
import random

import numpy as np
import pytest
import torch

from solitaire_agents import evaluate
from solitaire_agents.workers.generators import kept_generators
from toys import SMALL, climber


def draws():
    return random.random(), np.random.standard_normal(), torch.rand(()).item()


def seed_all(seed):
    random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)


def reseeding(turn):
    seed_all(0)
    return climber(turn)


def interrupted():
    with pytest.raises(KeyboardInterrupt), kept_generators():
        seed_all(0)
        raise KeyboardInterrupt


@pytest.mark.parametrize("guest", [interrupted, lambda: evaluate(SMALL, [reseeding], "1")])
def test_the_callers_draws_go_on_as_if_nothing_had_run(guest):
    seed_all(1)
    expected = [draws(), draws()]
    seed_all(1)
    first = draws()
    guest()
    assert [first, draws()] == expected
