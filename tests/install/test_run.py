"""`./run`, with the venv and pip stood in for. CI itself runs it for real."""

import shutil
import subprocess
import types
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The script, loaded in a new clone. It records its installs, and returns what it would run."""
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    script = types.ModuleType("run")
    script.__file__ = str(tmp_path / "run")
    exec((ROOT / "run").read_text(encoding="utf-8"), vars(script))

    def create(folder, **options):
        script.PYTHON.parent.mkdir(parents=True, exist_ok=True)
        script.PYTHON.touch()

    script.installs = []
    script.hand_over = lambda module, arguments: [module, *arguments]
    monkeypatch.setattr(venv, "create", create)
    monkeypatch.setattr(subprocess, "run", lambda pip, **options: script.installs.append(pip[-1]))
    monkeypatch.chdir(tmp_path)
    return script


def test_it_installs_once_and_passes_the_arguments_on(run):
    training = ["train", "--threads", "1"]
    assert run.main(training) == ["solitaire_agents.cli", *training]
    assert run.main(["train"])[2] == "--processes"
    Path("config.json").touch()
    assert "--processes" not in run.main(["train", "--out=.", "--resume"])
    assert run.main(["test", "-x"]) == ["pytest", *run.TEST_PROCESSES, "-x"]
    run.main(["solve"])
    run.main(["test"])
    assert run.installs == [".[train,cluster]", ".[train,cluster,dev]"]


def test_it_prints_the_whole_command_that_trains(run, capsys):
    _, *arguments = run.main(["train", "--seed", "3"])
    assert capsys.readouterr().err.splitlines()[-1].split() == ["solitaire-rl", *arguments]


@pytest.mark.parametrize("name", ["pyproject.toml", "constraints.txt"])
def test_it_installs_again_when_the_settings_change(run, name):
    run.main(["train"])
    Path(name).write_text("# changed")
    run.main(["train"])
    assert len(run.installs) == 2


def test_a_failed_install_is_one_line_and_is_tried_again(run, monkeypatch):
    def fail(pip, **options):
        raise subprocess.CalledProcessError(1, "pip")

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", fail)
        with pytest.raises(SystemExit, match="could not set up"):
            run.main(["train"])
    run.main(["train"])
    assert len(run.installs) == 1


def test_help_installs_nothing(run, capsys):
    assert run.main([]) == 0
    assert "./run train" in capsys.readouterr().out
    assert run.installs == []


@pytest.mark.parametrize("minor", [10, 15])
def test_another_python_than_the_readmes_gets_one_line(run, monkeypatch, minor):
    monkeypatch.setattr(run, "sys", types.SimpleNamespace(version_info=(3, minor, 0)))
    named = f"Python {run.PYTHONS[0]} to {run.PYTHONS[-1]}"
    assert run.main(["train"]).startswith(f"error: this needs {named}, not 3.{minor}")
    assert named in (ROOT / "README.md").read_text(encoding="utf-8")
    assert run.installs == []
