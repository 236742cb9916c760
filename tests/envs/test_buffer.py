import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

from solitaire_envs import StateBuffer, sample_actions
from solitaire_envs.errors import InputError
from solitaire_envs.game.buffer import contents_of


def played(env_id="MountOlympus-v0", **options):
    envs, rng = gym.make_vec(env_id, 4, **options), np.random.default_rng(0)
    envs.reset(seed=0)
    for _ in range(10):
        envs.step(sample_actions(envs.action_masks(), rng))
    return envs.unwrapped.states


def assert_same_states(ours, theirs):
    def shown(states):
        return states.keys(), states.observe(), states.masks()

    np.testing.assert_equal(shown(ours), shown(theirs))


def test_rows_give_back_what_was_last_written_to_them():
    states = played()
    buffer = StateBuffer(states[:0], 10)
    buffer[[7, 2, -1, 2]] = states
    before = buffer[[9, 7, 2]]
    buffer[6:8] = states[1:3]
    assert_same_states(before, states[[2, 0, 3]])
    assert_same_states(buffer[np.arange(10) // 2 == 3], states[1:3])
    assert_same_states(buffer[2], states[3])
    assert len(buffer) == 10
    assert len(buffer[[]]) == 0


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))]
)
def test_a_copy_has_the_same_rows_and_owns_them(duplicate):
    states = played()
    buffer = StateBuffer(states, 100_000)
    buffer[[5, 3]] = states[:2]
    other = duplicate(buffer)
    buffer[3:5] = states[2:]
    rows, contents = contents_of(other)
    assert (len(other), rows.tolist()) == (100_000, [3, 5])
    assert_same_states(contents, states[[1, 0]])
    assert len(pickle.dumps(other)) < 10_000


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda buffer, _: buffer[[0, 6]], "row 6 of the buffer was never written"),
        (lambda buffer, _: buffer[8], "out of range"),
        (lambda buffer, _: buffer[[0.5]], "whole numbers"),
        (lambda buffer, _: buffer[::0], "picks no rows"),
        (lambda buffer, it: buffer.__setitem__([4, 5, 6, -9], it), "out of range"),
        (lambda buffer, it: buffer.__setitem__([4, 5], it), "4 states do not fill 2 rows"),
        (lambda buffer, it: buffer.__setitem__(4, it.game(0)), "takes States, not Game"),
        (lambda buffer, _: buffer.__setitem__(4, played(reward="win")[0]), "reward='win'"),
        (lambda buffer, _: buffer.__setitem__(4, played("CastleMount-v0")[0]), "of Castle"),
        (lambda _, it: StateBuffer(it, 10**12), "room must be .* 1 to 5,000,000"),
        (lambda _, it: StateBuffer(it, 0), "room must be"),
        (lambda _, it: StateBuffer(10, it), "takes States, not int"),
    ],
)
def test_misuse_names_the_cause_and_changes_nothing(misuse, cause):
    states = played()
    buffer = StateBuffer(states, 8)
    buffer[:4] = states
    with pytest.raises(InputError, match=cause):
        misuse(buffer, states)
    assert contents_of(buffer)[0].tolist() == [0, 1, 2, 3]
