"""Finding an agent by its name."""

import dataclasses
import functools
import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from solitaire_agents.analysis.deadlock import can_deadlock
from solitaire_agents.networks.lookup import find_class, trained_network
from solitaire_agents.networks.network import Network
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import HeuristicAgent, PolicyAgent, RandomAgent, SearchAgent
from solitaire_agents.players.own import OwnAgent, imported_agent, own_name
from solitaire_agents.search.planning import Planner, default_budget
from solitaire_agents.search.solver import MAX_POSITIONS
from solitaire_agents.search.values import minding_deadlocks
from solitaire_agents.storage.results import Profile
from solitaire_agents.storage.runs import PRETRAINED, Run, find_run, runs_in_sweep
from solitaire_envs import Rules
from solitaire_envs.errors import InputError, as_whole
from solitaire_envs.rules.importing import IMPORT_NAME

BASELINES: dict[str, type[Agent]] = {"random": RandomAgent, "heuristic": HeuristicAgent}
BUILT_IN = (*BASELINES, "search", "pretrained", "pretrained-search")

# A name is a source, and then perhaps how to play it.
_NAME = re.compile(
    r"(?s)(.*?)(?:(?:^|\+|(?<=^pretrained)-)(search)(?::([-+]?[\d,_]{1,30}))?|\+(sample))?"
)
_SB3 = re.compile(r"(?is)(.+?\.zip)(?:\+(.+))?")
_NOT_PART_OF_A_RECIPE = ("seed", "out", "resume", "threads")


def find_agent(agent: object, rules: Rules, name: str | None = None) -> Agent:
    """The agent that a name or path stands for, or a user's own function or object."""
    if not isinstance(agent, str | os.PathLike):
        return OwnAgent(own_name(agent) if name is None else name, agent)
    text = os.fspath(agent)
    name = text if name is None else name
    if isinstance(agent, os.PathLike) and text in (*BUILT_IN, "pretrained"):
        text = os.path.join(os.curdir, text)  # noqa: PTH118 (a Path would drop the dot)
    if text in BASELINES:
        return BASELINES[text](Profile(name, identity=text))  # type: ignore[abstract,unused-ignore]
    source, searches, budget, samples = _split(text)
    # Unlike Path's methods, those of os.path take any text without raising.
    is_run = PRETRAINED.fullmatch(source) or os.path.isdir(source)  # noqa: PTH112
    if searches and (is_run or not source):
        return _search_agent(name, find_run(source, rules) if source else None, budget, rules)
    if is_run:
        return _policy_agent(name, find_run(source, rules), samples, rules)
    if (model := _SB3.fullmatch(source)) and os.path.isfile(model[1]) and not searches:  # noqa: PTH113
        from solitaire_agents.players.sb3 import Sb3Agent

        return Sb3Agent(name, model[1], model[2], samples, rules)
    if re.fullmatch(r"(?s)(.*):[\d,]+", text):
        before, _, number = text.rpartition(":")
        meant = "search" if before in BASELINES else f"{before}+search"
        raise InputError(
            f"only a search has a budget: for {text}, write {meant}:{number.replace(',', '')}"
        )
    if IMPORT_NAME.fullmatch(text):
        return imported_agent(name, text)
    raise InputError(
        f"unknown agent {text!r}: give {', '.join(BUILT_IN)}, "
        "a run folder, RUN+search, RUN+sample, an SB3 .zip or module:name"
    )


def members_of(agent: object) -> dict[str, str]:
    """If this names a sweep, its runs as agents, each by the end of its name."""
    if not isinstance(agent, str | os.PathLike):
        return {}
    text = os.fspath(agent)
    source = _split(text)[0]
    is_folder = text not in BUILT_IN and os.path.isdir(source)  # noqa: PTH112
    runs = runs_in_sweep(Path(source)) if is_folder else []
    return {run.name: f"{run}{text.removeprefix(source)}" for run in runs}


def _split(text: str) -> tuple[str, bool, str | None, bool]:
    """The source, whether to search, the budget if there is one, and whether to sample."""
    source, search, budget, sample = _NAME.fullmatch(text).groups()  # type: ignore[union-attr]
    if sample and os.path.isdir(text):  # noqa: PTH112
        return text, False, None, False
    if budget and not budget.lstrip("-+").isdigit():
        meant = text.removesuffix(budget) + re.sub("[,_]", "", budget)
        raise InputError(f"write a budget in plain digits: {meant}")
    return source, bool(search), budget, bool(sample)


def _policy_agent(name: str, run: Run, samples: bool, rules: Rules) -> Agent:
    reward = run.options["reward"]
    build = _builder(run, rules, reward)
    profile = _profile(name, run, build(), rules, samples=samples)
    return PolicyAgent(profile, build, reward, samples)


def _search_agent(name: str, run: Run | None, positions: str | None, rules: Rules) -> Agent:
    budget = default_budget(rules, run is not None) if positions is None else int(positions)
    as_whole("a search's budget", budget, 1, MAX_POSITIONS)
    if run is None:
        return SearchAgent(
            Profile(name, "search", budget), functools.partial(Planner, rules, budget)
        )
    # A guide's value is the chance to win from a position that has passed the test for deadlock.
    guide = run.read_guide() if can_deadlock(rules) else None
    run, reward = (
        (run, run.options["reward"])
        if guide is None
        else (dataclasses.replace(run, weights=guide), "win")
    )
    build = _builder(run, rules, reward)
    profile = _profile(name, run, build(), rules, budget=budget)
    return SearchAgent(profile, functools.partial(_guided_planner, build, reward, rules, budget))


def _builder(run: Run, rules: Rules, reward: str) -> Callable[[], Network]:
    design = find_class(run.options["policy"])
    return functools.partial(trained_network, run, design, run.weights, rules, reward)


def _guided_planner(
    build: Callable[[], Network], reward: str, rules: Rules, budget: int
) -> Planner:
    return Planner(rules, budget, minding_deadlocks(rules, build().value, reward))


def _profile(
    name: str,
    run: Run,
    network: Network,
    rules: Rules,
    budget: int | None = None,
    samples: bool = False,
) -> Profile:
    options = {key: value for key, value in run.options.items() if key not in _NOT_PART_OF_A_RECIPE}
    if budget is None:
        options["guide_games"] = None  # Only a search uses the guide.
    given = {key: value for key, value in options.items() if value not in (None, {})}
    recipe = json.dumps([given, repr(run.rules), budget, samples], sort_keys=True, default=str)
    facts: dict[str, Any] = {
        "version": run.version,
        "env_steps": run.steps_kept,
        "observation": network.observation,
        "reward": run.options["reward"],
        "policy": run.options["policy"],
        "method": network.description,
        "teacher": "; ".join(_teachers(run)),
        "samples_moves": samples,
        "trained_under": _other_options(run.rules, rules),
    }
    return Profile(
        name,
        identity=run.weights.digest + "+sample" * samples,
        budget=budget,
        trained_with={key: fact for key, fact in facts.items() if fact is not None},
        curve=list(run.curve),
        recipe=hashlib.sha256(recipe.encode()).hexdigest(),
        training_seed=run.options["seed"],
    )


def _teachers(run: Run) -> list[str]:
    teachers = []
    if run.options["init"] is not None:
        teachers.append(f"started from {run.options['init']}")
    if run.options.get("deals") is not None:
        teachers.append(f"trained on the deals {run.options['deals']:.60}")
    if run.options.get("has_callback"):
        teachers.append("trained with a callback")
    if games := run.weights.notes.get("games"):
        teachers.append(f"value fitted to {int(games):,} games of its own fair search")
    return teachers


def _other_options(trained: Rules, played: Rules) -> str | None:
    differing = (
        f"{name}={on}" for name, on in trained.settings.items() if on != getattr(played, name)
    )
    return ", ".join(differing) or None
