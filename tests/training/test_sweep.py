from pathlib import Path

import numpy as np
import pytest

import own_networks
from agent_support import checkpoint, flags
from solitaire_agents import TrainOptions, evaluate, train
from solitaire_agents.training import loop


def test_a_sweep_is_reported_as_a_group_and_can_be_resumed(tiny, command, refusal):
    line = f"train --game castle_mount_tiny {flags(tiny | {'steps': 128})} --out sweep"
    assert "ppo (2 seeds)" in command(f"{line} --seeds 0 1")
    assert "Learning curves" in Path("sweep/evaluation/report.html").read_text()
    assert "ppo (3 seeds)" in command(f"{line} --seeds 0 1 2 --resume")
    assert "give its --seeds" in refusal(f"{line} --resume")
    assert len(evaluate("castle_mount_tiny", ["sweep"], "1-3").groups["sweep"].members) == 3


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["moves", own_networks.Ahead])
def test_each_seed_on_workers_equals_that_seed_alone(policy, tiny, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0.05)  # So each run travels several times.
    train(TrainOptions(policy=policy, seeds=[0, 1], workers=2, out="sweep", **tiny))
    for seed in (0, 1):
        alone = checkpoint(train(TrainOptions(policy=policy, seed=seed, **tiny)))
        in_sweep = checkpoint(Path(f"sweep/seed-{seed}"))
        assert all(np.array_equal(alone[name], in_sweep[name]) for name in alone if "/" not in name)
