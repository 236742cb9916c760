"""Finding the agent that a name, a path or an object stands for."""

import copy
import dataclasses
import functools
import os
import re
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from solitaire_agents.hand_made.deadlock import can_deadlock
from solitaire_agents.networks.inference import checked_spec, inference_copy, inference_network
from solitaire_agents.networks.network import Network
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import (
    HeuristicAgent,
    PolicyAgent,
    RandomAgent,
    ScoringAgent,
    SearchAgent,
    guided_planner,
)
from solitaire_agents.players.own import OwnAgent, own_name
from solitaire_agents.players.profiles import model_profile, network_profile, run_profile
from solitaire_agents.search.planning import Planner, default_budget
from solitaire_agents.search.solver import MAX_POSITIONS
from solitaire_agents.storage.provenance import Profile, stated_facts
from solitaire_agents.storage.runs import (
    PRETRAINED,
    Run,
    as_source,
    find_run,
    read_config,
    runs_in_group,
    split_check,
)
from solitaire_envs import Rules
from solitaire_envs.errors import InputError, as_whole
from solitaire_envs.rules.importing import IMPORT_NAME, import_named

BASELINES: dict[str, type[Agent]] = {"random": RandomAgent, "heuristic": HeuristicAgent}
BUILT_IN = (*BASELINES, "search", "pretrained", "pretrained-search")

# A name is a source, and then perhaps how to play it.
_NAME = re.compile(
    r"(?s)(.*?)(?:(?:^|\+|(?<=^pretrained)-)(search)(?::([-+]?[\d,_]{1,30}))?|\+(sample))?"
)


class PinnedAgent:
    """What a name stood for when it was looked up, whatever becomes of its files."""

    def __init__(self, source: str | os.PathLike[str], rules: Rules) -> None:
        self._source, self.__name__ = source, os.fspath(source)
        self._agents = {rules: find_agent(source, rules)}

    def agent_for(self, rules: Rules) -> Agent:
        if rules not in self._agents:
            first_rules, first = next(iter(self._agents.items()))
            if find_agent(self._source, first_rules).profile.identity != first.profile.identity:
                raise InputError(f"{self.__name__} has changed since it was loaded: load it again")
            self._agents[rules] = find_agent(self._source, rules)
        return self._agents[rules]


def find_agent(agent: object, rules: Rules, name: str | None = None) -> Agent:
    if isinstance(agent, str | os.PathLike):
        return _by_name(as_source(agent), rules, os.fspath(agent) if name is None else name)
    return _from_object(agent, rules, own_name(agent) if name is None else name)


def runs_of_group(agent: object) -> dict[str, str]:
    """If this names a group of runs, those runs as agents, each by the end of its name."""
    if not isinstance(agent, str | os.PathLike):
        return {}
    text = as_source(agent)
    folder = _folder_of(text)
    runs = [] if folder is None else runs_in_group(Path(folder))
    return {run.name: f"{run}{text.removeprefix(folder or '')}" for run in runs}


def game_of(name: str) -> Rules | None:
    """The game that an agent was trained on, if its name starts with a run folder."""
    folder = _folder_of(name)
    return None if folder is None else read_config(Path(folder)).rules


def _folder_of(name: str) -> str | None:
    """The folder of a run or a group that an agent's name starts with, if any."""
    folder = split_check(_parse_name(name)[0])[0]
    is_ours = name in BUILT_IN or PRETRAINED.fullmatch(folder)
    # Unlike Path's methods, those of os.path take any text without raising.
    return folder if not is_ours and os.path.isdir(folder) else None  # noqa: PTH112


def _parse_name(text: str) -> tuple[str, bool, str | None, bool]:
    """The source, whether to search, the budget if there is one, and whether to sample."""
    source, search, budget, sample = _NAME.fullmatch(text).groups()  # type: ignore[union-attr]
    if source and not PRETRAINED.fullmatch(source) and os.path.isdir(text):  # noqa: PTH112
        return text, False, None, False
    if budget and not budget.lstrip("-+").isdigit():
        meant = text.removesuffix(budget) + re.sub("[,_]", "", budget)
        raise InputError(f"write a budget in plain digits: {meant}")
    return source, bool(search), budget, bool(sample)


def _by_name(text: str, rules: Rules, name: str) -> Agent:
    if text in BASELINES:
        return BASELINES[text](Profile(name, identity=text))  # type: ignore[abstract,unused-ignore]
    source, searches, budget, samples = _parse_name(text)
    is_run = PRETRAINED.fullmatch(split_check(source)[0]) or _folder_of(text)
    if searches and (is_run or not source):
        return _search_agent(name, find_run(source, rules) if source else None, budget, rules)
    if is_run:
        return _run_agent(name, find_run(source, rules), samples, rules)
    if (files := _model_files(source)) and not searches:
        from solitaire_agents.sb3.models import SavedModel

        contents = (Path(file).read_bytes() for file in files)
        return _model_agent(name, SavedModel(files[0], *contents), {}, samples, rules)
    if re.fullmatch(r"(?s)(.*):[\d,]+", text):
        before, _, number = text.rpartition(":")
        meant = "search" if before in BASELINES else f"{before}+search"
        raise InputError(
            f"only a search has a budget: for {text}, write {meant}:{number.replace(',', '')}"
        )
    if IMPORT_NAME.fullmatch(text):
        return _from_object(import_named("agent", text), rules, name, text)
    raise InputError(
        f"unknown agent {text!r}: give {', '.join(BUILT_IN)}, "
        "a run folder, RUN@last, RUN+search, RUN+sample, an SB3 .zip or module:name"
    )


def _model_files(source: str) -> list[str]:
    """The files in MODEL or MODEL+STATISTICS. SB3 adds no .zip to a name that has a dot."""
    for end in re.finditer(r"\+|$", source):
        model, statistics = source[: end.start()], source[end.end() :]
        if os.path.isfile(model) and (model.lower().endswith(".zip") or is_zipfile(model)):  # noqa: PTH113
            return [model, statistics] if statistics else [model]
    return []


def _from_object(agent: Any, rules: Rules, name: str, source: str | None = None) -> Agent:
    if isinstance(agent, PinnedAgent):
        agent = agent.agent_for(rules)
    if isinstance(agent, Agent):
        renamed = copy.copy(agent)
        renamed.profile = dataclasses.replace(agent.profile, name=name)
        return renamed
    if type(agent).__name__.endswith("DataParallel") and isinstance(agent.module, Network):
        agent = agent.module
    if isinstance(agent, Network):
        return _network_agent(name, agent, stated_facts(name, agent), rules)
    if hasattr(agent, "policy_class") and hasattr(agent, "get_vec_normalize_env"):
        from solitaire_agents.sb3.models import SavedModel

        return _model_agent(
            name, SavedModel.of(name, agent), stated_facts(name, agent), False, rules
        )
    return OwnAgent(name, agent, source)


def _run_agent(name: str, run: Run, samples: bool, rules: Rules) -> Agent:
    spec, reward = checked_spec(run, rules), run.options["reward"]
    build = functools.partial(inference_network, spec, rules, reward, run.weights.arrays)
    return PolicyAgent(run_profile(name, run, spec, rules, samples), build, reward, samples)


def _search_agent(name: str, run: Run | None, positions: str | None, rules: Rules) -> Agent:
    budget = default_budget(rules, run is not None) if positions is None else int(positions)
    as_whole("a search's budget", budget, 1, MAX_POSITIONS)
    if run is None:
        planner = functools.partial(Planner, rules, budget)
        return SearchAgent(Profile(name, "search", budget), planner)
    spec, reward = checked_spec(run, rules), run.options["reward"]
    # A guide's value is the chance to win from a position that has passed the test for deadlock.
    if guide := run.read_guide() if can_deadlock(rules) else None:
        games = int(guide.notes["games"])
        lineage = run.lineage.with_teachers(
            f"value fitted to {games:,} games of its own fair search"
        )
        recipe = f"{lineage.recipe} with a guide of {run.options['guide_games']}"
        lineage = dataclasses.replace(lineage, is_untrained=False, recipe=recipe)
        run, reward = dataclasses.replace(run, weights=guide, lineage=lineage), "win"
        checked_spec(dataclasses.replace(run, options=run.options | {"reward": reward}), rules)
    build = functools.partial(inference_network, spec, rules, reward, run.weights.arrays)
    profile = run_profile(name, run, spec, rules, False, budget)
    return SearchAgent(profile, functools.partial(guided_planner, build, budget))


def _network_agent(
    name: str,
    network: Any,
    stated: dict[str, Any],
    rules: Rules,
    samples: bool = False,
    least_steps: int = 0,
) -> PolicyAgent:
    """The agent of an `ActorCritic`, with a copy of its weights as they now stand."""
    spec, setup, weights = network.spec, network.setup, network.weights()
    inference_copy(network)  # This raises if it cannot be made again from its weights.
    build = functools.partial(inference_network, spec, rules, setup.reward, weights)
    try:
        build()
    except ValueError:
        raise InputError(
            f"{name} was made for {setup.rules.name}, and does not fit {rules.name}"
        ) from None
    profile = network_profile(name, network, stated, rules, samples, least_steps)
    return PolicyAgent(profile, build, setup.reward, samples)


def _model_agent(
    name: str, model: Any, stated: dict[str, Any], samples: bool, rules: Rules
) -> Agent:
    """The agent of an SB3 model, which is a `SavedModel`."""
    if samples and not model.has_probabilities:
        raise InputError(f"{model.name} holds action values and no probabilities: drop +sample")
    if (network := model.our_network()) is not None:
        return _network_agent(name, network, stated, rules, samples, model.env_steps)
    observation, layout = model.inputs_for(rules)
    profile = model_profile(name, model, stated, observation, samples)
    return ScoringAgent(
        profile, observation, functools.partial(model.logits, layout=layout), samples
    )
