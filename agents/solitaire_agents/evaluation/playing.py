"""Playing deals to their end, under the env's own mask and limits."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from solitaire_agents.evaluation.protocol import random_stream
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import RandomAgent
from solitaire_agents.players.own import AgentError
from solitaire_agents.players.replying import fit_to_save
from solitaire_agents.players.table import AnswerError, seat, take_turn
from solitaire_agents.workers.progress import cpu_seconds
from solitaire_envs import ENDS, Rules
from solitaire_envs.engine.episode import ILLEGAL, PLAYING
from solitaire_envs.errors import InputError
from solitaire_envs.game.game import dealt_games
from solitaire_envs.game.states import episodes_of, step_unchecked
from solitaire_envs.text.saved_games import Fields, rules_fields

_Played: TypeAlias = tuple[str, int, list[str]]  # A game's end, cards up and moves.

_SECONDS_DIGITS = 6
_DEALS_TO_FIND_A_MOVE = range(1, 9)


@dataclass(frozen=True, eq=False)
class Playing:
    """The work of one agent: called with deals, it yields a line of games.jsonl for each."""

    agent: Agent
    rules: Rules
    seed: int

    def __str__(self) -> str:
        return f"agent {self.agent.name}"

    def __call__(self, deals: Sequence[int]) -> Iterator[Fields]:
        for batch in [deals] if self.agent.plays_batches else ([deal] for deal in deals):
            started = cpu_seconds()
            games, replies = self._play(batch)
            seconds = round((cpu_seconds() - started) / len(batch), _SECONDS_DIGITS)
            for deal, (end, cards_up, moves) in zip(batch, games, strict=True):
                played = {"agent": self.agent.name, "deal": deal, "won": end == "won", "end": end}
                figures = {"cards_up": cards_up, "seconds": seconds}
                said = {"replies": fit_to_save(replies)} if replies else {}
                # The moves come last: the reader knows a torn line by how it ends.
                yield rules_fields(self.rules) | played | figures | said | {"moves": moves}

    def rehearse(self) -> None:
        """Compile all that playing will need, so that no bar or clock runs meanwhile."""
        Playing(RandomAgent(self.agent.profile), self.rules, 0)._play([1])
        states = seat(self.agent, dealt_games(self.rules, _DEALS_TO_FIND_A_MOVE))
        if len(unfinished := states[states.ends == ""]):
            self.agent.rehearse(unfinished[:1])

    def _play(self, deals: Sequence[int]) -> tuple[list[_Played], list[Sequence[str]]]:
        """Play in lock-step. An agent that plays in words has one game, and replies each turn."""
        states = seat(self.agent, dealt_games(self.rules, deals))
        shuffler = random_stream("stock", self.seed, deals[0])
        rngs = [random_stream("agent", self.seed, deal) for deal in deals]
        moves: list[list[str]] = [[] for _ in deals]
        replies: list[Sequence[str]] = []
        results = {}
        live, ends = list(range(len(deals))), episodes_of(states)["end"]
        with self._naming_failures(deals, live):
            self.agent.reset()
            while True:
                if ends.any():
                    cards_up = self.rules.cards - episodes_of(states)["position"]["cards_left"]
                    for row in ends.nonzero()[0].tolist():
                        results[live[row]] = ENDS[ends[row]], int(cards_up[row]), moves[live[row]]
                    live[:] = itertools.compress(live, ends == PLAYING)
                    rngs = list(itertools.compress(rngs, ends == PLAYING))
                    states = states[ends == PLAYING]
                if not live:
                    return [results[game] for game in range(len(deals))], replies
                actions, texts = take_turn(self.agent, states, shuffler, rngs)
                if self.agent.plays_in_words:
                    replies.append(self.agent.replies)
                states = step_unchecked(states, actions)
                ends = episodes_of(states)["end"].copy()
                for row, (game, text) in enumerate(zip(live, texts, strict=True)):
                    if text is None:
                        ends[row] = ILLEGAL
                    else:
                        moves[game].append(text)

    @contextlib.contextmanager
    def _naming_failures(self, deals: Sequence[int], live: Sequence[int]) -> Iterator[None]:
        try:
            yield
        except AgentError as error:
            listed = ", ".join(str(deals[game]) for game in live)
            where = f"deal {listed}" if len(live) == 1 else f"the batch of deals {listed}"
            cause = error.__cause__
            raise AgentError(f"{self} failed on {where}: {cause!r}") from cause
        except AnswerError as error:
            raise InputError(f"{self}, on deal {deals[live[error.row]]}: {error}") from None
        except InputError as error:
            raise type(error)(f"{self}: {error}") from None
