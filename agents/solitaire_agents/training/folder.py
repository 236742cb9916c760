"""Writing a run folder, so that a kill at any moment leaves one that evaluates and resumes."""

import dataclasses
import importlib.metadata
import itertools
import json
import platform
import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import safetensors.numpy
from safetensors import SafetensorError, safe_open

from solitaire_agents.evaluation.charts import save_chart
from solitaire_agents.files import write_atomically
from solitaire_agents.networks.layers import Floats
from solitaire_agents.runs import (
    CONFIG_FILE,
    GUIDE_FILE,
    METRICS_FILE,
    RUN_VERSION,
    WEIGHTS_FILE,
    read_run,
)
from solitaire_agents.training.history import Check, GuideCheck, GuideHistory, History
from solitaire_agents.training.options import TrainOptions, as_flags
from solitaire_envs.errors import InputError

_History = TypeVar("_History", History, GuideHistory)

CHECKPOINT_FILE = "checkpoint.safetensors"
GUIDE_METRICS_FILE = "guide.csv"
GUIDE_CHECKPOINT_FILE = "guide-checkpoint.safetensors"
CURVE_FILE = "curve.png"
CHECKPOINT_SECONDS = 20
_PACKAGES = (
    "solitaire-rl",
    "gymnasium",
    "numba",
    "numpy",
    "sb3-contrib",
    "stable-baselines3",
    "torch",
)
_NOT_STORED = ("out", "resume")
_FREE_ON_RESUME = ("device",)


def choose_folder(options: TrainOptions) -> Path:
    if options.out is None:
        folders = (Path("runs", f"{options.game}-{number}") for number in itertools.count(1))
        return next(folder for folder in folders if not folder.exists())
    folder = Path(options.out)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and --out names a folder")
    if holds_work(folder) and not options.resume:
        raise InputError(
            f"{folder} already holds work: choose another --out, or add --resume to go on with it"
        )
    return folder


def holds_work(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


def create_folder(
    folder: Path, options: TrainOptions, weights: dict[str, Floats], state: dict[str, Floats]
) -> None:
    config = {
        "version": RUN_VERSION,
        "command": _command(options),
        "options": _stored_options(options),
        "rules": dataclasses.asdict(options.rules()),
        "versions": {"python": platform.python_version()}
        | {package: importlib.metadata.version(package) for package in _PACKAGES},
    }
    folder.mkdir(parents=True, exist_ok=True)
    # The config comes last, and goes with everything else in a matter of microseconds.
    with tempfile.TemporaryDirectory(dir=folder.resolve().parent, prefix=".") as name:
        draft = Path(name)
        save_weights(draft, weights)
        save_checkpoint(draft, state, History())
        write_atomically(draft / CONFIG_FILE, json.dumps(config, indent=2) + "\n")
        if holds_work(folder):
            raise InputError(f"another run has just begun in {folder}")
        for file in (WEIGHTS_FILE, CHECKPOINT_FILE, METRICS_FILE, CONFIG_FILE):
            (draft / file).replace(folder / file)


def save_weights(folder: Path, weights: dict[str, Floats]) -> None:
    write_atomically(folder / WEIGHTS_FILE, safetensors.numpy.save(weights))


def save_checkpoint(folder: Path, state: dict[str, Floats], history: History) -> None:
    _write_checkpoint(folder / CHECKPOINT_FILE, state, history)
    write_atomically(folder / METRICS_FILE, history.as_csv())


def save_guide(
    folder: Path, weights: dict[str, Floats], state: dict[str, Floats], history: GuideHistory
) -> None:
    _write_checkpoint(folder / GUIDE_CHECKPOINT_FILE, state, history)
    write_atomically(folder / GUIDE_METRICS_FILE, history.as_csv())
    metadata = {"games": str(history.games)}
    write_atomically(folder / GUIDE_FILE, safetensors.numpy.save(weights, metadata))


def _write_checkpoint(
    path: Path, state: dict[str, Floats], history: History | GuideHistory
) -> None:
    metadata = {"history": json.dumps(dataclasses.asdict(history))}
    write_atomically(path, safetensors.numpy.save(state, metadata))


def save_curve(folder: Path, options: TrainOptions, history: History) -> None:
    save_chart(history.curve(options), folder / CURVE_FILE)


def load_checkpoint(folder: Path, options: TrainOptions) -> tuple[dict[str, Floats], History]:
    before = read_run(folder).options
    changed = [
        _as_typed(name, before.get(name))
        for name, value in _stored_options(options).items()
        if name not in _FREE_ON_RESUME and before.get(name) != value
    ]
    if changed:
        raise InputError(
            f"{folder} was begun with {', '.join(changed)}: resume it with the same options"
        )
    return _read_checkpoint(folder / CHECKPOINT_FILE, History, Check)


def has_begun_guide(folder: Path) -> bool:
    # A guide that has lost its checkpoint counts too, so that a new one never replaces it.
    return (folder / GUIDE_CHECKPOINT_FILE).exists() or (folder / GUIDE_FILE).exists()


def load_guide_checkpoint(folder: Path) -> tuple[dict[str, Floats], GuideHistory]:
    return _read_checkpoint(folder / GUIDE_CHECKPOINT_FILE, GuideHistory, GuideCheck)


def _read_checkpoint(
    path: Path, history_type: Callable[..., _History], check_type: type
) -> tuple[dict[str, Floats], _History]:
    try:
        with safe_open(path, "numpy") as file:
            stored = json.loads(file.metadata()["history"])
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        checks = [check_type(**check) for check in stored.pop("checks")]
        return state, history_type(**stored, checks=checks)
    except (OSError, ValueError, TypeError, KeyError, SafetensorError) as error:
        raise InputError(f"cannot read {path.name} in {path.parent}: {error}") from None


def _stored_options(options: TrainOptions) -> dict[str, Any]:
    stored = dataclasses.asdict(options)
    return {name: value for name, value in stored.items() if name not in _NOT_STORED}


def _command(options: TrainOptions) -> str:
    """A command that repeats the run. It sets every option, since defaults may change."""
    return shlex.join(["solitaire-rl", "train", *as_flags(_stored_options(options))])


def _as_typed(name: str, value: object) -> str:
    if value is None:
        return f"no --{name.replace('_', '-')}"
    return shlex.join(as_flags({name: value}))
