"""Finding what a user names as `module:name`."""

import contextlib
import importlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from solitaire_envs.errors import InputError

# No slash or backslash fits, so C:\runs\a is never taken for one.
IMPORT_NAME = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")


class UserCodeError(RuntimeError):
    """An error inside a user's own code. Its cause is that error, with its traceback."""


@contextlib.contextmanager
def users_code(failure: str, kind: type[UserCodeError] = UserCodeError) -> Iterator[None]:
    """Any error in the block is the user's. `failure` says whose, as in "the agent failed"."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise kind(f"{failure}: {error!r}") from error


def import_named(kind: str, name: str) -> Any:
    """`kind` says what it should be, such as "agent". The current folder is searched first."""
    module_name, _, attributes = name.partition(":")
    here = str(Path.cwd())
    if sys.path[:1] != [here]:
        sys.path.insert(0, here)  # It stays, so that spawned workers look there too.
    importlib.invalidate_caches()
    try:
        found: Any = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if f"{module_name}.".startswith(f"{missing}."):
            hint = " (leave out the .py)" if module_name.endswith(".py") else ""
            raise InputError(
                f"unknown {kind} {name!r}: no module {module_name} is here or installed{hint}"
            ) from error
        if isinstance(error, InputError):  # Such as a `Rules` record that states no game.
            raise InputError(f"{kind} {name} could not be imported: {error}") from error
        raise UserCodeError(f"{kind} {name} could not be imported: {error!r}") from error
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            raise InputError(f"unknown {kind} {name!r}: {module_name} has no {attribute}")
        found = getattr(found, attribute)
    return found
