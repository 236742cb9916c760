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
from typing import Any, NamedTuple

from solitaire_agents.storage import upgrade
from solitaire_agents.storage.budget import Budget
from solitaire_agents.storage.checkpoints import (
    GUIDE,
    POLICY,
    Check,
    Checkpoint,
    best_check,
    read_history,
    write_checkpoint,
)
from solitaire_agents.storage.files import write_atomically
from solitaire_agents.storage.lineage import LEARNER_EDITED, PICKED, TRAINED, Lineage, read_lineage
from solitaire_agents.storage.provenance import stated_teachers
from solitaire_agents.storage.weights import Arrays, Weights, digest_of, read_weights, weights_file
from solitaire_envs import Rules
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, as_whole, check_choice, reading
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.rules.games import BENCHMARK_GAMES, is_built_in
from solitaire_envs.text.deals import list_deals

RUN_VERSION = 5
CONFIG_FILE = "config.json"
CURVE_FILE = "curve.png"
CHECKS_FOLDER = "checks"
EVALUATION_FOLDER = "evaluation"
LAST = "last"
PRETRAINED = re.compile(r"pretrained(?:-(v\d+|tokens|piles))?")
_OUR_NAME = re.compile(r"pretrained|search|random|heuristic|[\w.]{2,}:")
_PACKAGES = (
    *("solitaire-rl", "gymnasium", "numba", "numpy"),
    *("pytorch-optimizer", "sb3-contrib", "stable-baselines3", "torch"),
)
# The ancestors' own recipe stands for --init, and only a search uses the guide.
_NOT_IN_A_RECIPE = ("seed", "threads", "init", "guide_games", "first_weights")
_SHIPPED = Path(__file__).parents[1] / "pretrained"


class StoredConfig(NamedTuple):
    rules: Rules
    options: dict[str, Any]
    """Those of `train`, and some notes on how it went."""
    origin: Lineage
    """That of the starting weights, with what was known of this run before it began."""
    command: str


@dataclass(frozen=True)
class Run:
    """A run as it was read. It can go to a worker, and later training does not change it."""

    folder: str
    rules: Rules
    options: dict[str, Any]
    curve: list[tuple[int, float]]
    """The validation win rate against its own env steps."""
    is_finished: bool
    weights: Weights
    steps_kept: int
    """Its own env steps at the check that gave the weights."""
    check: str | int | None
    """Which weights were asked for: "last" or a check's steps. None for the best on validation."""
    lineage: Lineage
    origin: Lineage
    """That of its starting weights."""

    @property
    def version(self) -> str | None:
        """Which shipped network it is, if it is one."""
        folder = Path(self.folder).parent
        return f"pretrained-{folder.name}" if folder.parent == _SHIPPED else None

    def read_guide(self) -> Weights | None:
        """The run's guide, if any. It starts from the best weights, so it goes with no others."""
        path = Path(self.folder, GUIDE.weights)
        return read_weights(path) if self.check is None and path.exists() else None


def as_source(given: str | os.PathLike[str]) -> str:
    """A name or path as text. A path that looks like a name, such as pretrained, gains "./"."""
    is_like_a_name = not isinstance(given, str) and _OUR_NAME.match(os.fspath(given))
    return f"{os.curdir}/{os.fspath(given)}" if is_like_a_name else os.fspath(given)


def split_check(source: str) -> tuple[str, str | None]:
    """RUN@CHECK in its two parts. A folder may have an @ in its own name."""
    run, at, check = source.rpartition("@")
    return (run, check) if at and not os.path.isdir(source) else (source, None)  # noqa: PTH112


def find_run(source: str, rules: Rules) -> Run:
    """The run in a folder, which may be of any game, or the shipped one for these rules."""
    name, check = split_check(source)
    if not (shipped := PRETRAINED.fullmatch(name)):
        return read_run(Path(name), check)
    folders = shipped_for(rules)
    if not folders:
        raise InputError(f"there is no pretrained network for {rules.name}: train one")
    version = shipped[1] or list(folders)[-1]
    check_choice(f"version of pretrained for {rules.name},", version, folders)
    return read_run(folders[version], check)


def shipped_for(rules: Rules) -> dict[str, Path]:
    """The shipped runs for a game, or for the full game that it shrinks. The newest comes last."""
    games = [game.name for game in BENCHMARK_GAMES if rules.name.startswith(game.name)]
    folders = _SHIPPED.glob(f"*/{games[0]}") if games and is_built_in(rules) else ()
    by_name = {folder.parent.name: folder for folder in folders}
    return {name: by_name[name] for name in sorted(by_name, key=_number_in)}


def _number_in(name: str) -> int:
    return int(re.sub(r"\D", "", name) or 0)


def seed_folder(group: Path, seed: int) -> Path:
    return group / f"seed-{seed}"


def runs_in_group(folder: Path) -> list[Path]:
    """The runs in a folder that --seeds made, in order of their seeds. Any other has none."""
    configs = [] if (folder / CONFIG_FILE).exists() else folder.glob(f"seed-*/{CONFIG_FILE}")
    return sorted((config.parent for config in configs), key=lambda run: _number_in(run.name))


def check_file(folder: Path, steps: int) -> Path:
    """Where the weights of the check at these steps are kept."""
    return folder / CHECKS_FOLDER / f"{steps}.safetensors"


def read_config(folder: Path) -> StoredConfig:
    if not (folder / CONFIG_FILE).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG_FILE}")
    with reading(folder / CONFIG_FILE):
        stored = json.loads((folder / CONFIG_FILE).read_bytes())
        if stored["version"] not in range(1, RUN_VERSION + 1):
            raise ValueError(f"its format, {stored['version']}, needs a newer release")
        stored = upgrade.config(stored, folder)
        options = dict(stored["options"])
        options["policy"] = str(options["policy"])
        check_choice("reward", options["reward"], REWARDS)
        as_whole("its seed", options["seed"], 0, 2**64)
        origin = read_lineage(stored["origin"])
        return StoredConfig(Rules(**stored["rules"]), options, origin, stored["command"])


def read_run(folder: Path, check: str | None = None) -> Run:
    config = rules, options, origin, _ = read_config(folder)
    checks = _read_checks(folder)
    weights = (
        read_weights(folder / POLICY.weights)
        if check is None
        else _weights_at(folder, check, checks)
    )
    weights = upgrade.weights(weights, rules, options["policy"])
    with reading(folder / POLICY.metrics):
        curve = _curve(checks)
        is_finished = Budget.of_policy(options).is_finished(checks)
        steps = weights.notes.get(
            "env_steps", int(best_check(checks)["env_steps"]) if checks else 0
        )
        asked_for = check if check in (None, LAST) else steps
        behind = [row for row in checks if check is None or int(row["env_steps"]) <= steps]
        lineage = _lineage(config, weights, steps, behind, asked_for)
    return Run(
        str(folder), rules, options, curve, is_finished, weights, steps, asked_for, lineage, origin
    )


def _curve(checks: list[Check]) -> list[tuple[int, float]]:
    return [(int(row["env_steps"]), float(row["validation_win_rate"])) for row in checks]


def _lineage(
    config: StoredConfig, weights: Weights, steps: int, checks: list[Check], check: object
) -> Lineage:
    """The origin, extended by the `checks` that it took to get these weights."""
    rules, options, origin, _ = config
    curve = _curve(checks)
    is_unchanged = steps == 0 or digest_of(weights.arrays) == options.get("first_weights")
    settings = {name: value for name, value in options.items() if name not in _NOT_IN_A_RECIPE}
    recipe = json.dumps([origin.recipe, settings, repr(rules), check], sort_keys=True)
    lineage = origin.after_training(
        env_steps=max([steps, *dict(curve)]),
        cpu_seconds=float(checks[-1]["cpu_seconds"]) if checks else 0,
        curve=curve,
        recipe=hashlib.sha256(recipe.encode()).hexdigest(),
        changed_weights=not is_unchanged,
    ).with_teachers(*_teachers(options, weights))
    if trained_on := weights.notes.get("trained_on"):
        lineage = lineage.with_use(TRAINED, rules, list_deals(trained_on, rules))
    picking = NAMED_SETS["validation"][: options["validation_deals"]]
    return lineage.with_use(PICKED, rules, picking if check is None and len(checks) > 1 else ())


def _teachers(options: dict[str, Any], weights: Weights) -> list[str]:
    teachers = []
    if options["deals"] is not None:
        teachers.append(f"trained on the deals {options['deals']:.60}")
    if weights.notes.get("has_chosen_starts"):
        teachers.append("trained from chosen starts")
    if len(options.get("learner_code", ())) > 1:
        teachers.append(LEARNER_EDITED)
    return teachers + stated_teachers(options.get("trained_with", {}))


def _weights_at(folder: Path, check: str, checks: list[Check]) -> Weights:
    """The weights of the check that is named by its steps, or as the last."""
    names = (file.stem for file in (folder / CHECKS_FOLDER).glob("*.safetensors"))
    kept = sorted(int(name) for name in names if name.isdecimal())
    is_old = not kept and not read_weights(folder / POLICY.weights).notes
    if check == LAST and (is_old or not checks):
        return upgrade.last_weights(folder)
    steps = str(checks[-1]["env_steps"]) if check == LAST else check
    if steps not in map(str, kept):
        choices = [*map(str, kept), *([] if check == LAST else [LAST])]
        advice = f": choose from {', '.join(choices)}" if choices else ""
        raise InputError(f"{folder} kept no weights at {steps!r}{advice}")
    return read_weights(check_file(folder, int(steps)))


def _read_checks(folder: Path) -> list[Check]:
    """A run's checks: from its checkpoint or, failing that, from their copy in the metrics."""
    try:
        return read_history(folder, POLICY).checks
    except InputError:
        with reading(folder / POLICY.metrics):
            rows = csv.DictReader(io.StringIO((folder / POLICY.metrics).read_text("utf-8-sig")))
            if "env_steps" not in (rows.fieldnames or ()):
                raise KeyError("env_steps") from None
            return list(rows)


def write_config(folder: Path, config: StoredConfig) -> None:
    stored = {
        "version": RUN_VERSION,
        "command": config.command,
        "options": config.options,
        "rules": dataclasses.asdict(config.rules),
        "origin": dataclasses.asdict(config.origin),
        "versions": {"python": platform.python_version()}
        | {package: importlib.metadata.version(package) for package in _PACKAGES},
    }
    write_atomically(folder / CONFIG_FILE, json.dumps(stored, indent=2) + "\n")


def create_run(folder: Path, config: StoredConfig, weights: Arrays, notes: dict[str, Any]) -> None:
    folder.mkdir(exist_ok=True)
    options = config.options | {"first_weights": digest_of(weights)}
    # The config comes last, and goes with everything else in a matter of microseconds.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as name:
        draft = Path(name)
        write_atomically(draft / POLICY.weights, weights_file(weights, notes))
        write_checkpoint(draft, POLICY, Checkpoint(weights))
        write_config(draft, config._replace(options=options))
        for file in (POLICY.weights, POLICY.checkpoint, POLICY.metrics, CONFIG_FILE):
            (draft / file).replace(folder / file)
