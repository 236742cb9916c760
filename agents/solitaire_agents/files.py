"""Writing files so that a crash leaves either the old one or the new."""

import os
from pathlib import Path


def write_atomically(path: Path, content: bytes | str) -> None:
    draft = path.with_name(f".{path.name}.part")
    with draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
