"""The files that a kernel is made from, as they were when it was imported."""

import contextlib
import functools
import hashlib
from pathlib import Path

_ENGINE = Path(__file__).parent
_SHARED_FOLDERS = (_ENGINE.with_name("rules"), _ENGINE)


class Sources:
    """The rules, the engine, and each folder of a package that holds kernels."""

    def __init__(self, package: Path) -> None:
        self._stamps: dict[Path, tuple[int, int]] = {}
        digest = hashlib.sha256()
        with contextlib.suppress(OSError):  # With no stamps, no file is covered.
            folders = dict.fromkeys([*_SHARED_FOLDERS, *_folders_with_kernels(package)])
            files = [file for folder in folders for file in _modules(folder)]
            for file in files:
                digest.update(_first_reading(file)[1])
            self._stamps = {file: _first_reading(file)[0] for file in files}
        self.digest = digest.hexdigest()

    def cover(self, file: Path) -> bool:
        """Whether the digest surely stands for the code that this process has from a file.

        Once any source has been edited, a module may have been imported before that or after.
        """
        try:
            is_unchanged = all(_stamp(each) == stamp for each, stamp in self._stamps.items())
        except OSError:
            return False
        return is_unchanged and file in self._stamps


sources_of = functools.cache(Sources)


def _folders_with_kernels(package: Path) -> list[Path]:
    return [
        folder
        for folder in sorted(package.glob("*/**/"))
        if any(b"@kernel" in file.read_bytes() for file in _modules(folder))
    ]


def _modules(folder: Path) -> list[Path]:
    """Not an editor's lock files and backups, which nothing can import."""
    return sorted(file for file in folder.glob("*.py") if file.stem.isidentifier())


@functools.cache
def _first_reading(file: Path) -> tuple[tuple[int, int], bytes]:
    """Kept, because a package that is imported later still calls the engine as it was."""
    return _stamp(file), hashlib.sha256(file.read_bytes()).digest()


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_mtime_ns, status.st_size
