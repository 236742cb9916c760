"""`solitaire-rl compile`."""

import importlib.util
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import gymnasium as gym
import numpy as np

from solitaire_agents.evaluation.runner import GameRunner
from solitaire_agents.players.lookup import find_agent
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.resolving import resolve
from solitaire_agents.workers.dispatch import check_job_options, run_jobs
from solitaire_envs import Game, StateBuffer, sample_actions
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.engine.positions import observe_positions, score_positions
from solitaire_envs.game.game import position_of
from solitaire_envs.game.setup import Setup
from solitaire_envs.rules.games import BENCHMARK_GAMES


@dataclass(frozen=True, kw_only=True)
class Options:
    """Compile everything into the cache now, for every game, so that no later command waits."""

    workers: int | None = None
    """How many processes to use: one for each core unless given."""


def run(options: Options) -> None:
    parts: list[Callable[[], None]] = [_searches, _envs, _policies]
    if importlib.util.find_spec("sb3_contrib"):
        parts.append(_training)
    workers = min(os.cpu_count() or 1, len(parts)) if options.workers is None else options.workers
    started = time.monotonic()
    list(
        run_jobs(
            ((_do, part) for part in parts), check_job_options(workers, None, None, False), None
        )
    )
    print(f"The cache is full, after {time.monotonic() - started:.0f} s.")


def _do(part: Callable[[], None]) -> Iterator[None]:
    part()
    yield None


def _envs() -> None:
    rng = np.random.default_rng(0)
    for observation in OBSERVATIONS:
        gym.make("MountOlympus-v0", observation=observation).reset()
        envs = gym.make_vec("MountOlympus-v0", 2, observation=observation, illegal_action="raise")
        envs.step(actions := sample_actions(envs.reset()[1]["action_mask"], rng))
        states = envs.unwrapped.states  # type: ignore[attr-defined]
        moves = states.afterstates()
        moves.observe(), moves.rewards, states.observe(), states.keys()
        states[:0].step(actions[:0])
    gym.make("MountOlympus-v0", deals=1).reset()
    StateBuffer(states, len(states))[:] = states
    Game.from_text(states.game(0).to_text()).play("deal")


def _searches() -> None:
    _agents("search", "pretrained-search")


def _policies() -> None:
    _agents("heuristic", "pretrained", "pretrained-v1")


def _agents(*names: str) -> None:
    for rules in BENCHMARK_GAMES:
        for name in names:
            GameRunner(find_agent(name, rules), rules, 0).warm_up()


def _training() -> None:
    from solitaire_agents.training.loop import dry_run
    from solitaire_agents.training.run_config import run_config_of

    for options in (TrainOptions(guide_games=1), TrainOptions(game="castle_mount")):
        dry_run(run_config_of(resolve(options)), "cpu")
    game = Game("mount_olympus", 1)
    for observation in OBSERVATIONS:
        setup = Setup(game.rules, observation=observation)
        observe_positions(setup.settings, position_of(game), setup.new_observations(1))
    score_positions(setup.settings, position_of(game), np.empty(1, np.float32))
