"""The entries that ship, a file each. benchmarks/references.py makes them."""

import io
import json
from pathlib import Path

import numpy as np

from solitaire_agents.benchmarking.entries import Entry
from solitaire_agents.evaluation.protocol import SEED
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.storage.provenance import profile_fields, read_profile

FOLDER = Path(__file__).parent


def reference_names() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.npz"))


def as_file(entry: Entry) -> bytes:
    """How each game ended, without its moves."""
    index, outcomes = [], []
    for game, seeds in entry.scores.items():
        for seed, score in seeds.items():
            index.append([game, seed, profile_fields(score.profile)])
            outcomes.append(score.outcomes.copy())
            outcomes[-1]["seconds"] = score.mean_seconds  # Each game's own would not compress.
    file = io.BytesIO()
    np.savez_compressed(file, index=json.dumps(index).encode(), outcomes=np.array(outcomes))
    return file.getvalue()


def read_reference(name: str) -> Entry:
    scores: dict[str, dict[int, Score]] = {}
    with np.load(FOLDER / f"{name}.npz") as stored:
        index, outcomes = json.loads(stored["index"].item()), stored["outcomes"]
    for (game, seed, profile), played in zip(index, outcomes, strict=True):
        scores.setdefault(game, {})[seed] = Score(read_profile(profile), SEED, played)
    return Entry(name, scores)
