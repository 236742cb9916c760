"""Each figure is about the agent that it names, and says where that agent's weights came from."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.callbacks import BaseCallback

from evaluation.made_up import results_of, score
from own_learners import Idle
from own_networks import Ahead
from solitaire_agents import TrainOptions, compare, evaluate, load_agent, train
from solitaire_agents.evaluation.scoreboard import curves_of
from solitaire_envs.errors import InputError
from toys import climber, lines_of

pytestmark = [pytest.mark.usefixtures("without_charts"), pytest.mark.filterwarnings("ignore")]
GAME = "castle_mount_tiny"


def trained(out, callback=None, **options):
    sizes = {"steps": 64, "envs": 8, "checks": 1, "validation_deals": 2}
    if "learner" not in options:
        sizes |= {"rollout_steps": 8, "batch_size": 32}
    return train(
        TrainOptions(**{"game": GAME, "policy": Ahead, "out": out} | sizes | options),
        callback=callback,
    )


def facts_of(agent):
    return evaluate(GAME, {"it": agent}, 1)["it"].profile.trained_with


def test_steps_and_curves_count_the_ancestors_and_the_budget_stands_apart():
    trained("parent", steps=128)
    trained("child", init="parent@last")
    results = evaluate(GAME, ["child", "child@0", "pretrained-v4"], 1)
    child = results["child"].profile
    assert [steps for steps, _ in child.curve] == [0, 128, 192]
    assert (child.trained_with["env_steps"], child.trained_with["run_budget"]) == (192, "64 steps")
    assert results["child@0"].profile.trained_with["env_steps"] == 128
    shipped = results["pretrained-v4"].profile
    assert (shipped.trained_with["env_steps"], shipped.curve[0]) == (62_046_208, (0, 0.0))


class Choosing(BaseCallback):
    def _on_step(self):
        self.training_env.set_starts([100_007])
        self.training_env.reset()
        return True


@pytest.mark.parametrize(
    ("options", "departure"),
    [
        ({"deals": "test:20"}, "it trained on test deals"),
        ({"callback": Choosing()}, "it trained on test deals"),
        ({"check_deals": ["test:1"]}, "it checked on test deals"),
        ({"deals": "1-20"}, None),
    ],
)
def test_an_ancestors_use_of_test_deals_is_a_departure_in_every_format(options, departure):
    trained("parent", **options)
    evaluate(GAME, {"it": trained("child", init="parent@last")}, "test:10", out="out")
    results = compare("out")
    assert results.departures[2:] == ([departure] if departure else [])
    summary = Path("out/summary.json").read_text()
    for text in (results.to_markdown(), results.to_csv(), summary, results.to_latex()):
        assert ("it trained" in text or "it checked" in text) == bool(departure)


def test_a_score_says_if_its_deals_picked_the_weights_or_were_trained_on():
    run = trained("run", deals="1-3")
    assert "picked on 2 of these deals" in evaluate(GAME, [run], "validation:5").to_latex()
    assert "picked" not in str(evaluate(GAME, ["run@last"], "validation:5"))
    assert "trained on 2 of these deals" in evaluate(GAME, [run], "2-9").to_latex()


def test_untrained_means_that_the_weights_equal_new_ones():
    assert facts_of(trained("idle", learner=Idle, steps=2))["untrained"]
    with pytest.warns(UserWarning, match="idle is untrained"):
        assert facts_of(f"{trained('from-idle', init='idle')}@0")["untrained"]
    with pytest.warns(UserWarning, match="idle is untrained"):
        load_agent("idle")
    assert "untrained" not in facts_of("from-idle@last")
    trained("later", init="from-idle@last")
    assert "untrained" not in facts_of("later@0")


def test_earlier_formats_say_what_they_never_recorded():
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/run-v3.zip", "run")
    assert "unknown" not in str(evaluate(GAME, ["run"], 1))
    config = json.loads(Path("run/config.json").read_text())
    config["options"]["init"] = "gone"
    Path("run/config.json").write_text(json.dumps(config))
    assert "run was not recorded" in evaluate(GAME, ["run"], 1).to_latex()


def test_a_run_of_version_4_and_results_of_version_2_keep_their_lineage():
    fixtures = Path(__file__).parents[1] / "fixtures"
    shutil.unpack_archive(fixtures / "run-v4.zip", "run")
    for results in (evaluate(GAME, {"child": "run@last"}, "1-4"), compare(fixtures / "results-v2")):
        assert results["child"].outcomes["moves"].tolist() == [9, 5, 13, 130]
        assert results["child"].profile.trained_with["env_steps"] == 192
        assert "trained on 3 of these deals" in str(results)
    trained("run", init="parent@last", steps=192, resume=True)
    assert facts_of("run@last")["env_steps"] == 256


def test_a_run_of_version_5_and_results_of_version_3_open_whole():
    fixtures = Path(__file__).parents[1] / "fixtures"
    shutil.unpack_archive(fixtures / "run-v5.zip", "run")
    stored = compare(fixtures / "results-v3")
    for results in (evaluate(GAME, {"run": "run@last"}, "1-4"), stored):
        assert results["run"].outcomes["moves"].tolist() == [7, 58, 11, 54]
    own = stored["own"].profile
    assert (own.facts.observation, own.stated["observation"]) == ("cards", "none")
    assert "the source of First.act" in own.snapshots[0]
    begun = {"policy": "tokens", "envs": 4, "validation_deals": 2}
    train(TrainOptions(game=GAME, steps=24, out="run", resume=True, **begun))
    assert facts_of("run@last")["env_steps"] == 24


def test_runs_that_differ_in_more_than_their_seeds_are_not_averaged():
    for seed, gamma in enumerate([0.9, 0.9, 0.5]):
        trained(f"group/seed-{seed}", seed=seed, gamma=gamma)
    results = evaluate(GAME, ["group"], 1)
    assert [len(group.members) for group in results.groups.values()] == [2]
    assert "The runs of group differ in more than their seeds" in str(results)


def test_a_groups_curve_does_not_depend_on_the_order_of_its_seeds():
    seeds = score("a", 1, [(0, 0), (10, 1), (20, 0)]), score("b", 1, [(0, 0), (15, 1), (20, 0)])
    first, second = (curves_of(results_of(*seeds, it=names).groups["it"]) for names in ("ab", "ba"))
    assert first[0].tolist() == second[0].tolist() == [0, 10, 15, 20]
    np.testing.assert_equal(first[1].mean(axis=0), second[1].mean(axis=0))


@pytest.mark.parametrize(("unfinished", "means"), [(None, [0, 0.4, 0.6]), (True, [0, 0.4])])
def test_a_groups_curve_ends_with_its_shortest_seed_only_if_that_is_unfinished(unfinished, means):
    short = score("a", 1, [(0, 0), (10, 0.4)], unfinished=unfinished)
    group = results_of(short, score("b", 1, [(0, 0), (20, 0.8)]), it=["a", "b"]).groups["it"]
    assert curves_of(group)[1].mean(axis=0) == pytest.approx(means)


@pytest.mark.parametrize(("unfinished", "means"), [(None, [0.1, 0.5]), (True, [0, 0.8])])
def test_a_seed_with_no_steps_is_left_out_of_a_curve_only_if_it_is_unfinished(unfinished, means):
    idle = score("a", 1, [(0, 0.2)], unfinished=unfinished)
    group = results_of(idle, score("b", 1, [(0, 0), (20, 0.8)]), it=["a", "b"]).groups["it"]
    assert curves_of(group)[1].mean(axis=0) == pytest.approx(means)


def test_a_loaded_agent_keeps_its_weights_when_its_run_is_trained_further():
    loaded = load_agent(f"{trained('run')}@last")
    trained("run", steps=128, resume=True)
    assert (facts_of(loaded)["env_steps"], facts_of("run@last")["env_steps"]) == (64, 128)


@pytest.mark.parametrize("name", ["pretrained-v1", "random", "mine+search", "search"])
def test_a_path_is_never_taken_for_a_name(name):
    facts = facts_of(run := trained(name))
    assert (facts["policy"], facts["env_steps"]) == ("own_networks:Ahead", 64)
    assert facts_of(trained("child", init=run))["env_steps"] == 128


@pytest.mark.parametrize(
    "edit",
    [
        {"won": True, "end": "won", "cards_up": 24},
        {"cards_up": 23},
        {"moves": ["1>1"]},
        {"moves": ["9>f", "banana"]},
    ],
)
def test_compare_refuses_a_game_whose_moves_do_not_lead_to_its_end(edit):
    evaluate(GAME, [climber, "random"], "1-20", out="out")
    assert compare("out")["random"].games == 20
    lines = lines_of(file := Path("out/games.jsonl"))
    place = next(at for at, line in enumerate(lines) if not line["won"])
    lines[place] |= edit
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    with pytest.raises(InputError, match=f"line {place + 1} is no true game"):
        compare("out")


def test_the_steps_after_the_best_check_count_too_and_a_named_check_counts_its_own(monkeypatch):
    win_rates = iter([0, 0.1, 0.9, 0.2, 0.2])  # The first is the dry run's.
    monkeypatch.setattr(
        "solitaire_agents.training.phases.Phase._win_rate", lambda *_: next(win_rates)
    )
    trained("run", steps=192, checks=3)
    assert (facts_of("run")["best_check"], facts_of("run")["env_steps"]) == (64, 192)
    assert facts_of("run@128")["env_steps"] == 128


class Resetting(BaseCallback):
    def __init__(self, **options):
        super().__init__()
        self.options = options

    def _on_step(self):
        self.training_env.native.reset(options=self.options)
        self.training_env.reset()
        return True


@pytest.mark.parametrize(
    ("callback", "teacher"),
    [
        (Resetting(), ""),
        (Resetting(deal=2**40), "trained from chosen starts"),
        (Choosing(), "trained from chosen starts"),
    ],
)
def test_a_callback_is_a_teacher_only_if_it_chooses_starts(callback, teacher):
    assert facts_of(f"{trained('run', callback)}@last")["teacher"] == teacher


def test_the_last_check_is_refused_if_its_weights_are_gone():
    (trained("run") / "checks/64.safetensors").unlink()
    with pytest.raises(InputError, match="kept no weights at '64'"):
        facts_of("run@last")
    shutil.rmtree("run/checks")
    with pytest.raises(InputError, match="kept no weights at '64'"):
        facts_of("run@last")


def test_each_stated_fact_is_shown_as_it_was_stated_beside_our_own():
    stated = {"method": "DQN", "trained_on": "one GPU", "wins": "many", "policy": "greedy"}

    class Stating(Idle):
        trained_with = stated

    def agent(turn):
        return climber(turn)

    agent.trained_with = stated
    results = evaluate(GAME, {"own": agent, "run": trained("run", learner=Stating, steps=1)}, 1)
    for text in (str(results), results.to_csv()):
        rows = [line for line in text.splitlines() if all(map(line.count, stated.values()))]
        assert len(rows) == 2
    assert "None" not in str(results)
    assert "trained on one GPU" not in str(results)
    assert results["run"].profile.facts.policy == "own_networks:Ahead"
