"""Imports run one way, even those for type names and those inside functions."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each folder imports only from those before it.
FOLDERS = [
    *(f"solitaire_envs.{it}" for it in ("rules", "engine", "text", "drawing", "game", "adapters")),
    *(f"solitaire_agents.{it}" for it in ("storage", "workers", "hand_made", "networks", "sb3")),
    *(f"solitaire_agents.{it}" for it in ("search", "players", "evaluation", "learners")),
    *(f"solitaire_agents.{it}" for it in ("training", "benchmarking", "viewer", "cli")),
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
    graphlib.TopologicalSorter(graph := imports()).prepare()
    assert "solitaire_envs.errors" in graph["solitaire_agents.extras"]


def test_each_folder_imports_only_from_those_before_it():
    def place(module):
        places = (at for at, folder in enumerate(FOLDERS) if f"{module}.".startswith(f"{folder}."))
        return next(places, None)

    for module, imported in imports().items():
        if place(module) is not None:
            assert [it for it in imported if (place(it) or 0) > place(module)] == [], module
