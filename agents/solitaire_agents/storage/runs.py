"""A run folder. A kill at any moment leaves one that evaluates and resumes."""

import csv
import dataclasses
import hashlib
import importlib.metadata
import io
import json
import os
import platform
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_agents.storage.checkpoints import (
    GUIDE,
    POLICY,
    Checkpoint,
    read_checkpoint,
    read_history,
    write_checkpoint,
)
from solitaire_agents.storage.files import write_atomically
from solitaire_agents.storage.weights import (
    Arrays,
    Weights,
    read_weights,
    reading,
    weights_file,
    where,
)
from solitaire_envs import Rules
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, as_whole, check_choice
from solitaire_envs.rules.games import BENCHMARK_GAMES, is_built_in

RUN_VERSION = 3
CONFIG_FILE = "config.json"
CURVE_FILE = "curve.png"
CHECKS_FOLDER = "checks"
EVALUATION_FOLDER = "evaluation"
LAST = "last"
SECONDS_A_MINUTE = 60
PRETRAINED = re.compile(r"pretrained(?:-(v\d+|tokens))?")
# What a run that an earlier release began has in effect.
LATER_OPTIONS: dict[str, Any] = {
    "policy_options": {},
    "learner": "ppo",
    "learner_options": {},
    "check_at": [],
    "check_deals": [],
    "processes": 1,
}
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


@dataclass(frozen=True)
class Run:
    """All in memory, so that it can go to a worker with no shared disk."""

    folder: str
    rules: Rules
    options: dict[str, Any]
    curve: list[tuple[int, float]]
    """The validation win rate against env steps."""
    is_finished: bool
    weights: Weights
    steps_kept: int
    """The env steps behind the weights."""
    check: str | int | None = None
    """Which weights were asked for: "last" or a check's steps. None for the best on validation."""

    @property
    def version(self) -> str | None:
        """Which shipped network it is, if it is one."""
        folder = Path(self.folder).parent
        return f"pretrained-{folder.name}" if folder.parent == _SHIPPED else None

    def read_guide(self) -> Weights | None:
        """A guide starts from the best weights, so it goes with no others."""
        path = Path(self.folder, GUIDE.weights)
        return read_weights(path) if self.check is None and path.exists() else None


def split_check(source: str) -> tuple[str, str | None]:
    """RUN@CHECK in its two parts. A folder may have an @ in its own name."""
    run, at, check = source.rpartition("@")
    return (run, check) if at and not os.path.isdir(source) else (source, None)  # noqa: PTH112


def find_run(source: str, rules: Rules) -> Run:
    """The run in a folder, which may be of any game, or the shipped one for these rules."""
    name, check = split_check(source)
    if not (shipped := PRETRAINED.fullmatch(name)):
        return read_run(Path(name), check)
    folders = _shipped_for(rules)
    if not folders:
        raise InputError(f"there is no pretrained network for {rules.name}: train one")
    version = shipped[1] or list(folders)[-1]
    check_choice(f"version of pretrained for {rules.name},", version, folders)
    return read_run(folders[version], check)


def has_pretrained(rules: Rules) -> bool:
    return bool(_shipped_for(rules))


def _shipped_for(rules: Rules) -> dict[str, Path]:
    """By name, the newest version last. A small game is named after the game that it shrinks."""
    games = [it.name for it in BENCHMARK_GAMES if rules.name.startswith(it.name)]
    folders = _SHIPPED.glob(f"*/{games[0]}") if games and is_built_in(rules) else ()
    return {folder.parent.name: folder for folder in sorted(folders)}


def seed_folder(sweep: Path, seed: int) -> Path:
    return sweep / f"seed-{seed}"


def runs_in_sweep(folder: Path) -> list[Path]:
    """In order of their seeds. Empty for anything but a sweep."""
    configs = [] if (folder / CONFIG_FILE).exists() else folder.glob(f"seed-*/{CONFIG_FILE}")
    return sorted((config.parent for config in configs), key=lambda it: (len(it.name), it.name))


def check_file(folder: Path, steps: int) -> Path:
    """Where the weights of the check at these steps are kept."""
    return folder / CHECKS_FOLDER / f"{steps}.safetensors"


def kept_checks(folder: Path) -> list[int]:
    names = (file.stem for file in (folder / CHECKS_FOLDER).glob("*.safetensors"))
    return sorted(int(name) for name in names if name.isdecimal())


def read_config(folder: Path) -> tuple[Rules, dict[str, Any]]:
    """The rules, and the options of `train`."""
    if not (folder / CONFIG_FILE).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG_FILE}")
    with reading(folder / CONFIG_FILE):
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        if config["version"] not in range(1, RUN_VERSION + 1):
            raise ValueError(f"its format, {config['version']}, needs a newer release")
        options = LATER_OPTIONS | dict(config["options"])
        options["policy"], options["init"] = str(options["policy"]), options["init"]
        options["policy_options"] = dict(options["policy_options"] or {})
        check_choice("reward", options["reward"], REWARDS)
        as_whole("its seed", options["seed"], 0, 2**64)
        return Rules(**config["rules"]), options


def read_run(folder: Path, check: str | None = None) -> Run:
    rules, options = read_config(folder)
    weights = read_weights(folder / POLICY.weights) if check is None else _kept(folder, check)
    checks = _read_checks(folder)
    with reading(folder / POLICY.metrics):
        curve = [(int(it["env_steps"]), float(it["validation_win_rate"])) for it in checks]
        is_finished = bool(checks) and _has_spent_its_budget(options, checks[-1])
    best_steps = max(curve, key=lambda check: check[::-1], default=(0,))[0]
    steps = weights.notes.get("env_steps", best_steps)
    asked_for = check if check in (None, LAST) else steps
    return Run(str(folder), rules, options, curve, is_finished, weights, steps, asked_for)


def _has_spent_its_budget(options: dict[str, Any], check: dict[str, Any]) -> bool:
    if options.get("steps") is not None:
        return bool(int(check["env_steps"]) >= options["steps"])
    rounded_budget = round(options["minutes"] * SECONDS_A_MINUTE, 1)  # As its seconds are.
    return bool(float(check["seconds"]) >= rounded_budget)


def _kept(folder: Path, check: str) -> Weights:
    kept = kept_checks(folder)
    if check == LAST and not kept:
        return _latest_weights(folder)
    names = {str(steps): steps for steps in kept} | {LAST: max(kept, default=0)}
    if check not in names:
        raise InputError(f"{folder} kept no weights at {check!r}: choose from {', '.join(names)}")
    return read_weights(check_file(folder, names[check]))


def _latest_weights(folder: Path) -> Weights:
    """Run folders 1 and 2 have their last weights in the checkpoint alone."""
    checkpoint = read_checkpoint(folder, POLICY)
    notes = {"env_steps": checkpoint.history.work}
    digest = hashlib.sha256(weights_file(checkpoint.weights, notes)).hexdigest()
    return Weights(checkpoint.weights, digest, notes, where(folder / POLICY.checkpoint))


def _read_checks(folder: Path) -> list[dict[str, Any]]:
    """From the checkpoint, of which the metrics are a copy, or else from them."""
    try:
        return read_history(folder, POLICY).checks
    except InputError:
        with reading(folder / POLICY.metrics):
            rows = csv.DictReader(io.StringIO((folder / POLICY.metrics).read_text("utf-8-sig")))
            if "env_steps" not in (rows.fieldnames or ()):
                raise KeyError("env_steps") from None
            return list(rows)


def write_config(folder: Path, command: str, options: dict[str, Any], rules: Rules) -> None:
    config = {
        "version": RUN_VERSION,
        "command": command,
        "options": options,
        "rules": dataclasses.asdict(rules),
        "versions": {"python": platform.python_version()}
        | {package: importlib.metadata.version(package) for package in _PACKAGES},
    }
    write_atomically(folder / CONFIG_FILE, json.dumps(config, indent=2) + "\n")


def create_run(
    folder: Path,
    config: tuple[str, dict[str, Any], Rules],
    weights: Arrays,
    notes: dict[str, Any],
) -> None:
    """`config` is what `write_config` takes."""
    folder.mkdir(exist_ok=True)
    # The config comes last, and goes with everything else in a matter of microseconds.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as name:
        draft = Path(name)
        write_atomically(draft / POLICY.weights, weights_file(weights, notes))
        write_checkpoint(draft, POLICY, Checkpoint(weights))
        write_config(draft, *config)
        for file in (POLICY.weights, POLICY.checkpoint, POLICY.metrics, CONFIG_FILE):
            (draft / file).replace(folder / file)
