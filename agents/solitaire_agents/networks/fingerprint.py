"""A network's outputs on a few positions, which are stored with its weights.

Weights do not hold a module's code or its plain attributes. If those change, so do these outputs.
The positions are part of the run folder's format.
"""

from typing import TypeAlias

import numpy as np

from solitaire_agents.networks.network import Network, NotANumberError
from solitaire_envs import Game, States

Fingerprint: TypeAlias = dict[str, list[float]]

_DEALS = (1, 2, 3, 4)
_MOVES_MADE = (0, 7, 20)
_DIGITS = 7


def fingerprint(network: Network) -> Fingerprint:
    """The logit and the return of each move that the network considers."""
    logits, returns = [], []
    with network.probing():
        for state in _positions(network):
            judgement = network.forward(state, state.masks())
            logits += judgement.logits.tolist()
            returns += judgement.returns.tolist()
    if not np.isfinite([logits, returns]).all():
        raise NotANumberError("the network's outputs have turned NaN or infinite")
    outputs = {"logits": logits, "returns": returns}
    return {name: [float(f"{it:.{_DIGITS}g}") for it in outputs[name]] for name in outputs}


def is_same(first: Fingerprint, second: Fingerprint, rounding: float) -> bool:
    """`rounding` is how far they may differ, as a share of the largest output of each kind."""
    for name, outputs in first.items():
        if len(outputs) != len(second[name]):
            return False
        tolerance = rounding * np.abs(outputs).max(initial=rounding)
        if not np.allclose(outputs, second[name], rtol=0, atol=tolerance):
            return False
    return True


def _positions(network: Network) -> list[States]:
    """Each is a batch of one, so that no output depends on how a batch is split."""
    games = [Game(network.rules, deal) for deal in _DEALS]
    states = States.from_games(games, reward=network.setup.reward)
    positions = []
    for made in range(max(_MOVES_MADE) + 1):
        states = states[states.ends == ""]
        if made in _MOVES_MADE:
            positions += [states[row] for row in range(len(states))]
        allowed = [mask.nonzero()[0] for mask in states.masks()]
        states, _ = states.step([actions[made % len(actions)] for actions in allowed])
    return positions
