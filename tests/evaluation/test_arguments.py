from pathlib import Path

import numpy as np
import pytest

from solitaire_agents import compare, evaluate, load_episodes, solve_deals
from solitaire_envs.errors import InputError
from toys import SMALL, climber

SAVED = Path(__file__).parents[1] / "fixtures" / "results-v1"


class Frame:
    """As with a table of pandas, a loop over it gives only its header."""

    ndim = 2

    def __iter__(self):
        return iter(["random", "heuristic"])


def grouped(groups):
    return evaluate(SMALL, ["random", "heuristic"], 1, groups=groups)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate(SMALL, Frame(), 1), "agents must be a flat list or array, not .*Frame"),
        (lambda: evaluate(SMALL, b"random", 1), "agents must be a flat list or array, not .*bytes"),
        (lambda: evaluate(SMALL, {None: "random"}, 1), "a name is one line"),
        (lambda: evaluate(SMALL, "random", 1, solved=["a", "b"]), "solved must be one path"),
        (lambda: evaluate(SMALL, "random", 1, out=["a"]), "out must be one path"),
        (
            lambda: grouped({"g": {"random": 1, "heuristic": 2}}),
            "must be a flat list or array, not .*dict",
        ),
        (lambda: grouped({"g": "random"}), "must be a flat list or array, not .*str"),
        (lambda: grouped({"g": 2}), "must be a flat list or array, not .*int"),
        (lambda: grouped(np.array(["random", "heuristic"])), "groups must be a dict"),
        (lambda: compare({SAVED: "mine"}), "folders must be a flat list or array, not .*dict"),
        (lambda: compare([[SAVED]]), "each folder must be one path, not list"),
        (lambda: compare(SAVED, groups=[]), "groups must be a dict"),
        (lambda: compare(SAVED).save_chart(["a.png"]), "must be one path"),
        (lambda: solve_deals(SMALL, 1, out=["a"]), "out must be one path"),
        (lambda: next(load_episodes([SAVED, SAVED])), "must be one path, not list"),
    ],
)
def test_an_argument_of_an_unknown_kind_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("kind", [tuple, iter, np.array, lambda it: dict.fromkeys(it).keys()])
def test_any_flat_list_of_agents_will_do(kind):
    assert list(evaluate(SMALL, kind(["random", "heuristic"]), 1)) == ["random", "heuristic"]


def test_an_agent_that_holds_other_things_is_one_agent():
    class Ensemble(list):
        act = staticmethod(climber)

    assert list(evaluate(SMALL, Ensemble(["random", "heuristic"]), 1)) == ["Ensemble"]
