import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evaluation import toys
from solitaire_agents.cli import main, parse
from solitaire_agents.cli.commands import COMMANDS
from solitaire_agents.players.own import AgentError

pytestmark = pytest.mark.usefixtures("without_charts")
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("frobnicate", "unknown command 'frobnicate'"),
        ("evaluate --agnets random", "--agnets"),
        ("evaluate --workers two", "--workers"),
        ("evaluate --deals", "--deals"),
        ("evaluate --game klondike", "unknown game 'klondike'"),
        ("evaluate --game castle_mount --no-split-runs", "no split_runs option"),
        ("evaluate --agents", "number of agents"),
        ("evaluate --agents clever", "unknown agent 'clever'"),
        (r"evaluate --agents C:\runs\a", "a run folder"),
        ("evaluate --agents nowhere:agent", "no module nowhere"),
        ("evaluate --agents math.py:agent", "leave out the .py"),
        ("evaluate --agents math:agent", "math has no agent"),
        ("evaluate --agents math:pi", "is not an agent"),
        ("evaluate --agents random random", "random is listed more than once"),
        ("evaluate --agents search:0", "budget must be"),
        ("evaluate --agents nowhere+search", "nowhere"),
        ("evaluate --deals 0", "a deal must be"),
        ("evaluate --deals 9-3", "backwards"),
        ("evaluate --deals 1-99999999999999", "too many deals"),
        ("evaluate --seed -1", "seed must be"),
        ("evaluate --workers 0", "workers must be"),
        ("evaluate --resume", "needs the --out"),
        ("evaluate --cluster 8786", "tcp://HOST:PORT"),
        ("evaluate --agents random --groups mine", "NAME=AGENT,AGENT"),
        ("evaluate --agents random --groups mine=random,other", "'other' in the group mine"),
        ("evaluate --agents random --solved none.jsonl", "no file none.jsonl"),
        ("compare", "at least one folder"),
        ("compare nowhere", "holds no results"),
        ("solve", "give --deals"),
        ("solve --deals 1 --seconds -1", "seconds must be above 0"),
        ("solve --deals 1 --seconds nan", "seconds must be above 0"),
        ("solve --deals 1 --memory-gb 0", "memory limit"),
        ("solve --deals 1 --out .", "is a folder"),
        ("solve --position none.txt", "none.txt"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(line, cause, refusal):
    assert cause in refusal(line)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"solitaire-rl {name}" in capsys.readouterr().out
    assert main([]) == 0
    assert COMMANDS[name] in capsys.readouterr().out


def test_rule_options_are_flags():
    rules = parse(["evaluate", "--open-spaces", "--no-split-runs"]).rules()
    assert (rules.open_spaces, rules.split_runs) == (True, False)


def test_an_agent_in_the_current_folder_is_logged_under_its_given_name(command):
    shutil.copy(toys.__file__, "my_players.py")
    printed = command("evaluate --agents my_players:Batched --deals 1-2 --out out")
    assert "my_players:Batched" in printed
    assert set(toys.games_of(Path("out"))) == {("my_players:Batched", deal) for deal in (1, 2)}


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("bad_import", "import not_installed"),
        ("bad_move", "def agent(turn): turn.game.play('1>2x9')"),
        ("bad_file", "def agent(turn): open('missing.txt')"),
    ],
)
def test_a_fault_in_a_users_code_is_not_shown_as_bad_input(module, source):
    Path(f"{module}.py").write_text(source)
    with pytest.raises(AgentError):
        main(["evaluate", "--agents", f"{module}:agent", "--deals", "1"])


def test_ctrl_c_says_how_to_resume(capsys):
    Path("impatient.py").write_text("def agent(turn): raise KeyboardInterrupt")
    assert main(["evaluate", "--agents", "impatient:agent", "--deals", "1", "--out", "out"]) == 130
    assert "add --resume" in capsys.readouterr().err


def test_a_missing_extra_is_named(monkeypatch, refusal):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "solitaire_agents.players.sb3", raising=False)
    Path("model.zip").touch()
    assert "solitaire-rl[train]" in refusal("evaluate --agents model.zip")


def test_a_plain_evaluation_imports_nothing_heavy():
    arguments = [ROOT / "evaluate.py", "--agents", "random", "--deals", "1"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "win rate" in done.stdout
    assert imported & {"numba", "torch", "matplotlib", "dask", "flask"} == {"numba"}


@pytest.mark.parametrize("script", ["train.py", "evaluate.py"])
def test_the_root_scripts_say_how_to_install(script):
    done = subprocess.run([sys.executable, "-IS", ROOT / script], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Not installed")
