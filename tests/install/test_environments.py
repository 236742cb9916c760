"""The envs under other versions and settings than the rest of the tests have."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
ENV_TESTS = TESTS / "envs"
BOUNDED = ("gymnasium", "numba", "numpy", "scipy", "dask", "tensorboard")
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")


def test_the_oldest_versions_that_we_accept_work(tmp_path, call):
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    stated = [*project["dependencies"], *extras["train"], *extras["cluster"]]
    oldest = [re.sub(r">=([\d.]+).*", r"==\1", it) for it in stated if it.startswith(BOUNDED)]
    assert len(oldest) == len(BOUNDED)
    site = tmp_path / "site"
    call(sys.executable, "-m", "pip", "install", "--no-compile", "--target", site, *oldest)
    version = "import gymnasium; print(gymnasium.__version__)"
    assert call(sys.executable, "-c", version, PYTHONPATH=site) == "1.2.0\n"
    tests = [
        ENV_TESTS / f"test_{name}.py"
        for name in ("env", "vector", "states", "gymnasium_fit", "sb3_fit")
    ]
    tests.append(TESTS / "workers" / "test_cluster.py")  # It trains, so it uses TensorBoard too.
    cache = tmp_path / "cache"
    assert " passed" in call(*PYTEST, "-m", "", *tests, PYTHONPATH=site, NUMBA_CACHE_DIR=cache)


def test_no_kernel_indexes_out_of_range(tmp_path, call):
    # The checks are built in while compiling, so this needs an empty cache.
    tests = [ENV_TESTS / f"test_{name}.py" for name in ("against_model", "rules", "sampling")]
    assert " passed" in call(*PYTEST, *tests, NUMBA_BOUNDSCHECK=1, NUMBA_CACHE_DIR=tmp_path)


def test_the_envs_never_import_torch(call):
    code = """
import sys, gymnasium as gym
gym.make("solitaire_envs:CastleMount-v0").reset()
gym.make_vec("CastleMount-v0").reset()
print(sorted({"torch", "solitaire_agents"} & set(sys.modules)))
"""
    assert call(sys.executable, "-c", code) == "[]\n"
