"""Workers behind a Dask scheduler."""

import contextlib
import functools
import importlib.metadata
import re
import sys
import sysconfig
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from solitaire_agents.extras import needs_extra
from solitaire_agents.jobs.processes import Pool
from solitaire_envs.errors import InputError

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 60

_DISTRIBUTION = "solitaire-rl"
_OUR_PACKAGES = ("solitaire_envs", "solitaire_agents")
# Without a host, Dask would pick an address or start a cluster of its own.
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", re.ASCII)
_LAST_PORT = 65535


def check_address(address: str) -> None:
    match = _ADDRESS.fullmatch(str(address))
    if match is None or not 1 <= int(match[1]) <= _LAST_PORT:
        raise InputError(f"a cluster's address is written tcp://HOST:PORT, not {address!r}")


@contextlib.contextmanager
def cluster_workers(address: str) -> Iterator[Pool]:
    """The cluster's workers. The scheduler gives a dead worker's jobs to the others."""
    with needs_extra("cluster"):
        import distributed
    dask: Any = distributed  # It is only partly typed.

    try:
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client, _own_code_by_value():
        _check_workers(client, address)
        try:
            yield Pool(client.get_executor(pure=False), functools.partial(_threads, client))
        except dask.KilledWorker as error:
            raise InputError(f"one job keeps killing workers at {address}: {error}") from error
        except (CancelledError, dask.client.ClosedClientError) as error:
            raise InputError(f"lost the scheduler at {address}: resume once it is back") from error


def _threads(client: Any) -> int:
    try:
        return max(1, sum(client.nthreads().values()))
    except (OSError, AttributeError) as error:  # A closed client has no `scheduler` to ask.
        raise CancelledError from error


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError(f"the scheduler at {address} has no workers") from error
    ours = importlib.metadata.version(_DISTRIBUTION)
    versions = client.run(importlib.metadata.version, _DISTRIBUTION, on_error="return")
    for worker, theirs in versions.items():
        if theirs != ours:
            raise InputError(f"the worker at {worker} needs {_DISTRIBUTION} {ours} installed")


@contextlib.contextmanager
def _own_code_by_value() -> Iterator[None]:
    """Send the user's own modules along with an agent, since workers cannot read them from disk."""
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name not in already and _is_users_own(name, module)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users_own(name: str, module: object) -> bool:
    if type(module) is not ModuleType or module.__name__ != name:
        return False
    if name.partition(".")[0] in (*_OUR_PACKAGES, *sys.stdlib_module_names):
        return False
    file = Path(vars(module).get("__file__") or "")
    is_installed = {"site-packages", "dist-packages"} & set(file.parts)
    is_pythons = file.is_relative_to(sysconfig.get_path("stdlib"))
    return file.suffix == ".py" and not is_installed and not is_pythons
