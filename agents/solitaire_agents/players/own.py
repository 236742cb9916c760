"""A user's own agent, given as an object or as `module:name`."""

import contextlib
import copy
import inspect
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from solitaire_agents.networks.network import Floats
from solitaire_agents.players.agent import Agent, Choice, Turn
from solitaire_agents.players.turns import AnswerError
from solitaire_agents.storage.provenance import Facts, Identity, Profile, stated_facts
from solitaire_agents.workers.dispatch import travels_as_code
from solitaire_agents.workers.identity import identity_of
from solitaire_envs import Move, States
from solitaire_envs.adapters.dialogue import Dialogue
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, check_choice
from solitaire_envs.rules.importing import UserCodeError, import_named, users_code

METHODS = ("act_states", "act_batch", "act", "reply_batch", "reply")  # The first that it has.
MAX_REPLY_CHARACTERS = 10_000
MAX_REPLY_BYTES_A_GAME = 1_000_000  # As JSON. A saved line has room for these and for its moves.
_CUT = "..."
_FORFEIT = Move(0, 0)  # Never legal, so it loses as any forbidden move does.


class AgentError(UserCodeError):
    """An error inside an agent. Its cause is that error, with its traceback."""


def own_name(agent: object) -> str:
    return getattr(agent, "__name__", type(agent).__name__)


class OwnAgent(Agent):
    """A function of a turn, an object with one of `METHODS`, or a class with no arguments."""

    def __init__(self, name: str, agent: Any, source: str | None = None) -> None:
        """`source` is the `module:name` that it was found by, if any."""
        if inspect.isclass(agent):
            with _users_code(f"agent {name} could not be made"):
                agent = agent()
        self._agent, self._source = agent, source
        self._method = next((method for method in METHODS if hasattr(agent, method)), "__call__")
        if not hasattr(agent, self._method):
            raise InputError(
                f"{name} is not an agent: give a function of a turn, or an object with "
                "act(turn), act_batch(observations, masks), act_states(states, rng), "
                "reply(messages) or reply_batch(conversations)"
            )
        self.has_memory = hasattr(agent, "reset")
        self.plays_batches = self._method in ("act_states", "act_batch", "reply_batch")
        self.is_text_agent = self._method in ("reply", "reply_batch")
        if not self.is_text_agent:
            observation = getattr(agent, "observation", "features")
            self.observation = check_choice("observation", observation, OBSERVATIONS)
        if isinstance(reward := getattr(agent, "reward", None), str):  # It may be a method.
            self.reward = check_choice("reward", reward, REWARDS)
        observation = self.observation if hasattr(agent, "observation") else None
        facts = Facts(observation="text" if self.is_text_agent else observation)
        super().__init__(Profile(name, facts=facts, stated=stated_facts(name, agent)))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A worker that can import the agent does so, which works even if it cannot be pickled."""
        if self._source is None or travels_as_code(self._source.partition(":")[0]):
            return super().__reduce_ex__(protocol)
        return _imported_agent, (self.name, self._source)

    def snapshot(self) -> Identity:
        options = {"observation": self.observation, "reward": self.reward}
        return (
            identity_of("agent", self._agent)
            | options
            | identity_of("trained_with", self.profile.stated)
        )

    def for_another_game(self) -> Agent:
        try:
            return OwnAgent(self.name, copy.deepcopy(self._agent))
        except TypeError as error:
            raise InputError(
                f"{self.name} has reset(), so each game needs its own copy of it, and {error}: "
                "give it one game at a time, or a __deepcopy__"
            ) from None

    def reset(self) -> None:
        if self.has_memory:
            with _users_code():
                self._agent.reset()

    def warm_up(self, states: States) -> None:
        """Compile our own part alone: the user's code sees only real games."""
        states.observe(), states.masks(), states.game(0).legal_moves()

    def choose(self, states: States, rngs: Sequence[np.random.Generator]) -> Sequence[Choice]:
        if self.is_text_agent:
            return self._converse(states)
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
            probs, value = answer
            probs, value = np.array([float(prob) for prob in probs], np.float32), float(value)
            if probs.shape == mask.shape and np.isfinite([*probs[mask], value]).all():
                return probs, value
        raise InputError(f"assess must return {len(mask)} probabilities and a value")

    def _converse(self, states: States) -> list[Choice]:
        """Ask in every game at once, and again in those whose replies were refused."""
        asking = {row: Dialogue(states[row]) for row in range(len(states))}
        choices: list[Choice] = [_FORFEIT] * len(states)
        self.replies = replies = [list[str]() for _ in asking]
        rules = {"role": "system", "content": states.rules.describe()}
        while asking:
            prompts = (
                {"role": "user", "content": dialogue.prompt()} for dialogue in asking.values()
            )
            texts = self._ask([[dict(rules), prompt] for prompt in prompts])
            for (row, dialogue), text in zip(list(asking.items()), texts, strict=True):
                if not isinstance(text, str):
                    raise AnswerError(f"a reply must be text, not {type(text).__name__}", row)
                replies[row].append(_ending(text, MAX_REPLY_CHARACTERS))
                if (action := dialogue.judge(text)) is not None:
                    choices[row] = action
                if action is not None or not dialogue.tries_left:
                    del asking[row]
        return choices

    def _ask(self, conversations: list[list[dict[str, str]]]) -> Sequence[object]:
        count = len(conversations)
        with _users_code():
            if not self.plays_batches:
                return [self._agent.reply(messages) for messages in conversations]
            texts = self._agent.reply_batch(conversations)
        if not isinstance(texts, list | tuple) or len(texts) != count:
            raise InputError(
                f"reply_batch must return a list of {count} replies, one for each game"
            )
        return texts


def fit_to_save(turns: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """A game's replies, turn by turn. If they are too large, the longest are cut first."""
    length = MAX_REPLY_CHARACTERS
    while length and len(json.dumps(turns)) > MAX_REPLY_BYTES_A_GAME:
        length //= 2
        turns = [[_ending(reply, length) for reply in replies] for replies in turns]
    return turns


def _ending(reply: str, length: int) -> str:
    """At most `length` characters. The end is kept, since the move is there."""
    if len(reply) <= length:
        return reply
    return _CUT + reply[len(_CUT) - length :] if length > len(_CUT) else ""


def _imported_agent(name: str, source: str) -> OwnAgent:
    return OwnAgent(name, import_named("agent", source), source)


def _users_code(failure: str = "the agent failed") -> contextlib.AbstractContextManager[None]:
    return users_code(failure, AgentError)
