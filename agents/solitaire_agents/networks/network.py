"""What every network can do, whatever its layers and whoever wrote it. It needs no torch."""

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
Array: TypeAlias = Any  # A torch tensor while a network trains, and `Floats` while it plays.
Fingerprint: TypeAlias = dict[str, list[float]]

# The positions of a fingerprint are part of the run folder's format.
_FINGERPRINT_DEALS, _FINGERPRINT_MOVES = (1, 2, 3, 4), (0, 7, 20)
_FINGERPRINT_DIGITS = 7
_ROUNDING = 1e-3


class NotANumberError(InputError):
    def __init__(self, message: str = "the network's outputs have turned NaN or infinite") -> None:
        super().__init__(message)


class ScoredMoves(NamedTuple):
    """A network's outputs on a batch of states: flat lists, with an entry for each move."""

    rows: Rows
    """The state in the batch that the move is from."""
    actions: Actions
    logits: Array
    returns: Array
    """The predicted Q(s, a), or V(s) if the network reads no afterstates."""


class Network(ABC):
    setup: Setup
    """The rules, the observation that it reads, and the reward that its returns are in."""

    @property
    def rounding(self) -> float:
        """How far its outputs may differ on another CPU, as a share of the largest."""
        return _ROUNDING

    @abstractmethod
    def score_moves(self, states: States) -> ScoredMoves:
        """Score the allowed moves that it considers. A state that has ended has none."""

    @abstractmethod
    def value(self, positions: Positions) -> Floats:
        """For each afterstate, the episode's expected total reward: so far, and to come."""

    def inference_mode(self) -> contextlib.AbstractContextManager[None]:
        """Within this, NumPy can read its outputs, and they do not depend on the machine's load."""
        return contextlib.nullcontext()

    def deterministic(self) -> contextlib.AbstractContextManager[None]:
        """Within this, its outputs depend on nothing but its inputs and its weights."""
        return contextlib.nullcontext()

    def logits_and_values(self, states: States) -> tuple[Floats, Floats]:
        """Each action's logit, which is -inf if it would not be played, and each state's value."""
        logits, (rows, actions, _, returns) = self._logits(states)
        weighted = probabilities(logits)[rows, actions] * np.asarray(returns)
        return logits, np.bincount(rows, weighted, len(states)).astype(np.float32)

    def logits(self, states: States) -> Floats:
        return self._logits(states)[0]

    def _logits(self, states: States) -> tuple[Floats, ScoredMoves]:
        with self.inference_mode():
            moves = self.score_moves(states)
        if not np.isfinite(move_logits := np.asarray(moves.logits)).all():
            raise NotANumberError
        logits = np.full((len(states), self.setup.actions), -np.inf, np.float32)
        logits[moves.rows, moves.actions] = move_logits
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
        with self.deterministic():
            for state in _fingerprint_states(self.setup):
                moves = self.score_moves(state)
                logits += moves.logits.tolist()
                returns += moves.returns.tolist()
        if not np.isfinite([logits, returns]).all():
            raise NotANumberError
        return {"logits": list(map(_rounded, logits)), "returns": list(map(_rounded, returns))}


def live_masks(states: States) -> Masks:
    """The states' masks, but all false for a game that has ended, where the env shows ones."""
    return np.asarray(states.masks() & (episodes_of(states)["end"] == PLAYING)[:, None])


def moves_in_mask(logits: Array, values: Array, masks: Masks) -> ScoredMoves:
    """List the allowed moves, given a logit for every action and a value for every state."""
    indices = np.flatnonzero(masks)  # Quicker than nonzero, and than indexing by row and action.
    rows, actions = np.divmod(indices, masks.shape[1])
    return ScoredMoves(rows, actions, logits.reshape(-1)[indices], values[rows])


def probabilities(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def fingerprints_match(first: Fingerprint, second: Fingerprint, rounding: float) -> bool:
    """Whether they agree to within `rounding`, as a share of the largest output of each kind."""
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
    """Some fixed states, each a batch of one, so that no output depends on how a batch splits."""
    games = [Game(setup.rules, deal) for deal in _FINGERPRINT_DEALS]
    states, chosen = States.from_games(games, reward=setup.reward), []
    for made in range(max(_FINGERPRINT_MOVES) + 1):
        states = states[states.ends == ""]
        if made in _FINGERPRINT_MOVES:
            chosen += [states[row] for row in range(len(states))]
        allowed = [mask.nonzero()[0] for mask in states.masks()]
        states, _ = states.step([actions[made % len(actions)] for actions in allowed])
    return chosen
