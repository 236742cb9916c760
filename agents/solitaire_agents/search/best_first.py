"""One best-first search from a position, on a hand-made cost or a learned one."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from solitaire_agents.hand_made.costs import WeightsArray
from solitaire_agents.hand_made.relaxation import Relaxation
from solitaire_agents.hand_made.shortlist import NO_PILE, first_safe_pile
from solitaire_agents.networks.network import Floats
from solitaire_agents.search.growth import advance
from solitaire_agents.search.proof import is_closed
from solitaire_agents.search.tree import NO_NODE, load_positions, new_tree
from solitaire_envs import Game, Move
from solitaire_envs.engine.positions import play_first
from solitaire_envs.engine.records import POSITION, Positions, Rows
from solitaire_envs.game.game import position_of
from solitaire_envs.rules.moves import FOUNDATION

# Gives a learned cost to each engine position in an array.
LearnedCost: TypeAlias = Callable[[Positions], Floats]

_NODES_BETWEEN_CLOCK_CHECKS = 10_000
_RELAXED_STATES_FOR_A_NODE = 2_000


class Search:
    """With `stops_at_reveals` the search is fair: a position that empties a pile is kept as it
    stands before the refill, and no deal is tried. With a `relaxation`, it expands no position
    which that proves lost."""

    def __init__(
        self,
        game: Game,
        budget: int,
        weights: WeightsArray,
        learned_cost: LearnedCost | None = None,
        *,
        stops_at_reveals: bool = False,
        skips_idle_splits: bool = False,
        relaxation: Relaxation | None = None,
    ) -> None:
        self._game = game
        self._budget = budget
        self._weights = weights
        self._learned_cost = learned_cost
        self._tree = new_tree(game.rules, position_of(game), budget)
        self._state = self._tree.states[0]
        if relaxation is not None:
            self._tree = self._tree._replace(relaxation=relaxation)
            self._state["relaxation_budget"] = _RELAXED_STATES_FOR_A_NODE
        self._state["stops_at_reveals"] = stops_at_reveals
        self._state["skips_idle_splits"] = skips_idle_splits
        self._state["uses_learned_cost"] = learned_cost is not None
        # A learned value judges a reveal better alone. It is too flat to lead to a win by itself.
        self._state["uses_hand_made_cost"] = learned_cost is None or not stops_at_reveals

    @property
    def positions(self) -> int:
        return int(self._state["nodes"])

    @property
    def costs(self) -> Floats:
        """The cost of each node."""
        return self._tree.nodes["cost"][: self.positions]

    @property
    def has_won(self) -> bool:
        return bool(self._state["winner"] != NO_NODE)

    @property
    def is_exhausted(self) -> bool:
        return self.positions > 0 and not self.has_won and self._state["queued"] == 0

    def run(self, is_time_up: Callable[[], bool] = bool) -> None:
        """Search until a win, exhaustion, the budget, or the end of its time."""
        while not (self.has_won or self.is_exhausted or self.positions >= self._budget):
            if is_time_up():
                return
            self._grow(min(self._budget, self.positions + _NODES_BETWEEN_CLOCK_CHECKS))

    def proves_loss(self, is_time_up: Callable[[], bool]) -> bool:
        if not self.is_exhausted or self._state["has_skipped"]:
            return False
        for first in range(0, self.positions, _NODES_BETWEEN_CLOCK_CHECKS):
            end = min(first + _NODES_BETWEEN_CLOCK_CHECKS, self.positions)
            if is_time_up() or not is_closed(self._tree, first, end):
                return False
        return True

    def positions_at(self, nodes: Rows) -> Positions:
        positions = np.zeros(len(nodes), POSITION)
        load_positions(self._tree, nodes, positions)
        return positions

    def winning_line(self) -> list[Move]:
        return self.line_to(self._state["winner"])

    def line_to(self, node: int) -> list[Move]:
        nodes = self._tree.nodes
        chosen = []
        while nodes["parent"][node] != NO_NODE:
            _, source, target, count = nodes["move"][node].item()
            chosen.append(Move(source, target, count))
            node = nodes["parent"][node]
        chosen.reverse()
        return self._with_safe_moves(chosen)

    def _grow(self, node_limit: int) -> None:
        tree = self._tree
        while fresh := advance(tree, self._weights, node_limit):
            assert self._learned_cost is not None
            tree.learned_costs[:fresh] = self._learned_cost(tree.fresh[:fresh])

    def _with_safe_moves(self, chosen: list[Move]) -> list[Move]:
        """Put back the moves to foundations that the search made without a choice."""
        rules, positions = self._tree.rules, position_of(self._game)
        line: list[Move] = []
        while True:
            pile = first_safe_pile(rules, positions)
            if pile == NO_PILE and not chosen:
                return line
            move = chosen.pop(0) if pile == NO_PILE else Move(pile, FOUNDATION)
            play_first(rules, positions, move.source, move.target, move.count)
            line.append(move)
