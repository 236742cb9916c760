import argparse
import dataclasses
import fractions
import functools
import importlib
import json
import random
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.tensorboard import SummaryWriter

from solitaire_agents import compare, evaluate, load_agent
from solitaire_agents.workers.identity import differences, identity_of
from solitaire_agents.workers.user_code import is_users_own
from solitaire_envs.errors import InputError
from toys import SMALL

pytestmark = pytest.mark.usefixtures("without_charts")
CODE = """
import argparse, dataclasses, enum, functools, numba, os, threading, torch, typing
from pathlib import Path
from stable_baselines3.common.utils import LinearSchedule
import my_helpers

PLACES = {"first": 0}
KEY, DATA, DEVICE = "sk-top-secret", Path("/home/someone/data"), "cpu"
args = argparse.Namespace(lr=0.125, seed=0, out="here", width=8)
flags = {"depth": 2, "verbose": False}
choose = [lambda moves: moves[0], lambda moves: moves[-1]][0]

class Mood(enum.Enum):
    CALM = 1

@dataclasses.dataclass
class Config:
    rate: float = 0.5
    layers: list = dataclasses.field(default_factory=lambda: [48])

class Sizes(typing.NamedTuple):
    batch: int = 32

class Flags:
    def __getattr__(self, name):
        return {"gamma": 0.875}.get(name) or super().__getattribute__(name)

BY_GAME, FLAGS = {"tiny": argparse.Namespace(epochs=7)}, Flags()
SCHEDULE = LinearSchedule(0.375, 0, 1)

@numba.njit
def compiled(place):
    return place + 0

@functools.cache
def place():
    return PLACES["first"] and compiled(0)

def build(settings, envs=None):
    envs.seed(settings.width, Config(), Mood.CALM, os.environ, DATA, KEY, DEVICE, flags["depth"])
    from plain.folders.net import Net
    return BY_GAME[envs.game].epochs, Sizes(), FLAGS.gamma, SCHEDULE

def unused():
    return 1

class Base:
    words = {"a", "b", "c"}

    @torch.no_grad()
    def act(self, turn, step=1):  # A comment.
        from my_package import inner
        build(args), my_helpers.helper(args.lr)
        return choose(turn.moves[::step][place()])

class Agent(Base):
    def __init__(self):
        self.lock, self.me = threading.Lock(), self
"""
FILES = {
    "my_agent.py": CODE,
    "my_helpers.py": "def helper(rate):\n    return 2 * rate\n\ndef idle():\n    return 3\n",
    "my_package/__init__.py": "",
    "my_package/inner.py": "from .deeper import SIZE\n",
    "my_package/deeper.py": "SIZE = 64\n",
    "plain/folders/net.py": "Net = 111\n",
}


def write_files(old="", new=""):
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text.replace(old, new))


@pytest.fixture
def identity_after(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def after_edit(old="", new=""):
        write_files(old, new)
        importlib.invalidate_caches()
        try:
            return identity_of("agent", importlib.import_module("my_agent").Agent())
        finally:
            del sys.modules["my_agent"], sys.modules["my_helpers"]

    return after_edit


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"first": 0', '"first": -1', "PLACES.first was 0, not -1"),
        ("step=1", "step=-1", "Base.act.step was 1, not -1"),
        ("place + 0", "place + 10", "the source of compiled differs"),
        ("[::step]", "[:]", "the source of Base.act differs"),
        ("lr=0.125", "lr=0.25", "args.lr was 0.125, not 0.25"),
        ("width=8", "width=16", "args.width was 8, not 16"),
        ('"depth": 2', '"depth": 20', "flags.depth was 2, not 20"),
        ("top-secret", "other", "KEY differs"),
        ("= 0.5", "= 0.75", "Config.rate was 0.5, not 0.75"),
        ("moves[-1]][0]", "moves[-1]][-1]", "the source of <lambda> differs"),
        ("2 * rate", "20 * rate", "the source of helper differs"),
        ("epochs=7", "epochs=70", "BY_GAME.tiny differs"),
        ("[48]", "[480]", "the source of Config.<lambda> differs"),
        ("int = 32", "int = 320", "Sizes.batch was 32, not 320"),
        ("0.875", "0.75", "FLAGS.gamma was 0.875, not 0.75"),
        ("0.375", "0.25", "SCHEDULE differs"),
        ("Net = 111", "Net = 2", "the source of plain.folders.net differs"),
        ("SIZE = 64", "SIZE = 128", "the source of my_package.deeper differs"),
    ],
)
def test_an_edit_to_any_code_or_setting_that_is_used_is_named(old, new, said, identity_after):
    assert said in differences([identity_after()], identity_after(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# A comment.", "\n\n"),
        ('seed=0, out="here"', 'seed=10, out="there"'),
        ('"verbose": False', '"verbose": True'),
        ('"cpu"', '"cuda:1"'),
        ("someone", "another one"),
        ("return 1", "return 11"),
        ("return 3", "return 33"),
    ],
)
def test_what_the_code_never_reads_and_where_it_runs_do_not_count(old, new, identity_after):
    assert identity_after() == identity_after(old, new)


def test_it_holds_no_source_text_path_or_secret_and_imports_nothing(identity_after):
    text = json.dumps(identity_after())
    assert "0.125" in text
    assert not any(part in text for part in ("secret", "someone", "return", str(Path.cwd())))
    assert "my_package" not in sys.modules


def test_it_is_the_same_in_another_process(identity_after):
    here = identity_after()
    line = "import json, my_agent, solitaire_agents.workers.identity as identity\n"
    line += "print(json.dumps(identity.identity_of('agent', my_agent.Agent())))"
    assert json.loads(subprocess.check_output([sys.executable, "-c", line])) == here


def test_code_with_no_source_is_never_taken_for_the_same():
    namespace = {"__name__": "__main__"}
    exec("def act(turn): return 0", namespace)
    identity = identity_of("agent", namespace["act"])
    assert "cannot be compared" in differences([identity], identity)[0]


def test_the_standard_library_is_not_the_users_under_any_spelling(monkeypatch):
    Path("linked").symlink_to(sysconfig.get_path("stdlib"))
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(Path("linked").absolute()))
    assert not is_users_own(argparse)


def using(setting):
    def act(turn):
        return print(setting)

    return identity_of("agent", act)


@pytest.mark.parametrize(
    ("make", "counts"),
    [
        (lambda n: SummaryWriter(f"log-{n}"), False),
        (lambda n: fractions.Fraction(n, 3), True),
        (lambda n: functools.partial(max, n), True),
        (lambda n: torch.nn.Sequential(torch.nn.Linear(1, 1)), True),
        (lambda n: dataclasses.replace(SMALL, dealt=n + 1), True),
        (lambda n: load_agent(["random", "heuristic"][n]), True),
    ],
)
def test_a_librarys_values_and_weights_count_and_its_loggers_do_not(make, counts):
    assert (using(make(0)) != using(make(1))) == counts


class Sampling:
    def __init__(self, temperature):
        self.temperature, self.calls = temperature, 0
        self.unseeded = random.Random(), np.random.default_rng()
        self.network, self.lock = torch.nn.Linear(1, 1), threading.Lock()
        self.network.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.ones(1)})

    def act(self, turn):
        self.calls = self.calls + bool(self.temperature)
        return self.unseeded[0].choice(turn.moves)


def resumed(agent, **options):
    return evaluate(SMALL, {"it": agent}, "1-3", out="out", resume=True, **options)


def test_an_agent_that_samples_and_counts_resumes_until_it_is_changed():
    agent, fresh, retrained = Sampling(1), Sampling(1), Sampling(1)
    assert len({resumed(same)["it"].mean_moves for same in (agent, agent, fresh)}) == 1
    assert fresh.calls == 0
    retrained.network.bias.data += 1
    with pytest.raises(InputError, match=r"it has changed since .*temperature was 1, not 2"):
        resumed(Sampling(2))
    with pytest.raises(InputError, match="it has changed since out was begun"):
        resumed(retrained)


def test_assume_same_resumes_a_changed_agent_and_every_later_table_says_so():
    resumed(Sampling(1))
    for results in (resumed(Sampling(2), assume_same=True), resumed(Sampling(2)), compare("out")):
        for text in (str(results), results.to_csv(), results.to_latex()):
            assert "temperature was 1, not 2" in " ".join(text.split())


def test_an_agent_of_an_earlier_release_cannot_be_compared():
    resumed(Sampling(1))
    summary = json.loads(Path("out/summary.json").read_text())
    summary["profiles"] = [{"name": "it", "identity": "0123", "trained_with": {}}]
    Path("out/summary.json").write_text(json.dumps(summary | {"version": 2}))
    with pytest.raises(InputError, match=r"cannot be compared.*assume_same"):
        resumed(Sampling(1))
    assert "is assumed to be one agent" in str(resumed(Sampling(1), assume_same=True))


def test_all_of_a_config_counts_if_the_code_reads_it_whole():
    def method(config):
        return dict(**vars(config))

    first, second = (functools.partial(method, config=argparse.Namespace(lr=lr)) for lr in (1, 2))
    assert differences([identity_of("method", first)], identity_of("method", second))
