"""Jobs that each write to a folder of ours."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_agents.workers.running import run_jobs


def work_in_folders(
    works: Mapping[Path, Callable[[Path], None]],
    workers: int,
    cluster: str | None,
    meanwhile: Callable[[], object],
) -> Iterator[None]:
    """Yield as each finishes. A cluster shares no disk with us, so there a job has a mirror."""
    places: dict[Path, Any] = {it: contextlib.nullcontext(it.absolute()) for it in works}
    with contextlib.ExitStack() as stack:
        mirrors = None
        if cluster is not None:
            from solitaire_agents.workers.mirrors import Mirrors

            mirrors = stack.enter_context(Mirrors(cluster))
            places = {folder: mirrors.add(folder) for folder in works}

        def look_in() -> None:
            if mirrors is not None:
                mirrors.bring_home()
            meanwhile()

        jobs = ((_Job(work), places[folder]) for folder, work in works.items())
        yield from run_jobs(jobs, min(workers, max(len(works), 2)), cluster, look_in)


@dataclass(frozen=True)
class _Job:
    work: Callable[[Path], None]

    def __str__(self) -> str:
        return str(self.work)

    def __call__(self, place: contextlib.AbstractContextManager[Path]) -> Iterator[None]:
        with place as folder:
            self.work(folder)
        yield None
