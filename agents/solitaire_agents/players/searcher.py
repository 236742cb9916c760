"""The `search` agent."""

from collections import deque

from solitaire_agents.networks.network import Network
from solitaire_agents.players.baselines import heuristic_agent
from solitaire_agents.players.turn import Turn
from solitaire_agents.search.best_first import Guide
from solitaire_agents.search.planning import default_budget, plan
from solitaire_agents.search.solver import MAX_POSITIONS
from solitaire_envs import Game, Rules
from solitaire_envs.errors import check_whole
from solitaire_envs.game.game import position_of

_COST_OF_WORTH = -5000.0  # Puts a network's worth on the scale of the hand-made costs.


class SearchAgent:
    """Plans fairly up to the next hidden card, or to a win once none is left.

    `positions` is the budget of each plan. A `network` guides it by its learned value.
    """

    def __init__(
        self, rules: Rules, positions: int | None = None, network: Network | None = None
    ) -> None:
        self.positions = (
            default_budget(rules, network is not None) if positions is None else positions
        )
        check_whole("a search's budget", self.positions, 1, MAX_POSITIONS)
        self._guide: Guide | None = None
        if network is not None:
            self._guide = lambda positions: _COST_OF_WORTH * network.worth(positions)
        self.reset()

    def reset(self) -> None:
        self._actions: deque[tuple[bytes, int]] = deque()
        self._has_given_up = False

    def act(self, turn: Turn) -> int:
        if not self._has_given_up and not self._is_on_plan(turn):
            self._make_plan(turn.game)
        if self._is_on_plan(turn):
            return self._actions.popleft()[1]
        return heuristic_agent(turn)

    def _is_on_plan(self, turn: Turn) -> bool:
        if not self._actions:
            return False
        expected, action = self._actions[0]
        return expected == _in_view(turn.game) and bool(turn.mask[action])

    def _make_plan(self, game: Game) -> None:
        self._actions.clear()
        game = game.copy()
        moves = plan(game, self.positions, self._guide)
        self._has_given_up = not moves
        for move in moves:
            self._actions.append((_in_view(game), game.move_to_action(move)))
            game.play(move)


def _in_view(game: Game) -> bytes:
    return position_of(game)["cells"].tobytes()
