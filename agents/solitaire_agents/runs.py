"""Reading a run folder: the config, weights and metrics that training leaves."""

import contextlib
import csv
import dataclasses
import hashlib
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from solitaire_agents.networks.flat_network import FlatNetwork
from solitaire_agents.networks.layers import Floats
from solitaire_agents.networks.move_network import MoveNetwork
from solitaire_agents.networks.network import Network
from solitaire_agents.search.deadlock import can_deadlock
from solitaire_agents.search.worth import Worth, minding_deadlocks
from solitaire_envs import Rules
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, check_choice

RUN_VERSION = 1
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "weights.safetensors"
METRICS_FILE = "metrics.csv"
GUIDE_FILE = "guide.safetensors"
NETWORKS: dict[str, type[MoveNetwork] | type[FlatNetwork]] = {
    "moves": MoveNetwork,
    "mlp": FlatNetwork,
}
_PRETRAINED = Path(__file__).with_name("pretrained")
_MAX_FILE_BYTES = 50_000_000
_SHAPED_LOSS = -0.5  # A loss scores below 0 by its breaks, and this is about as low as one goes.


@dataclass(frozen=True)
class Run:
    """All in memory, so that it can go to a worker with no shared disk."""

    folder: str
    rules: Rules
    options: dict[str, Any]
    reward: str
    """The reward whose sum the weights' value predicts."""
    training: dict[str, Any]
    """What a table of results says about how it was trained."""
    curve: list[tuple[int, float]]
    """The validation win rate against env steps."""
    digest: str
    weights: dict[str, Floats] = field(repr=False)

    def check_game(self, rules: Rules) -> None:
        """Refuse another game. The same game under other options is fine."""
        own_options = {option: getattr(rules, option) for option in self.rules.options}
        if self.rules.with_options(**own_options) != rules:
            raise InputError(f"{self.folder} was trained on {self.rules.name}, not {rules.name}")

    def network(self, rules: Rules) -> Network:
        self.check_game(rules)
        return NETWORKS[self.options["policy"]](rules, self.reward, self.weights)

    def for_search(self, rules: Rules) -> "Run":
        """This run with its guide's weights, if it has one and the search can test for deadlocks.

        A guide's worth is its chance to win from a position that has passed that test.
        """
        self.check_game(rules)
        has_guide = Path(self.folder, GUIDE_FILE).exists()
        return _read_guide(self) if has_guide and can_deadlock(rules) else self

    def search_worth(self, rules: Rules) -> Worth:
        lost = _SHAPED_LOSS if self.reward == "shaped" else 0.0
        return minding_deadlocks(rules, self.network(rules).worth, lost)


def find_run(source: str, rules: Rules) -> Run:
    """The run in a folder, or `pretrained`."""
    return pretrained_run(rules) if source == "pretrained" else read_run(Path(source))


def pretrained_run(rules: Rules) -> Run:
    if not (_PRETRAINED / rules.name).is_dir():
        raise InputError(f"there is no pretrained network for {rules.name}")
    return read_run(_PRETRAINED / rules.name)


def read_run(folder: Path) -> Run:
    if not (folder / CONFIG_FILE).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG_FILE}")
    with _reading(folder / CONFIG_FILE) as content:
        config = json.loads(content)
        if config["version"] != RUN_VERSION:
            raise ValueError(f"its format, {config['version']}, needs a newer release")
        rules, options = Rules(**config["rules"]), config["options"]
        check_choice("policy", options["policy"], NETWORKS)
        check_choice("reward", options["reward"], REWARDS)
        training = _describe_training(options)
    digest, weights = _read_weights(folder / WEIGHTS_FILE, options, rules)
    curve = _read_curve(folder / METRICS_FILE)
    training["env_steps"] = curve[-1][0] if curve else 0
    return Run(str(folder), rules, options, options["reward"], training, curve, digest, weights)


def _read_guide(run: Run) -> Run:
    path = Path(run.folder, GUIDE_FILE)
    digest, weights = _read_weights(path, run.options, run.rules)
    with _reading(path), safe_open(path, "numpy") as file:
        lessons = f"value fitted to {int(file.metadata()['games']):,} games of its own fair search"
    training = run.training | {
        "teacher": "; ".join(filter(None, [run.training["teacher"], lessons]))
    }
    return dataclasses.replace(run, reward="win", training=training, digest=digest, weights=weights)


def _read_weights(
    path: Path, options: dict[str, Any], rules: Rules
) -> tuple[str, dict[str, Floats]]:
    """The file's digest, and its arrays."""
    with _reading(path) as content:
        weights = safetensors.numpy.load(content)
        _check_weights(weights, NETWORKS[options["policy"]].shapes(rules))
    return hashlib.sha256(content).hexdigest(), weights


def _read_curve(path: Path) -> list[tuple[int, float]]:
    with _reading(path) as content:
        rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
        if "env_steps" not in (rows.fieldnames or ()):
            raise KeyError("env_steps")
        return [(int(row["env_steps"]), float(row["validation_win_rate"])) for row in rows]


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    """A file's content. Any fault in reading or parsing it becomes one line that names it."""
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError(f"it is past the limit of {_MAX_FILE_BYTES:,} bytes")
        yield path.read_bytes()
    except (OSError, ValueError, TypeError, KeyError, csv.Error, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        where = f"{path.name} in the run folder {path.parent}"
        raise InputError(f"cannot read {where}: {cause}") from None


def _check_weights(weights: dict[str, Floats], shapes: dict[str, tuple[int, ...]]) -> None:
    if {name: array.shape for name, array in weights.items()} != shapes:
        raise ValueError("its arrays are not those of the policy and game in the config")
    if not all(
        array.dtype == np.float32 and np.isfinite(array).all() for array in weights.values()
    ):
        raise ValueError("its numbers are not all finite float32")


def _describe_training(options: dict[str, Any]) -> dict[str, Any]:
    return {
        "observation": NETWORKS[options["policy"]].observation,
        "reward": options["reward"],
        "policy": options["policy"],
        "teacher": "" if options["init"] is None else f"started from {options['init']}",
        "samples_moves": False,
    }
