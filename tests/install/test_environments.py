"""The envs under other versions and settings than the rest of the tests have."""

import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ENV_TESTS = Path(__file__).parents[1] / "envs"
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")


def test_the_envs_work_on_the_oldest_gymnasium(tmp_path, call):
    pip = (sys.executable, "-m", "pip", "install", "--no-deps")
    call(*pip, "--target", tmp_path, "gymnasium==1.2.0")
    version = "import gymnasium; print(gymnasium.__version__)"
    assert call(sys.executable, "-c", version, PYTHONPATH=tmp_path) == "1.2.0\n"
    tests = [
        ENV_TESTS / f"test_{name}.py" for name in ("env", "vector", "gymnasium_fit", "sb3_fit")
    ]
    assert " passed" in call(*PYTEST, *tests, PYTHONPATH=tmp_path)


def test_no_kernel_indexes_out_of_range(tmp_path, call):
    # The checks are built in while compiling, so this needs an empty cache.
    tests = [ENV_TESTS / f"test_{name}.py" for name in ("against_model", "rules", "sampling")]
    assert " passed" in call(*PYTEST, *tests, NUMBA_BOUNDSCHECK=1, NUMBA_CACHE_DIR=tmp_path)


def test_the_cache_notices_a_change_to_a_callee_in_another_file(tmp_path, call):
    header = "from solitaire_envs.engine.compiling import kernel\n"
    (tmp_path / "outer.py").write_text(
        header + "from inner import inner\n@kernel\ndef outer():\n    return inner()\n"
    )
    for answer in (1, 22):
        (tmp_path / "inner.py").write_text(header + f"@kernel\ndef inner():\n    return {answer}\n")
        printed = call(sys.executable, "-c", "import outer; print(outer.outer())", cwd=tmp_path)
        assert printed == f"{answer}\n"


def test_the_envs_never_import_torch(call):
    code = """
import sys, gymnasium as gym
gym.make("solitaire_envs:CastleMount-v0").reset()
gym.make_vec("CastleMount-v0").reset()
print(sorted({"torch", "solitaire_agents"} & set(sys.modules)))
"""
    assert call(sys.executable, "-c", code) == "[]\n"
