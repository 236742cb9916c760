"""Run folders as agents. Their networks are untrained: only the bookkeeping is under test."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from evaluation.toys import SMALL, SMALL_WITH_STOCK
from solitaire_agents import compare, evaluate
from solitaire_agents.networks.lookup import NETWORKS
from solitaire_agents.reports.report import as_html
from solitaire_agents.storage.runs import Run
from solitaire_envs.errors import InputError

pytestmark = pytest.mark.usefixtures("without_charts")


@pytest.fixture
def runs(monkeypatch):
    found = {}
    for folder, seed, reward in [("ppo-0", 0, "cards"), ("ppo-1", 1, "cards"), ("win", 2, "win")]:
        Path(folder).mkdir()
        rng = np.random.default_rng(seed)
        shapes = NETWORKS["mlp"].shapes(SMALL)
        found[folder] = Run(
            folder=folder,
            rules=SMALL,
            options={"policy": "mlp", "reward": reward, "seed": seed, "out": folder},
            reward=reward,
            training={"env_steps": 2000, "reward": reward},
            curve=[(1000, 0.25), (2000, 0.5)],
            digest=folder,
            weights={name: rng.random(shape, np.float32) - 0.5 for name, shape in shapes.items()},
        )
    for module in ("solitaire_agents.players.lookup", "solitaire_agents.runs"):
        monkeypatch.setattr(f"{module}.read_run", lambda path: found[path.name])
    return found


def test_seeds_are_grouped_across_saved_results_and_their_training_is_reported(runs):
    evaluate(SMALL, ["ppo-0", "win"], "1-5", out="a")
    evaluate(SMALL, [Path("ppo-1"), "ppo-1+search:30"], "1-5", out="b")
    results = compare(["a", "b"])
    assert {row.name for row in results.ranking()} == {"ppo-*", "win", "ppo-1+search:30"}
    assert "| ppo-1+search:30 | 30 | 2,000 |" in results.to_markdown()
    assert "Learning curves" in as_html(results)


@pytest.mark.parametrize("agent", ["win", "win+search"])
def test_another_games_weights_are_refused(runs, agent):
    with pytest.raises(InputError, match="trained on small, not small_stock"):
        evaluate(SMALL_WITH_STOCK, [agent], 1)


def test_a_resume_refuses_weights_that_have_changed(runs):
    evaluate(SMALL, ["win"], 1, out="out")
    runs["win"] = dataclasses.replace(runs["win"], digest="trained further")
    with pytest.raises(InputError, match="win has changed"):
        evaluate(SMALL, ["win"], 1, out="out", resume=True)
