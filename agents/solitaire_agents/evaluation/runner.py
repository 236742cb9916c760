"""Playing deals to their end, under the env's own mask and limits."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from solitaire_agents.evaluation.protocol import rng_for
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import RandomAgent
from solitaire_agents.players.own import AgentError, fit_to_save
from solitaire_agents.players.turns import AnswerError, initial_states, take_turn
from solitaire_agents.workers.progress import cpu_seconds
from solitaire_envs import ENDS, Rules
from solitaire_envs.engine.episode import ILLEGAL, PLAYING
from solitaire_envs.errors import InputError
from solitaire_envs.game.game import dealt_games
from solitaire_envs.game.states import episodes_of, step_unchecked
from solitaire_envs.text.saved_games import Fields, rules_fields

_SECONDS_DIGITS = 6
_DEALS_TO_FIND_A_MOVE = range(1, 9)


@dataclass
class _Game:
    deal: int
    rng: np.random.Generator
    moves: list[str] = field(default_factory=list)
    replies: list[Sequence[str]] = field(default_factory=list)
    end: str = ""
    cards_up: int = 0
    seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class GameRunner:
    """Plays one agent. Called with deals, it yields a line of games.jsonl for each."""

    agent: Agent
    rules: Rules
    seed: int

    def __str__(self) -> str:
        return f"agent {self.agent.name}"

    def __call__(self, deals: Sequence[int]) -> Iterator[Fields]:
        for batch in [deals] if self.agent.plays_batches else ([deal] for deal in deals):
            games = [_Game(deal, rng_for("agent", self.seed, deal)) for deal in batch]
            finished: Iterable[_Game] = self._play(games)
            # Yield in deal order, but yield a text agent's costly game as soon as it ends.
            if not self.agent.is_text_agent:
                list(finished)
                finished = games
            yield from map(self._line, finished)

    def _line(self, game: _Game) -> Fields:
        played = {
            "agent": self.agent.name,
            "deal": game.deal,
            "won": game.end == "won",
            "end": game.end,
        }
        numbers = {"cards_up": game.cards_up, "seconds": round(game.seconds, _SECONDS_DIGITS)}
        said = {"replies": fit_to_save(game.replies)} if game.replies else {}
        # The moves come last: the reader knows a torn line by how it ends.
        return rules_fields(self.rules) | played | numbers | said | {"moves": game.moves}

    def warm_up(self) -> None:
        """Compile all that playing will need, so that no bar or clock runs meanwhile."""
        list(GameRunner(RandomAgent(self.agent.profile), self.rules, 0)([1]))
        states = initial_states(self.agent, dealt_games(self.rules, _DEALS_TO_FIND_A_MOVE))
        if len(unfinished := states[states.ends == ""]):
            self.agent.warm_up(unfinished[:1])

    def _play(self, games: Sequence[_Game]) -> Iterator[_Game]:
        """Play in lock-step, and yield each game as it ends. Unfinished games split CPU time."""
        started, seconds_each, live = cpu_seconds(), 0.0, list(games)
        states = initial_states(self.agent, dealt_games(self.rules, [game.deal for game in games]))
        stock_rng = rng_for("stock", self.seed, games[0].deal)
        ends = episodes_of(states)["end"]
        with self._naming_failures(live):
            self.agent.reset()
            while True:
                if ends.any():
                    seconds_each += (cpu_seconds() - started) / len(live)
                    cards_up = self.rules.cards - episodes_of(states)["position"]["cards_left"]
                    for row in ends.nonzero()[0].tolist():
                        game = live[row]
                        game.end, game.cards_up = ENDS[ends[row]], int(cards_up[row])
                        game.seconds = seconds_each
                        yield game
                    started = cpu_seconds()
                    live[:] = itertools.compress(live, ends == PLAYING)
                    states = states[ends == PLAYING]
                if not live:
                    return
                actions, texts = take_turn(
                    self.agent, states, stock_rng, [game.rng for game in live]
                )
                for game, replies in zip(live, self.agent.replies, strict=False):
                    game.replies.append(replies)
                states = step_unchecked(states, actions)
                ends = episodes_of(states)["end"].copy()
                for row, (game, text) in enumerate(zip(live, texts, strict=True)):
                    if text is None:
                        ends[row] = ILLEGAL
                    else:
                        game.moves.append(text)

    @contextlib.contextmanager
    def _naming_failures(self, live: Sequence[_Game]) -> Iterator[None]:
        try:
            yield
        except AgentError as error:
            listed = ", ".join(str(game.deal) for game in live)
            where = f"deal {listed}" if len(live) == 1 else f"the batch of deals {listed}"
            cause = error.__cause__
            raise AgentError(f"{self} failed on {where}: {cause!r}") from cause
        except AnswerError as error:
            raise InputError(f"{self}, on deal {live[error.row].deal}: {error}") from None
        except InputError as error:
            raise type(error)(f"{self}: {error}") from None
