"""Asking an agent what it would play. It sees what it would see in an evaluation, and no more."""

from typing import Any

import numpy as np

from solitaire_agents.players.lookup import find_agent
from solitaire_agents.players.turn import Turn
from solitaire_agents.viewer.history import History
from solitaire_agents.viewer.replay import ENDINGS
from solitaire_envs import Game, Move, Rules
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.errors import InputError

Advice = dict[str, Any]


class Adviser:
    """An agent that follows the game on the page. It keeps its plan while its advice is taken."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._seats: dict[Rules, _Seat] = {}
        self._start = ""
        self._moves: list[str] = []
        self._advice: Advice = {}

    def advise(self, history: History) -> Advice:
        rules = history.start.rules
        if rules not in self._seats:
            self._seats[rules] = _Seat(self._name, rules)
        seat = self._seats[rules]
        start, moves = history.start.to_text(), [str(move) for move in history.moves]
        is_same_game = start == self._start
        if is_same_game and moves == self._moves:
            return self._advice
        self._start = ""  # If the agent fails, the next request begins afresh.
        if is_same_game and moves == [*self._moves, self._advice["move"]]:
            seat.follow(history.moves[-1])
        else:
            seat.sit_down(history)
        self._advice = seat.advise()
        self._start, self._moves = start, moves
        return self._advice


class _Seat:
    """A player with an env, which holds the recent positions and the idle count."""

    def __init__(self, name: str, rules: Rules) -> None:
        self._player = find_agent(name, rules).build()
        self._env = SolitaireEnv(rules, observation=self._player.observation)
        self._info: dict[str, Any] = {}

    def sit_down(self, history: History) -> None:
        self._player.reset()
        self._rng, self._shuffler = np.random.default_rng(0).spawn(2)
        self._start_at(history.start)
        for move in history.moves:
            self.follow(move)

    def follow(self, move: Move) -> None:
        game = self._env.game
        action = game.move_to_action(move)
        is_allowed = not self._info["end"] and self._info["action_mask"][action]
        if is_allowed and game.action_to_move(action) == move:
            self._observation, _, _, _, self._info = self._env.step(action)
        else:  # A person may repeat a position, or use any empty pile. The env cannot follow that.
            game.play(move)
            self._start_at(game)

    def advise(self) -> Advice:
        if end := self._info["end"]:
            return {"move": None, "end": ENDINGS[end]}
        game, mask = self._env.game, self._env.action_masks()
        unseen = game.determinize(self._shuffler)
        choice = self._player.choose(Turn(self._observation.copy(), mask.copy(), unseen, self._rng))
        action = game.move_to_action(choice) if isinstance(choice, Move | str) else choice
        move = game.action_to_move(np.asarray(action).item())
        if not mask[action]:
            raise InputError(f"the agent chose {move}, which its mask forbids")
        advice: Advice = {"move": str(move)}
        if hasattr(self._player.agent, "assess"):
            chances, value = self._player.agent.assess(self._observation, mask)
            allowed = sorted(np.flatnonzero(mask).tolist(), key=lambda action: -chances[action])
            advice["value"] = float(value)
            advice["chances"] = [(str(game.action_to_move(a)), float(chances[a])) for a in allowed]
        return advice

    def _start_at(self, game: Game) -> None:
        self._observation, self._info = self._env.reset(options={"game": game})
