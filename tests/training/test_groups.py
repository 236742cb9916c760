from pathlib import Path

import numpy as np
import pytest

import own_learners
import own_networks
from agent_support import checkpoint, flags
from solitaire_agents import TrainOptions, evaluate, train


def test_seeds_are_reported_as_a_group_and_can_be_resumed(tiny, command, refusal):
    line = f"train --game castle_mount_tiny {flags(tiny | {'steps': 128})} --out group"
    assert "ppo (2 seeds)" in command(f"{line} --seeds 0 1")
    assert "Learning curves" in Path("group/evaluation/report.html").read_text()
    assert "ppo (3 seeds)" in command(f"{line} --seeds 0 1 2 --resume")
    assert "was begun with --envs 16" in refusal(f"{line} --seeds 3 --envs 32 --resume")
    assert "give its --seeds" in refusal(f"{line} --resume")
    assert len(evaluate("castle_mount_tiny", ["group"], "1-3").groups["group"].members) == 3
    assert "group/seed-1@last" in evaluate("castle_mount_tiny", ["group@last"], 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "own", [{}, {"policy": own_networks.Ahead, "learner": own_learners.Replaying}]
)
def test_each_seed_on_workers_equals_that_seed_alone(own, tiny):
    options = own | (own_learners.SMALL if own else tiny)
    train(TrainOptions(seeds=[0, 1], workers=2, out="group", **options))
    for seed in (0, 1):
        alone = checkpoint(train(TrainOptions(seed=seed, **options)))
        in_group = checkpoint(Path(f"group/seed-{seed}"))
        assert all(np.array_equal(alone[name], in_group[name]) for name in alone if name[0] != ".")


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_each_seed_gets_its_own_callback(workers, tiny):
    options = {"callback": "own_learners:Noting", "seeds": [3, 4], "workers": workers, "checks": 1}
    group = train(TrainOptions(game="castle_mount_tiny", **tiny | options))
    for seed in (3, 4):
        assert (group / f"seed-{seed}" / "noted").read_text() == f"seed {seed}, 512 steps"
