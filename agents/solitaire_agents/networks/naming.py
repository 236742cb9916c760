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
from solitaire_agents.workers.user_code import globals_read
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import IMPORT_NAME, import_named, users_code

IN_A_SCRIPT = re.compile(r"(?s)(.+\.py):([\w.<>]+)")
_IMPORTS = (ast.Import, ast.ImportFrom)
_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Try)
_classes: dict[str, type] = {}  # Classes that this process was handed, which may not be importable.


def name_of(role: str, value: object) -> str:
    """`module:Class`, or `script.py:Class` for a class in the running script."""
    if isinstance(value, str):
        return value
    if not isinstance(value, type):
        raise InputError(f"a {role} is a name or a class, not {value!r}")
    home = value.__module__
    main, outermost = sys.modules["__main__"], value.__qualname__.partition(".")[0]
    script = Path(getattr(main, "__file__", "")).absolute()
    if home in ("__main__", "__mp_main__") and script.suffix == ".py" and hasattr(main, outermost):
        is_near = script.is_relative_to(Path.cwd())
        # A run's config may be shared, so it gets no more of a path than the user has typed.
        home = (script.relative_to(Path.cwd()) if is_near else Path(sys.argv[0])).as_posix()
    name = f"{home}:{value.__qualname__}"
    _classes[name] = value
    return name


def short_name(name: str) -> str:
    """A name as `module:Class`, even for a class in a script, wherever that is run from."""
    found = IN_A_SCRIPT.fullmatch(name)
    return f"{Path(found[1]).stem}:{found[2]}" if found else name


def find_named(role: str, value: str | type, built_in: dict[str, str]) -> Any:
    """The class itself, one of ours by its short name, or one that `name_of` has named."""
    if not isinstance(value, str):
        return value
    if value in _classes:
        return _classes[value]
    if value in built_in:
        module, _, name = built_in[value].partition(":")
        with needs_extra("train"):
            return getattr(importlib.import_module(module), name)
    if found := IN_A_SCRIPT.fullmatch(value):
        return from_script(role, Path(found[1]), found[2])
    if IMPORT_NAME.fullmatch(value):
        return import_named(role, value)
    choices = ", ".join([*built_in, "module:Class"])
    raise InputError(f"unknown {role} {value!r}: choose from {choices}")


def from_script(role: str, script: Path, name: str) -> Any:
    """Define a script's class by running only what it needs: an import would train again."""
    if not os.path.isfile(script):  # noqa: PTH113 (Path.is_file raises on a very long name)
        raise InputError(f"unknown {role} '{script}:{name}': there is no file {script} here")
    if (beside := str(script.absolute().parent)) not in sys.path:
        sys.path.insert(0, beside)
    # It does not stay in sys.modules, so its classes go to workers as code.
    alias = f"{script.stem} (definitions)"
    module = sys.modules[alias] = ModuleType(alias)
    module.__file__ = str(script)
    arguments, sys.argv = sys.argv, [str(script)]  # Ours are not for the script's parser.
    try:
        with users_code(f"{role} {script}:{name} could not be defined"):
            exec(_definitions(script, name.partition(".")[0]), vars(module))
    finally:
        sys.argv = arguments
        del sys.modules[alias]
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        raise InputError(f"unknown {role}: {script} defines no {name} at its top level") from None


def _definitions(script: Path, name: str) -> CodeType:
    """The script's imports, and each definition that `name` depends on."""

    def as_code(statements: list[ast.stmt]) -> CodeType:
        return compile(ast.Module(statements, []), script.absolute(), "exec")

    statements = ast.parse(script.read_bytes(), script).body
    others = {node: as_code([node]) for node in statements if isinstance(node, _DEFINITIONS)}
    needed: set[ast.stmt] = {node for node in statements if isinstance(node, _IMPORTS)}
    names = {name}
    while binding := [node for node, code in others.items() if not names.isdisjoint(_stored(code))]:
        needed.update(binding)
        for statement in binding:
            names.update(globals_read(others.pop(statement)))
    return as_code([node for node in statements if node in needed])


def _stored(code: CodeType) -> Iterator[str]:
    return (op.argval for op in dis.get_instructions(code) if op.opname == "STORE_NAME")
