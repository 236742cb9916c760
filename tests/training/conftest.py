import json
import shlex

import pytest

from solitaire_agents import TrainOptions, train
from solitaire_agents.cli import main


@pytest.fixture(scope="session")
def tiny():
    """The options of a run that takes a moment."""
    return {"steps": 512, "envs": 16, "rollout_steps": 8, "batch_size": 64, "validation_deals": 4}


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny):
    return train(TrainOptions(out=tmp_path_factory.mktemp("run"), **tiny), progress=False)


@pytest.fixture
def resume():
    """Go on with a run by the command that it stored, and give the exit status."""

    def by_stored_command(folder):
        command = shlex.split(json.loads((folder / "config.json").read_text())["command"])
        return main([*command[1:], "--out", str(folder), "--resume"])

    return by_stored_command
