"""The identity of a user's method or agent: a readable record of its source text and settings.

It has a digest of each of the user's functions and modules that the code names, and each setting
that they read. Text is kept only as a digest, since it may be a path or a secret. Where the code
runs does not count: devices, `Path`s and random generators are left out.
"""

import argparse
import ast
import contextlib
import dataclasses
import enum
import functools
import hashlib
import importlib.util
import inspect
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from solitaire_agents.storage.provenance import BYTECODE, Identity, in_words
from solitaire_agents.workers import user_code
from solitaire_agents.workers.rng import as_rng
from solitaire_envs.errors import InputError

_Part: TypeAlias = tuple[Any, bool]  # A value, and whether the plain values within it count.

_UNKNOWN = "#unknown"
_SOURCE = "the source of "
_NUMBERS = (bool, int, float, complex, type(None))
_DEVICE = re.compile(r"(cpu|cuda|mps|xpu)(:\d+)?")
_MOST_SHOWN = 50  # Items of a list or a dict.
_DIGEST_LETTERS = 16
_PICKLE_PROTOCOL = 4


def identity_of(name: str, value: Any) -> Identity:
    """The record of a function, a class, an object or a dict of settings, which it calls `name`."""
    recorder = _Recorder(value)
    attributes_read = None
    while attributes_read != recorder.attributes_read:  # Code found late may read an early object.
        attributes_read = set(recorder.attributes_read)
        recorder.start()
        recorder.add(name, value)
    return {key: " and ".join(sorted(shown)) for key, shown in sorted(recorder.entries.items())}


def with_updated_settings(before: Identity, now: Identity) -> Identity:
    """An identity after it has run: its settings may have changed, but not the code that ran."""
    source = {key: digest for key, digest in before.items() if key.startswith(_SOURCE)}
    return source | {key: shown for key, shown in now.items() if not key.startswith(_SOURCE)}


def differences(earlier: Iterable[Identity], now: Identity) -> list[str]:
    """In words, how an identity differs from the nearest of some earlier ones, if at all."""
    return min((_differences(before, now) for before in earlier), key=len)


def changed_error(who: str, folder: Path, changes: list[str]) -> InputError:
    verb = "may have" if "cannot be compared" in changes[0] else "has"
    return InputError(
        f"{who} {verb} changed since {folder} was begun: {in_words(changes)}. "
        "Choose another --out, or give --assume-same (assume_same=True) to go on regardless"
    )


def _differences(before: Identity, now: Identity) -> list[str]:
    if unknown := {key for record in (before, now) for key in record if _UNKNOWN in record[key]}:
        return [f"{key} cannot be read, and so cannot be compared" for key in sorted(unknown)]
    if (BYTECODE in before) != (BYTECODE in now):
        return ["an earlier release recorded it, in a way that cannot be compared"]
    changed = [key for key in before | now if before.get(key) != now.get(key)]
    found = []
    for key in changed:
        was, shown = before.get(key, "absent"), now.get(key, "absent")
        if not any(other.startswith(f"{key}.") for other in changed):  # Its part says more.
            found.append(
                f"{key} differs" if "#" in was + shown else f"{key} was {was}, not {shown}"
            )
    return found


def digest_of_value(value: Any) -> str:
    return _Recorder(None).digest(value)


class _Recorder:
    def __init__(self, root: Any) -> None:
        # The package that a method itself comes from is the user's, even if it is installed.
        roots = root.values() if isinstance(root, dict) else [getattr(root, "func", root)]
        packages = {str(getattr(root, "__module__", "")).partition(".")[0] for root in roots}
        self._own_packages = set(filter(_is_outside_package, packages))
        self.attributes_read: set[str] = set()
        """Those that the user's code reads from its arguments, `self` among them."""
        self.start()

    def start(self) -> None:
        self.entries: defaultdict[str, set[str]] = defaultdict(set)
        self._visited: set[object] = set()

    def add(self, name: str, value: Any) -> None:
        """Record a value, and by their own names the settings just within it."""
        settings = {f"{name}.{key}": part for key, part in self._settings_in(value).items()}
        for key, part in {name: value, **settings}.items():
            if not _says_where(part):
                self.entries[key].add(self._shown(part))

    def _shown(self, value: Any) -> str:
        value = value.item() if isinstance(value, np.generic) else value
        is_short_list = type(value) in (list, tuple) and len(value) <= _MOST_SHOWN
        if all(type(item) in _NUMBERS for item in (value if is_short_list else [value])):
            return repr(value)
        if isinstance(value, FunctionType | type | ModuleType):
            return self._add_definition(value)
        return self.digest(value)

    def _settings_in(self, value: Any) -> Mapping[str, Any]:
        if isinstance(value, functools.partial):
            return {"func": value.func, **value.keywords}
        if isinstance(value, FunctionType | type | ModuleType):
            return {}
        if not isinstance(value, dict):
            return self._attributes_that_count(value)
        is_short = len(value) <= _MOST_SHOWN
        return value if is_short and all(str(key).isidentifier() for key in value) else {}

    def digest(self, value: Any) -> str:
        digest, waiting = hashlib.sha256(), [(value, True)]
        visited = {}  # It holds each part, so that no id is used again.
        while waiting:
            part, counts = waiting.pop()
            if _says_where(part) or (id(part), counts) in visited:
                continue
            if type(part) in (*_NUMBERS, str, bytes):
                digest.update(f"{part!a} ".encode() if counts else b"")
                continue
            if not isinstance(part, tuple):  # Equal ones may or may not be shared.
                visited[id(part), counts] = part
            waiting += self._parts(part, counts)
        return "#" + digest.hexdigest()[:_DIGEST_LETTERS]

    def _parts(self, value: Any, counts: bool) -> list[_Part]:
        """What a value is made of. Weights count wherever they are."""
        torch = sys.modules.get("torch")
        parts: list[Any]
        match value:
            case _ if torch and isinstance(value, torch.Tensor):
                dense = value.detach().cpu().to_dense().flatten().contiguous().clone()
                return [(dense.view(torch.uint8).numpy(), True)]
            case np.ndarray() | np.generic() if not value.dtype.hasobject:
                return [(hashlib.sha256(value.tobytes()).digest(), counts or value.ndim > 0)]
            case FunctionType() | type() | ModuleType():
                parts = [self._add_definition(value)]
            case list() | tuple():
                parts = [len(value), *value]
            case dict():
                parts = list(value.items())
            case set() | frozenset():
                parts = sorted(map(self.digest, value))
            case functools.partial():
                parts = [value.func, value.args, value.keywords]
            case MethodType():
                parts = [value.__func__, value.__self__]
            case enum.Enum():
                parts = [value.name]
            case _:
                return self._parts_of_object(value, counts)
        return [(part, counts) for part in parts]

    def _parts_of_object(self, value: Any, counts: bool) -> list[_Part]:
        """A library's value, such as a schedule, counts whole. Of a logger, what is read does."""
        is_own = self._is_own(type(value).__module__)
        has_equality = any("__eq__" in vars(base) for base in type(value).__mro__[:-1])
        is_a_schedule = callable(value) and not (hasattr(value, "state_dict") or _unwrapped(value))
        is_whole = (has_equality or is_a_schedule) and not self._holds_settings(value)
        name = inspect.getattr_static(value, "__name__", None)
        counted = [type(value), name, _unwrapped(value), self._attributes_that_count(value)]
        return [(counted, counts or is_own), (_pickled_state(value), counts and is_whole)]

    def _holds_settings(self, value: Any) -> bool:
        is_namespace = isinstance(value, argparse.Namespace | SimpleNamespace)
        return (
            is_namespace or dataclasses.is_dataclass(value) or self._is_own(type(value).__module__)
        )

    def _attributes_that_count(self, value: Any) -> dict[str, Any]:
        state = _attributes(value)
        if dataclasses.is_dataclass(value) and not self._is_own(type(value).__module__):
            fields = dataclasses.fields(value)  # A library reads them all. A new one is unset.
            return {
                f.name: state[f.name]
                for f in fields
                if state.get(f.name, f.default) is not f.default
            }
        is_read = self.attributes_read.__contains__
        if is_read("__dict__") and self._holds_settings(value):  # As by `vars` or `asdict`.
            return state
        return {
            key: part
            for key, part in state.items()
            if is_read(key) or (callable(part) and is_read(f"{key}()"))
        }

    def _is_own(self, module: str, file: str | None = None) -> bool:
        file = file or getattr(sys.modules.get(module), "__file__", None)
        is_script = module in ("__main__", "__mp_main__") or (
            not file and module not in sys.modules
        )
        is_in_own_package = module.partition(".")[0] in self._own_packages
        return is_script or is_in_own_package or user_code.is_users_file(module, file)

    def _add_definition(self, definition: Any) -> str:
        """Record a function, class or module if it is the user's, and return its name."""
        is_module, is_function = (
            isinstance(definition, kind) for kind in (ModuleType, FunctionType)
        )
        module = definition.__name__ if is_module else str(definition.__module__)
        name = getattr(definition, "__qualname__", module)
        # A wrapper takes the module's name from what it wraps, so ask where its code is.
        home = str(definition.__globals__.get("__name__")) if is_function else module
        is_own = self._is_own(home)
        if definition not in self._visited:
            self._visited.add(definition)
            if is_function:
                self._add_function(definition, is_own)
            elif is_module:
                self._add_modules([module])
            elif is_own:
                self._add_class(definition)
        is_outside = not self._is_own(module) and _is_outside_package(module.partition(".")[0])
        return f"{module}.{name}" if is_outside and not is_module else name

    def _add_class(self, cls: type) -> None:
        for base in cls.__bases__:
            self.add(f"the bases of {cls.__qualname__}", base)
        defaults = dict(getattr(cls, "_field_defaults", {}))  # A NamedTuple's.
        for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
            is_made = field.default is dataclasses.MISSING
            defaults[field.name] = field.default_factory if is_made else field.default
        for key, member in (dict(vars(cls)) | defaults).items():
            member = _unwrapped(member) or member
            if isinstance(member, FunctionType) and key.startswith("_"):
                is_generated = member.__code__.co_filename.startswith("<string")  # By a dataclass.
                counts = not is_generated and self._is_own(member.__globals__.get("__name__", ""))
            else:
                counts = not key.startswith("_") or key in self.attributes_read
            if counts and isinstance(member, FunctionType):
                self._add_definition(member)
            elif counts:
                self.add(f"{cls.__qualname__}.{key}", member)

    def _add_function(self, function: FunctionType, is_own: bool) -> None:
        code, name = function.__code__, function.__qualname__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        scope = {key: cell.cell_contents for key, cell in cells if cell != CellType()}
        if not is_own:  # It may be a wrapper or a schedule that a library made for the user.
            if inner := _unwrapped(function) or scope:
                self.add(f"within {name}", inner)
            return
        for key, parameter in inspect.signature(function, follow_wrapped=False).parameters.items():
            if parameter.default is not parameter.empty:
                self.add(f"{name}.{key}", parameter.default)
        for key, attribute in vars(function).items():
            self.add(f"{name}.{key}", attribute)
        if (source := user_code.source_of(function)) is None:
            self.entries[_SOURCE + name].add(_UNKNOWN)
            self.attributes_read.update(code.co_names)
            return
        tree, text = source
        self.entries[_SOURCE + name].add(self.digest(user_code.without_comments(text)))
        global_names = set(user_code.globals_read(code)) & function.__globals__.keys()
        scope |= {key: function.__globals__[key] for key in global_names}
        for path in user_code.paths_read(tree):
            if path[0] in scope:
                self._add_path(path, scope[path[0]])
            else:
                self.attributes_read.update(".".join(path).replace(".()", "()").split(".")[1:])
        package = function.__globals__.get("__package__") or ""
        self._add_modules(user_code.modules_imported(tree, package))

    def _add_path(self, path: tuple[str, ...], value: Any) -> None:
        """Record as little of a global as the code reads, such as `args.lr` and not `args`."""
        name = path[0]
        for key in path[1:]:
            if isinstance(value, ModuleType):
                parts = vars(value) if self._is_own(value.__name__) else {}
            else:
                parts = value if isinstance(value, dict) else _attributes(value)
            if key not in parts and hasattr(type(value), "__getattr__"):  # As in absl's flags.
                with contextlib.suppress(Exception):
                    parts = {key: getattr(value, key)}
            if key not in parts and key != "__dict__":
                break
            name, value = f"{name}.{key}", parts.get(key, parts)
        self.add(name, value)

    def _add_modules(self, names: Iterable[str]) -> None:
        """Record the whole text of the user's modules, and of those that they import."""
        for module, file in (found for name in names for found in user_code.files_of_module(name)):
            if file not in self._visited and self._is_own(module, file):
                self._visited.add(file)
                text = importlib.util.decode_source(Path(file).read_bytes())
                self.entries[_SOURCE + module].add(self.digest(user_code.without_comments(text)))
                package = module if file.endswith("__init__.py") else module.rpartition(".")[0]
                with contextlib.suppress(SyntaxError):
                    tree = ast.parse(text)
                    self.attributes_read.update(
                        key for path in user_code.paths_read(tree) for key in path[1:]
                    )
                    self._add_modules(user_code.modules_imported(tree, package))


def _is_outside_package(package: str) -> bool:
    return package not in (*user_code.OUR_PACKAGES, *sys.stdlib_module_names)


def _says_where(value: Any) -> bool:
    is_device = type(value).__name__ == "device" or (
        type(value) is str and _DEVICE.fullmatch(value)
    )
    return bool(is_device or isinstance(value, os.PathLike) or as_rng(value))


def _unwrapped(value: Any) -> Any:
    """The function within a decorator or a property, if that is what this is."""
    for key in ("__wrapped__", "fget", "func"):
        if inspect.getattr_static(value, key, None) is not None:
            return getattr(value, key, None)
    return None


def _pickled_state(value: Any) -> list[Any]:
    try:
        reduced = value.__reduce_ex__(_PICKLE_PROTOCOL)
        return [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
    except Exception:  # Each library has its own way to refuse.
        return []


def _attributes(value: Any) -> dict[str, Any]:
    """Those that an object would pickle, so that `__getstate__` can leave out its caches."""
    try:
        state = value.__getstate__()
    except Exception:  # Each library has its own way to refuse.
        state = getattr(value, "__dict__", None)
    parts = state if isinstance(state, tuple) else (state,)  # With slots, it is a pair.
    return {key: part[key] for part in parts if isinstance(part, dict) for key in part}
