"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest

from solitaire_agents import TASKS, benchmark
from solitaire_agents.cli import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each way to start the command line, and the arguments that it stands for.
PROGRAMS = {
    "solitaire-rl": [],
    "./run": [],
    "python run": [],
    "python train.py": ["train"],
    "python evaluate.py": ["evaluate"],
}
OBSERVATIONS = ("features", "cards", "tokens")
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return [code for kind, code in BLOCK.findall(text_of(page)) if kind == language]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for line in map(str.strip, lines):
        for program, arguments in PROGRAMS.items():
            if line.startswith(program + " "):
                yield arguments + shlex.split(line.removeprefix(program), comments=True)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def pages(chosen):
    return pytest.mark.parametrize("page", chosen, ids=[page.name for page in chosen])


@pages([page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, code in enumerate(blocks(page, "python"), 1):
        brief = re.sub(r"\.learn\([^,)]+", ".learn(1", code).replace(".points:", ".points[:1]:")
        exec(compile(brief, f"{page.name}, example {number}", "exec"), namespace)


@pages([page for page in PAGES if any(commands(page))])
def test_the_commands_parse(page):
    for command in commands(page):
        if command[0] != "test" and not {"--help", "--version"} & set(command):
            assert parse(command) is not None


@pages(PAGES)
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", text_of(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("game", ["mount_olympus", "castle_mount"])
def test_the_games_page_gives_the_true_sizes(game):
    env_id = TASKS[game].env_id.partition(":")[2]
    spaces = [gym.make(env_id, observation=it).observation_space for it in OBSERVATIONS]
    cells = [f"`{game}`", f"`{env_id}`", gym.make(env_id).action_space.n]
    row = " | ".join(map(str, [*cells, *(space.shape for space in spaces)]))
    assert f"| {row} |" in text_of(ROOT / "docs" / "games.md")


def test_the_benchmarks_page_gives_the_true_budgets():
    lines = text_of(ROOT / "docs" / "benchmark.md").splitlines()
    for game, task in TASKS.items():
        assert any(f"`{game}`" in line and f"| {task.steps:,} |" in line for line in lines)


def test_the_readme_gives_the_true_references():
    table = [line for line in benchmark().to_markdown().splitlines() if line.startswith("|")]
    assert "\n{}\n\n".format("\n".join(table)) in text_of(ROOT / "README.md")


def test_the_citation_and_the_changelog_name_the_packages_version():
    version = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["version"]
    assert f"\nversion: {version}\n" in text_of(ROOT / "CITATION.cff")
    assert re.findall(r"^## (.*)", text_of(ROOT / "CHANGELOG.md"), re.MULTILINE)[0] == version
