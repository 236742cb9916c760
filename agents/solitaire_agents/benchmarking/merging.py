"""Joining the folders of one method, and keeping its namesakes apart."""

import dataclasses
import re
from collections.abc import Collection, Iterable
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

    def takes(self, part: MethodFolder, assume_same: bool) -> bool:
        """Whether a folder is of this method. The record has the name with no suffix."""
        if assume_same and part.entry.name == self.entry.name:
            return True
        return part.record.name == self.record.name and not self.changes_in(part.record)

    def changes_in(self, record: MethodRecord) -> list[str]:
        known = self.record.identities
        return min((differences(known, identity) for identity in record.identities), key=len)

    def add(self, part: MethodFolder) -> None:
        changes = (*part.entry.assumed_same, *self.changes_in(part.record))
        more = dataclasses.replace(part.entry, assumed_same=changes)
        self.entry = self.entry.joined_by(more, part.home)
        self.record = self.record.with_identities(part.record.identities, self.entry.assumed_same)
        self.parts.append(part)

    def save(self, out: Path) -> None:
        """Gather its record and its finished games in one folder of `out`. Runs are not copied."""
        first = self.parts[0].home
        home = first if out in (first, first.parent) else out / self.entry.name
        folders.write_record(home, self.record)
        sources: dict[Path, Path] = {}
        for part in self.parts:
            for results in part.finished_results():
                sources.setdefault(results, part.home)
        for results, source in sources.items():
            if source != home:
                folders.copy_results(source / results, home / results)


def join_methods(
    own: Collection[MethodFolder], merged: Iterable[MethodFolder], assume_same: bool
) -> tuple[list[JoinedMethod], list[str]]:
    """The methods, and a note of each namesake, which gets its folder's name as a suffix."""
    joined: list[JoinedMethod] = []
    notes = []
    for part in [*own, *(part for part in merged if part.entry.scores)]:
        if same := next((other for other in joined if other.takes(part, assume_same)), None):
            same.add(part)
            continue
        taken = [*reference_names(), *(other.entry.name for other in joined)]
        taken += (other.home.name for other in own if other is not part)
        name = free_name(part.entry.name, _suffix_for(part.home), _IgnoringCase(taken))
        for other in joined:
            if other.entry.name == part.entry.name:
                changes = in_words(other.changes_in(part.record))
                notes.append(f"{name} is not {part.entry.name}, unless you assume_same: {changes}.")
        joined.append(JoinedMethod(name, part))
    return joined, notes


def _suffix_for(home: Path) -> str:
    return _UNFIT_FOR_A_FOLDER.sub(" ", str(home.parent))[-_LONGEST_SUFFIX:].strip()


class _IgnoringCase:
    """Names, as some disks compare them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(map(str.lower, names))

    def __contains__(self, name: object) -> bool:
        return str(name).lower() in self._names
