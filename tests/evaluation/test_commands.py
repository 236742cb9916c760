"""Each command that the results show is run as it stands."""

import html
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from solitaire_agents import evaluate
from solitaire_agents.cli import main, parse
from solitaire_agents.cli.commands import COMMANDS
from solitaire_agents.cli.play import gather
from solitaire_agents.evaluation.reports import report
from solitaire_agents.evaluation.reports.shell import command_line

EVALUATE = "evaluate --game castle_mount_tiny --agents random --deals 1-3"


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    monkeypatch.setattr(
        report, "_images", lambda chart, _: ["", ""] * ("diff" not in chart.__name__)
    )


def arguments(line):
    words = shlex.split(line)
    return words[min(words.index(name) for name in COMMANDS if name in words) :]


def test_the_reports_commands_still_work_once_its_folder_has_moved(tmp_path, monkeypatch):
    agents = {"-it's": "heuristic", "random": "random"}
    evaluate("castle_mount_tiny", agents, "1-9", out="my results")
    page = Path("my results/report.html").read_text(encoding="utf-8")
    lines = map(html.unescape, re.findall('<pre class="command">(.*?)</pre>', page))
    solve, compare, watch, *_ = map(arguments, lines)
    assert not any(private in page for private in (str(tmp_path), sys.prefix))
    monkeypatch.chdir(Path("my results").rename("elsewhere"))
    assert (main(solve), main(compare)) == (0, 0)
    assert "ceiling (solver)" in (tmp_path / "elsewhere/with-ceiling/table.md").read_text()
    assert gather(parse(watch)).opening["player"] == "-it's"


def test_the_advice_on_a_ceiling_works_with_no_folder_and_for_other_deals(command):
    for evaluation in (EVALUATE, f"{EVALUATE},7"):
        advice, solve = command(evaluation).splitlines()[-2:]
        assert main(arguments(solve)) == 0
        flag = re.search(r"--solved \S+", advice)[0]
        assert "ceiling (solver)" in command(f"{evaluation} {flag}")


@pytest.mark.slow
def test_a_printed_command_needs_no_path(monkeypatch):
    monkeypatch.setenv("PATH", "")
    subprocess.run(command_line("--version"), shell=True, check=True)
