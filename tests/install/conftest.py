import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def call():
    """Run a program that must succeed, and return what it printed."""

    def run(*command, cwd=None, status=0, **environment):
        result = subprocess.run(
            [str(word) for word in command],
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    return run
