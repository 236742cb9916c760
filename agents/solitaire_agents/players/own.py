"""A user's own agent, given as an object or as `module:name`."""

import contextlib
import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from solitaire_agents.networks.network import Floats
from solitaire_agents.players.agent import Agent, Choice, Turn
from solitaire_agents.players.replying import converse
from solitaire_agents.players.table import AnswerError
from solitaire_agents.storage.results import Profile
from solitaire_agents.workers.running import travels_as_code
from solitaire_envs import States
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, check_choice
from solitaire_envs.rules.importing import UserCodeError, import_named

_METHODS = ("act_states", "act_batch", "act", "reply")  # The first that an agent has is used.


class AgentError(UserCodeError):
    """An error inside an agent. Its cause is that error, with its traceback."""


def own_name(agent: object) -> str:
    return getattr(agent, "__name__", type(agent).__name__)


class OwnAgent(Agent):
    """A function of a turn, an object with one of `_METHODS`, or a class with no arguments."""

    def __init__(self, name: str, agent: Any, source: str | None = None) -> None:
        """`source` is the `module:name` that it was found by, if any."""
        if inspect.isclass(agent):
            with _users_code(f"agent {name} could not be made"):
                agent = agent()
        self._agent, self._source = agent, source
        self._method = next((it for it in _METHODS if hasattr(agent, it)), "__call__")
        if not hasattr(agent, self._method):
            raise InputError(
                f"{name} is not an agent: give a function of a turn, or an object with "
                "act(turn), act_batch(observations, masks), act_states(states, rng) "
                "or reply(messages)"
            )
        self.plays_batches = self._method in ("act_states", "act_batch")
        self.plays_in_words = self._method == "reply"
        if not self.plays_in_words:
            observation = getattr(agent, "observation", "features")
            self.observation = check_choice("observation", observation, OBSERVATIONS)
        reward = getattr(agent, "reward", None)
        self.reward = reward if isinstance(reward, str) and reward in REWARDS else Agent.reward
        facts = getattr(agent, "trained_with", {})
        if not isinstance(facts, Mapping):
            raise InputError(f"{name}.trained_with must be a dict, not {facts!r}")
        if self.plays_in_words or hasattr(agent, "observation"):
            facts = {"observation": "text" if self.plays_in_words else self.observation, **facts}
        super().__init__(
            Profile(name, trained_with=json.loads(json.dumps(dict(facts), default=_plain)))
        )

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A worker that can import the agent does so, which works even if it cannot be pickled."""
        if self._source is None or travels_as_code(self._source.partition(":")[0]):
            return super().__reduce_ex__(protocol)
        return imported_agent, (self.name, self._source)

    def reset(self) -> None:
        if hasattr(self._agent, "reset"):
            with _users_code():
                self._agent.reset()

    def rehearse(self, states: States) -> None:
        """The user's own code sees only real games."""
        states.observe(), states.masks(), states.game(0).legal_moves()

    def choose(self, states: States, rngs: Sequence[np.random.Generator]) -> Sequence[Choice]:
        if self.plays_in_words:
            choice, self.replies = converse(self._reply, states)
            return [choice]
        act = getattr(self._agent, self._method)
        if not self.plays_batches:
            turn = Turn(states.observe()[0], states.masks()[0], states.game(0), rngs[0], states)
            with _users_code():
                return [act(turn)]
        takes_states = self._method == "act_states"
        arguments = (states, rngs[0]) if takes_states else (states.observe(), states.masks())
        with _users_code():
            answer = act(*arguments)
        choices = answer.tolist() if hasattr(answer, "tolist") else answer
        if not isinstance(choices, list | tuple) or len(choices) != len(states):
            raise InputError(
                f"{self._method} must return one action for each of {len(states)} rows"
            )
        return choices

    def assess(self, states: States) -> tuple[Floats, float] | None:
        if not hasattr(self._agent, "assess"):
            return None
        mask = states.masks()[0]
        with _users_code():
            answer = self._agent.assess(states.observe()[0], mask)
        with contextlib.suppress(TypeError, ValueError):
            chances, value = answer
            chances, value = np.array([float(it) for it in chances], np.float32), float(value)
            if chances.shape == mask.shape and np.isfinite([*chances[mask], value]).all():
                return chances, value
        raise InputError(f"assess must return {len(mask)} probabilities and a value")

    def _reply(self, messages: list[dict[str, str]]) -> str:
        with _users_code():
            reply = self._agent.reply(messages)
        if not isinstance(reply, str):
            raise AnswerError(f"reply must return text, not {type(reply).__name__}")
        return reply


def imported_agent(name: str, source: str) -> OwnAgent:
    return OwnAgent(name, import_named("agent", source), source)


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)


@contextlib.contextmanager
def _users_code(failure: str = "the agent failed") -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise AgentError(f"{failure}: {error!r}") from error
