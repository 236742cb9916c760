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

from solitaire_agents.hand_made.deadlock import can_deadlock
from solitaire_agents.networks.lookup import design_of, trained_network
from solitaire_agents.networks.naming import short_name
from solitaire_agents.networks.network import Network
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import HeuristicAgent, PolicyAgent, RandomAgent, SearchAgent
from solitaire_agents.players.own import OwnAgent, imported_agent, own_name
from solitaire_agents.search.planning import Planner, default_budget
from solitaire_agents.search.solver import MAX_POSITIONS
from solitaire_agents.search.values import minding_deadlocks
from solitaire_agents.storage.results import Profile
from solitaire_agents.storage.runs import (
    LATER_OPTIONS,
    PRETRAINED,
    Run,
    find_run,
    read_config,
    runs_in_sweep,
    split_check,
)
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


class NamedAgent:
    """An object that stands for an agent's name."""

    def __init__(self, source: str | os.PathLike[str]) -> None:
        self.source, self.__name__ = source, os.fspath(source)


def find_agent(agent: object, rules: Rules, name: str | None = None) -> Agent:
    """The agent that a name or path stands for, or a user's own function or object."""
    if isinstance(agent, NamedAgent):
        agent, name = agent.source, name or own_name(agent)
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
    folder = split_check(source)[0]
    is_run = PRETRAINED.fullmatch(folder) or os.path.isdir(folder)  # noqa: PTH112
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
        "a run folder, RUN@last, RUN+search, RUN+sample, an SB3 .zip or module:name"
    )


def members_of(agent: object) -> dict[str, str]:
    """If this names a sweep, its runs as agents, each by the end of its name."""
    if not isinstance(agent, str | os.PathLike):
        return {}
    text = os.fspath(agent)
    folder = _folder_of(text)
    runs = [] if folder is None else runs_in_sweep(Path(folder))
    return {run.name: f"{run}{text.removeprefix(folder or '')}" for run in runs}


def game_of(name: str) -> Rules | None:
    """The game that an agent was trained on, if its name starts with a run folder."""
    folder = _folder_of(name)
    return None if folder is None else read_config(Path(folder))[0]


def _folder_of(name: str) -> str | None:
    """The folder of a run or a sweep that an agent's name starts with, if any."""
    folder = split_check(_split(name)[0])[0]
    return folder if name not in BUILT_IN and os.path.isdir(folder) else None  # noqa: PTH112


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
    build = functools.partial(trained_network, run, design_of(run), rules, reward)
    profile = _profile(name, run, build(), rules, samples=samples)
    return PolicyAgent(profile, build, reward, samples)


def _search_agent(name: str, run: Run | None, positions: str | None, rules: Rules) -> Agent:
    budget = default_budget(rules, run is not None) if positions is None else int(positions)
    as_whole("a search's budget", budget, 1, MAX_POSITIONS)
    if run is None:
        return SearchAgent(
            Profile(name, "search", budget), functools.partial(Planner, rules, budget)
        )
    design = design_of(run)
    # A guide's value is the chance to win from a position that has passed the test for deadlock.
    guide = run.read_guide() if can_deadlock(rules) else None
    run, reward = (
        (run, run.options["reward"])
        if guide is None
        else (dataclasses.replace(run, weights=guide), "win")
    )
    build = functools.partial(trained_network, run, design, rules, reward)
    profile = _profile(name, run, build(), rules, budget=budget)
    return SearchAgent(profile, functools.partial(_guided_planner, build, reward, rules, budget))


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
    is_other_game = not run.rules.is_same_game(rules)
    is_untrained = not (run.steps_kept or run.weights.notes.get("games"))
    facts: dict[str, Any] = {
        "version": run.version,
        "env_steps": run.steps_kept,
        "observation": network.observation,
        "reward": run.options["reward"],
        "policy": short_name(run.options["policy"]),
        "learner": short_name(run.options["learner"]),
        "learner_options": run.options["learner_options"] or None,
        "checkpoint": run.check,
        "untrained": is_untrained or None,
        "unfinished": not run.is_finished or None,
        "method": network.description,
        "teacher": "; ".join(_teachers(run)),
        "samples_moves": samples,
        "trained_on": run.rules.name if is_other_game else None,
        "trained_under": None if is_other_game else _other_options(run.rules, rules),
    }
    return Profile(
        name,
        identity=run.weights.digest + "+sample" * samples,
        budget=budget,
        trained_with={key: fact for key, fact in facts.items() if fact is not None},
        curve=list(run.curve),
        recipe=_recipe(run, network, budget, samples),
        training_seed=run.options["seed"],
    )


def _recipe(run: Run, network: Network, budget: int | None, samples: bool) -> str:
    """Equal for runs that differ only in their seed, in this release and in earlier ones."""
    options = {key: value for key, value in run.options.items() if key not in _NOT_PART_OF_A_RECIPE}
    if budget is None:
        options["guide_games"] = None  # Only a search uses the guide.
    if "fingerprint" in run.weights.notes:
        options |= {"design": network.design or None}
    options["check"] = run.check
    given = {key: it for key, it in options.items() if it not in (None, LATER_OPTIONS.get(key))}
    recipe = json.dumps([given, repr(run.rules), budget, samples], sort_keys=True, default=str)
    return hashlib.sha256(recipe.encode()).hexdigest()


def _teachers(run: Run) -> list[str]:
    teachers = []
    if run.options["init"] is not None:
        other_game = run.options.get("init_game")
        trained_on = f", which was trained on {other_game}" if other_game else ""
        teachers.append(f"started from {run.options['init']}{trained_on}")
    if run.options.get("deals") is not None:
        teachers.append(f"trained on the deals {run.options['deals']:.60}")
    if run.options.get("has_callback"):
        teachers.append("trained with a callback")
    if teacher := run.options.get("teacher"):
        teachers.append(teacher)
    if games := run.weights.notes.get("games"):
        teachers.append(f"value fitted to {int(games):,} games of its own fair search")
    return teachers


def _other_options(trained: Rules, played: Rules) -> str | None:
    differing = (
        f"{name}={on}" for name, on in trained.settings.items() if on != getattr(played, name)
    )
    return ", ".join(differing) or None
