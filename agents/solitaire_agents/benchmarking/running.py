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
from solitaire_agents.benchmarking.folders import METHOD_FILE, MethodFolder, MethodRecord
from solitaire_agents.benchmarking.merging import JoinedMethod, join_methods, namesake_notes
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
    merged = _read_methods(_folders_to_merge(merge), split)
    if out is None and not named:
        joined = join_methods([], merged.values(), assume_same)
        return _standings(joined, merged.values(), shipped, list(chosen), None)
    with contextlib.ExitStack() as stack:
        folder = _claimed(out, resume, stack)
        own = _read_methods(folders.method_folders(folder), split)
        outside = [part for home, part in merged.items() if not folder.samefile(home.parent)]
        for name, method in named.items():
            own[folder / name] = _going_on(folder / name, method, split, own, assume_same)
        joined = join_methods(own.values(), outside, assume_same)
        entries = {row.entry.name: row.entry for row in joined}
        shows_training = progress and workers == 1 and cluster is None
        attempts = {}
        for name, method in named.items():
            _set_aside_changed_runs(own[folder / name], method)
            for task, seed in unfinished_seeds(chosen, entries[name]):
                place = folders.attempt_folder(folder / name, task, seed)
                attempts[place] = Attempt(name, method, task, seed, shows_training, (split,))
        try:
            for row in joined:
                row.save(folder)
            for name, method in named.items():
                stack.enter_context(_recording_its_state(folder / name, method))
            run_attempts(attempts, workers, cluster, progress)
        except BaseException as error:
            error.add_note(resume_advice(folder))
            raise
        if attempts or outside:  # Reading replays every game, so it is only for new results.
            own = _read_methods(folders.method_folders(folder), split)
            joined = join_methods(own.values(), [], assume_same)
        standings = _standings(joined, [*own.values(), *outside], shipped, list(chosen), folder)
        standings.save(folder)
    return standings


def _claimed(out: object, resume: bool, stack: contextlib.ExitStack) -> Path:
    if out is None:
        return claim_fresh(Path("runs", "benchmark"), stack)
    folder = as_path("out", out)
    if (folder / METHOD_FILE).exists():
        raise InputError(f"{folder} belongs to one method: give --out the benchmark's own folder")
    has_work = stack.enter_context(claim(folder, is_folder=True, resume=resume))
    if has_work and not (folders.method_folders(folder) or (folder / CURVES_FILE).exists()):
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
        if not (found := folders.method_folders(folder)):
            raise InputError(f"{folder} holds no benchmark: it has no {METHOD_FILE}")
        homes += found
    return homes


def _read_methods(homes: Iterable[Path], split: str) -> dict[Path, MethodFolder]:
    return {home: folders.read_method(home, split) for home in homes}


def unfinished_seeds(chosen: dict[Task, list[int]], entry: Entry) -> Iterator[tuple[Task, int]]:
    for task, seeds in chosen.items():
        finished = entry.scores.get(task.game, {})
        yield from ((task, seed) for seed in seeds if seed not in finished)


def _going_on(
    home: Path, method: Method, split: str, own: Mapping[Path, MethodFolder], assume_same: bool
) -> MethodFolder:
    """A folder with the record that it is to have. Refuse to add seeds to another method's."""
    folders.check_new_method_name(home.name, (other.name for other in own if other != home))
    identity = identity_of_method(method)
    if home not in own or not own[home].entry.scores:
        record = MethodRecord(home.name, (identity,), split)
        return MethodFolder(home, record, Entry(home.name, {}, split))
    record, entry = own[home].record, own[home].entry
    if (changes := differences(record.identities, identity)) and not assume_same:
        raise changed_error(f"the method {home.name}", home, changes)
    record = record.with_identities([identity], changes)
    return MethodFolder(home, record, dataclasses.replace(entry, assumed_same=record.assumed_same))


def _set_aside_changed_runs(folder: MethodFolder, method: Method) -> None:
    """Move a changed method's unfinished runs away: a resume would keep the old settings."""
    home, every_seed = folder.home, {task: list(task.seeds) for task in TASKS.values()}
    is_new = not (home / METHOD_FILE).exists()
    if is_new or identity_of_method(method) in folders.read_record(home).identities:
        return
    for task, seed in unfinished_seeds(every_seed, folder.entry):
        if (run := folders.attempt_folder(home, task, seed) / folders.RUN_FOLDER).exists():
            run.rename(Path(tempfile.mkdtemp(prefix="earlier-", dir=run.parent), run.name))


@contextlib.contextmanager
def _recording_its_state(home: Path, method: Method) -> Iterator[None]:
    """After the block, add to a method's record the state that running has left it in."""
    before = identity_of_method(method)
    try:
        yield
    finally:
        after = with_updated_settings(before, identity_of_method(method))
        if after != before:
            folders.write_record(home, folders.read_record(home).with_identities([after]))


def run_attempts(
    attempts: Mapping[Path, Attempt], workers: int, cluster: str | None, progress: bool
) -> None:
    for folder in attempts:
        folder.mkdir(parents=True, exist_ok=True)
    with progress_bar(len(attempts), 0, progress, unit="seed") as bar:
        for _ in work_in_folders(attempts, workers, cluster, lambda: bar.update(0)):
            bar.update()


def _standings(
    joined: Iterable[JoinedMethod],
    read: Iterable[MethodFolder],
    shipped: Sequence[Entry],
    tasks: list[Task],
    out: Path | None,
) -> Standings:
    rows = [row for row in joined if row.entry.scores]
    left_out = (note for method in read for note in folders.left_out(method))
    entries = [*shipped, *(row.entry for row in rows)]
    return Standings(entries, out, tasks, [*left_out, *namesake_notes(rows)])
