"""Telling a user's code from a library's, and reading its source text without running it."""

import ast
import dis
import functools
import importlib.machinery
import importlib.metadata
import importlib.util
import io
import linecache
import sysconfig
import tokenize
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from solitaire_envs.rules.importing import IMPORT_NAME

OUR_PACKAGES = ("solitaire_envs", "solitaire_agents")


def is_users_own(module: ModuleType) -> bool:
    return is_users_file(module.__name__, getattr(module, "__file__", None))


def is_users_file(module: str, path: str | None) -> bool:
    """Whether a module is neither ours, nor installed, nor in the standard library."""
    file = Path(path or "")
    if file.suffix != ".py" or module.partition(".")[0] in OUR_PACKAGES:
        return False
    if {"site-packages", "dist-packages"} & set(file.parts):
        return False
    if any(file in _installed_in(folder) for folder in file.parents):
        return False
    return not file.resolve().is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())


@functools.cache
def _installed_in(folder: Path) -> set[Path]:
    """The files that an installer has put in a folder, as `pip install --target` does."""
    distributions = map(importlib.metadata.Distribution.at, folder.glob("*.dist-info"))
    return {folder / file for distribution in distributions for file in distribution.files or ()}


def source_of(function: FunctionType) -> tuple[ast.AST, str] | None:
    """A function's syntax tree and text, or None if Python has not kept them, as at a prompt."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    nodes = [node for node in _functions_in(text) if _compiles_to(node, code)]
    if not nodes:
        return None
    innermost = nodes[-1]
    parts = [*getattr(innermost, "decorator_list", ()), innermost]
    return innermost, "\n".join(ast.get_source_segment(text, part) or "" for part in parts)


@functools.lru_cache(16)
def _functions_in(text: str) -> list[Any]:
    try:
        nodes = ast.walk(ast.parse(text))
    except SyntaxError:  # It is being edited.
        return []
    return [n for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)]


def _compiles_to(node: Any, code: CodeType) -> bool:
    first_line = min(part.lineno for part in [*getattr(node, "decorator_list", ()), node])
    if (getattr(node, "name", "<lambda>"), first_line) != (code.co_name, code.co_firstlineno):
        return False
    # Lambdas may share a line, so look at where the code's last expression lies.
    ends = [(line, right) for _, line, left, right in code.co_positions() if left != right]
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return not isinstance(node, ast.Lambda) or not ends or start < max(ends) <= end


def without_comments(text: str) -> str:
    lines = text.splitlines()
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.type == tokenize.COMMENT:
                row, column = token.start
                lines[row - 1] = lines[row - 1][:column]
    except (tokenize.TokenError, SyntaxError):
        return text
    return "\n".join(line.rstrip() for line in lines if line.strip())


def paths_read(node: ast.AST) -> Iterator[tuple[str, ...]]:
    """Each name that some code reads, with the attributes or keys after it. A call adds "()"."""
    if path := _path(node):
        yield path
        return
    if isinstance(node, ast.Attribute):  # Of an item or a result, which has no name.
        yield "", node.attr
    for child in ast.iter_child_nodes(node):
        if isinstance(node, ast.Call) and child is node.func and (path := _path(child)):
            yield (*path, "()")
        else:
            yield from paths_read(child)


def _path(node: ast.AST) -> tuple[str, ...]:
    match node:
        case ast.Name(id=name, ctx=ast.Load()):
            return (name,)
        case ast.Attribute(owner, key, ast.Load()) | ast.Subscript(owner, ast.Constant(str(key))):
            pass
        case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(key)), *_]):
            pass
        case ast.Call(ast.Name("vars" | "asdict") | ast.Attribute(attr="asdict"), [owner]):
            key = "__dict__"
        case _:
            return ()
    path = _path(owner)
    return (*path, key) if path else ()


def modules_imported(tree: ast.AST, package: str) -> Iterator[str]:
    """The modules that some code imports, or names as `module:name`. Some may not exist."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module, aliases, level):
                parents = package.rsplit(".", level - 1)[:1] if level else []
                base = ".".join(filter(None, [*parents, module]))
                yield from (f"{base}.{alias.name}" for alias in aliases)
            case ast.Call(callee, [ast.Constant(str(name)), *_]) if "import" in ast.unparse(callee):
                yield name
            case ast.Constant(str(text)) if IMPORT_NAME.fullmatch(text):
                yield text.partition(":")[0]


def files_of_module(name: str) -> Iterator[tuple[str, str]]:
    """The name and file of a module and of each package above it, found with no import."""
    module, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return
    while spec is not None:
        if spec.origin and spec.origin.endswith(".py"):
            yield module, spec.origin
        if not rest or not spec.submodule_search_locations:
            return
        # By its bare name, or a folder with no __init__.py would need its parent imported.
        spec = importlib.machinery.PathFinder.find_spec(rest[0], [*spec.submodule_search_locations])
        module += f".{rest.pop(0)}"


def globals_read(code: CodeType) -> Iterator[str]:
    """The global names that some code reads, in its inner functions and classes too."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from globals_read(instruction.argval)
