"""Run folders as agents. Their networks are untrained: only the bookkeeping is under test."""

import shutil
from pathlib import Path

import pytest

from solitaire_agents import TrainOptions, compare, evaluate, train
from solitaire_agents.evaluation.reports.report import as_html
from solitaire_envs.errors import InputError
from toys import SMALL, SMALL_WITH_STOCK, games_of

pytestmark = pytest.mark.usefixtures("without_charts")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("runs")
    for name, seed, reward in [("ppo-0", 0, "cards"), ("ppo-1", 1, "cards"), ("win", 2, "win")]:
        options = tiny | {"steps": 128, "seed": seed, "reward": reward, "out": folder / name}
        train(TrainOptions(game=SMALL, policy="mlp", **options), progress=False)
    return folder


@pytest.fixture(autouse=True)
def runs(trained, tmp_path):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)


def test_seeds_are_grouped_across_saved_results_and_their_training_is_reported():
    evaluate(SMALL, ["ppo-0", "win"], "1-5", out="a")
    evaluate(SMALL, [Path("ppo-1"), "ppo-1+search:30"], "1-5", out="b")
    results = compare(["a", "b"])
    assert {row.name for row in results.ranking()} == {"ppo-*", "win", "ppo-1+search:30"}
    assert "| ppo-1+search:30 | 30 |" in results.to_markdown()
    assert "Learning curves" in as_html(results)


@pytest.mark.parametrize("agent", ["win", "win+search"])
def test_weights_that_do_not_fit_say_which_game_they_were_made_for(agent):
    with pytest.raises(InputError, match="trained on small, not small_stock"):
        evaluate(SMALL_WITH_STOCK, [agent], 1)


def test_a_resume_refuses_weights_that_have_changed():
    evaluate(SMALL, ["win"], 1, out="out")
    shutil.copy("ppo-0/weights.safetensors", "win")
    with pytest.raises(InputError, match="win has changed"):
        evaluate(SMALL, ["win"], 1, out="out", resume=True)


def test_sampling_is_repeatable_and_differs_from_the_likeliest():
    for out, agent in {"a": "win+sample", "b": "win+sample", "c": "win"}.items():
        results = evaluate(SMALL, {"it": agent}, "1-10", out=out)
        assert results["it"].profile.trained_with["samples_moves"] == (out != "c")
    assert games_of(Path("a")) == games_of(Path("b")) != games_of(Path("c"))


def test_a_row_says_when_it_was_trained_under_other_options(tiny_run):
    results = evaluate("mount_olympus", {"it": tiny_run}, 1, open_spaces=True)
    assert "trained under other rule options: open_spaces=False" in str(results)
