"""A run folder. A kill at any moment leaves one that evaluates and resumes."""

import contextlib
import csv
import dataclasses
import hashlib
import importlib.metadata
import io
import json
import platform
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from solitaire_agents.storage.files import write_atomically, write_unless_open
from solitaire_envs import Rules
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, as_whole, check_choice
from solitaire_envs.rules.games import is_built_in

Arrays: TypeAlias = dict[str, NDArray[Any]]

RUN_VERSION = 2
CONFIG_FILE = "config.json"
CURVE_FILE = "curve.png"
MAX_WEIGHTS_BYTES = 1_000_000_000
_PACKAGES = (
    "solitaire-rl",
    "gymnasium",
    "numba",
    "numpy",
    "sb3-contrib",
    "stable-baselines3",
    "torch",
)
_SHIPPED = Path(__file__).parents[1] / "pretrained"
PRETRAINED = re.compile(r"pretrained(?:-(v\d+))?")


class Stage(NamedTuple):
    """A learner's files, and the columns of its metrics. The first counts its work."""

    weights: str
    checkpoint: str
    metrics: str
    columns: tuple[str, ...]


_TIMES_AND_WINS = ("seconds", "cpu_seconds", "training_win_rate")
POLICY = Stage(
    "weights.safetensors",
    "checkpoint.safetensors",
    "metrics.csv",
    ("env_steps", *_TIMES_AND_WINS, "validation_win_rate"),
)
GUIDE = Stage(
    "guide.safetensors", "guide-checkpoint.safetensors", "guide.csv", ("games", *_TIMES_AND_WINS)
)


@dataclass
class History:
    """How far a learner has come, and what its checks have measured."""

    work: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    checks: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Weights:
    arrays: Arrays = field(repr=False)
    digest: str
    notes: dict[str, str]
    where: str
    """For messages."""


@dataclass(frozen=True)
class Run:
    """All in memory, so that it can go to a worker with no shared disk."""

    folder: str
    rules: Rules
    options: dict[str, Any]
    curve: list[tuple[int, float]]
    """The validation win rate against env steps."""
    weights: Weights

    @property
    def steps_kept(self) -> int:
        """The env steps behind the weights: those of the last check that no other has beaten."""
        return max(self.curve, key=lambda check: check[::-1], default=(0,))[0]

    @property
    def version(self) -> str | None:
        """Which shipped network it is, if it is one."""
        folder = Path(self.folder).parent
        return f"pretrained-{folder.name}" if folder.parent == _SHIPPED else None

    def check_game(self, rules: Rules) -> None:
        """Refuse another game. The same game under other options is fine."""
        if not self.rules.is_same_game(rules):
            other = "other rules of that name" if rules.name == self.rules.name else rules.name
            raise InputError(f"{self.folder} was trained on {self.rules.name}, not {other}")

    def read_guide(self) -> Weights | None:
        path = Path(self.folder, GUIDE.weights)
        return _read_weights(path) if path.exists() else None


def find_run(source: str, rules: Rules) -> Run:
    """The run in a folder, or a shipped one, checked to be of this game."""
    folder = Path(source)
    if shipped := PRETRAINED.fullmatch(source):
        versions = _shipped_versions(rules)
        if not versions:
            raise InputError(f"there is no pretrained network for {rules.name}: train one")
        what = f"version of pretrained for {rules.name},"
        folder = _SHIPPED / check_choice(what, shipped[1] or versions[-1], versions) / rules.name
    run = read_run(folder)
    run.check_game(rules)
    return run


def has_pretrained(rules: Rules) -> bool:
    return is_built_in(rules) and bool(_shipped_versions(rules))


def _shipped_versions(rules: Rules) -> list[str]:
    """The newest last."""
    versions = (folder.parent.name for folder in _SHIPPED.glob(f"*/{rules.name}"))
    return sorted(versions, key=lambda version: int(version.removeprefix("v")))


def seed_folder(sweep: Path, seed: int) -> Path:
    return sweep / f"seed-{seed}"


def runs_in_sweep(folder: Path) -> list[Path]:
    """In order of their seeds. Empty for anything but a sweep."""
    configs = [] if (folder / CONFIG_FILE).exists() else folder.glob(f"seed-*/{CONFIG_FILE}")
    return sorted((config.parent for config in configs), key=lambda it: (len(it.name), it.name))


def read_config(folder: Path) -> tuple[Rules, dict[str, Any]]:
    """The rules, and the options of `train`."""
    if not (folder / CONFIG_FILE).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG_FILE}")
    with _reading(folder / CONFIG_FILE):
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        if config["version"] not in range(1, RUN_VERSION + 1):
            raise ValueError(f"its format, {config['version']}, needs a newer release")
        options = dict(config["options"])
        options["policy"], options["init"] = str(options["policy"]), options["init"]
        options["policy_options"] = dict(options.get("policy_options") or {})
        check_choice("reward", options["reward"], REWARDS)
        as_whole("its seed", options["seed"], 0, 2**64)
        return Rules(**config["rules"]), options


def read_run(folder: Path) -> Run:
    rules, options = read_config(folder)
    weights = _read_weights(folder / POLICY.weights)
    return Run(str(folder), rules, options, _read_curve(folder), weights)


def _read_weights(path: Path) -> Weights:
    with _reading(path):
        arrays, notes = _read_arrays(path)
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("its numbers are not all finite")
        return Weights(arrays, hashlib.sha256(path.read_bytes()).hexdigest(), notes, _where(path))


def _read_curve(folder: Path) -> list[tuple[int, float]]:
    """From the checkpoint, of which the metrics are a copy, or else from them."""
    try:
        checks = read_history(folder, POLICY).checks
    except InputError:
        with _reading(folder / POLICY.metrics):
            rows = csv.DictReader(io.StringIO((folder / POLICY.metrics).read_text("utf-8-sig")))
            if "env_steps" not in (rows.fieldnames or ()):
                raise KeyError("env_steps") from None
            checks = list(rows)
    with _reading(folder / POLICY.metrics):
        return [(int(it["env_steps"]), float(it["validation_win_rate"])) for it in checks]


def has_begun(folder: Path, stage: Stage) -> bool:
    # Weights that have lost their checkpoint count too, so that new ones never replace them.
    return (folder / stage.checkpoint).exists() or (folder / stage.weights).exists()


def read_history(folder: Path, stage: Stage) -> History:
    path = folder / stage.checkpoint
    with _reading(path), safe_open(path, "numpy") as file:
        stored = json.loads(file.metadata()["history"])
        return History(stored.pop(stage.columns[0]), **stored)


def read_state(folder: Path, stage: Stage) -> Arrays:
    with _reading(folder / stage.checkpoint):
        return _read_arrays(folder / stage.checkpoint)[0]


def _read_arrays(path: Path) -> tuple[Arrays, dict[str, str]]:
    most = MAX_WEIGHTS_BYTES * (1 if path.name in (POLICY.weights, GUIDE.weights) else 4)
    if path.stat().st_size > most:
        raise ValueError(f"it is past the limit of {most:,} bytes")
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return arrays, file.metadata() or {}


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Any fault in reading or parsing a file becomes one line that names it."""
    try:
        yield
    except (OSError, ValueError, TypeError, KeyError, csv.Error, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"cannot read {_where(path)}: {cause}") from None


def _where(path: Path) -> str:
    return f"{path.name} in {path.parent}"


def create_run(
    folder: Path, command: str, options: dict[str, Any], rules: Rules, weights: Arrays
) -> None:
    config = {
        "version": RUN_VERSION,
        "command": command,
        "options": options,
        "rules": dataclasses.asdict(rules),
        "versions": {"python": platform.python_version()}
        | {package: importlib.metadata.version(package) for package in _PACKAGES},
    }
    folder.mkdir(exist_ok=True)
    # The config comes last, and goes with everything else in a matter of microseconds.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as name:
        draft = Path(name)
        write_weights(draft, POLICY, weights)
        write_checkpoint(draft, POLICY, weights, History())
        write_atomically(draft / CONFIG_FILE, json.dumps(config, indent=2) + "\n")
        for file in (POLICY.weights, POLICY.checkpoint, POLICY.metrics, CONFIG_FILE):
            (draft / file).replace(folder / file)


def write_weights(
    folder: Path, stage: Stage, weights: Arrays, notes: dict[str, str] | None = None
) -> None:
    write_atomically(folder / stage.weights, safetensors.numpy.save(weights, notes))


def write_checkpoint(folder: Path, stage: Stage, state: Arrays, history: History) -> None:
    stored = dataclasses.asdict(history)
    stored[stage.columns[0]] = stored.pop("work")
    notes = {"history": json.dumps(stored)}
    write_atomically(folder / stage.checkpoint, safetensors.numpy.save(state, notes))
    table = io.StringIO()
    writer = csv.DictWriter(table, stage.columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(history.checks)
    write_unless_open(folder / stage.metrics, table.getvalue())
