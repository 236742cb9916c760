"""An env that gives a prompt and takes a reply."""

import string
from typing import Any, SupportsFloat

import gymnasium as gym

from solitaire_envs.adapters.dialogue import RETRIES, Dialogue
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.engine.episode import ENDS, ILLEGAL
from solitaire_envs.errors import InputError, as_whole
from solitaire_envs.text.prompt_space import PromptSpace

_MAX_RETRIES = 1000
_LONGEST_PROMPT = 10_000  # Every card and every action together take under half of this.
_LONGEST_SAMPLE = 100_000  # The action space needs a bound. `step` takes any text.


class TextWrapper(gym.Wrapper[str, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Text in and text out. docs/language_models.md has the contract.

    A refused reply changes nothing. One more than `retries` in a row end the game as "illegal".
    """

    def __init__(self, env: gym.Env[Any, Any], retries: int = RETRIES) -> None:
        inner = getattr(env, "unwrapped", env)
        if not isinstance(inner, SolitaireEnv):
            raise InputError(f"TextWrapper takes one solitaire env, not {type(inner).__name__}")
        self._retries = as_whole("retries", retries, 0, _MAX_RETRIES)
        gym.utils.RecordConstructorArgs.__init__(self, retries=self._retries)
        gym.Wrapper.__init__(self, env)
        self.observation_space = PromptSpace(_LONGEST_PROMPT, charset=string.printable)
        self.action_space = gym.spaces.Text(_LONGEST_SAMPLE, min_length=0, charset=string.printable)
        self._inner = inner
        self._info: dict[str, Any] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        self._begin_turn(info)
        return self._prompt(), self._shown_info(refused=False)

    def step(self, action: str) -> tuple[str, SupportsFloat, bool, bool, dict[str, Any]]:
        if not self._info:
            raise gym.error.ResetNeeded("call reset() before step()")
        if not isinstance(action, str):
            raise InputError(f"a reply is text, not {type(action).__name__}")
        if self._info["end"]:
            return self._prompt(), 0.0, True, False, self._shown_info(refused=False)
        chosen = self._dialogue.judge(action)
        if chosen is not None:
            _, reward, terminated, truncated, info = self.env.step(chosen)
            self._begin_turn(info)
            return self._prompt(), reward, terminated, truncated, self._shown_info(refused=False)
        if not self._dialogue.tries_left:
            # Ended here, since the env may be set to ignore a forbidden action, or to raise.
            self._info["end"] = "illegal" if isinstance(self._info["end"], str) else ILLEGAL
            self._info["action_mask"][:] = 1
        return self._prompt(), 0.0, bool(self._info["end"]), False, self._shown_info(refused=True)

    def _begin_turn(self, info: dict[str, Any]) -> None:
        self._dialogue = Dialogue(self._inner.states, self._retries)
        self._info = info

    def _prompt(self) -> str:
        end = self._info["end"]
        return self._dialogue.prompt(end if isinstance(end, str) else ENDS[end])

    def _shown_info(self, *, refused: bool) -> dict[str, Any]:
        return self._info | {"action_mask": self._info["action_mask"].copy(), "refused": refused}
