"""The rules of play, for Python to call on arrays of positions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import SettingsArray
from solitaire_envs.engine.moves import let_stock_act, list_legal, next_from_stock, play
from solitaire_envs.engine.observations import write_observation
from solitaire_envs.engine.records import MOVE_LIST, Observations, Positions, RulesArray
from solitaire_envs.engine.rewards import score


def legal_moves(rules: RulesArray, positions: Positions) -> list[tuple[int, int, int, int]]:
    """The action, source, target and count of each legal move in the first position."""
    lists = np.empty(1, MOVE_LIST)
    length = _list_first(rules, positions, lists)
    return list(lists["moves"][0, :length].tolist())


@kernel
def _list_first(rules: RulesArray, positions: Positions, lists: NDArray[Any]) -> int:
    list_legal(rules[0], positions[0], True, lists[0])
    return int(lists[0].length)


@kernel
def play_first(
    rules: RulesArray, positions: Positions, source: int, target: int, count: int
) -> None:
    play(rules[0], positions[0], source, target, count)


@kernel
def ask_each_stock(rules: RulesArray, positions: Positions) -> None:
    """Let the stock act on each position: it fills the space if there is one, or else deals."""
    for row in range(len(positions)):
        let_stock_act(rules[0], positions[row], True)


def stock_acts(rules: RulesArray, positions: Positions) -> NDArray[np.int8]:
    """What each stock would do if it were asked to act."""
    acts = np.empty(len(positions), np.int8)
    _find_acts(rules, positions, acts)
    return acts


@kernel
def _find_acts(rules: RulesArray, positions: Positions, acts: NDArray[np.int8]) -> None:
    for row in range(len(positions)):
        acts[row] = next_from_stock(rules[0], positions[row], True)


@kernel
def observe_positions(settings: SettingsArray, positions: Positions, out: Observations) -> None:
    """As an episode that began at each would show it."""
    for row in range(len(positions)):
        write_observation(settings[0], positions[row], 0, out[row])


@kernel
def score_positions(
    settings: SettingsArray, positions: Positions, out: NDArray[np.float32]
) -> None:
    for row in range(len(positions)):
        out[row] = score(settings[0].rules, positions[row], settings[0].reward)


def reshuffle_stocks(positions: Positions, rng: np.random.Generator) -> None:
    """Put each stock in a random order that owes nothing to the one that it had."""
    sizes, stocks = positions["stock_size"], positions["stock"]
    if len(positions) == 1:  # The same shuffle as below, in a fraction of the time.
        stock = stocks[0, : sizes[0]]
        stock.sort()
        rng.shuffle(stock)
        return
    for size in np.unique(sizes[sizes > 1]).tolist():
        rows = np.flatnonzero(sizes == size)
        # Sorted first, or else the same `rng` could undo the shuffle.
        in_order = np.sort(stocks[rows, :size], kind="stable")
        stocks[rows, :size] = rng.permuted(in_order, axis=1)
