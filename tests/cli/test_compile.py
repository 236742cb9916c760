import os
import subprocess
import sys

import pytest

from agent_support import flags
from solitaire_envs.engine.compiling import COMPILING


@pytest.mark.slow
def test_the_first_run_says_that_it_compiles_and_none_does_after_compile(tmp_path, tiny):
    def compiles(line):
        command = [sys.executable, "-m", "solitaire_agents.cli", *line.split()]
        cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, env=cold, capture_output=True, text=True, check=True)
        return COMPILING in done.stderr

    assert compiles("evaluate --agents random --deals 1")
    compiles("compile")
    agents = "--agents random heuristic search pretrained pretrained-search:9000"
    for line in (
        f"evaluate {agents} --deals 1-2 --out results",
        f"evaluate {agents} --deals 1-2 --game castle_mount",
        "replay results",
        "solve --game castle_mount --deals 1-20",
        f"train {flags(tiny)} --guide-games 1",
        f"train {flags(tiny)} --policy tokens --game castle_mount_small",
    ):
        assert not compiles(line), line
