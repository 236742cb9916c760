"""The wheel, the sdist and a git URL, each installed and used outside the checkout."""

import json
import os
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PACKAGES = ("solitaire_envs", "solitaire_agents")
FIRST_STEP = """
import gymnasium as gym
env = gym.make("solitaire_envs:MountOlympus-v0")
env.reset(options={"deal": 1})
env.step(81)
print(len(env.unwrapped.game.stock))
"""


class Venv:
    """A new virtual environment, which this one's pip fills."""

    def __init__(self, folder, call):
        venv.create(folder, symlinks=os.name != "nt")
        paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
        self.packages = Path(paths["purelib"])
        self.python = Path(paths["scripts"], Path(sys.executable).name)
        self.command = Path(paths["scripts"], "solitaire-rl")
        self._call = call

    def install(self, *arguments):
        self._call(sys.executable, "-m", "pip", "--python", self.python, "install", *arguments)


@pytest.fixture(scope="module")
def dist(tmp_path_factory, call):
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.fixture
def project(tmp_path):
    """A user's own folder, with packages named as our source roots are."""
    folder = tmp_path / "project"
    for name in ("envs", "agents"):
        (folder / name).mkdir(parents=True)
        (folder / name / "__init__.py").touch()
    (folder / "agents" / "mine.py").write_text("def first(turn):\n    return turn.mask.argmax()\n")
    return folder


@pytest.fixture(scope="module")
def bare(tmp_path_factory, dist, call):
    """The wheel with its own dependencies, and no extra."""
    environment = Venv(tmp_path_factory.mktemp("bare"), call)
    environment.install(dist["wheel"])
    return environment


def agents_in(results):
    lines = (results / "games.jsonl").read_text(encoding="utf-8").splitlines()
    return sorted(json.loads(line)["agent"] for line in lines)


def test_the_wheel_holds_every_file_of_the_two_typed_packages_and_no_more(dist):
    names = zipfile.ZipFile(dist["wheel"]).namelist()
    sources = {
        file.relative_to(ROOT / root).as_posix()
        for root in ("envs", "agents")
        for file in (ROOT / root).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert {name for name in names if ".dist-info/" not in name} == sources
    assert {name.split("/")[0] for name in sources} == set(PACKAGES)
    assert {f"{package}/py.typed" for package in PACKAGES} <= sources


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_the_other_sources_install_just_what_the_wheel_does(source, dist, tmp_path, call):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    if source == "git" and call("git", "status", "--porcelain", "envs", "agents", cwd=ROOT):
        pytest.skip("the packages have changes that are not committed")
    environment = Venv(tmp_path / "venv", call)
    environment.install("--no-deps", dist.get(source, f"git+{ROOT.as_uri()}"))
    wheel = zipfile.ZipFile(dist["wheel"])
    for name in wheel.namelist():
        if name.startswith(PACKAGES) or name.endswith("entry_points.txt"):
            assert (environment.packages / name).read_bytes() == wheel.read(name)


def test_the_wheel_installs_then_trains_and_evaluates(dist, project, tmp_path, call):
    environment = Venv(tmp_path / "venv", call)
    environment.install("--no-deps", dist["wheel"])
    # Borrow our own dependencies, which spares an install of torch.
    (environment.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for package in PACKAGES:
        where = call(environment.python, "-c", f"import {package} as p; print(p.__file__)")
        assert Path(where.strip()).is_relative_to(environment.packages)

    training = ["--steps", "4096", "--validation-deals", "10", "--out", "run"]
    call(environment.command, "train", *training, cwd=project)
    agents = ["agents.mine:first", "pretrained", "run"]
    evaluation = ["--agents", *agents, "--deals", "7", "--out", "results"]
    call(environment.command, "evaluate", *evaluation, cwd=project)
    assert agents_in(project / "results") == agents


def test_without_the_train_extra_baselines_work_and_train_names_it(bare, project, call):
    assert not list(bare.packages.glob("torch*"))
    evaluation = ["--agents", "heuristic", "random", "--deals", "7", "--out", "results"]
    call(bare.command, "evaluate", *evaluation, cwd=project)
    assert agents_in(project / "results") == ["heuristic", "random"]
    assert "\nppo-moves " in call(bare.command, "benchmark", cwd=project)
    for training in (["train"], ["benchmark", "--policy", "mlp"]):
        [message] = call(bare.command, *training, cwd=project, status=2).splitlines()
        assert '"train" extra' in message
    assert not (project / "runs").exists()


def test_an_install_works_where_no_cache_can_be_written(bare, dist, tmp_path, call):
    # Permissions do not bind root, so a file stands wherever a cache folder would go.
    site, blocked = tmp_path / "site", tmp_path / "blocked"
    zipfile.ZipFile(dist["wheel"]).extractall(site)
    blocked.touch()
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    code = FIRST_STEP + "import solitaire_envs; print(solitaire_envs.__file__)"
    stock, where = call(
        bare.python, "-c", code, cwd=tmp_path, PYTHONPATH=site, **folders
    ).splitlines()
    assert stock == "70"
    assert Path(where).is_relative_to(site)
    assert not list(tmp_path.rglob("*.nbi"))
