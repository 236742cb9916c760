"""Importing what only an optional extra installs."""

import contextlib
from collections.abc import Iterator

from solitaire_envs.errors import InputError


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into a message that names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs the "{extra}" extra, as {error.name} is missing: '
            f'pip install "solitaire-rl[{extra}]"'
        ) from error
