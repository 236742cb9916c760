"""`benchmark`: each method trains on each task from each seed, and joins the references."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from solitaire_agents.benchmarking import folders
from solitaire_agents.benchmarking.entries import Entry
from solitaire_agents.benchmarking.folders import METHOD_FILE, RUN_FOLDER, MethodRecord
from solitaire_agents.benchmarking.methods import (
    Attempt,
    Method,
    checked_method,
    identity_of_method,
)
from solitaire_agents.benchmarking.references import read_reference, reference_names
from solitaire_agents.benchmarking.standings import CURVES_FILE, Standings
from solitaire_agents.benchmarking.tasks import TASKS, TEST, VALIDATION, Task, tasks_on
from solitaire_agents.storage.files import as_path, claim, claim_fresh, resume_advice
from solitaire_agents.storage.provenance import free_name, in_words
from solitaire_agents.workers.dispatch import check_job_options
from solitaire_agents.workers.identity import changed_error, differences, with_updated_settings
from solitaire_agents.workers.in_folders import work_in_folders
from solitaire_agents.workers.progress import progress_bar
from solitaire_envs.errors import InputError, as_flag, as_list, as_one_or_more, check_choice

_MOST_IN_A_LIST = 100


def benchmark(
    methods: Mapping[str, Method] | None = None,
    *,
    tasks: Iterable[str] | str | None = None,
    seeds: Iterable[int] | None = None,
    validation: bool = False,
    references: Iterable[str] | str | None = None,
    merge: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    assume_same: bool = False,
    workers: int = 1,
    cluster: str | None = None,
    progress: bool = True,
) -> Standings:
    """Train and score `methods`, by name. docs/benchmark.md has the options."""
    workers = check_job_options(workers, cluster, out, resume)
    split = VALIDATION if as_flag("validation", validation) else TEST
    chosen, shipped = _chosen(tasks, seeds, split), _references(references, split)
    named = _checked({} if methods is None else methods, list(chosen))
    merged = _read_entries(_folders_to_merge(merge), split)
    if out is None and not named:
        return _standings(merged, shipped, assume_same, list(chosen), None)
    with contextlib.ExitStack() as stack:
        folder = _claimed(out, resume, stack)
        own = _read_entries(folders.method_folders(folder), split)
        records = {
            name: _record_for(folder / name, method, split, own, assume_same)
            for name, method in named.items()
        }
        shows_training = progress and workers == 1 and cluster is None
        attempts = {}
        for name, method in named.items():
            stack.enter_context(
                _recorded(folder / name, records[name], method, own.get(folder / name))
            )
            for task, seed in unfinished_seeds(chosen, own.get(folder / name)):
                place = folders.attempt_folder(folder / name, task, seed)
                attempts[place] = Attempt(name, method, task, seed, shows_training, (split,))
        try:
            run_attempts(attempts, workers, cluster, progress)
        except BaseException as error:
            error.add_note(resume_advice(folder))
            raise
        if attempts:
            own = _read_entries(folders.method_folders(folder), split)
        copies = {folders.place_of_copy(home, folder): home for home in merged}
        merged_before = (home for home in folders.merged_folders(folder) if home not in copies)
        entries = own | _read_entries(merged_before, split) | merged
        standings = _standings(entries, shipped, assume_same, list(chosen), folder)
        for copy, home in copies.items():
            folders.copy_method(home, merged[home], copy)
        standings.save(folder)
    return standings


def _claimed(out: object, resume: bool, stack: contextlib.ExitStack) -> Path:
    if out is None:
        return claim_fresh(Path("runs", "benchmark"), stack)
    folder = as_path("out", out)
    has_work = stack.enter_context(claim(folder, is_folder=True, resume=resume))
    if has_work and not (folders.own_and_merged_folders(folder) or (folder / CURVES_FILE).exists()):
        raise InputError(f"{folder} holds other work than a benchmark: choose another --out")
    return folder


def _chosen(tasks: Any, seeds: Any, split: str) -> dict[Task, list[int]]:
    games = list(TASKS) if tasks is None else as_one_or_more("tasks", tasks, _MOST_IN_A_LIST)
    asked = None if seeds is None else as_list("seeds", seeds, _MOST_IN_A_LIST)
    if not games or asked == []:
        raise InputError("choose at least one task and one seed")
    chosen = {}
    for game in games:
        task = tasks_on(split)[check_choice("task", game, TASKS)]
        for seed in asked or ():
            check_choice("seed", str(seed), list(map(str, task.seeds)))
        chosen[task] = [seed for seed in task.seeds if asked is None or seed in map(int, asked)]
    return chosen


def _references(chosen: Any, split: str) -> list[Entry]:
    shipped = reference_names()
    names = shipped if chosen is None else as_one_or_more("references", chosen, _MOST_IN_A_LIST)
    return [read_reference(check_choice("reference", name, shipped), split) for name in names]


def _checked(methods: object, tasks: list[Task]) -> dict[str, Method]:
    if not isinstance(methods, Mapping):
        raise InputError("methods must be a dict, from a name to TrainOptions or a function")
    taken = reference_names()
    for name in methods:
        taken.append(folders.check_new_method_name(name, taken))
    return {name: checked_method(name, method, tasks) for name, method in methods.items()}


def _folders_to_merge(merge: Any) -> list[Path]:
    homes = []
    for folder in as_one_or_more("folders", merge, _MOST_IN_A_LIST):
        folder = as_path("each folder", folder)
        if not (found := folders.own_and_merged_folders(folder)):
            raise InputError(f"{folder} holds no benchmark: it has no {METHOD_FILE}")
        homes += found
    return homes


def _read_entries(homes: Iterable[Path], split: str) -> dict[Path, Entry]:
    return {home: folders.read_entry(home, split) for home in homes}


def unfinished_seeds(
    chosen: dict[Task, list[int]], entry: Entry | None
) -> Iterator[tuple[Task, int]]:
    for task, seeds in chosen.items():
        finished = entry.scores.get(task.game, {}) if entry else {}
        yield from ((task, seed) for seed in seeds if seed not in finished)


def _record_for(
    home: Path, method: Method, split: str, entries: Mapping[Path, Entry], assume_same: bool
) -> MethodRecord:
    """What a method's folder is to say. Refuse to add seeds to those of a method that differs."""
    identity = identity_of_method(method)
    if home not in entries or not entries[home].scores:
        return MethodRecord(home.name, (identity,), split)
    record = folders.read_record(home)
    if not (changes := differences(record.identities, identity)):
        return record
    if not assume_same:
        raise changed_error(f"the method {home.name}", home, changes)
    assumed_same = tuple(dict.fromkeys([*record.assumed_same, *changes]))
    return MethodRecord(home.name, (*record.identities, identity), split, assumed_same)


@contextlib.contextmanager
def _recorded(
    home: Path, record: MethodRecord, method: Method, entry: Entry | None
) -> Iterator[None]:
    """Write a method's record, and after the block, add the state that running has left it in."""
    if entry is not None and record.identities[-1] not in folders.read_record(home).identities:
        _set_aside_unfinished_runs(home, entry)
    folders.write_record(home, record)
    before = identity_of_method(method)
    try:
        yield
    finally:
        after = with_updated_settings(before, identity_of_method(method))
        if after not in record.identities:
            folders.write_record(
                home, dataclasses.replace(record, identities=(*record.identities, after))
            )


def _set_aside_unfinished_runs(home: Path, entry: Entry) -> None:
    """Move a changed method's unfinished runs away: a resume would keep the old settings."""
    for task, seed in unfinished_seeds({task: list(task.seeds) for task in TASKS.values()}, entry):
        if (run := folders.attempt_folder(home, task, seed) / RUN_FOLDER).exists():
            run.rename(Path(tempfile.mkdtemp(prefix="earlier-", dir=run.parent), RUN_FOLDER))


def run_attempts(
    attempts: Mapping[Path, Attempt], workers: int, cluster: str | None, progress: bool
) -> None:
    for folder in attempts:
        folder.mkdir(parents=True, exist_ok=True)
    with progress_bar(len(attempts), 0, progress, unit="seed") as bar:
        for _ in work_in_folders(attempts, workers, cluster, lambda: bar.update(0)):
            bar.update()


def _standings(
    entries: Mapping[Path, Entry],
    shipped: Sequence[Entry],
    assume_same: bool,
    tasks: list[Task],
    out: Path | None,
) -> Standings:
    """Join the folders of each method. A namesake gets its folder's name as a suffix."""
    joined = {entry.name: entry for entry in shipped}
    records: dict[str, MethodRecord] = {}  # Of the first folder, by the name in the table.
    notes: list[str] = []
    for home, entry in entries.items():
        notes += folders.left_out(home, entry)
        if not entry.scores:
            continue
        record = folders.read_record(home)
        changes = {
            name: min(
                (differences(other.identities, identity) for identity in record.identities), key=len
            )
            for name, other in records.items()
            if other.name == record.name
        }
        name = next((name for name in changes if assume_same or not changes[name]), None)
        if name is None:
            name = free_name(entry.name, home.parent, [*joined, *reference_names()])
            joined[name], records[name] = Entry(name, {}, entry.split), record
            for other, found in changes.items():
                notes.append(f"{name} is not {other}, unless you assume_same: {in_words(found)}.")
        entry = dataclasses.replace(
            entry, assumed_same=(*entry.assumed_same, *changes.get(name, ()))
        )
        joined[name] = joined[name].joined_by(entry, home)
    return Standings(list(joined.values()), out, tasks, notes)
