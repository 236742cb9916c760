import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import toys
from agent_support import flags
from solitaire_agents.cli import main, parse
from solitaire_agents.cli.commands import COMMANDS
from solitaire_envs.rules.importing import UserCodeError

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
        ("evaluate --agents pretrained:100", "write pretrained+search:100"),
        ("evaluate --agents search:10,000", "search:10000"),
        ("evaluate --agents pretrained-v9", "choose from piles, v1"),
        ("evaluate --game nowhere:GAME", "no module nowhere"),
        ("evaluate --game math:pi", "not a Rules record"),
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
        ("quitter", "def agent(turn): raise SystemExit(0)"),
        ("bad_file", "def agent(turn): open('missing.txt')"),
    ],
)
def test_a_fault_in_a_users_code_is_not_shown_as_bad_input(module, source):
    Path(f"{module}.py").write_text(source)
    with pytest.raises(UserCodeError):
        main(["evaluate", "--agents", f"{module}:agent", "--deals", "1"])


def test_ctrl_c_says_how_to_resume(capsys):
    Path("impatient.py").write_text("def agent(turn): raise KeyboardInterrupt")
    assert main(["evaluate", "--agents", "impatient:agent", "--deals", "1", "--out", "out"]) == 130
    assert "--out out --resume" in capsys.readouterr().err


def test_a_missing_extra_is_named(monkeypatch, refusal):
    monkeypatch.setitem(sys.modules, "torch", None)
    for module in ("sb3.models", "networks.actor_critic"):
        monkeypatch.delitem(sys.modules, f"solitaire_agents.{module}", raising=False)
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


def test_a_game_of_ones_own_serves_every_command(command, resume, tiny):
    shutil.copy(toys.__file__, "my_games.py")
    game = "--game my_games:SMALL"
    command(f"train {game} {flags(tiny)} --out run")
    assert resume(Path("run")) == 0
    command(f"solve {game} --deals 1-3 --out solved.jsonl")
    assert "ceiling" in command(f"evaluate {game} --agents run --deals 1-3 --solved solved.jsonl")
    assert "Small" in command("replay run/evaluation")


def test_the_default_agents_suit_a_game_with_no_pretrained_network(capsys):
    words = ["evaluate", "--game", "toys:SMALL", "--deals", "1-3"]
    assert main(words) == 0
    assert "heuristic" in capsys.readouterr().out
    assert main([*words, "--agents", "random", "heuristic", "pretrained"]) != 0
    assert "no pretrained network" in capsys.readouterr().err
