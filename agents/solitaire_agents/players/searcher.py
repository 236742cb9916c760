"""The `search` agent."""

from collections import deque

from solitaire_agents.players.baselines import heuristic_agent
from solitaire_agents.players.turn import Turn
from solitaire_agents.search.planning import Planner
from solitaire_envs import Game
from solitaire_envs.game.game import position_of


class SearchAgent:
    """Plans fairly up to the next hidden card, or to a win once none is left."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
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
        moves = self._planner.plan(game)
        self._has_given_up = not moves
        for move in moves:
            self._actions.append((_in_view(game), game.move_to_action(move)))
            game.play(move)


def _in_view(game: Game) -> bytes:
    return position_of(game)["cells"].tobytes()
