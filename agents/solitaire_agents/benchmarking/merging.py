"""Joining the folders of one method, and keeping its namesakes apart."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from solitaire_agents.benchmarking import folders
from solitaire_agents.benchmarking.folders import MethodFolder, MethodRecord
from solitaire_agents.benchmarking.references import reference_names
from solitaire_agents.storage.provenance import free_name, in_words
from solitaire_agents.workers.identity import differences

_UNFIT_FOR_A_FOLDER = re.compile(r"[^\w.+=-]+")
_LONGEST_SUFFIX = 40


class JoinedMethod:
    """One row of the table, and the folders that it comes from."""

    def __init__(self, name: str, first: MethodFolder) -> None:
        self.parts, self.record = [first], first.record
        self.entry = dataclasses.replace(first.entry, name=name)

    def shares_a_name_with(self, part: MethodFolder) -> bool:
        """A record keeps the name that the method was entered under, with no suffix."""
        return self.record.name == part.record.name or self.entry.name == part.entry.name

    def changes_in(self, record: MethodRecord) -> list[str]:
        """There are none if either began in a state that the other has been in."""
        ours, theirs = self.record.identities, record.identities
        return differences(ours, theirs[0]) if differences(theirs, ours[0]) else []

    def add(self, part: MethodFolder) -> None:
        changes = (*part.entry.assumed_same, *self.changes_in(part.record))
        more = dataclasses.replace(part.entry, assumed_same=changes)
        self.entry = self.entry.joined_by(more, part.home)
        self.record = self.record.with_identities(part.record.identities, self.entry.assumed_same)
        self.parts.append(part)

    def save(self, out: Path) -> None:
        """Gather its record and its finished games in one folder of `out`. Runs are not copied."""
        first = self.parts[0].home
        home = first if first.parent == out else out / self.entry.name
        folders.write_record(home, self.record)
        sources: dict[Path, Path] = {}
        for part in self.parts:
            for results in part.finished_results():
                sources.setdefault(results, part.home)
        for results, source in sources.items():
            if source != home:
                folders.copy_results(source / results, home / results)


def join_methods(
    own: Iterable[MethodFolder], merged: Iterable[MethodFolder], assume_same: bool
) -> list[JoinedMethod]:
    """Each of a benchmark's own folders is one row. A merged one joins a row, or adds another."""
    joined = [_new_row(part, []) for part in own]
    for part in (part for part in merged if part.entry.scores):
        namesakes = [row for row in joined if row.shares_a_name_with(part)]
        # What one benchmark has kept apart stays apart.
        fitting = [
            row
            for row in namesakes
            if not row.changes_in(part.record)
            and all(other.home.parent != part.home.parent for other in row.parts)
        ]
        if fitting or (namesakes and assume_same):
            (fitting or namesakes)[0].add(part)
        else:
            joined.append(_new_row(part, joined))
    return joined


def namesake_notes(joined: Sequence[JoinedMethod]) -> Iterator[str]:
    """Why each method that shares a name with an earlier one has a row of its own."""
    for row in joined:
        first = next(other for other in joined if other.shares_a_name_with(row.parts[0]))
        if first is not row and (changes := first.changes_in(row.record)):
            yield (
                f"{row.entry.name} is not {first.entry.name}, unless you merge anew with "
                f"assume_same: {in_words(changes)}."
            )


def _new_row(part: MethodFolder, others: Iterable[JoinedMethod]) -> JoinedMethod:
    """If its name is taken, it gets that of its benchmark's folder as a suffix."""
    taken = _IgnoringCase([*reference_names(), *(row.entry.name for row in others)])
    suffix = _UNFIT_FOR_A_FOLDER.sub(" ", str(part.home.parent))[-_LONGEST_SUFFIX:].strip()
    return JoinedMethod(free_name(part.entry.name, suffix, taken), part)


class _IgnoringCase:
    """Names, as some disks compare them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(map(str.lower, names))

    def __contains__(self, name: object) -> bool:
        return str(name).lower() in self._names
