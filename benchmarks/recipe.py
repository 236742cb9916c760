"""What each part of the training recipe adds: short runs that each change one thing.

It can be stopped and run again.
"""

from pathlib import Path

import tyro

from solitaire_agents import TrainOptions, evaluate, train

GAMES = ("mount_olympus", "castle_mount")
VALIDATION_DEALS = 40
VARIANTS = {
    "defaults": {},
    "policy-gradient-first": {"value_weight": 0.5},
    "reward-win": {"reward": "win"},
    "mlp": {"policy": "mlp"},
}


def main(
    work: Path = Path("results/recipe"), steps: int = 200_000, deals: str = "209500-209999"
) -> None:
    for game in GAMES:
        runs = {}
        for name, changes in VARIANTS.items():
            out = work / game / name
            options = TrainOptions(
                game=game,
                steps=steps,
                validation_deals=VALIDATION_DEALS,
                out=out,
                resume=True,
                **changes,
            )
            runs[name] = train(options)
        results = evaluate(game, runs, deals, out=work / game / "games", resume=True)
        print(game, results.to_markdown(brief=True), sep="\n", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
