"""Make the published table: every built-in agent and PPO from scratch, on the test deals.

    python benchmarks/published.py --workers 2

It takes two to five CPU-hours, and can be stopped and run again. It prints the tables for
docs/results.md, and leaves a report and a chart for each of them in --work.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tyro

from solitaire_agents import TrainOptions, evaluate, train
from solitaire_agents.reports.results import Results

# About five minutes of training on one core of a modest machine.
STEPS = {"mount_olympus": 3_000_000, "castle_mount": 1_200_000}
SEEDS = (0, 1, 2)
RECIPES = {"ppo": {}, "ppo-win-reward": {"reward": "win"}, "ppo-mlp": {"policy": "mlp"}}
QUICK_AGENTS = ("random", "heuristic", "pretrained")
SEARCHES = ("search", "pretrained-search")
SEARCH_DEALS = "test:2000"
OTHER_OPTIONS = (
    {"open_spaces": False, "split_runs": False},
    {"open_spaces": True, "split_runs": True},
    {"open_spaces": True, "split_runs": False},
)


def main(work: Path = Path("results/published"), workers: int = 1) -> None:
    playing = {"resume": True, "workers": workers}
    for game in STEPS:
        groups = {recipe: [f"{recipe}-{seed}" for seed in SEEDS] for recipe in RECIPES}
        agents = {name: name for name in QUICK_AGENTS} | train_all(game, work, workers)
        results = evaluate(game, agents, "test", groups=groups, out=work / game, **playing)
        show(results, work / f"{game}.png")
        out = work / f"{game}-search"
        results = evaluate(game, [*QUICK_AGENTS, *SEARCHES], SEARCH_DEALS, out=out, **playing)
        show(results, out.with_suffix(".png"))
    for number, options in enumerate(OTHER_OPTIONS):
        out = work / f"mount_olympus-options-{number}"
        baselines = ["random", "heuristic", "search"]
        results = evaluate("mount_olympus", baselines, "test:1000", out=out, **options, **playing)
        show(results, out.with_suffix(".png"))


def train_all(game: str, work: Path, workers: int) -> dict[str, Path]:
    runs = {}
    for recipe, changes in RECIPES.items():
        for seed in SEEDS:
            out = work / "runs" / game / f"{recipe}-{seed}"
            common = {"game": game, "steps": STEPS[game], "seed": seed, "resume": True}
            runs[out.name] = TrainOptions(out=out, **common, **changes)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        return dict(zip(runs, pool.map(train, runs.values()), strict=True))


def show(results: Results, chart: Path) -> None:
    results.save_chart(chart)
    print(results.to_markdown(), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
