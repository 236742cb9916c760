"""Playing deals to their end, under the env's own mask and limits."""

import contextlib
import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from solitaire_agents.evaluation.protocol import LIMITS, random_stream
from solitaire_agents.jobs.clock import cpu_seconds
from solitaire_agents.jobs.journal import Line
from solitaire_agents.jobs.saved import rules_fields
from solitaire_agents.players.own import AgentError
from solitaire_agents.players.player import Entrant, Player
from solitaire_agents.players.turn import Turn
from solitaire_envs import Move, Rules
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.engine.moves import find_action
from solitaire_envs.errors import InputError

_SECONDS_DIGITS = 6


class Playing:
    """The work of one agent: called with deals, it yields a line of games.jsonl for each."""

    def __init__(self, entrant: Entrant, rules: Rules, seed: int) -> None:
        self._entrant = entrant
        self._rules = rules
        self._seed = seed
        self._spare_envs: list[_Env] = []

    def __str__(self) -> str:
        return f"agent {self._entrant.name}"

    @functools.cached_property
    def _player(self) -> Player:
        return self._entrant.build()

    def __call__(self, deals: Sequence[int]) -> Iterator[Line]:
        if self._player.plays_batches:
            return self._play_together(deals)
        return map(self._play, deals)

    def _play(self, deal: int) -> Line:
        agents_rng = random_stream("agent", self._seed, deal)
        shuffling = random_stream("stock", self._seed, deal)
        started = cpu_seconds()
        env = self._begin(deal)
        self._ask([env], self._player.reset)
        while not env.end:
            turn = Turn(env.observation, env.mask, env.game.determinize(shuffling), agents_rng)
            self._answer(env, self._ask([env], self._player.choose, turn))
        return self._finish(env, cpu_seconds() - started)

    def _play_together(self, deals: Sequence[int]) -> Iterator[Line]:
        started = cpu_seconds()
        envs = [self._begin(deal) for deal in deals]
        self._ask(envs, self._player.reset)
        live = envs
        while live := [env for env in live if not env.end]:
            observations = np.array([env.observation for env in live])
            masks = np.array([env.mask for env in live])
            answer = self._ask(live, self._player.agent.act_batch, observations, masks)
            for env, choice in zip(live, self._one_each(answer, len(live)), strict=True):
                self._answer(env, choice)
        seconds_each = (cpu_seconds() - started) / len(envs)
        return (self._finish(env, seconds_each) for env in envs)

    def _begin(self, deal: int) -> "_Env":
        if not self._spare_envs:
            observation = self._player.observation
            self._spare_envs.append(_Env(self._rules, observation=observation, **LIMITS))
        env = self._spare_envs.pop()
        env.begin(deal)
        return env

    def _finish(self, env: "_Env", seconds: float) -> Line:
        self._spare_envs.append(env)
        return rules_fields(self._rules) | {
            "agent": self._entrant.name,
            "deal": env.deal,
            "won": env.end == "won",
            "end": env.end,
            "cards_up": env.game.cards_up,
            "seconds": round(seconds, _SECONDS_DIGITS),
            "moves": env.moves,
        }

    def _ask(self, envs: Sequence["_Env"], method: Any, *arguments: object) -> Any:
        try:
            return method(*arguments)
        except Exception as error:
            deals = ", ".join(str(env.deal) for env in envs)
            where = f"deal {deals}" if len(envs) == 1 else f"the batch of deals {deals}"
            raise AgentError(f"{self} failed on {where}: {error!r}") from error

    def _one_each(self, answer: Any, games: int) -> Sequence[object]:
        choices = answer.tolist() if hasattr(answer, "tolist") else answer
        if not isinstance(choices, list | tuple) or len(choices) != games:
            raise InputError(f"act_batch of {self} must return one action for each of {games} rows")
        return choices

    def _answer(self, env: "_Env", choice: object) -> None:
        try:
            env.play(choice)
        except InputError as error:
            raise InputError(f"{self}, on deal {env.deal}: {error}") from None


class _Env(SolitaireEnv):
    """The single env, keeping what it last showed and the moves that were played."""

    def begin(self, deal: int) -> None:
        self.deal = deal
        self.moves: list[str] = []
        self._show(*self.reset(options={"deal": deal}))

    def play(self, choice: Any) -> None:
        # `Game.action_to_move` would list the moves again, which costs more than the step.
        allowed = self._episodes[0]["allowed"]
        action = self._action(choice)
        index = -1 if action is None else find_action(allowed, action)
        if action is None or index < 0:
            self.end = "illegal"
            return
        self.moves.append(_notation(*allowed["moves"][index].item()[1:]))
        observation, _, _, _, info = self.step(action)
        self._show(observation, info)

    def _action(self, choice: Any) -> int | None:
        """The action that an agent's answer stands for, or None for a move against the rules."""
        if isinstance(choice, str | Move):
            move = Move.from_text(choice) if isinstance(choice, str) else choice
            with contextlib.suppress(InputError):
                return self.game.move_to_action(move)
            return None
        actions = self._setup.actions
        try:
            action = operator.index(choice)
        except TypeError:
            action = -1
        if isinstance(choice, bool) or not 0 <= action < actions:
            raise InputError(
                f"{choice!r} is not an action from 0 to {actions - 1}, a Move or a move's text"
            )
        return action

    def _show(self, observation: Any, info: dict[str, Any]) -> None:
        self.observation = observation
        self.mask = info["action_mask"].view(np.bool_)
        self.end = info["end"]


@functools.cache
def _notation(source: int, target: int, count: int) -> str:
    return str(Move(source, target, count))
