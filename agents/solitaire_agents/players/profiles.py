"""What results say of an agent that has weights: what it is, and how it was trained."""

import dataclasses
from typing import Any

from solitaire_agents.networks.naming import short_name
from solitaire_agents.networks.spec import NetworkSpec
from solitaire_agents.storage.runs import Run
from solitaire_agents.storage.summary import Profile
from solitaire_agents.storage.weights import digest_of
from solitaire_envs import Rules
from solitaire_envs.errors import as_whole


def run_profile(
    name: str,
    run: Run,
    spec: NetworkSpec,
    rules: Rules,
    budget: int | None = None,
    samples: bool = False,
) -> Profile:
    options = run.options
    stated_help = options.get("help", "")
    facts = _network_facts(spec, run.rules, rules, options["reward"], samples, stated_help) | {
        "version": run.version,
        "run_budget": f"{options['steps']:,} steps"
        if options["steps"]
        else f"{options['minutes']:g} minutes",
        "best_check": run.steps_kept if run.check is None else None,
        "learner": short_name(options["learner"]),
        "learner_options": options["learner_options"] or None,
        "checkpoint": run.check,
        "unfinished": not run.is_finished or None,
    }
    recipe = f"{run.lineage.recipe} played with {budget} positions" + " by sampling" * samples
    return Profile(
        name,
        identity=run.weights.digest + "+sample" * samples,
        budget=budget,
        trained_with={key: fact for key, fact in facts.items() if fact is not None},
        lineage=dataclasses.replace(run.lineage, recipe=recipe),
        training_seed=options["seed"],
    )


def network_profile(
    name: str, network: Any, stated: dict[str, Any], rules: Rules, samples: bool
) -> Profile:
    """For an `ActorCritic`, as it now stands. Only its user knows how it has been trained since."""
    spec, setup, origin, weights = network.spec, network.setup, network.origin, network.weights()
    steps = stated.get("env_steps", 0 if network.is_as_made else None)
    lineage = dataclasses.replace(
        origin.with_teachers(*filter(None, [stated.get("teacher")])),
        env_steps=origin.env_steps + as_whole(f"the env_steps of {name}", steps or 0, 0, 2**63),
        cpu_seconds=0,
        curve=(),
        recipe="",
        is_untrained=origin.is_untrained and steps == 0,
        is_whole=origin.is_whole and steps is not None,
    )
    facts = _network_facts(
        spec, setup.rules, rules, setup.reward, samples, str(stated.get("help", ""))
    )
    facts = stated | {key: fact for key, fact in facts.items() if fact is not None}
    return Profile(name, digest_of(weights) + "+sample" * samples, None, facts, lineage)


def _network_facts(
    spec: NetworkSpec, trained: Rules, played: Rules, reward: str, samples: bool, stated_help: str
) -> dict[str, Any]:
    is_same_game = trained.is_same_game(played)
    settings = trained.settings.items() if is_same_game else ()
    differing = [f"{name}={on}" for name, on in settings if on != getattr(played, name)]
    return {
        "observation": spec.observation,
        "reward": reward,
        "policy": short_name(spec.name),
        "method": spec.description,
        "help": ", ".join(filter(None, [spec.help, stated_help])),
        "samples_moves": samples,
        "trained_on": None if is_same_game else trained.name,
        "trained_under": ", ".join(differing) or None,
    }
