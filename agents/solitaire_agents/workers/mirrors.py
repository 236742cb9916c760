"""A folder of ours, mirrored for a job on a cluster, which shares no disk with us.

The scheduler holds the latest of each file. So a job sends its work home as it goes, and if its
worker dies, the next one starts from there.
"""

import contextlib
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from solitaire_agents.storage.files import write_atomically
from solitaire_agents.workers import cluster

_SECONDS_BETWEEN_SENDS = 2


class Mirrors(contextlib.ExitStack):
    """Our end of the mirrors of some folders."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._client = self.enter_context(cluster.connect(address))
        self._copies: list[_Copy] = []

    def add(self, folder: Path) -> "Mirror":
        self._copies.append(copy := _Copy(self._client, uuid.uuid4().hex, folder))
        self.callback(self._finish, copy)
        copy.send()
        return Mirror(copy.key)

    def fetch(self) -> None:
        for copy in self._copies:
            copy.fetch()

    def _finish(self, copy: "_Copy") -> None:
        if self._client.status == "running":
            copy.fetch()
            self._client.set_metadata([copy.key], None)


class Mirror:
    """A job's end of a mirror. Entering it gives a temporary folder that is kept in sync."""

    def __init__(self, key: str) -> None:
        self._key = key

    def __enter__(self) -> Path:
        with contextlib.ExitStack() as stack:
            client = stack.enter_context(cluster.connect(cluster.own_scheduler()))
            copy = _Copy(
                client, self._key, Path(stack.enter_context(tempfile.TemporaryDirectory()))
            )
            copy.fetch()
            stack.callback(copy.send)
            is_over = threading.Event()
            stack.enter_context(ThreadPoolExecutor(1)).submit(copy.send_until, is_over)
            stack.callback(is_over.set)
            self._stack = stack.pop_all()
        return copy.folder

    def __exit__(self, *_: object) -> None:
        self._stack.close()


class _Copy:
    """A folder that syncs with the scheduler, in the order in which its files were written."""

    def __init__(self, client: Any, key: str, folder: Path) -> None:
        self._client, self.key, self.folder = client, key, folder
        self._sent: dict[str, int] = {}  # The time at which each file was written,
        self._fetched: dict[str, int] = {}  # and the place of each among all that have been sent.

    def send(self) -> None:
        written = self._times()
        changed = sorted(
            (name for name in written if written[name] != self._sent.get(name)),
            key=written.__getitem__,
        )
        contents = {name: (self.folder / name).read_bytes() for name in changed}
        if written != self._times():  # They may not belong together. The next send will have them.
            return
        for name, content in contents.items():
            self._fetched[name] = place = max(self._fetched.values(), default=0) + 1
            self._client.set_metadata([self.key, "files", name], content)
            self._client.set_metadata([self.key, "places", name], place)
        self._sent = written

    def send_until(self, is_over: threading.Event) -> None:
        while not is_over.wait(_SECONDS_BETWEEN_SENDS):
            self.send()

    def fetch(self) -> None:
        places = self._client.get_metadata([self.key, "places"], {})
        for name in sorted(places, key=places.get):
            if places[name] != self._fetched.get(name):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(
                    self.folder / name, self._client.get_metadata([self.key, "files", name])
                )
        self._fetched, self._sent = places, self._times()

    def _times(self) -> dict[str, int]:
        files = (path for path in self.folder.rglob("[!.]*") if path.is_file())
        return {file.relative_to(self.folder).as_posix(): file.stat().st_mtime_ns for file in files}
