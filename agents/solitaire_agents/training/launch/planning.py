"""From settled options to what a run is told: every name is found, and every file is read."""

import contextlib
import functools
import hashlib
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from solitaire_agents.networks.lookup import design_of, trained_network
from solitaire_agents.networks.naming import find_named, name_of, short_name
from solitaire_agents.storage.runs import find_run
from solitaire_agents.storage.weights import Arrays
from solitaire_agents.training.keywords import as_keywords
from solitaire_agents.training.options import PPO_SETTINGS, TrainOptions
from solitaire_agents.training.run.logs import as_callbacks
from solitaire_agents.training.run.plan import CHECKS, Plan, Schedule
from solitaire_envs.errors import InputError
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.text.deals import list_deals

LEARNERS = {"ppo": "solitaire_agents.learners.ppo:PPO"}
_METHODS = ("advance", "state_dict", "load_state_dict")


def plan_of(options: TrainOptions, callback: Any = None) -> Plan:
    rules, name = options.rules(), name_of("learner", options.learner)
    keywords = as_keywords("learner", options.learner_options)
    if name == "ppo":
        keywords = {setting: getattr(options, setting) for setting in PPO_SETTINGS}
    callbacks = _callbacks(options, callback)
    return Plan(
        rules=rules,
        reward=options.reward,
        design=options.design(),
        envs=options.envs,
        max_idle_moves=options.max_idle_moves,
        deals=None if options.deals is None else list_deals(options.deals, rules),
        learner_name=short_name(name),
        learner=_learner(name, keywords, callbacks is not None),
        learner_options=keywords,
        callback=callbacks,
        schedule=Schedule(
            options.steps,
            options.minutes,
            options.checks or (0 if options.check_at else CHECKS),
            options.check_at,
        ),
        guide_games=options.guide_games,
        validation_deals=options.validation_deals or 0,
        check_deals={str(it): list_deals(it, rules) for it in options.check_deals},
        seed=options.seed,
        device=options.device,
        threads=options.threads,
        processes=options.processes,
    )


def _learner(name: str, keywords: Mapping[str, Any], has_callback: bool) -> Any:
    learner = find_named("learner", name, LEARNERS)
    missing = [it for it in _METHODS if not callable(getattr(learner, it, None))]
    if missing or not isinstance(learner, type):
        raise InputError(
            f"the learner {name} must be a class with {', '.join(_METHODS)}: "
            + (f"it lacks {' and '.join(missing)}" if missing else "it is not a class")
        )
    signature = inspect.signature(learner)
    if has_callback and "callback" not in signature.parameters:
        raise InputError(f"the learner {name} takes no callback")
    try:
        signature.bind("policy", "envs", "rng", **keywords)
    except TypeError as error:
        raise InputError(
            f"the learner {name} is made with (policy, envs, rng) and its options: {error}"
        ) from None
    return learner


def _callbacks(options: TrainOptions, given: Any) -> Callable[[int], Any] | None:
    """The function from a run's seed to its callbacks."""
    if given is None and options.callback is None:
        return None
    if options.processes > 1:
        raise InputError("a callback follows one process: drop --processes")
    if given is None:
        maker = find_named("callback", options.callback or "", {})
        with contextlib.suppress(TypeError, ValueError):
            inspect.signature(maker).bind(seed=0)
            return functools.partial(_made_for_seed, maker)
        raise InputError(f"the callback {options.callback} must be a class or function of `seed`")
    if options.callback is not None:
        raise InputError("give a callback as an object or by its name, not both")
    if options.workers > 1 or options.cluster is not None:
        raise InputError("a callback object runs in this process: name one with --callback")
    callbacks = as_callbacks(given)
    return lambda _: callbacks


def _made_for_seed(maker: Callable[..., Any], seed: int) -> Any:
    return maker(seed=seed)


def notes_on(plan: Plan) -> dict[str, Any]:
    """What a run's config says besides its options. It warns of training on a named set."""
    notes: dict[str, Any] = {"has_callback": True} if plan.callback else {}
    facts = getattr(plan.learner, "trained_with", {})
    if not isinstance(facts, Mapping):
        raise InputError(f"{plan.learner_name}.trained_with must be a dict, not {facts!r}")
    if "teacher" in facts:
        notes["teacher"] = str(facts["teacher"])
    if plan.learner_name not in LEARNERS:  # So that an edited one is not taken for another seed.
        with contextlib.suppress(OSError, TypeError):
            source = inspect.getsource(plan.learner)
            notes["learner_digest"] = hashlib.sha256(source.encode()).hexdigest()
    if plan.deals is None:
        return notes
    for name, named in NAMED_SETS.items():
        if count := sum(deal in named for deal in plan.deals):
            warnings.warn(
                f"training on {count:,} of the {name} deals, so results on those will mislead",
                stacklevel=5,
            )
    return notes | {"deals_digest": hashlib.sha256(repr(plan.deals).encode()).hexdigest()}


def initial_weights(options: TrainOptions) -> tuple[Arrays | None, dict[str, str]]:
    """Those that --init names, and a note of any other game that they were trained on."""
    if options.init is None:
        return None, {}
    rules, design = options.rules(), options.design()
    run = find_run(options.init, rules)
    if short_name(run.options["policy"]) != short_name(design.name):
        raise InputError(
            f"{options.init} holds a {run.options['policy']} policy, not {design.name}"
        )
    trained_network(run, design_of(run), rules, options.reward)
    network = options.network()
    try:
        network.load(weights := network.starting_from(run.weights.arrays))
    except ValueError:
        raise InputError(
            f"the weights of {options.init} do not fit {design.name} with these options"
        ) from None
    return weights, {} if run.rules.is_same_game(rules) else {"init_game": run.rules.name}
