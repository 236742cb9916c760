"""Random legal play, with an observation and a mask at every step and resets included.

OpenSpiel's `solitaire` (`pip install open-spiel`) is timed in the same run. The contestants of a
table take turns, so that a change in the machine's load meets them all, and each figure is the
median of its turns. Times are CPU time, except for threads and start-up. Linux and macOS only.
"""

import argparse
import functools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time

import gymnasium as gym
import numpy as np
import pyspiel
from open_spiel.python.observation import make_observation

import solitaire_agents
from solitaire_envs import StateBuffer, sample_actions

ENV_IDS = ("MountOlympus-v0", "CastleMount-v0")
BATCH = 1024
SMALL_BATCHES = (16, 64)
SB3_BATCH = 64
BUFFER_ROOM = 100_000
THREADED_BATCH = 16_384
BATCH_SIZES = (1, 10, 100, 1000, 10_000, 100_000)
TURNS = 7
STEPS_A_CALL = 200
# New games all start together, so a batch is timed only once they have begun to end and restart.
SETTLING_STEPS = 300

FIRST_STEP = """
import time
started = time.perf_counter()
import gymnasium as gym
env = gym.make("solitaire_envs:CastleMount-v0")
_, info = env.reset(seed=0)
env.step(info["action_mask"].argmax())
print(time.perf_counter() - started)
"""
PEAK_MEGABYTES = """
import resource, sys
import gymnasium as gym, numpy as np
from solitaire_envs import sample_actions
envs = gym.make_vec("{env_id}", {num_envs}, observation="cards")
_, info = envs.reset(seed=0)
for _ in range(3):
    seen, *_, info = envs.step(sample_actions(info["action_mask"], np.random.default_rng(0)))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


# A contestant is a generator: each `next` plays a little, and gives the number of steps made.
def open_spiel():
    """On its fastest path. Its list of legal actions stands for a mask, which would cost more."""
    game = pyspiel.load_game("solitaire")
    observation = make_observation(game)
    while True:
        state, steps = game.new_initial_state(), 0
        while not state.is_terminal():
            if not state.is_chance_node():
                observation.set_from(state, 0)
                observation.tensor.copy()
                steps += 1
            state.apply_action(random.choice(state.legal_actions()))
        yield steps


def single_env(env_id, **options):
    env = gym.make(env_id, **options)
    _, info = env.reset(seed=0)
    while True:
        for _ in range(STEPS_A_CALL):
            legal = info["action_mask"].nonzero()[0]
            _, _, ended, _, info = env.step(legal[random.randrange(len(legal))])
            if ended:
                _, info = env.reset()
        yield STEPS_A_CALL


def settled(env_id, num_envs, **options):
    envs = gym.make_vec(env_id, num_envs, **{"observation": "cards"} | options)
    rng = np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    for _ in range(SETTLING_STEPS):
        info = envs.step(sample_actions(info["action_mask"], rng))[-1]
    return envs, info, rng


def vector_env(env_id, num_envs, **options):
    envs, info, rng = settled(env_id, num_envs, **options)
    ended = np.zeros(num_envs, bool)
    while True:
        moves = 0
        for _ in range(calls_between_clocks(num_envs)):
            moves += num_envs - np.count_nonzero(ended)  # A step that only resets is no move.
            _, _, ended, _, info = envs.step(sample_actions(info["action_mask"], rng))
        yield moves


def sb3_env(env_id):
    envs = solitaire_agents.SB3VecEnv(gym.spec(env_id).kwargs["game"], SB3_BATCH)
    rng = np.random.default_rng(0)
    envs.seed(0)
    envs.reset()
    calls = SETTLING_STEPS  # The race does not time a contestant's first turn.
    while True:
        for _ in range(calls):
            envs.step(sample_actions(envs.action_masks(), rng))
        yield calls * SB3_BATCH
        calls = calls_between_clocks(SB3_BATCH)


def calls_between_clocks(num_envs):
    """Reading the clock after each call would be a share of a small batch's time."""
    return max(1, BATCH // num_envs)


def afterstates(env_id):
    states = settled(env_id, BATCH)[0].states
    while True:
        yield len(states.afterstates().observe())


def stepped_states(env_id):
    envs, info, rng = settled(env_id, BATCH)
    states = envs.states
    unfinished = np.count_nonzero(states.ends == "")
    while True:
        after, _ = states.step(sample_actions(info["action_mask"], rng))
        after.observe(), after.masks()
        yield unfinished


def buffered_states(env_id):
    """Write scattered rows of a buffer, and read them back."""
    envs, _, rng = settled(env_id, BATCH)
    states = envs.states
    buffer = StateBuffer(states, BUFFER_ROOM)
    buffer[:] = states[np.arange(BUFFER_ROOM) % BATCH]
    while True:
        rows = rng.integers(BUFFER_ROOM, size=BATCH)
        buffer[rows] = states
        yield len(buffer[rows])


def resets(env_id, options=None):
    envs = gym.make_vec(env_id, BATCH, observation="cards")
    while True:
        yield len(envs.reset(options=options)[0])


def race(contestants, seconds, clock=time.process_time):
    """The steps a second of each contestant."""
    rates = {name: [] for name in contestants}
    for contestant in contestants.values():
        next(contestant)
    for _ in range(TURNS):
        for name, contestant in contestants.items():
            started, steps = clock(), 0
            while not steps or clock() - started < seconds / TURNS:
                steps += next(contestant)
            rates[name].append(steps / (clock() - started))
    return {name: statistics.median(turns) for name, turns in rates.items()}


def in_new_process(code, **environment):
    command = [sys.executable, "-c", code]
    return float(subprocess.check_output(command, env=os.environ | environment))


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print(flush=True)


def report_start():
    with tempfile.TemporaryDirectory() as cache:
        times = [in_new_process(FIRST_STEP, NUMBA_CACHE_DIR=cache) for _ in range(2)]
    print_table(
        ["import to first step", "cold cache", "warm cache"],
        [["seconds", *(f"{t:.1f}" for t in times)]],
    )


def report_memory():
    largest = max(BATCH_SIZES)
    next(vector_env(ENV_IDS[0], 1))  # Fills the cache, so that no compiler is measured.
    peaks = [
        in_new_process(PEAK_MEGABYTES.format(env_id=each, num_envs=largest)) for each in ENV_IDS
    ]
    print_table(
        ["peak memory", *ENV_IDS],
        [[f"{largest:,} envs, cards", *(f"{peak:,.0f} MB" for peak in peaks)]],
    )


def report_rates(seconds):
    features = functools.partial(vector_env, observation="features")
    kinds = {
        "single env, features": single_env,
        "single env, cards": lambda env_id: single_env(env_id, observation="cards"),
        **{
            f"{size:,} envs, features": functools.partial(features, num_envs=size)
            for size in (*SMALL_BATCHES, BATCH)
        },
        f"{BATCH:,} envs, tokens": lambda it: vector_env(it, BATCH, observation="tokens"),
        f"{BATCH:,} envs, cards": lambda env_id: vector_env(env_id, BATCH),
        f"`SB3VecEnv` of {SB3_BATCH}, features": sb3_env,
    }
    ours = {(kind, env_id): make(env_id) for kind, make in kinds.items() for env_id in ENV_IDS}
    rates = race({"OpenSpiel": open_spiel(), **ours}, seconds)
    base = rates["OpenSpiel"]
    rows = [
        [kind, *(f"{rates[kind, each]:,.0f} ({rates[kind, each] / base:.1f}x)" for each in ENV_IDS)]
        for kind in kinds
    ]
    print_table([f"steps a second (OpenSpiel: {base:,.0f})", *ENV_IDS], rows)


def report_states(seconds):
    own_deals = {"deal": list(range(2**32, 2**32 + BATCH))}
    rows = [["afterstates, with observations"], ["`states.step`, with observation and mask"]]
    rows.append(["`StateBuffer`, written and read back"])
    rows.append(["resets to a deal each (against plain resets)"])
    for env_id in ENV_IDS:
        contestants = {
            "env": vector_env(env_id, BATCH),
            "afterstates": afterstates(env_id),
            "states": stepped_states(env_id),
            "buffer": buffered_states(env_id),
            "plain": resets(env_id),
            "chosen": resets(env_id, own_deals),
        }
        rates = race(contestants, seconds)
        pairs = (("afterstates", "env"), ("states", "env"), ("buffer", "env"), ("chosen", "plain"))
        for row, (name, base) in zip(rows, pairs, strict=True):
            row.append(f"{rates[name]:,.0f} ({rates[name] / rates[base]:.2f}x)")
    print_table([f"a second, on {BATCH:,} states (against the env's steps)", *ENV_IDS], rows)


def report_threads(seconds):
    row = [f"{THREADED_BATCH:,} envs, cards"]
    for env_id in ENV_IDS:
        contestants = {n: vector_env(env_id, THREADED_BATCH, num_threads=n) for n in (1, 2)}
        rates = race(contestants, seconds, time.perf_counter)
        row.append(f"{rates[2]:,.0f} ({rates[2] / rates[1]:.2f}x)")
    print_table(["steps a second on two threads (against one)", *ENV_IDS], [row])


def report_batch_sizes(seconds):
    rows = [[f"{size:,}"] for size in BATCH_SIZES]
    for env_id in ENV_IDS:
        rates = race({size: vector_env(env_id, size) for size in BATCH_SIZES}, seconds / 2)
        for row, size in zip(rows, BATCH_SIZES, strict=True):
            row.append(f"{1e9 / rates[size]:,.0f} ns")
    print_table(["cost of a step by envs, cards", *ENV_IDS], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="timing for each figure")
    seconds = parser.parse_args().seconds
    report_start()
    report_memory()  # Before this process grows: a child starts with its parent's peak.
    report_rates(seconds)
    report_states(seconds)
    report_threads(seconds)
    report_batch_sizes(seconds)


if __name__ == "__main__":
    main()
