"""What every network can do, whatever its design and whoever wrote it."""

import contextlib
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.storage.weights import Arrays
from solitaire_envs import Rules, States
from solitaire_envs.engine.positions import observe_positions, score_positions
from solitaire_envs.engine.records import Actions, Masks, Observations, Positions, Rows
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup
from solitaire_envs.game.states import episodes_of, setup_of

Floats: TypeAlias = NDArray[np.float32]
Numbers: TypeAlias = Any  # A torch tensor while a network trains, and `Floats` while it plays.


class NotANumberError(InputError):
    """A network's numbers have overflowed."""


class Judgement(NamedTuple):
    """A network's view of some states. It lists the moves that it would consider, by row."""

    rows: Rows
    actions: Actions
    logits: Numbers
    returns: Numbers
    """The reward expected from the move, or from its state if the network reads no afterstates."""


class Network(ABC):
    """It has no weights until `load` or `prepare_training` is called."""

    observation: str
    reads_afterstates: bool
    tuned: dict[str, float] = {}  # noqa: RUF012
    """PPO's settings for it, where they differ from the game's."""
    description: str
    """What a table of results says that it is."""
    moves_at_once = 2**30
    """How many moves one pass should take, at most, on a CPU."""
    rounding = 1e-3
    """How far its outputs may differ on another CPU, as a share of the largest."""
    design = ""
    """Differs between networks that share a name and options, but not their code."""

    def __init__(self, rules: Rules, reward: str) -> None:
        self.rules = rules
        self.setup = Setup(rules, observation=self.observation, reward=reward)

    @abstractmethod
    def load(self, weights: Arrays) -> None:
        """Take these weights. Raise ValueError if they are not its own kind."""

    @abstractmethod
    def prepare_training(self, rng: np.random.Generator) -> Any:
        """Take new weights, and return the `torch.nn.Module` that holds them."""

    @abstractmethod
    def forward(self, states: States, masks: Masks) -> Judgement:
        """Judge the moves in `masks`, all of which the states allow. No state has ended."""

    @abstractmethod
    def value(self, positions: Positions) -> Floats:
        """The score that each afterstate is expected to reach, if the stock acts next."""

    def upgraded(self, weights: Arrays) -> Arrays:
        """Weights or a checkpoint that an earlier release stored, as this one trains them."""
        return weights

    def starting_from(self, weights: Arrays) -> Arrays:
        """The first weights of a run, from those of a network of its kind, with any options."""
        return weights

    def probing(self) -> contextlib.AbstractContextManager[None]:
        """While its fingerprint is taken, its outputs depend on nothing but its inputs."""
        return contextlib.nullcontext()

    def under_own_reward(self, states: States) -> States:
        """Its returns are in the reward that it was trained on, whichever the states have."""
        is_same = setup_of(states).reward == self.setup.reward
        return states if is_same else States(self.setup, episodes_of(states))

    def judge(self, states: States) -> tuple[Floats, Floats]:
        """Each action's logit, which is -inf if it would not be played, and each state's value."""
        masks = states.masks()
        rows, actions, listed, returns = self.forward(self.under_own_reward(states), masks)
        if not np.isfinite(listed).all():
            raise NotANumberError("the network's outputs have turned NaN or infinite")
        logits = np.full(masks.shape, -np.inf, np.float32)
        logits[rows, actions] = listed
        gains = probabilities(logits)[rows, actions] * returns
        return logits, np.bincount(rows, gains, len(masks)).astype(np.float32)

    def observe(self, positions: Positions) -> tuple[Observations, Floats]:
        """Each position's observation, and the score that it has already."""
        observations = self.setup.new_observations(len(positions))
        scores = np.empty(len(positions), np.float32)
        observe_positions(self.setup.settings, positions, observations)
        score_positions(self.setup.settings, positions, scores)
        return observations, scores


class ObservationNetwork(Network):
    """Gives a logit for every action, and a value, from a state's observation."""

    reads_afterstates = False
    # The critic may share no layer with the actor, which needs more exploring.
    tuned = {  # noqa: RUF012
        "gamma": 0.995,
        "gae_lambda": 0.8,
        "value_weight": 0.5,
        "learning_rate": 1e-3,
        "entropy": 0.01,
    }

    @abstractmethod
    def read(self, observations: Observations) -> tuple[Numbers, Numbers]:
        """Logits of shape (n, actions), and values of shape (n,)."""

    def forward(self, states: States, masks: Masks) -> Judgement:
        logits, values = self.read(states.observe(self.observation))
        rows, actions = np.divmod(np.flatnonzero(masks), masks.shape[1])  # Quicker than nonzero.
        return Judgement(rows, actions, logits[rows, actions], values[rows])

    def value(self, positions: Positions) -> Floats:
        observations, scores = self.observe(positions)
        return np.asarray(scores + self.read(observations)[1])


def probabilities(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
