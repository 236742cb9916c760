import csv
import dataclasses
import functools
import importlib
import io
import json
import runpy
import shutil
import sys
import time
import zipfile
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from own_learners import Replaying
from solitaire_agents import (
    TASKS,
    ActorCritic,
    SB3VecEnv,
    TrainOptions,
    benchmark,
    compare,
    evaluate,
    train,
)
from solitaire_agents.benchmarking import references
from solitaire_agents.benchmarking.methods import identity_of_method
from solitaire_agents.benchmarking.standings import Standings
from solitaire_agents.evaluation.reports import charts
from solitaire_agents.storage.runs import read_run
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import UserCodeError

ROOT = Path(__file__).parents[2]
GAME = "castle_mount_tiny"
ONE_SEED = {"tasks": [GAME], "seeds": [0], "progress": False}
TWO_SEEDS = ONE_SEED | {"seeds": [0, 1]}

pytestmark = pytest.mark.usefixtures("without_charts")


@pytest.fixture(autouse=True)
def without_the_figure(monkeypatch, request):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(Standings, "save_curves", lambda *_: None)


class Choosing:
    """It plays the first allowed action, or the last."""

    def __init__(self, is_first=True, **trained_with):
        self.is_first, self.trained_with = is_first, trained_with

    def act_batch(self, observations, masks):
        order = np.arange(masks.shape[1], 0, -1) if self.is_first else 1 + np.arange(masks.shape[1])
        return (masks * order).argmax(axis=1)


def improving(task, seed):
    yield 0, "random"
    yield task.steps, "heuristic"


def logged(task, seed):
    with Path("calls").open("a") as calls:
        calls.write(f"{seed} ")
    if seed == 1 and Path("trouble").exists():
        raise ZeroDivisionError("a fault of the user's")
    if seed == 1 and Path("interrupt").exists():
        raise KeyboardInterrupt
    yield task.steps, Choosing(seed == 0)


def rows_of(standings, method):
    rows = csv.DictReader(io.StringIO(standings.to_csv()))
    return {row["task"]: row for row in rows if row["method"] == method}


def shipped_entries(split="test"):
    return [references.read_reference(name, split) for name in references.reference_names()]


def remaking():
    return runpy.run_path(str(ROOT / "benchmarks" / "references.py"))


def test_version_2_of_the_tasks_never_changes():
    assert {game: (task.env_id, task.steps) for game, task in TASKS.items()} == {
        "mount_olympus": ("solitaire_envs:MountOlympus-v0", 786_432),
        "castle_mount": ("solitaire_envs:CastleMount-v0", 786_432),
        "mount_olympus_two_suits": ("solitaire_envs:MountOlympusTwoSuits-v0", 393_216),
        "castle_mount_small": ("solitaire_envs:CastleMountSmall-v0", 393_216),
        "castle_mount_tiny": ("solitaire_envs:CastleMountTiny-v0", 196_608),
    }
    for task in TASKS.values():
        assert task.points == tuple(range(task.steps // 8, task.steps + 1, task.steps // 8))
        assert (task.seeds, task.deals) == ((0, 1, 2, 3, 4), "test:1000")


def test_the_references_are_whole_small_and_shown_at_once(command):
    shipped = shipped_entries() + shipped_entries("validation")
    assert [entry.name for entry in shipped] == sorted(remaking()["METHODS"]) * 2
    assert [list(entry.shortfalls()) for entry in shipped] == [[]] * len(shipped)
    assert sum(file.stat().st_size for file in references.FOLDER.rglob("*.npz")) < 1_000_000
    printed = command("benchmark")
    assert all(f"\n{entry.name} " in printed for entry in shipped)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("game", TASKS)
def test_every_task_tells_players_apart(game):
    results = benchmark()[game]
    best = results.ranking()[0]
    assert results.difference(best.name, "heuristic").interval.low > 0
    untrained = evaluate(game, {"it": new_network(game)}, "validation:100", progress=False)["it"]
    assert benchmark(validation=True)[game][best.name].interval.low > untrained.interval.high


def new_network(game):
    torch.manual_seed(0)
    return ActorCritic(SB3VecEnv(game, 1, observation="cards", reward="shaped"))


@pytest.mark.parametrize("name", ["random", "heuristic"])
def test_a_baseline_is_remade_game_for_game(name):
    for entry in remaking()["remake"](name, Path("out"), [GAME]):
        shipped = benchmark(validation=entry.split == "validation")[GAME][name]
        for field in ("end", "cards_up", "moves"):
            assert np.array_equal(entry.row(GAME).outcomes[field], shipped.outcomes[field])


@pytest.mark.slow
def test_a_trained_reference_is_remade():
    remade = remaking()["remake"]("ppo-moves", Path("out"), [GAME], [0])[0].row(GAME)
    shipped = benchmark()[GAME]["ppo-moves/seed-0"]
    assert remade.profile.trained_with == shipped.profile.trained_with
    assert remade.win_rate == pytest.approx(shipped.win_rate, abs=0.03)  # CPUs round differently.


def test_the_curve_is_on_validation_and_only_the_last_agent_plays_test():
    results = benchmark({"mine": improving}, **TWO_SEEDS)[GAME]
    checks = evaluate(GAME, ["random", "heuristic"], "validation:200", progress=False)
    curve = [(0, checks["random"].win_rate), (196_608, checks["heuristic"].win_rate)]
    assert [score.profile.curve for score in results.groups["mine"].members] == [curve, curve]
    assert results.difference("mine", "heuristic").only_first == []
    assert results.difference("mine", "heuristic").only_second == []


def test_with_validation_no_test_deal_is_played_and_every_table_says_so(command):
    standings = benchmark({"mine": improving}, validation=True, out="tuning", **ONE_SEED)
    results = standings[GAME]
    assert results.deals == list(range(200_000, 201_000))
    assert np.array_equal(results["mine"].won, results["heuristic"].won)
    [games] = Path("tuning").rglob("games.jsonl")
    assert [json.loads(line)["deal"] for line in games.read_text().splitlines()] == results.deals
    for shown in (str(standings), standings.to_markdown(), standings.to_latex()):
        assert "on validation:1000" in shown
    row = rows_of(standings, "mine")[GAME]
    assert (row["split"], float(row["ceiling"])) == ("validation", results.ceiling.high)
    assert results.ceiling.not_tried == 0
    assert "\nmine " in command("benchmark --validation --merge tuning --out both")
    assert "\nmine " in command("benchmark --validation --merge both")


@pytest.mark.parametrize("validation", [False, True])
def test_results_on_validation_never_join_those_on_test(validation):
    benchmark({"mine": improving}, validation=validation, out="bench", **ONE_SEED)
    table = Path("bench/table.csv").read_bytes()
    for joining in ({"merge": "bench"}, {"out": "bench", "resume": True, "assume_same": True}):
        with pytest.raises(InputError, match="cannot join those on"):
            benchmark({"other": improving}, validation=not validation, **joining, **ONE_SEED)
    assert Path("bench/table.csv").read_bytes() == table


def test_an_agent_is_scored_as_it_was_yielded():
    def training_on(task, seed):
        yield 0, (agent := Choosing())
        agent.is_first = False
        yield 1, agent

    def spoiling(task, seed):
        yield 0, (network := ActorCritic(SB3VecEnv(GAME, 1, observation="cards"), sweeps=0))
        for weight in network.parameters():
            weight.data.fill_(np.nan)

    def going_on_in_secret(task, seed):
        yield 0, (agent := Choosing())
        agent.is_first = False

    def tidying(task, seed):
        yield task.steps, (agent := Choosing())
        agent.is_first = False

    results = benchmark({"own": training_on, "ours": spoiling, "tidy": tidying}, **ONE_SEED)[GAME]
    assert results["tidy"].wins == evaluate(GAME, {"it": Choosing()}, "test:1000")["it"].wins
    checks = evaluate(GAME, [Choosing(), Choosing(False)], "validation:200", progress=False)
    assert [rate for _, rate in results["own"].profile.curve] == [
        score.win_rate for score in checks.values()
    ]
    assert results["ours"].wins > 0
    with pytest.raises(InputError, match="changed its agent after the last yield"):
        benchmark({"own": going_on_in_secret}, **ONE_SEED)


def test_train_options_are_scored_by_their_last_weights():
    options = TrainOptions(policy="mlp", learner=Replaying, steps=64, envs=8)
    standings = benchmark({"mine": options}, out="bench", **ONE_SEED)
    run = f"bench/mine/{GAME}/seed-0/run"
    expected = evaluate(GAME, f"{run}@last", "test:1000", progress=False)[f"{run}@last"]
    assert np.array_equal(standings[GAME]["mine"].won, expected.won)
    assert standings[GAME]["mine"].profile.curve == read_run(Path(run)).curve
    assert rows_of(standings, "mine")[GAME]["help"] == "a teacher"  # It chooses its starts.


def test_an_entry_that_falls_short_says_how_and_has_no_rank():
    def too_long(task, seed):
        yield task.steps + 1, "random"

    def borrowing(task, seed):
        yield 1, ActorCritic(SB3VecEnv(GAME, 1, observation="cards"), init="pretrained-v1")

    standings = benchmark({"long": too_long, "borrowed": borrowing}, **ONE_SEED)
    overall = rows_of(standings, "long")["overall"]
    assert (overall["rank"], overall["score"]) == ("", "")
    for shown in (str(standings), standings.to_markdown(), standings.to_latex()):
        assert all(part in shown for part in ("1 of 5 tasks", "1 of 5 seeds", "196,609"))
    assert "over budget" in rows_of(standings, "borrowed")[GAME]["falls_short"]
    assert "long falls short: over budget" in str(standings[GAME])


@pytest.mark.parametrize("is_trained", [False, True])
def test_the_steps_of_init_are_added_to_those_that_a_method_yields(is_trained, tiny):
    parent = train(TrainOptions(game=GAME, policy="mlp", checks=1, **tiny))

    def fine_tuning(task, seed):
        network = ActorCritic(SB3VecEnv(GAME, 1), init=f"{parent}@last")
        if is_trained:
            network.module.value_net.bias.data += 1
        yield 100 if is_trained else 0, network

    profile = benchmark({"mine": fine_tuning}, **ONE_SEED)[GAME]["mine"].profile
    expected = 612 if is_trained else 512
    assert (profile.lineage.env_steps, profile.curve[-1][0]) == (expected, expected)


@pytest.mark.parametrize(("steps", "is_over"), [(196_608, False), (196_609, True)])
def test_the_budget_may_be_spent_to_its_last_step(steps, is_over):
    standings = benchmark({"mine": lambda task, seed: [(steps, "random")]}, **ONE_SEED)
    assert ("over budget" in str(standings)) == is_over


def test_the_references_are_ranked_within_their_help_and_the_best_come_first():
    rows = csv.DictReader(io.StringIO(benchmark().to_csv()))
    overall = [row for row in rows if row["task"] == "overall"]
    unaided = [(row["method"], row["rank"]) for row in overall if row["help"] == "none"]
    assert unaided == [("ppo-piles", "1"), ("ppo-mlp", "2"), ("random", "3")]


def test_overall_is_the_mean_share_of_the_ceiling_and_like_is_ranked_with_like():
    shipped = {entry.name: entry for entry in shipped_entries()}
    poor, good = shipped["random"], shipped["heuristic"]
    five_seeds = {
        game: dict.fromkeys(range(5), (good if game == GAME else poor).row(game)) for game in TASKS
    }
    standings = Standings([poor, good, type(good)("mixed", five_seeds)])
    rows = rows_of(standings, "mixed")
    shares = [float(rows[game]["score"]) / float(rows[game]["ceiling"]) for game in TASKS]
    assert float(rows["overall"]["score"]) == pytest.approx(np.mean(shares))
    assert float(rows[GAME]["ceiling"]) == 0.74
    ranks = {place.entry.name: place.rank for place in standings.places}
    assert ranks == {"heuristic": 1, "mixed": 2, "random": None}


def test_methods_that_chance_cannot_tell_apart_share_a_rank():
    piles, mlp = map(references.read_reference, ["ppo-piles", "ppo-mlp"])
    twin = dataclasses.replace(
        piles,
        name="twin",
        scores={**piles.scores, GAME: piles.scores[GAME] | {0: piles.scores[GAME][1]}},
    )
    standings = Standings([mlp, twin, piles])
    assert [place.rank for place in standings.places] == [1, 1, 3]
    close, far = (standings.difference("twin", name) for name in ("ppo-piles", "ppo-mlp"))
    assert close.value != 0
    assert close.interval.low < 0 < close.interval.high
    assert far.value == twin.overall()[0] - mlp.overall()[0]
    assert 0 < far.interval.low < far.value < far.interval.high
    with pytest.raises(InputError, match="mine has no overall score: 1 of 5 tasks"):
        benchmark({"mine": improving}, **ONE_SEED).difference("mine", "random")


def test_a_table_has_only_what_was_asked_for_and_says_what_each_method_cost():
    def slow_to_train(task, seed):
        until = time.process_time() + 0.05
        while time.process_time() < until:
            pass
        yield 7, "random"

    chosen = ["ppo-moves", "ppo-mlp"]
    standings = benchmark({"lr=0.001": slow_to_train}, references=chosen, **ONE_SEED)
    assert list(standings) == [GAME]
    assert {place.entry.name for place in standings.places} == {"lr=0.001", *chosen}
    assert "| method | network | help | Castle tiny |" in standings.to_markdown()
    assert standings.to_latex().count("midrule") == 3
    assert "{tabular}{lllr}" in standings.to_latex()
    mine, theirs = (rows_of(standings, name)[GAME] for name in ("lr=0.001", "ppo-mlp"))
    assert (mine["env_steps"], theirs["env_steps"], theirs["network"]) == ("7", "196608", "mlp")
    assert float(mine["cpu_seconds"]) >= 0.05
    assert standings[GAME]["ppo-moves"].win_rate == pytest.approx(0.72, abs=0.02)


def test_a_method_keeps_its_look_whatever_else_is_shown():
    row = references.read_reference("ppo-mlp").row(GAME)

    def looks(*names):
        panels = {"title": (1, dict.fromkeys(names, row))}
        lines = charts.curves_by_game(panels, references.reference_names()).axes[0].lines
        return [(line.get_color(), line.get_marker(), line.get_linestyle()) for line in lines]

    many = looks("other", "ppo-moves", "mine", "ppo-mlp")
    assert looks("mine", "ppo-mlp") == many[2:]
    assert len(set(many)) == len(many)
    assert len(set(looks("dqn", "a2c", "baseline"))) == 3  # Their names give one colour.


def test_a_seed_that_is_interrupted_before_its_last_yield_is_unfinished():
    def polishing(task, seed):
        yield task.steps, "random"
        if Path("interrupt").exists():
            raise KeyboardInterrupt
        yield task.steps, "heuristic"

    Path("interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        benchmark({"mine": polishing}, out="bench", **ONE_SEED)
    Path("interrupt").unlink()
    results = benchmark({"mine": polishing}, out="bench", resume=True, **ONE_SEED)[GAME]
    assert results["mine"].wins == results["heuristic"].wins


@pytest.mark.skipif(sys.platform == "win32", reason="its folder's name has a newline")
def test_a_merged_method_whose_games_are_cut_short_is_named_in_one_line(stored):
    games = stored / "mine" / GAME / "seed-0" / "test" / "games.jsonl"
    games.write_bytes(games.read_bytes()[:5000])
    shown = str(benchmark(merge=stored.rename("two\nlines")))
    assert f"mine, in two lines, has games missing on {GAME}, with seed 0." in shown
    assert "has no finished seed, and is left out" in shown


def test_help_is_read_from_our_networks_and_stated_by_others():
    def stating(agent, **facts):
        agent.trained_with = facts
        return agent

    envs, features = SB3VecEnv(GAME, 1, observation="cards"), SB3VecEnv(GAME, 1)
    agents = {
        "afterstates, hand-made facts": ActorCritic(envs, sweeps=0),
        "not stated": Choosing(),
        "search": stating(ActorCritic(features, policy="mlp"), help="search"),
        "hand-made facts": stating(MaskablePPO("MlpPolicy", features), help="hand-made facts"),
        "afterstates, a teacher": Choosing(help="Afterstates", teacher="the solver"),
        "search, a teacher": Choosing(help={"a teacher", "search"}, teacher=None),
        "none": Choosing(help="none", teacher="None"),
    }
    methods = {
        f"m{place}": lambda task, seed, agent=agent: [(1, agent)]
        for place, agent in enumerate(agents.values())
    }
    standings = benchmark(methods, **ONE_SEED)
    assert [rows_of(standings, name)[GAME]["help"] for name in methods] == list(agents)
    assert "The teacher of m4: the solver." in str(standings)


def test_an_error_keeps_its_traceback_and_every_finished_seed():
    Path("trouble").touch()
    with pytest.raises(UserCodeError, match="with seed 1") as raised:
        benchmark({"sound": improving, "mine": logged}, **TWO_SEEDS)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    going_on = {"out": "runs/benchmark-1", "resume": True, **TWO_SEEDS}
    with pytest.raises(InputError, match="sound has changed since"):
        benchmark({"sound": logged}, **going_on)
    mended = benchmark({"mine": improving}, assume_same=True, **going_on)
    first, second = mended[GAME].groups["mine"].members
    assert first.wins == evaluate(GAME, {"it": Choosing()}, "test:1000", progress=False)["it"].wins
    assert second.wins == mended[GAME]["heuristic"].wins
    assert "mine is assumed to be one method" in str(mended)
    assert "method was logged, not improving" in str(benchmark(merge="runs/benchmark-1"))


def test_a_changed_method_does_not_go_on_from_an_unfinished_run():
    small = {"policy": "mlp", "steps": 128, "envs": 8, "batch_size": 64}
    benchmark({"mine": TrainOptions(learning_rate=0.5, **small)}, out="bench", **ONE_SEED)
    shutil.rmtree((seed := Path("bench/mine", GAME, "seed-0")) / "test")
    benchmark({"mine": TrainOptions(**small)}, out="bench", resume=True, **ONE_SEED)
    runs = [seed / "run", *seed.glob("earlier-*/run")]
    assert [read_run(run).options["learning_rate"] for run in runs] == [0.001, 0.5]


def test_a_resume_plays_only_what_is_unfinished_and_refuses_a_changed_method():
    Path("interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        benchmark({"mine": logged}, out="bench", **TWO_SEEDS)
    Path("interrupt").unlink()
    with pytest.raises(InputError, match="already holds work"):
        benchmark({"mine": logged}, out="bench", **TWO_SEEDS)
    with pytest.raises(InputError, match="mine has changed since"):
        benchmark({"mine": improving}, out="bench", resume=True, **TWO_SEEDS)
    whole = benchmark({"mine": logged}, out="bench", resume=True, **TWO_SEEDS).to_markdown()
    games = Path(f"bench/mine/{GAME}/seed-0/test/games.jsonl")
    games.write_bytes(games.read_bytes()[:5000])  # As a kill leaves it.
    assert benchmark({"mine": logged}, out="bench", resume=True, **TWO_SEEDS).to_markdown() == whole
    assert Path("calls").read_text() == "0 1 1 0 "


@pytest.fixture
def stored():
    """Version 1 of the folder: the method "mine", which yielded `heuristic`, on one seed."""
    zipfile.ZipFile(ROOT / "tests" / "fixtures" / "benchmark-v1.zip").extractall("theirs")
    return Path("theirs")


def test_folders_merge_by_method_and_a_namesake_stays_apart(stored):
    benchmark({"mine": improving}, out="a", **ONE_SEED)
    benchmark({"mine": improving}, out="b", **ONE_SEED | {"tasks": ["mount_olympus_two_suits"]})
    benchmark(merge=[stored, "a", "b"], out="all")
    for again in (benchmark(merge="all"), benchmark(out="all", resume=True)):
        assert len(again.places) == len(references.reference_names()) + 2
    merged = benchmark(merge=[stored, "a", "b"])
    assert set(rows_of(merged, "mine (a)")) == {GAME, "mount_olympus_two_suits", "overall"}
    assert merged[GAME]["mine"].wins == 508
    assert "mine (a) is not mine, unless you merge anew with assume_same: an earlier" in str(merged)


def test_games_of_a_task_that_version_2_lacks_are_named_and_still_open(stored):
    old = stored / "mine" / "mount_olympus_small" / "seed-0" / "test"
    evaluate("mount_olympus_small", {"mine": "heuristic"}, "test:5", out=old, progress=False)
    standings = benchmark(merge=stored)
    assert "has games of mount_olympus_small, which is no task of version 2" in str(standings)
    assert standings[GAME]["mine"].wins == 508
    assert compare(old)["mine"].games == 5


def test_a_folder_of_version_2_opens_with_its_record():
    zipfile.ZipFile(ROOT / "tests" / "fixtures" / "benchmark-v2.zip").extractall("theirs")
    assert benchmark(merge="theirs")[GAME]["mine"].wins == 508
    with pytest.raises(InputError, match="method was method, not improving"):
        benchmark({"mine": improving}, out="theirs", resume=True, **TWO_SEEDS)


def playing(task, seed, agent):
    yield 0, agent


def test_any_number_of_namesakes_stay_apart_unless_they_are_assumed_the_same():
    for seed, agent in enumerate(["random", "heuristic", "search:10"]):
        playing_as(agent, f"out-{seed}", seed)
    sources = [shutil.copytree(f"out-{seed}", it) for seed, it in enumerate(["a", "b/c", "b c"])]
    assert {"mine", "mine (b c)", "mine (b c) #2"} < set(benchmark(merge=sources, out="all")[GAME])
    joined = benchmark(merge="all", assume_same=True)
    assert len(joined[GAME].groups["mine"].members) == 3
    assert "though it changed: method.agent differs" in str(joined)
    searching = rows_of(benchmark(merge="out-2"), "mine")[GAME]
    assert searching["help"] == "afterstates, hand-made facts, search"


def playing_as(agent, out, seed=0, **more):
    methods = {"mine": functools.partial(playing, agent=agent)}
    return benchmark(methods, out=out, **ONE_SEED | {"seeds": [seed]} | more)


def test_a_merges_folder_gives_its_own_table_again():
    playing_as("heuristic", "zoe")
    playing_as("random", "a/dam", seed=1)
    for out, assume_same in (("apart", False), ("joined", True)):
        first = str(benchmark(merge=["zoe", "a/dam"], assume_same=assume_same))
        assert str(benchmark(merge=["zoe", "a/dam"], out=out, assume_same=assume_same)) == first
        assert str(benchmark(merge=out, out=f"{out}-again")) == first
        assert str(benchmark(merge=f"{out}-again")) == first
        assert str(benchmark(merge=out, out=out, resume=True)) == first
    playing_as("random", "more", seed=2)
    results = benchmark(merge="more", out="apart", resume=True)[GAME]
    assert results["mine"].wins == results["heuristic"].wins
    assert len(results.groups["mine (a dam)"].members) == 2


def test_a_seed_joins_its_own_method_and_rows_that_are_apart_stay_so():
    playing_as("heuristic", "zoe")
    playing_as("random", "adam")
    for seed in (1, 2):
        playing_as("random", f"adam-{seed}", seed)
    benchmark(merge=["zoe", "adam"], out="both")
    results = benchmark(merge="adam-1", out="both", resume=True, assume_same=True)[GAME]
    assert "mine (adam)" in results.groups
    assert "mine" not in results.groups

    benchmark(merge=["zoe", "adam-2"], out="mixed", assume_same=True)
    table = str(benchmark(merge="mixed", out="both", resume=True))
    assert "mine is assumed to be one method" in table
    assert str(benchmark(merge="both")) == table


class Annealed:
    def __init__(self, noise):
        self.noise = noise

    def __call__(self, task, seed):
        agent, self.noise = "random" if self.noise > 0.5 else "heuristic", 0.05
        yield 0, agent


def test_methods_that_only_end_in_the_same_state_are_not_joined():
    for seed, noise in enumerate([1.0, 0.3]):
        benchmark({"mine": Annealed(noise)}, out=f"by-{seed}", **ONE_SEED | {"seeds": [seed]})
    assert "method.noise was" in str(benchmark(merge=["by-0", "by-1"]))


def test_no_method_is_entered_where_its_seeds_could_be_taken_for_anothers():
    playing_as("random", "bench")
    with pytest.raises(InputError, match="belongs to one method"):
        playing_as("random", "bench/mine", resume=True)
    with pytest.raises(InputError, match="Mine is taken"):
        benchmark({"Mine": improving}, out="bench", resume=True, **ONE_SEED)
    Path("bench/mine").rename("bench/earlier")
    playing_as("random", "bench", seed=1, resume=True)
    with pytest.raises(InputError, match="mine has changed"):
        playing_as("heuristic", "bench", seed=2, resume=True)


def test_a_merged_seed_is_not_trained_again():
    benchmark({"mine": logged}, out="first", **ONE_SEED)
    benchmark({"mine": logged}, merge="first", out="both", **TWO_SEEDS)
    benchmark(merge="both", out="all")
    results = benchmark({"mine": logged}, out="all", resume=True, **TWO_SEEDS)[GAME]
    assert len(results.groups["mine"].members) == 2
    assert Path("calls").read_text() == "0 1 "


def test_a_method_that_is_entered_keeps_its_name_from_a_merged_namesake(stored):
    shutil.copytree(stored / "mine", "capital/MINE")
    record = Path("capital/MINE/method.json")
    record.write_text(record.read_text().replace('"mine"', '"MINE"'))
    results = playing_as("random", "out", merge=[stored, "capital"])[GAME]
    assert results["mine"].wins == results["random"].wins
    assert results["mine (theirs)"].wins == results["MINE (capital)"].wins == 508


def test_a_merges_folder_refuses_the_other_split_before_any_training(stored):
    benchmark(merge=stored, out="out")
    with pytest.raises(InputError, match="cannot join"):
        benchmark({"new": logged}, out="out", resume=True, validation=True, **ONE_SEED)
    assert not Path("calls").exists()
    assert benchmark(merge="out")[GAME]["mine"].wins == 508


def test_a_method_whose_folder_is_renamed_goes_on_under_its_new_name():
    benchmark({"mine": logged}, out="bench", **ONE_SEED)
    Path("bench/mine").rename("bench/better")
    benchmark({"better": logged}, out="bench", resume=True, **ONE_SEED)
    assert "better" in benchmark(merge="bench")[GAME]
    assert Path("calls").read_text() == "0 "


def test_a_table_says_what_it_has_in_place_of_what_it_lacks(stored):
    standings = benchmark(merge=stored, references=[], tasks=[GAME, "castle_mount"])
    assert "Castle Mount, 1,000 deals" in str(standings["castle_mount"])
    with pytest.raises(KeyError, match=f"{GAME}, castle_mount"):
        standings["mount_olympus"]
    with pytest.raises(KeyError, match="none of mine"):
        standings[GAME]["mien"]


def test_installed_methods_of_one_name_are_told_apart(monkeypatch):
    identities = []
    for author, agent in {"ann": "random", "bo": "heuristic"}.items():
        Path(author, "site-packages").mkdir(parents=True)
        Path(author, "site-packages/rl.py").write_text(f"def method(*_): yield 0, {agent!r}")
        monkeypatch.syspath_prepend(Path(author, "site-packages").absolute())
        identities.append(identity_of_method(importlib.import_module("rl").method))
        del sys.modules["rl"]
    assert identities[0] != identities[1]


def test_of_train_options_only_what_is_set_counts_and_not_where_they_run():
    options = TrainOptions(policy="mlp", gamma=0.5, learner_options=["key=hidden"], init="a/run")
    elsewhere = dataclasses.replace(
        options, device="cuda", threads=4, processes=1, learner_options={"key": "hidden"}
    )
    assert (identity := identity_of_method(options)) == identity_of_method(elsewhere)
    assert (identity["options.policy"], identity["options.gamma"]) == ("mlp", "0.5")
    assert len(identity) == 5
    assert identity != identity_of_method(dataclasses.replace(options, processes=2))
    assert not {"hidden", "a/run"} & set(identity.values())


def test_a_folder_of_an_earlier_release_resumes_only_if_it_is_assumed_the_same(stored):
    going_on = {"out": stored, "resume": True, **TWO_SEEDS}
    with pytest.raises(InputError, match=r"may have changed.*cannot be compared"):
        benchmark({"mine": improving}, **going_on)
    standings = benchmark({"mine": improving}, assume_same=True, **going_on)
    assert len(standings[GAME].groups["mine"].members) == 2


def test_a_learners_unknown_help_is_refused_before_any_training():
    class Lucky(Replaying):
        trained_with = MappingProxyType({"help": "luck"})

    with pytest.raises(InputError, match="unknown help 'luck'"):
        benchmark({"sound": improving, "mine": TrainOptions(learner=Lucky)}, **ONE_SEED)
    assert not list(Path().iterdir())


def test_help_that_a_learner_states_too_late_to_be_recorded_is_refused():
    class Taught(Replaying):
        def __init__(self, *args):
            super().__init__(*args)
            self.trained_with = {"teacher": "the solver"}

    with pytest.raises(InputError, match="set trained_with on the class"):
        benchmark({"mine": TrainOptions(policy="mlp", learner=Taught, steps=64)}, **ONE_SEED)


def test_two_results_for_one_seed_are_refused():
    for agent in ("random", "heuristic"):
        Path("agent").write_text(agent)
        method = {"mine": lambda task, seed: [(1, Path("agent").read_text())]}
        benchmark(method, out=f"by-{agent}", **ONE_SEED)
    with pytest.raises(InputError, match="repeats seed 0 of castle_mount_tiny"):
        benchmark(merge=["by-random", "by-heuristic"])


def test_a_merged_folder_is_replayed_and_must_be_of_this_version(stored, refusal):
    shutil.copytree(stored, "later")
    record = Path("later/mine/method.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"tasks_version": 3}))
    assert "version 3 of the tasks: upgrade" in refusal("benchmark --merge later")
    games = stored / "mine" / GAME / "seed-0" / "test" / "games.jsonl"
    games.write_text(games.read_text().replace('false,"end":"stuck"', 'true,"end":"won"'))
    assert "is no true game" in refusal("benchmark --merge theirs")


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (lambda task, seed: [], "yielded nothing"),
        (lambda task, seed: None, "yielded nothing"),
        (lambda task, seed: [(5, "random"), (4, "random")], "backwards, from 5 steps to 4"),
        (lambda task, seed: ["random"], r"must yield \(steps, agent\)"),
        (lambda task, seed: [("random", 5)], "must be a whole number"),
        (lambda task, seed: [(5, Choosing(help="luck"))], "unknown help 'luck'"),
        (lambda task: [], r"a function of \(task, seed\)"),
        ("heuristic", r"a function of \(task, seed\)"),
        (TrainOptions(minutes=1), "the benchmark sets minutes"),
        (TrainOptions(split_runs=False), "the benchmark sets split_runs"),
        (TrainOptions(policy="none"), "unknown policy"),
    ],
)
def test_a_bad_method_gets_one_line(method, cause):
    with pytest.raises(InputError, match=cause):
        benchmark({"mine": method}, **ONE_SEED)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--policy mlp --tasks klondike", "unknown task 'klondike'"),
        ("--policy mlp --seeds 5", "unknown seed '5'"),
        ("--policy mlp --name ../up", "is also its folder's"),
        ("--policy mlp --name Heuristic", "is taken"),
        ("--policy mlp --method my:method", "not both"),
        ("--method mine", "is written module:name"),
        ("--seeds 0", "there is no method"),
        ("--references ppo", "unknown reference 'ppo'"),
        *(
            (f"--policy mlp --name {it}", "is reserved")
            for it in ("Ceiling", "CON", "nul.1", "table.md")
        ),
        ("--merge nowhere", "holds no benchmark"),
    ],
)
def test_a_bad_command_gets_one_line_and_writes_nothing(refusal, flags, cause):
    assert cause in refusal(f"benchmark {flags} --out bench")
    assert not Path("bench").exists()


def test_the_advice_after_an_error_is_a_sentence_of_its_own(refusal):
    Path("my_idle_method.py").write_text("def method(task, seed):\n    return []\n")
    line = refusal("benchmark --method my_idle_method:method")
    assert "(steps, agent). What was finished is kept." in line


@pytest.mark.slow
def test_workers_give_the_same_table_and_the_command_saves_it_in_every_format(command):
    Path("my_methods.py").write_text(
        "from solitaire_agents import TrainOptions\n"
        "from own_learners import Replaying\n"
        "quick = TrainOptions(policy='mlp', learner=Replaying, steps=64, envs=8)\n"
    )
    line = f"benchmark --method my_methods:quick --tasks {GAME} --seeds 0 1 --out"
    command(f"{line} here")
    assert "\nquick " in command(f"{line} there --workers 2")
    for name in ("table.md", "table.tex"):
        assert Path("here", name).read_text() == Path("there", name).read_text()
    assert Path("there/curves.pdf").read_bytes().startswith(b"%PDF")
