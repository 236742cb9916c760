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
from solitaire_agents.benchmarking.folders import METHOD_FILE, Record
from solitaire_agents.benchmarking.leaderboard import Leaderboard
from solitaire_agents.benchmarking.methods import Attempt, Method, checked_method
from solitaire_agents.benchmarking.references import references
from solitaire_agents.benchmarking.tasks import TASKS, Task
from solitaire_agents.storage.files import as_path, claim
from solitaire_agents.workers.identity import identity_of
from solitaire_agents.workers.in_folders import work_in_folders
from solitaire_agents.workers.progress import progress_bar
from solitaire_agents.workers.running import check_job_options
from solitaire_envs.errors import InputError, as_list, check_choice

_MOST_IN_A_LIST = 100


def benchmark(
    methods: Mapping[str, Method] | None = None,
    *,
    tasks: Iterable[str] | str | None = None,
    seeds: Iterable[int] | None = None,
    merge: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    workers: int = 1,
    cluster: str | None = None,
    progress: bool = True,
) -> Leaderboard:
    """Train and score `methods`, by name. docs/benchmark.md has the options."""
    workers = check_job_options(workers, cluster, out, resume)
    chosen, shipped = _chosen(tasks, seeds), references()
    named = _checked({} if methods is None else methods, list(chosen), shipped)
    merged = _read_entries(_folders_to_merge(merge))
    with contextlib.ExitStack() as stack:
        given = stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out
        folder = as_path("out", given)
        has_work = stack.enter_context(claim(folder, is_folder=True, resume=resume))
        if has_work and not folders.method_folders(folder):
            raise InputError(f"{folder} holds other work than a benchmark: choose another --out")
        earlier = _read_entries(folders.method_folders(folder))
        shows_training = progress and workers == 1 and cluster is None
        attempts = {
            folders.attempt_folder(folder / name, task, seed): Attempt(
                name, method, task, seed, shows_training
            )
            for name, method in named.items()
            for task, task_seeds in chosen.items()
            for seed in task_seeds
            if not _is_finished(earlier.get(folder / name), task, seed)
        }
        records = {name: _opened(folder / name, it, earlier) for name, it in named.items()}
        with contextlib.ExitStack() as recording:
            for name, record in records.items():
                recording.enter_context(_recorded(folder / name, record, named[name]))
            _make(attempts, workers, cluster, progress)
        own = _read_entries(folders.method_folders(folder)) if attempts else earlier
        leaderboard = Leaderboard([*shipped, *_joined(own | merged, shipped)])
        if out is not None:
            leaderboard.save(folder)
    return leaderboard


def _chosen(tasks: Any, seeds: Any) -> dict[Task, list[int]]:
    games = list(TASKS) if tasks is None else _listed("tasks", tasks)
    asked = None if seeds is None else as_list("seeds", seeds, _MOST_IN_A_LIST)
    if not games or asked == []:
        raise InputError("choose at least one task and one seed")
    chosen = {}
    for game in games:
        task = TASKS[check_choice("task", game, TASKS)]
        for seed in asked or ():
            check_choice("seed", str(seed), [str(it) for it in task.seeds])
        chosen[task] = [seed for seed in task.seeds if asked is None or seed in map(int, asked)]
    return chosen


def _listed(name: str, given: Any) -> list[Any]:
    is_one = isinstance(given, str | os.PathLike)
    return [given] if is_one else as_list(name, given, _MOST_IN_A_LIST)


def _checked(methods: object, tasks: list[Task], shipped: Sequence[Entry]) -> dict[str, Method]:
    if not isinstance(methods, Mapping):
        raise InputError("methods must be a dict, from a name to TrainOptions or a function")
    taken = [entry.name for entry in shipped]
    for name in map(folders.check_method_name, methods):
        if name.lower() in taken:  # Some disks ignore case.
            raise InputError(f"the name {name} is taken by a reference or another method")
        taken.append(name.lower())
    return {name: checked_method(name, method, tasks) for name, method in methods.items()}


def _folders_to_merge(merge: Any) -> list[Path]:
    homes = []
    for folder in (as_path("each folder", it) for it in _listed("folders", merge)):
        if not (found := folders.method_folders(folder)):
            raise InputError(f"{folder} holds no benchmark: it has no {METHOD_FILE}")
        homes += found
    return homes


def _read_entries(homes: Iterable[Path]) -> dict[Path, Entry]:
    return {home: folders.read_entry(home) for home in homes}


def _is_finished(entry: Entry | None, task: Task, seed: int) -> bool:
    return entry is not None and seed in entry.scores.get(task.game, {})


def _opened(home: Path, method: Method, earlier: Mapping[Path, Entry]) -> Record:
    """Seeds of a changed method do not join those of the old, unless the change mends an error."""
    identity = identity_of(method)
    if home not in earlier or not earlier[home].scores:
        return Record(home.name, (identity,))
    record = folders.read_record(home)
    is_same = identity in record.identities
    if not is_same and not record.has_failed:
        raise InputError(
            f"the method {home.name} has changed since {home} was begun, in its code or "
            "settings: choose another name or --out"
        )
    identities = record.identities if is_same else (identity,)
    return Record(home.name, identities, was_mended=record.was_mended or not is_same)


@contextlib.contextmanager
def _recorded(home: Path, record: Record, method: Method) -> Iterator[None]:
    folders.write_record(home, record)
    try:
        yield
    except Exception:
        record = dataclasses.replace(record, has_failed=True)
        raise
    finally:
        identities = tuple(dict.fromkeys([*record.identities, identity_of(method)]))
        folders.write_record(home, dataclasses.replace(record, identities=identities))


def _make(
    attempts: Mapping[Path, Attempt], workers: int, cluster: str | None, progress: bool
) -> None:
    for folder in attempts:
        folder.mkdir(parents=True, exist_ok=True)
    with progress_bar(len(attempts), 0, progress, unit="seed") as bar:
        for _ in work_in_folders(attempts, workers, cluster, lambda: bar.update(0)):
            bar.update()


def _joined(entries: Mapping[Path, Entry], shipped: Sequence[Entry]) -> list[Entry]:
    """The folders of one method make one entry. Another of the same name gains its folder's."""
    joined, identities = {it.name: it for it in shipped}, dict[str, set[str]]()
    for home, entry in entries.items():
        own = set(folders.read_record(home).identities)
        is_namesake = entry.name in joined and own.isdisjoint(identities.get(entry.name, ()))
        name = f"{entry.name} ({home.parent})" if is_namesake else entry.name
        first = joined.get(name, entry)
        scores = {
            game: {**entry.scores.get(game, {}), **first.scores.get(game, {})}
            for game in (*first.scores, *entry.scores)
        }
        joined[name] = Entry(name, scores, was_mended=first.was_mended or entry.was_mended)
        identities[name] = own | identities.get(name, set())
    return [entry for entry in joined.values() if entry.scores and not entry.is_reference]
