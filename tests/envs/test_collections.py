"""An argument that holds many things is used whole, or is refused."""

import gymnasium as gym
import numpy as np
import pytest

from solitaire_envs import Game, States, sample_actions
from solitaire_envs.errors import InputError

ENV = "MountOlympus-v0"


class Table:
    """Like a DataFrame, a loop over it gives the headings."""

    ndim, shape = 2, (5, 2)

    def __iter__(self):
        return iter([7, 8])


def first_deals(envs, **arguments):
    return envs.reset(**{"seed": 0} | arguments)[1]["deal"].tolist()


def drawn_from(starts, weights=None):
    envs = gym.make_vec(ENV, 2)
    envs.set_starts(starts, weights)
    return first_deals(envs)


POOLS = {"deals": lambda it: first_deals(gym.make_vec(ENV, 2, deals=it)), "starts": drawn_from}
LISTS = {
    "weighed starts": lambda it: drawn_from(it, [1, 0]),
    "a deal each": lambda it: first_deals(gym.make_vec(ENV, 2), options={"deal": it}),
    "seeds": lambda it: first_deals(gym.make_vec(ENV, 2), seed=it),
}
every_use = pytest.mark.parametrize("use", (POOLS | LISTS).values(), ids=POOLS | LISTS)


@every_use
@pytest.mark.parametrize("kind", [tuple, iter, np.array, lambda it: dict.fromkeys(it).keys()])
def test_any_flat_collection_is_as_good_as_a_list(use, kind):
    assert use(kind([7, 8])) == use([7, 8])


@every_use
@pytest.mark.parametrize(
    "given",
    [{7: 0.9, 8: 0.1}, b"\x07\x08", Table(), np.array([[7, 8]]), np.ma.array([[7], [8]])],
    ids=lambda it: type(it).__name__,
)
def test_a_kind_that_a_loop_would_misread_is_refused(use, given):
    with pytest.raises(InputError, match=f"flat list or array, not {type(given).__name__}"):
        use(given)


def test_a_set_will_do_only_where_order_does_not_matter():
    for use in POOLS.values():
        assert set(use({7, 8})) <= {7, 8}
    for use in LISTS.values():
        with pytest.raises(InputError, match="not set"):
            use({7, 8})


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda _: States.from_games({Game("mount_olympus", 1): 2}), "not dict"),
        (lambda envs: States.concatenate({envs.states}), "not set"),
        (lambda envs: envs.step(np.ma.array([0, 0], mask=[0, 1])), "masked"),
        (lambda envs: envs.reset(options=[("deal", 7)]), "must be a dict"),
        (lambda _: gym.make(ENV).reset(options=["deal"]), "must be a dict"),
        (lambda _: sample_actions([[0, -np.inf]], np.random.default_rng()), "only 0 and 1"),
        (lambda _: sample_actions([[1, 256]], np.random.default_rng()), "only 0 and 1"),
        (lambda _: sample_actions([["0", "1"]], np.random.default_rng()), "numbers or bools"),
        (lambda _: sample_actions([[0, 1], [1]], np.random.default_rng()), "make an array"),
        (lambda _: sample_actions([[0, 1]], 0), "Generator"),
    ],
)
def test_other_misuse_names_the_cause(misuse, cause):
    envs = gym.make_vec(ENV, 2)
    envs.reset(seed=0)
    with pytest.raises(InputError, match=cause):
        misuse(envs)
