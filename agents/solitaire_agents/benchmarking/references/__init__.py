"""The entries that ship, a file for each split and name. benchmarks/references.py makes them."""

import json
from pathlib import Path

import numpy as np

from solitaire_agents.benchmarking.entries import Entry
from solitaire_agents.benchmarking.tasks import TEST
from solitaire_agents.evaluation.protocol import SEED
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.storage.provenance import read_profile

FOLDER = Path(__file__).parent


def reference_names() -> list[str]:
    return sorted(file.stem for file in (FOLDER / TEST).glob("*.npz"))


def read_reference(name: str, split: str = TEST) -> Entry:
    scores: dict[str, dict[int, Score]] = {}
    with np.load(FOLDER / split / f"{name}.npz") as stored:
        index, outcomes = json.loads(stored["index"].item()), stored["outcomes"]
    for (game, seed, profile), played in zip(index, outcomes, strict=True):
        scores.setdefault(game, {})[seed] = Score(read_profile(profile), SEED, played)
    return Entry(name, scores, split)
