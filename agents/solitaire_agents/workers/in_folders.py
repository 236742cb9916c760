"""Jobs that each write to a folder of ours."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_agents.workers.dispatch import run_jobs


def work_in_folders(
    works: Mapping[Path, Callable[[Path], None]],
    workers: int,
    cluster: str | None,
    poll: Callable[[], object],
) -> Iterator[None]:
    """Call each work with its folder, and yield as each finishes.

    A cluster shares no disk with us, so there a job writes to a mirror of its folder.
    """
    places: dict[Path, Any] = {path: contextlib.nullcontext(path.absolute()) for path in works}
    with contextlib.ExitStack() as stack:
        mirrors = None
        if cluster is not None:
            from solitaire_agents.workers.mirrors import Mirrors

            mirrors = stack.enter_context(Mirrors(cluster))
            places = {folder: mirrors.add(folder) for folder in works}

        def sync_and_poll() -> None:
            if mirrors is not None:
                mirrors.fetch()
            poll()

        jobs = ((_Job(work), places[folder]) for folder, work in works.items())
        yield from run_jobs(jobs, min(workers, max(len(works), 2)), cluster, sync_and_poll)


@dataclass(frozen=True)
class _Job:
    work: Callable[[Path], None]

    def __str__(self) -> str:
        return str(self.work)

    def __call__(self, place: contextlib.AbstractContextManager[Path]) -> Iterator[None]:
        with place as folder:
            self.work(folder)
        yield None
