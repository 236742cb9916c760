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
from safetensors import SafetensorError

from solitaire_agents.networks.flat_network import FlatNetwork
from solitaire_agents.networks.layers import Floats
from solitaire_agents.networks.move_network import MoveNetwork
from solitaire_agents.networks.network import Network
from solitaire_agents.search.deadlock import can_deadlock
from solitaire_envs import Rules
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, check_choice

RUN_VERSION = 1
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "weights.safetensors"
METRICS_FILE = "metrics.csv"
GUIDE_FILE = "guide.safetensors"
GUIDE_METRICS_FILE = "guide.csv"
NETWORKS: dict[str, type[MoveNetwork] | type[FlatNetwork]] = {
    "moves": MoveNetwork,
    "mlp": FlatNetwork,
}
_PRETRAINED = Path(__file__).with_name("pretrained")
_MAX_FILE_BYTES = 50_000_000


@dataclass(frozen=True)
class Run:
    """All in memory, so that it can go to a worker with no shared disk."""

    folder: str
    rules: Rules
    options: dict[str, Any]
    training: dict[str, Any]
    """What a table of results says about how it was trained."""
    curve: list[tuple[int, float]]
    """The validation win rate against env steps."""
    digest: str
    weights: dict[str, Floats] = field(repr=False)
    guide: "Run | None" = None
    """The same run, with the weights that were fitted to the search's games."""

    def check_game(self, rules: Rules) -> None:
        """Refuse another game. The same game under other options is fine."""
        own_options = {option: getattr(rules, option) for option in self.rules.options}
        if self.rules.with_options(**own_options) != rules:
            raise InputError(f"{self.folder} was trained on {self.rules.name}, not {rules.name}")

    def network(self, rules: Rules) -> Network:
        self.check_game(rules)
        return NETWORKS[self.options["policy"]](rules, self.options["reward"], self.weights)

    def as_guide(self, rules: Rules) -> "Run":
        """What guides a search. A guide knows no deadlocks, so it needs the test for them."""
        self.check_game(rules)
        return self.guide if self.guide is not None and can_deadlock(rules) else self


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
    curve = _read_curve(folder / METRICS_FILE, "env_steps", "validation_win_rate")
    training["env_steps"] = curve[-1][0] if curve else 0
    run = Run(str(folder), rules, options, training, curve, digest, weights)
    if (folder / GUIDE_FILE).exists():
        return dataclasses.replace(run, guide=_read_guide(folder, run))
    return run


def _read_guide(folder: Path, run: Run) -> Run:
    digest, weights = _read_weights(folder / GUIDE_FILE, run.options, run.rules)
    curve = _read_curve(folder / GUIDE_METRICS_FILE, "games", "training_win_rate")
    lessons = f"value fitted to {curve[-1][0] if curve else 0:,} games of its own fair search"
    teacher = "; ".join(filter(None, [run.training["teacher"], lessons]))
    return dataclasses.replace(
        run,
        options=run.options | {"reward": "win"},  # A guide's worth is its chance to win.
        training=run.training | {"teacher": teacher},
        digest=digest,
        weights=weights,
    )


def _read_weights(
    path: Path, options: dict[str, Any], rules: Rules
) -> tuple[str, dict[str, Floats]]:
    """The file's digest, and its arrays."""
    with _reading(path) as content:
        weights = safetensors.numpy.load(content)
        _check_weights(weights, NETWORKS[options["policy"]].shapes(rules))
    return hashlib.sha256(content).hexdigest(), weights


def _read_curve(path: Path, count: str, rate: str) -> list[tuple[int, float]]:
    with _reading(path) as content:
        rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
        if count not in (rows.fieldnames or ()):
            raise KeyError(count)
        return [(int(row[count]), float(row[rate])) for row in rows]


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
