"""The names under which a run folder keeps a user's classes, and finding a class by its name."""

import ast
import dis
import importlib
import operator
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from solitaire_agents.extras import needs_extra
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import IMPORT_NAME, import_named, users_code

_IN_A_SCRIPT = re.compile(r"(?s)(.+\.py):(\w+(?:\.\w+)*)")
_IMPORTS = (ast.Import, ast.ImportFrom)
_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Try)
_given: dict[str, type] = {}  # Classes that this process was handed, which may not be importable.


def name_of(kind: str, given: object) -> str:
    """`module:Class`, or `script.py:Class` for a class in the running script."""
    if isinstance(given, str):
        return given
    if not isinstance(given, type):
        raise InputError(f"a {kind} is a name or a class, not {given!r}")
    home = given.__module__
    script = Path(getattr(sys.modules["__main__"], "__file__", "")).absolute()
    if home in ("__main__", "__mp_main__") and script.suffix == ".py":
        is_near = script.is_relative_to(Path.cwd())
        # A run's config may be shared, so it gets no more of a path than the user has typed.
        home = (script.relative_to(Path.cwd()) if is_near else Path(sys.argv[0])).as_posix()
    name = f"{home}:{given.__qualname__}"
    _given[name] = given
    return name


def short_name(name: str) -> str:
    """The same for a class in a script, wherever that is run from, as for one in a module."""
    found = _IN_A_SCRIPT.fullmatch(name)
    return f"{Path(found[1]).stem}:{found[2]}" if found else name


def find_named(kind: str, given: str | type, built_in: dict[str, str]) -> Any:
    """The class itself, one of ours by its short name, or one that `name_of` has named."""
    if not isinstance(given, str):
        return given
    if given in _given:
        return _given[given]
    if given in built_in:
        module, _, name = built_in[given].partition(":")
        with needs_extra("train"):
            return getattr(importlib.import_module(module), name)
    if found := _IN_A_SCRIPT.fullmatch(given):
        return _from_script(kind, Path(found[1]), found[2])
    if IMPORT_NAME.fullmatch(given):
        return import_named(kind, given)
    choices = ", ".join([*built_in, "module:Class"])
    raise InputError(f"unknown {kind} {given!r}: choose from {choices}")


def _from_script(kind: str, script: Path, name: str) -> Any:
    """Importing a script would train again. So run its imports, and what the class is made of."""
    if not os.path.isfile(script):  # noqa: PTH113 (Path.is_file raises on a very long name)
        raise InputError(f"unknown {kind} '{script}:{name}': there is no file {script} here")
    if (beside := str(script.absolute().parent)) not in sys.path:
        sys.path.insert(0, beside)
    # It does not stay in sys.modules, so its classes go to workers as code.
    alias = f"{script.stem} (definitions)"
    module = sys.modules[alias] = ModuleType(alias)
    module.__file__ = str(script)
    try:
        with users_code(f"{kind} {script}:{name} could not be defined"):
            exec(_definitions(script, name.partition(".")[0]), vars(module))
    finally:
        del sys.modules[alias]
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        raise InputError(f"unknown {kind}: {script} defines no {name} at its top level") from None


def _definitions(script: Path, name: str) -> CodeType:
    """The script's imports, and each definition that `name` depends on."""

    def as_code(statements: list[ast.stmt]) -> CodeType:
        return compile(ast.Module(statements, []), script.absolute(), "exec")

    statements = ast.parse(script.read_bytes(), script).body
    others = {it: as_code([it]) for it in statements if isinstance(it, _DEFINITIONS)}
    needed: set[ast.stmt] = {it for it in statements if isinstance(it, _IMPORTS)}
    names = {name}
    while binding := [it for it, code in others.items() if not names.isdisjoint(_stored(code))]:
        needed.update(binding)
        for statement in binding:
            names.update(_loaded(others.pop(statement)))
    return as_code([it for it in statements if it in needed])


def _stored(code: CodeType) -> Iterator[str]:
    return (it.argval for it in dis.get_instructions(code) if it.opname == "STORE_NAME")


def _loaded(code: CodeType) -> Iterator[str]:
    """The global names that it reads, in its functions and classes too."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _loaded(instruction.argval)
