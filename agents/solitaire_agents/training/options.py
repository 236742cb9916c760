"""The options of a training run, which are also the flags of `train`. resolving.py checks them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_envs import Rules
from solitaire_envs.rules.games import find_rules
from solitaire_envs.text.deals import Deals


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """Train an agent, by PPO or your own learner. PPO's settings are tuned for each network."""

    game: str | Rules = "mount_olympus"
    """mount_olympus, castle_mount, one of the small games, or module:NAME for your own."""
    open_spaces: bool | None = None
    """Mount Olympus: let any card or run go to an empty pile. Off unless given."""
    split_runs: bool | None = None
    """Mount Olympus: let any top part of a run move. On unless turned off."""
    minutes: float | None = None
    """How long to train. 3 unless --steps is given."""
    steps: int | None = None
    """How many env steps to train for. Unlike minutes, it gives the same weights every time."""
    guide_games: int | None = None
    """Mount Olympus: after PPO, train a guide (a value network for RUN+search) on this many games
    that the search plays."""
    seed: int = 0
    """It decides the first weights, the deals and the moves that are sampled."""
    seeds: Sequence[int] = ()
    """Train a group: a run for each of these, in --out/seed-0 and so on."""
    workers: int = 1
    """How many processes share out --seeds."""
    cluster: str | None = None
    """The address of a Dask scheduler to train on, such as tcp://127.0.0.1:8786."""
    processes: int | None = None
    """How many processes train one run, each with its own envs. 1 unless given, but a resume
    keeps the run's own number, since another gives other weights."""
    threads: int = 1
    """torch's own threads in each process. They help only a large network."""
    deals: Deals | None = None
    """The deals to train on, as for `evaluate`. Without it, the training range."""
    out: Path | None = None
    """The run folder. Without it, a fresh one under runs/."""
    resume: bool = False
    """Go on with the run in --out, or start it if there is none. A larger budget extends it."""
    init: str | os.PathLike[str] | None = None
    """Start from the weights of a run folder, or of `pretrained`. One of our networks also takes
    its --policy-options, unless given some."""
    policy: str | type = "moves"
    """moves: the network made for these games. tokens: a plain one that reads afterstates. piles:
    a plain one that reads only the present cards. mlp: the layers of Stable-Baselines3's
    MlpPolicy. module:Class: your own torch.nn.Module."""
    policy_options: Sequence[str] | Mapping[str, Any] = ()
    """Keywords for the policy's class, each as NAME=VALUE."""
    learner: str | type = "ppo"
    """ppo, or module:Class for your own algorithm."""
    learner_options: Sequence[str] | Mapping[str, Any] = ()
    """Keywords for the learner's class, each as NAME=VALUE."""
    callback: str | type | None = None
    """module:name of a class or function that makes a Stable-Baselines3 callback for a `seed`."""
    reward: str = "shaped"
    """shaped, cards or win."""
    device: str = "cpu"
    """A torch device, such as cpu or cuda."""
    max_idle_moves: int = 12
    """A training game is lost after this many moves in a row without progress. Validation uses
    the env's default."""
    validation_deals: int | None = None
    """How many validation deals to play at each check (a periodic evaluation)."""
    checks: int | None = None
    """How many evenly spaced checks follow the first. 8 unless --check-at is given."""
    check_at: Sequence[int] = ()
    """Env steps at which to make a check, besides the start and the end."""
    check_deals: Sequence[str] | Sequence[Deals] = ()
    """More sets of deals to play at each check. Each adds a column, and picks no weights."""
    envs: int = 256
    """Games played side by side in each process."""
    rollout_steps: int | None = None
    """PPO: steps of each game between updates."""
    batch_size: int | None = None
    """PPO: steps in each process's minibatch."""
    epochs: int | None = None
    """PPO: passes over each rollout."""
    learning_rate: float | None = None
    """PPO: at the start. It falls in a straight line. With --init, a tenth of the default."""
    gamma: float | None = None
    """PPO: the discount."""
    gae_lambda: float | None = None
    """PPO: how far ahead a return looks before it trusts the critic."""
    entropy: float | None = None
    """PPO: the weight of the entropy bonus."""
    value_weight: float | None = None
    """PPO: the weight of the value loss."""
    optimizer: str | None = None
    """PPO: adam or soap."""
    drop_decided: bool | None = None
    """PPO: after each rollout, deal anew in most games that are as good as won or lost."""
    rollout_finalists: int | None = None
    """PPO: in a rollout, the second stage of `moves` scores only this many of the first stage's
    best moves. 0 is all of them, as in play."""

    def rules(self) -> Rules:
        return find_rules(self.game, open_spaces=self.open_spaces, split_runs=self.split_runs)
