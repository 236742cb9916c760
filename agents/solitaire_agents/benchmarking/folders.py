"""A benchmark's folder. Each method has one, which holds the results of each game and seed."""

import dataclasses
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from solitaire_agents.benchmarking.entries import Entry, assistance_of
from solitaire_agents.benchmarking.tasks import SPLITS, TASKS, TASKS_VERSION, TEST, Task, tasks_on
from solitaire_agents.evaluation import protocol
from solitaire_agents.evaluation.replaying import check_comparable, read_tally
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.storage import upgrade
from solitaire_agents.storage.files import write_atomically
from solitaire_agents.storage.provenance import Identity, printable
from solitaire_agents.storage.runs import seed_folder
from solitaire_agents.storage.summary import REPORT_FILE, SUMMARY_FILE, Summary, read_summary
from solitaire_envs.errors import InputError, check_choice, reading
from solitaire_envs.text.deals import list_deals
from solitaire_envs.text.saved_games import GAMES_FILE, check_version

METHOD_FILE = "method.json"
METHOD_VERSION = 2
RUN_FOLDER = "run"
_LONGEST_NAME = 60
_NAME = re.compile(rf"\w(?:[\w +=,().-]{{0,{_LONGEST_NAME - 2}}}[\w+)])?")  # It suits any disk.
# The table's own rows, the folder's own files, and the devices of Windows.
_RESERVED = re.compile(
    r"(?i)ceiling|env steps|method\.json|table\.(md|csv|tex)|curves\.pdf"
    r"|(con|prn|aux|nul|com\d|lpt\d) *(\..*)?"
)


@dataclass(frozen=True)
class MethodRecord:
    """What a method's folder says of it."""

    name: str
    identities: tuple[Identity, ...]
    """Its code and settings, before and after each time that it ran, which may change its state."""
    split: str
    assumed_same: tuple[str, ...] = ()
    """What differed when `assume_same` resumed it."""

    def with_identities(self, identities: Iterable[Identity], changes: Iterable[str] = ()) -> Self:
        added = (identity for identity in identities if identity not in self.identities)
        assumed_same = tuple(dict.fromkeys([*self.assumed_same, *changes]))
        return dataclasses.replace(
            self, identities=(*self.identities, *added), assumed_same=assumed_same
        )


@dataclass(frozen=True)
class MethodFolder:
    """A method's folder, as it was read."""

    home: Path
    record: MethodRecord
    entry: Entry

    def finished_results(self) -> Iterator[Path]:
        """The results folder of each seed that counts, relative to `home`."""
        for game, seeds in self.entry.scores.items():
            for seed in seeds:
                yield attempt_folder(Path(), TASKS[game], seed) / self.record.split


def check_method_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            f"a method's name is also its folder's, so use up to {_LONGEST_NAME} letters, digits, "
            f"spaces and + = , . ( ) - _, not {name!r}"
        )
    return name


def check_new_method_name(name: object, taken: Iterable[str]) -> str:
    name = check_method_name(name)
    if _RESERVED.fullmatch(name):
        raise InputError(f"the name {name} is reserved, by the table or by Windows: choose another")
    if name.lower() in map(str.lower, taken):  # Some disks ignore case.
        raise InputError(f"the name {name} is taken by a reference or another method")
    return name


def attempt_folder(home: Path, task: Task, seed: int) -> Path:
    return seed_folder(home / task.game, seed)


def method_folders(folder: Path) -> list[Path]:
    """Those in a benchmark's folder, or the one that is named."""
    files = [*folder.glob(METHOD_FILE), *sorted(folder.glob(f"*/{METHOD_FILE}"))]
    return [file.parent for file in files]


def in_a_benchmark(folder: Path) -> bool:
    """Whether this is a benchmark's folder, or any folder of one of its methods."""
    is_in_a_method = any((above / METHOD_FILE).exists() for above in folder.resolve().parents)
    return is_in_a_method or bool(method_folders(folder))


def copy_results(source: Path, target: Path) -> None:
    """Copy a results folder. Its summary goes last, so that an unfinished copy does not count."""
    target.mkdir(parents=True, exist_ok=True)
    (target / SUMMARY_FILE).unlink(missing_ok=True)
    for name in (GAMES_FILE, REPORT_FILE, "table.md", "table.csv", SUMMARY_FILE):
        if (source / name).exists():
            write_atomically(target / name, (source / name).read_bytes())


def left_out(method: MethodFolder) -> Iterator[str]:
    """A note of each seed in a method's folder that does not count."""
    home, entry = method.home, method.entry
    where = f"{entry.name}, in {printable(str(home.parent))},"
    for game, task in TASKS.items():
        begun = [seed for seed in task.seeds if attempt_folder(home, task, seed).exists()]
        if seeds := [str(seed) for seed in begun if seed not in entry.scores.get(game, {})]:
            yield f"{where} has games missing on {game}, with seed {', '.join(seeds)}."
    for game in sorted({path.parent.name for path in home.glob("*/seed-*")} - TASKS.keys()):
        yield (
            f"{where} has games of {printable(game)}, which is no task of version "
            f"{TASKS_VERSION}. They are not shown, but still open in compare and play."
        )
    if not entry.scores:
        yield f"{where} has no finished seed, and is left out."


def write_record(home: Path, record: MethodRecord) -> None:
    home.mkdir(parents=True, exist_ok=True)
    stored = {"version": METHOD_VERSION, "tasks_version": TASKS_VERSION}
    write_atomically(home / METHOD_FILE, json.dumps(stored | dataclasses.asdict(record), indent=2))


def read_record(home: Path) -> MethodRecord:
    with reading(path := home / METHOD_FILE):
        stored = dict(json.loads(path.read_bytes()))
    check_version(stored, METHOD_VERSION, path)
    # No version has changed a task: it has only put another game in one's place.
    if (version := stored.get("tasks_version")) not in range(1, TASKS_VERSION + 1):
        raise InputError(f"{home} has version {version} of the tasks: upgrade to open it")
    with reading(path):
        stored = upgrade.method(stored)
        identities = tuple(
            {str(key): str(shown) for key, shown in identity.items()}
            for identity in stored["identities"]
        )
        return MethodRecord(
            check_method_name(stored["name"]),
            identities,
            check_choice("split", stored["split"], SPLITS),
            tuple(map(str, stored["assumed_same"])),
        )


def read_method(home: Path, split: str) -> MethodFolder:
    """Its entry is named after the folder."""
    record = read_record(home)
    if record.split != split:
        advice = "leave out" if record.split == TEST else "give"
        raise InputError(
            f"{home} has results on {record.split}, which cannot join those on {split}: "
            f"choose another folder, or {advice} --validation"
        )
    name = printable(Path(os.path.abspath(home)).name)  # noqa: PTH100 (a link keeps its own name)
    entry = Entry(name, finished_scores(home, split), split, record.assumed_same)
    return MethodFolder(home, record, entry)


def finished_scores(home: Path, split: str) -> dict[str, dict[int, Score]]:
    scores = {game: dict(_finished_seeds(home, task)) for game, task in tasks_on(split).items()}
    return {game: seeds for game, seeds in scores.items() if seeds}


def _finished_seeds(home: Path, task: Task) -> Iterator[tuple[int, Score]]:
    """Their games are replayed, since anyone may have sent them."""
    deals = list_deals(task.deals, task.rules)
    asked = Summary(task.rules, deals, protocol.SEED, [], {}, protocol.PROTOCOL_VERSION)
    for seed in task.seeds:
        folder = attempt_folder(home, task, seed) / task.split
        if not (folder / SUMMARY_FILE).exists():
            continue
        check_comparable(folder, summary := read_summary(folder), asked)
        lineages = [profile.lineage is not None for profile in summary.profiles]
        if (summary.deals, summary.seed, lineages) != (deals, asked.seed, [True]):
            raise InputError(f"{folder} is not one trained agent's results on {task.deals}")
        tally, [profile] = read_tally(folder, summary), summary.profiles
        with reading(folder):
            assistance_of(profile)
        if tally.games == tally.expected:
            yield seed, Score(profile, summary.seed, tally.outcomes[profile.name])
