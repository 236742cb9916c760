"""Imports run one way, even those for type names and those inside functions."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each folder imports only from those before it.
FOLDERS = [
    *(f"solitaire_envs.{it}" for it in ("rules", "engine", "text", "drawing", "game", "adapters")),
    *(f"solitaire_agents.{it}" for it in ("storage", "parallel", "analysis", "networks", "search")),
    *(f"solitaire_agents.{it}" for it in ("players", "evaluation", "reports", "tasks", "training")),
    *(f"solitaire_agents.{it}" for it in ("viewer", "cli")),
]


def imports():
    files = {
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file
        for root in (ROOT / "envs", ROOT / "agents")
        for file in root.rglob("*.py")
    }
    graph = {module: set() for module in files}
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                whole = f"{node.module}.{alias.name}"
                graph[module] |= {whole if whole in files else node.module} & files.keys()
    return graph


def test_there_are_no_circles():
    assert len(list(graphlib.TopologicalSorter(imports()).static_order())) > 100


def test_each_folder_imports_only_from_those_before_it():
    def place(module):
        folder = ".".join(module.split(".")[:2])
        return FOLDERS.index(folder) if folder in FOLDERS else None

    for module, imported in imports().items():
        if place(module) is not None:
            assert [it for it in imported if (place(it) or 0) > place(module)] == [], module
