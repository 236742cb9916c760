"""All that one run is told. Every name is found and every file read, so it can go anywhere."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback

from solitaire_agents.networks.design import Design
from solitaire_agents.networks.naming import find_named, short_name
from solitaire_agents.training.options import PPO_SETTINGS, TrainOptions
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.text.deals import list_deals

LEARNERS = {"ppo": "solitaire_agents.learners.ppo:PPO"}
_METHODS = ("advance", "state_dict", "load_state_dict")


@dataclass(frozen=True)
class Plan:
    options: TrainOptions
    """They are settled."""
    rules: Rules
    design: Design
    learner: Any
    deals: list[int] | None
    check_deals: Mapping[str, list[int]]
    callbacks: Callable[[], list[BaseCallback]] | None = None

    @property
    def learner_name(self) -> str:
        return short_name(str(self.options.learner))

    @property
    def learner_keywords(self) -> Mapping[str, Any]:
        if self.options.learner == "ppo":
            return {name: getattr(self.options, name) for name in PPO_SETTINGS}
        return dict(self.options.learner_options)  # type: ignore[arg-type]


def plan_of(options: TrainOptions, callback: Any = None) -> Plan:
    rules = options.rules()
    plan = Plan(
        options,
        rules,
        options.design(),
        find_named("learner", options.learner, LEARNERS),
        None if options.deals is None else list_deals(options.deals, rules),
        {str(it): list_deals(it, rules) for it in options.check_deals},
        _callbacks(options, callback),
    )
    _check_learner(plan)
    return plan


def _check_learner(plan: Plan) -> None:
    learner, name = plan.learner, plan.options.learner
    missing = [it for it in _METHODS if not callable(getattr(learner, it, None))]
    if missing or not isinstance(learner, type):
        raise InputError(
            f"the learner {name} must be a class with {', '.join(_METHODS)}: "
            + (f"it lacks {' and '.join(missing)}" if missing else "it is not a class")
        )
    if not isinstance(facts := getattr(learner, "trained_with", {}), Mapping):
        raise InputError(f"{name}.trained_with must be a dict, not {facts!r}")
    signature = inspect.signature(learner)
    if plan.callbacks and "callback" not in signature.parameters:
        raise InputError(f"the learner {name} takes no callback")
    try:
        signature.bind("policy", "envs", "rng", **plan.learner_keywords)
    except TypeError as error:
        raise InputError(
            f"the learner {name} is made with (policy, envs, rng) and its options: {error}"
        ) from None


def _callbacks(options: TrainOptions, given: Any) -> Callable[[], list[BaseCallback]] | None:
    """A named one is made where the run trains."""
    if given is None and options.callback is None:
        return None
    if options.processes != 1:
        raise InputError("a callback follows one process: drop --processes")
    if given is None:
        maker = find_named("callback", options.callback or "", {})
        with contextlib.suppress(TypeError, ValueError):
            inspect.signature(maker).bind(seed=0)
            return functools.partial(_made_for_seed, maker, options.seed)
        raise InputError(f"the callback {options.callback} must be a class or function of `seed`")
    if options.callback is not None:
        raise InputError("give a callback as an object or by its name, not both")
    if options.workers > 1 or options.cluster is not None:
        raise InputError("a callback object runs in this process: name one with --callback")
    return _as_callbacks(given).copy


def _made_for_seed(maker: Callable[..., Any], seed: int) -> list[BaseCallback]:
    return _as_callbacks(maker(seed=seed))


def _as_callbacks(given: Any) -> list[BaseCallback]:
    """From what Stable-Baselines3's `learn` takes."""
    listed = given if isinstance(given, list) else [given]
    if callable(given) and not isinstance(given, BaseCallback):
        return [ConvertCallback(given)]
    if not all(isinstance(it, BaseCallback) for it in listed):
        raise InputError(
            f"callback must be a Stable-Baselines3 callback or a list of them, not {given!r}"
        )
    return listed
