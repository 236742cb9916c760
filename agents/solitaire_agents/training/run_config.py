"""All that one run needs, with classes imported and files read, so it can be sent to a worker."""

import contextlib
import functools
import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback

from solitaire_agents.networks.naming import find_named, short_name
from solitaire_agents.networks.spec import NetworkSpec, find_network_spec
from solitaire_agents.sb3.settings import PPO_SETTINGS
from solitaire_agents.storage.provenance import stated_facts
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.resolving import as_keywords
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup
from solitaire_envs.text.deals import list_deals

LEARNERS = {"ppo": "solitaire_agents.learners.ppo:PPO"}
_NOT_STORED = ("out", "resume", "seeds", "workers", "cluster")
_METHODS = ("advance", "state_dict", "load_state_dict")


@dataclass(frozen=True)
class RunConfig:
    options: TrainOptions
    """As `resolve` gives them."""
    rules: Rules
    spec: NetworkSpec
    learner_class: Any
    deals: list[int] | None
    check_deals: Mapping[str, list[int]]
    make_callbacks: Callable[[], list[BaseCallback]] | None = None

    @property
    def learner_name(self) -> str:
        return short_name(str(self.options.learner))

    @property
    def learner_keywords(self) -> dict[str, Any]:
        """A copy of the learner's options, whether they have flags of their own or not."""
        stored = self.stored_options
        flags = {name: stored[name] for name in PPO_SETTINGS if name in stored}
        return flags | dict(stored["learner_options"])

    @property
    def stored_options(self) -> dict[str, Any]:
        """The options that a run folder keeps, as JSON will give them back."""
        options = vars(self.options)
        left_out = [*_NOT_STORED, *(name for name in PPO_SETTINGS if options[name] is None)]
        kept = {name: value for name, value in options.items() if name not in left_out}
        return dict(json.loads(json.dumps(kept)))

    @property
    def env_setup(self) -> Setup:
        """The rules and options of the envs that the policy is made for."""
        return Setup(
            self.rules,
            observation=self.spec.env_observation,
            reward=self.options.reward,
            max_idle_moves=self.options.max_idle_moves,
        )


def run_config_of(options: TrainOptions, callback: Any = None) -> RunConfig:
    """Find the classes and read the deals that resolved options name."""
    rules = options.rules()
    config = RunConfig(
        options,
        rules,
        find_network_spec(options.policy, as_keywords("policy", options.policy_options), rules),
        find_named("learner", options.learner, LEARNERS),
        None if options.deals is None else list_deals(options.deals, rules),
        {str(deals): list_deals(deals, rules) for deals in options.check_deals},
        _callback_maker(options, callback),
    )
    _check_learner(config)
    return config


def _check_learner(config: RunConfig) -> None:
    learner, name = config.learner_class, config.options.learner
    missing = [method for method in _METHODS if not callable(getattr(learner, method, None))]
    if missing or not isinstance(learner, type):
        raise InputError(
            f"the learner {name} must be a class with {', '.join(_METHODS)}: "
            + (f"it lacks {' and '.join(missing)}" if missing else "it is not a class")
        )
    stated_facts(str(name), learner)
    signature = inspect.signature(learner)
    if config.make_callbacks and "callback" not in signature.parameters:
        raise InputError(f"the learner {name} takes no callback")
    try:
        signature.bind("policy", "envs", "rng", **config.learner_keywords)
    except TypeError as error:
        raise InputError(
            f"the learner {name} is made with (policy, envs, rng) and its options: {error}"
        ) from None


def _callback_maker(
    options: TrainOptions, callback: Any
) -> Callable[[], list[BaseCallback]] | None:
    """A function that gives the user's callbacks. A named one is made where the run trains."""
    if callback is None and options.callback is None:
        return None
    if options.processes != 1:
        raise InputError("a callback follows one process: drop --processes")
    if callback is None:
        maker = find_named("callback", options.callback or "", {})
        with contextlib.suppress(TypeError, ValueError):
            inspect.signature(maker).bind(seed=0)
            return functools.partial(_made_for_seed, maker, options.seed)
        raise InputError(f"the callback {options.callback} must be a class or function of `seed`")
    if options.callback is not None:
        raise InputError("give a callback as an object or by its name, not both")
    if options.workers > 1 or options.cluster is not None:
        raise InputError("a callback object runs in this process: name one with --callback")
    return _as_callbacks(callback).copy


def _made_for_seed(maker: Callable[..., Any], seed: int) -> list[BaseCallback]:
    return _as_callbacks(maker(seed=seed))


def _as_callbacks(callback: Any) -> list[BaseCallback]:
    """A list of callbacks, from anything that Stable-Baselines3's `learn` takes."""
    listed = callback if isinstance(callback, list) else [callback]
    if callable(callback) and not isinstance(callback, BaseCallback):
        return [ConvertCallback(callback)]
    if not all(isinstance(item, BaseCallback) for item in listed):
        raise InputError(
            f"callback must be a Stable-Baselines3 callback or a list of them, not {callback!r}"
        )
    return listed
