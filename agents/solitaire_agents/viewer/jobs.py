"""Long work that the page can watch and cancel, by a name that it makes up."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from solitaire_agents.search.solver import Clock


@dataclass
class Job:
    clock: Clock | None = None
    is_cancelled: bool = False


class Jobs:
    def __init__(self) -> None:
        self._running: dict[str, Job] = {}

    def __getitem__(self, name: object) -> Job:
        """A job that has ended has no progress, and cancelling it does nothing."""
        return self._running.get(str(name), Job())

    @contextlib.contextmanager
    def running(self, name: object) -> Iterator[Job]:
        job = self._running[str(name)] = Job()
        try:
            yield job
        finally:
            self._running.pop(str(name), None)
