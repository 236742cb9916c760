"""Who owns which memory: copies, the arrays that a step gives, and those that are recycled."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

from env_support import assert_same
from solitaire_envs import Game, StateBuffer, sample_actions
from solitaire_envs.engine import recycling
from solitaire_envs.engine.recycling import Recycler


def copied_over_borrowed_memory(thing):
    """As Ray and joblib do it. The memory is then lent to someone else, who writes over it."""
    buffers = []
    data = pickle.dumps(thing, 5, buffer_callback=buffers.append)
    borrowed = [bytearray(buffer.raw()) for buffer in buffers]
    copy = pickle.loads(data, buffers=[memoryview(it).toreadonly() for it in borrowed])
    for memory in borrowed:
        memory[:] = bytes(len(memory))
    return copy


def play(envs, steps=12):
    masks, rng = envs.unwrapped.action_masks, np.random.default_rng(0)
    return tuple(envs.step(sample_actions(masks(), rng)) for _ in range(steps))


@pytest.mark.parametrize("starts", [None, [7, Game("mount_olympus", 8)]])
@pytest.mark.parametrize("make", [gym.make, lambda *it, **more: gym.make_vec(*it, 3, **more)])
def test_an_unpickled_env_owns_its_state(make, starts):
    env = make("MountOlympus-v0", max_episode_steps=5)
    env.unwrapped.set_starts(starts)
    env.reset(seed=0)
    copy = copied_over_borrowed_memory(env)
    assert_same((*play(copy), copy.reset()), (*play(env), env.reset()))


def test_unpickled_games_and_states_own_theirs():
    envs = gym.make_vec("MountOlympus-v0", 3)
    envs.reset(seed=0)
    states, buffer = envs.states, StateBuffer(envs.states, 3)
    buffer[:] = states

    def shown(game, states, moves, buffer):
        game.play("deal")
        return game.to_text(), states.keys(), moves.observe(), buffer[:].keys()

    things = states.game(0), states, states.afterstates(), buffer
    assert_same(shown(*copied_over_borrowed_memory(things)), shown(*things))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_no_step_shares_an_array_with_another_or_with_the_env(mode):
    def arrays(part):
        if isinstance(part, np.ndarray):
            return [part]
        return [
            it
            for each in (part.values() if isinstance(part, dict) else part)
            for it in arrays(each)
        ]

    options = {"autoreset_mode": mode, "max_idle_moves": 1, "numeric_info": True}
    envs, untouched = (gym.make_vec("CastleMount-v0", 4, **options) for _ in range(2))
    envs.reset(seed=0), untouched.reset(seed=0)
    kept = []
    for _ in range(20):
        actions = envs.action_masks().argmax(axis=1)
        assert_same(result := envs.step(actions), untouched.step(actions))
        for array in arrays(result):
            array[...] = array == 0
            kept.append((array, array.copy()))
    assert all(np.array_equal(*pair) for pair in kept)


def test_the_recycler_uses_memory_again_and_keeps_a_bounded_amount(monkeypatch):
    monkeypatch.setattr(recycling, "MOST_KEPT_BYTES", 10_000_000)
    recycler, byte = Recycler(), np.dtype(np.int8)
    first = recycler.empty((2_000_000,), byte)
    address = first.ctypes.data
    assert recycler.empty((2_000_000,), byte).ctypes.data != address
    del first
    assert recycler.empty((2_000_000,), byte).ctypes.data == address
    for size in range(1_000_000, 20_000_000, 1_000_000):
        recycler.empty((size,), byte)
        assert 0 < sum(len(block) for block, _ in recycler._lent) <= 10_000_000
