"""What every network can do, whatever its design and whoever wrote it. It needs no torch."""

import contextlib
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs import Game, States
from solitaire_envs.engine.episode import PLAYING
from solitaire_envs.engine.positions import observe_positions, score_positions
from solitaire_envs.engine.records import Actions, Masks, Observations, Positions, Rows
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup
from solitaire_envs.game.states import episodes_of

Floats: TypeAlias = NDArray[np.float32]
Numbers: TypeAlias = Any  # A torch tensor while a network trains, and `Floats` while it plays.
Fingerprint: TypeAlias = dict[str, list[float]]

# The positions of a fingerprint are part of the run folder's format.
_FINGERPRINT_DEALS, _FINGERPRINT_MOVES = (1, 2, 3, 4), (0, 7, 20)
_FINGERPRINT_DIGITS = 7


class NotANumberError(InputError):
    def __init__(self, message: str = "the network's outputs have turned NaN or infinite") -> None:
        super().__init__(message)


class Judgement(NamedTuple):
    """A network's view of some states. It lists the moves that it would consider, by row."""

    rows: Rows
    actions: Actions
    logits: Numbers
    returns: Numbers
    """The reward expected from the move, or from its state if the network reads no afterstates."""


class Network(ABC):
    setup: Setup
    """The rules, the observation that it reads, and the reward that its returns are in."""
    rounding = 1e-3
    """How far its outputs may differ on another CPU, as a share of the largest."""

    @abstractmethod
    def judge(self, states: States) -> Judgement:
        """Of the moves that the states allow. A row that has ended has no entry."""

    @abstractmethod
    def value(self, positions: Positions) -> Floats:
        """The score that each afterstate is expected to reach, if the stock acts next."""

    def playing(self) -> contextlib.AbstractContextManager[None]:
        """Within this, NumPy can read its outputs, and they do not depend on the machine's load."""
        return contextlib.nullcontext()

    def probing(self) -> contextlib.AbstractContextManager[None]:
        """Within this, its outputs depend on nothing but its inputs and its weights."""
        return contextlib.nullcontext()

    def logits_and_values(self, states: States) -> tuple[Floats, Floats]:
        """Each action's logit, which is -inf if it would not be played, and each state's value."""
        logits, (rows, actions, _, returns) = self._logits(states)
        gains = probabilities(logits)[rows, actions] * np.asarray(returns)
        return logits, np.bincount(rows, gains, len(states)).astype(np.float32)

    def logits(self, states: States) -> Floats:
        return self._logits(states)[0]

    def _logits(self, states: States) -> tuple[Floats, Judgement]:
        with self.playing():
            moves = self.judge(states)
        if not np.isfinite(listed := np.asarray(moves.logits)).all():
            raise NotANumberError
        logits = np.full((len(states), self.setup.actions), -np.inf, np.float32)
        logits[moves.rows, moves.actions] = listed
        return logits, moves

    def observe(self, positions: Positions) -> tuple[Observations, Floats]:
        """Each position's observation, and the score that it has already."""
        observations = self.setup.new_observations(len(positions))
        scores = np.empty(len(positions), np.float32)
        observe_positions(self.setup.settings, positions, observations)
        score_positions(self.setup.settings, positions, scores)
        return observations, scores

    def fingerprint(self) -> Fingerprint:
        """Its outputs on a few positions, which are stored with its weights.

        Weights hold neither a module's code nor its plain attributes. This changes with those.
        """
        logits, returns = [], []
        with self.probing():
            for state in _fingerprint_states(self.setup):
                moves = self.judge(state)
                logits += moves.logits.tolist()
                returns += moves.returns.tolist()
        if not np.isfinite([logits, returns]).all():
            raise NotANumberError
        return {"logits": list(map(_rounded, logits)), "returns": list(map(_rounded, returns))}


def live_masks(states: States) -> Masks:
    """The env shows a mask of ones once a game has ended. Here that is all false."""
    return np.asarray(states.masks() & (episodes_of(states)["end"] == PLAYING)[:, None])


def listed_by_mask(logits: Numbers, values: Numbers, masks: Masks) -> Judgement:
    """From a logit for every action, and a value for every state."""
    places = np.flatnonzero(masks)  # Quicker than nonzero, and than indexing by row and action.
    rows, actions = np.divmod(places, masks.shape[1])
    return Judgement(rows, actions, logits.reshape(-1)[places], values[rows])


def probabilities(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def is_same(first: Fingerprint, second: Fingerprint, rounding: float) -> bool:
    """`rounding` is how far they may differ, as a share of the largest output of each kind."""
    for name, outputs in first.items():
        if len(outputs) != len(second[name]):
            return False
        tolerance = rounding * np.abs(outputs).max(initial=rounding)
        if not np.allclose(outputs, second[name], rtol=0, atol=tolerance):
            return False
    return True


def _rounded(output: float) -> float:
    return float(f"{output:.{_FINGERPRINT_DIGITS}g}")


def _fingerprint_states(setup: Setup) -> list[States]:
    """Each is a batch of one, so that no output depends on how a batch is split."""
    games = [Game(setup.rules, deal) for deal in _FINGERPRINT_DEALS]
    states, chosen = States.from_games(games, reward=setup.reward), []
    for made in range(max(_FINGERPRINT_MOVES) + 1):
        states = states[states.ends == ""]
        if made in _FINGERPRINT_MOVES:
            chosen += [states[row] for row in range(len(states))]
        allowed = [mask.nonzero()[0] for mask in states.masks()]
        states, _ = states.step([actions[made % len(actions)] for actions in allowed])
    return chosen
