"""The `Profile` of an agent that has weights: what it is, and what we know of its training."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from solitaire_agents.networks.naming import short_name
from solitaire_agents.networks.spec import NetworkSpec
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.provenance import Facts, Profile, stated_steps
from solitaire_agents.storage.runs import Run
from solitaire_agents.storage.weights import digest_of
from solitaire_envs import Rules


def run_profile(
    name: str, run: Run, spec: NetworkSpec, rules: Rules, samples: bool, budget: int | None = None
) -> Profile:
    options = run.options
    steps, minutes = options["steps"], options["minutes"]
    facts = dataclasses.replace(
        _network_facts(spec, run.rules, rules, options["reward"], samples),
        version=run.version,
        run_budget=f"{steps:,} steps" if steps else f"{minutes:g} minutes",
        best_check=run.steps_kept if run.check is None else None,
        learner=short_name(options["learner"]),
        learner_options=options["learner_options"] or None,
        checkpoint=run.check,
        unfinished=None if run.is_finished else True,
    )
    recipe = f"{run.lineage.recipe} played with {budget} positions"
    return Profile(
        name,
        identity=_identity(run.weights.digest, samples),
        budget=budget,
        facts=facts,
        stated=options.get("trained_with", {}),
        lineage=dataclasses.replace(
            run.lineage, recipe=f"{recipe} by sampling" if samples else recipe
        ),
        init_steps=run.origin.env_steps if run.origin.is_whole else None,
        training_seed=options["seed"],
    )


def network_profile(
    name: str,
    network: Any,
    stated: Mapping[str, Any],
    rules: Rules,
    samples: bool,
    least_steps: int,
) -> Profile:
    """For an `ActorCritic` that was trained out of our sight, for at least so many steps."""
    setup, origin = network.setup, dataclasses.replace(network.origin, curve=(), cpu_seconds=0)
    return Profile(
        name,
        identity=_identity(digest_of(network.weights()), samples),
        facts=_network_facts(network.spec, setup.rules, rules, setup.reward, samples),
        stated=stated,
        lineage=_lineage(origin, stated, least_steps, network.is_as_made),
        init_steps=origin.env_steps if origin.is_whole else None,
    )


def model_profile(
    name: str, model: Any, stated: Mapping[str, Any], observation: str, samples: bool
) -> Profile:
    """For a `SavedModel` with one of SB3's own policies."""
    policy = type(model.policy).__name__
    return Profile(
        name,
        identity=_identity(model.identity, samples),
        facts=Facts(observation=observation, policy=policy, help="", samples_moves=samples),
        stated=stated,
        lineage=_lineage(Lineage(), stated, model.env_steps, is_as_made=False),
    )


def _lineage(
    origin: Lineage, stated: Mapping[str, Any], least_steps: int, is_as_made: bool
) -> Lineage:
    """Unless the user has stated the steps, we know only a lower bound on them."""
    steps = stated_steps(stated)
    lineage = origin.after_training(max(steps or 0, least_steps), changed_weights=not is_as_made)
    is_known = is_as_made or (steps is not None and steps >= least_steps)
    return dataclasses.replace(lineage, is_whole=origin.is_whole and is_known)


def _identity(digest: str, samples: bool) -> str:
    return f"{digest}+sample" if samples else digest


def _network_facts(
    spec: NetworkSpec, trained: Rules, played: Rules, reward: str, samples: bool
) -> Facts:
    is_same_game = trained.is_same_game(played)
    settings = trained.settings.items() if is_same_game else ()
    differing = [f"{name}={on}" for name, on in settings if on != getattr(played, name)]
    return Facts(
        observation=spec.observation,
        reward=reward,
        policy=short_name(spec.name),
        method=spec.description,
        help=spec.help,
        samples_moves=samples,
        trained_on=None if is_same_game else trained.name,
        trained_under=", ".join(differing) or None,
    )
