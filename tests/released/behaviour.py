"""What a program written against a release can see, gathered as plain data.

`fixtures/behaviour-*.json` hold what each release gave. Like every fixture, they are never remade.
"""

import dataclasses
import hashlib
import importlib
import inspect

import gymnasium as gym
import numpy as np

from solitaire_agents import evaluate, load_episodes
from solitaire_envs import Game, Rules, register_game, sample_actions

OWN_GAME = Rules(name="pinned", decks=2, piles=7, dealt=5, step=2, move_runs=False)
ENVS = {
    "olympus": ("MountOlympus-v0", {}),
    "olympus, other options": ("MountOlympus-v0", {"open_spaces": True, "split_runs": False}),
    "olympus, shaped": ("MountOlympus-v0", {"reward": "shaped", "mask_repeats": False}),
    "castle": ("CastleMount-v0", {}),
    "castle, shaped": ("CastleMount-v0", {"reward": "shaped", "max_idle_moves": 7}),
    "castle, listed deals": ("CastleMount-v0", {"deals": [860, 1, 31999, 32000, 10**20 - 1]}),
    "a game of one's own": ("Pinned-v0", {"reward": "shaped"}),
}


def digest(*parts):
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(repr(np.asarray(part).tolist()).encode())
    return hashed.hexdigest()[:16]


def parameters(name):
    module, _, attribute = name.rpartition(".")
    return list(inspect.signature(getattr(importlib.import_module(module), attribute)).parameters)


def flags(command):
    options = importlib.import_module(f"solitaire_agents.cli.{command}").Options
    return {field.name for field in dataclasses.fields(options)}


def env_trace(name, observation):
    register_game(OWN_GAME)
    env_id, options = ENVS[name]
    envs = gym.make_vec(env_id, 8, observation=observation, **options)
    rng = np.random.default_rng(0)
    seen, info = envs.reset(seed=3)
    steps = [digest(seen)]
    for _ in range(150):
        *shown, info = envs.step(sample_actions(info["action_mask"], rng))
        steps.append(digest(*shown, *(info[key] for key in sorted(info))))
    return digest(steps)


def stock_reader(turn):
    """Its moves depend on all that a turn holds, the reshuffled stock included."""
    allowed = turn.mask.nonzero()[0]
    choice = turn.rng.integers(100) + np.count_nonzero(turn.observation)
    return allowed[(choice + sum(card.rank for card in turn.game.stock[:2])) % len(allowed)]


def games(game, agent, deals, folder):
    """The number of moves, the end and a digest of the actions of each game."""
    evaluate(game, {"agent": agent}, deals, out=folder, progress=False)
    episodes = sorted(load_episodes(folder), key=lambda episode: episode.deal)
    return [f"{len(it.actions)} {it.end} {digest(it.actions)}" for it in episodes]


def text_after_some_moves(game):
    played, rng = Game(game, 7), np.random.default_rng(0)
    for _ in range(20):
        moves = played.legal_moves()
        played.play(moves[rng.integers(len(moves))])
    guess = played.determinize(rng)
    return [played.to_text(), str(played), guess.to_text(), repr(played.legal_moves())]
