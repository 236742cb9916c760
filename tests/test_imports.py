"""Imports run one way, even those for type names and those inside functions."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each folder imports only from those before it.
FOLDERS = [
    *(f"solitaire_envs.{it}" for it in ("rules", "engine", "text", "drawing", "game", "adapters")),
    *(f"solitaire_agents.{it}" for it in ("storage", "parallel", "analysis", "networks", "search")),
    *(f"solitaire_agents.{it}" for it in ("players", "evaluation", "reports", "tasks")),
    *(f"solitaire_agents.training.{it}" for it in ("learners", "run", "launch")),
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
        places = (at for at, folder in enumerate(FOLDERS) if f"{module}.".startswith(f"{folder}."))
        return next(places, None)

    for module, imported in imports().items():
        if place(module) is not None:
            assert [it for it in imported if (place(it) or 0) > place(module)] == [], module


def test_the_agents_use_just_the_inner_modules_that_the_manual_lists():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    section = page.partition("## The border between the packages")[2].partition("\n## ")[0]
    listed = {
        f"solitaire_envs.{folder}{module}".replace("/", ".")
        for folder, modules in re.findall(r"^\| `?(\w+/)?[^|]*\| (`.*`) \|$", section, re.MULTILINE)
        for module in re.findall(r"`(\w+)`", modules)
    }
    graph = imports()
    used = {it for module in graph if module.startswith("solitaire_agents") for it in graph[module]}
    assert {it for it in used if it.startswith("solitaire_envs.")} == listed


def test_neither_a_learner_nor_a_run_knows_the_flags():
    for module, imported in imports().items():
        if re.match(r"solitaire_agents\.training\.(learners|run)\.", module):
            assert "solitaire_agents.training.options" not in imported, module
