"""Reading a run folder: the config, weights and metrics that training leaves."""

import csv
import hashlib
import io
import json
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
from solitaire_envs import Rules
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, check_choice

RUN_VERSION = 1
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "weights.safetensors"
METRICS_FILE = "metrics.csv"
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

    def check_game(self, rules: Rules) -> None:
        """Refuse another game. The same game under other options is fine."""
        own_options = {option: getattr(rules, option) for option in self.rules.options}
        if self.rules.with_options(**own_options) != rules:
            raise InputError(f"{self.folder} was trained on {self.rules.name}, not {rules.name}")

    def network(self, rules: Rules) -> Network:
        self.check_game(rules)
        return NETWORKS[self.options["policy"]](rules, self.options["reward"], self.weights)


def pretrained_run(rules: Rules) -> Run:
    if not (_PRETRAINED / rules.name).is_dir():
        raise InputError(f"there is no pretrained network for {rules.name}")
    return read_run(_PRETRAINED / rules.name)


def read_run(folder: Path) -> Run:
    if not (folder / CONFIG_FILE).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG_FILE}")
    name = CONFIG_FILE
    try:
        config = json.loads(_read(folder / name))
        if config["version"] != RUN_VERSION:
            raise ValueError(f"its format, {config['version']}, needs a newer release")
        rules, options = Rules(**config["rules"]), config["options"]
        check_choice("policy", options["policy"], NETWORKS)
        check_choice("reward", options["reward"], REWARDS)
        training = _describe_training(options)

        name = WEIGHTS_FILE
        content = _read(folder / name)
        weights = safetensors.numpy.load(content)
        _check_weights(weights, NETWORKS[options["policy"]].shapes(rules))

        name = METRICS_FILE
        rows = csv.DictReader(io.StringIO(_read(folder / name).decode("utf-8-sig")))
        if "env_steps" not in (rows.fieldnames or ()):
            raise KeyError("env_steps")
        curve = [(int(row["env_steps"]), float(row["validation_win_rate"])) for row in rows]
    except (OSError, ValueError, TypeError, KeyError, csv.Error, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"cannot read {name} in the run folder {folder}: {cause}") from None
    training["env_steps"] = curve[-1][0] if curve else 0
    digest = hashlib.sha256(content).hexdigest()
    return Run(str(folder), rules, options, training, curve, digest, weights)


def _read(path: Path) -> bytes:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(f"it is past the limit of {_MAX_FILE_BYTES:,} bytes")
    return path.read_bytes()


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
