"""Finding an agent by its name."""

import dataclasses
import functools
import hashlib
import json
import os
import re
from pathlib import Path

from solitaire_agents.players.baselines import heuristic_agent, random_agent
from solitaire_agents.players.network import NetworkAgent
from solitaire_agents.players.own import IMPORT_NAME, imported_entrant, own_entrant
from solitaire_agents.players.player import Entrant, Player, Profile, check_name
from solitaire_agents.players.searcher import SearchAgent
from solitaire_agents.runs import Run, find_run, read_run
from solitaire_agents.search.planning import Planner, default_budget
from solitaire_agents.search.solver import MAX_POSITIONS
from solitaire_envs import Rules
from solitaire_envs.errors import InputError, check_whole

BUILT_IN = ("random", "heuristic", "search", "pretrained", "pretrained-search")

_BASELINES = {"random": random_agent, "heuristic": heuristic_agent}
_SEARCH = re.compile(r"(?:(pretrained)-|(.+)\+)?search(?::([-+]?\d{1,30}))?")
_NOT_PART_OF_A_RECIPE = ("seed", "out", "resume")
_CHEAPEST_OBSERVATION = "cards"  # For agents that read none.


def find_agent(agent: object, rules: Rules, name: str | None = None) -> Entrant:
    """The agent that a name or path stands for, or a user's own function or object."""
    if isinstance(agent, os.PathLike):
        entrant = _saved(os.fspath(agent), rules)
    elif isinstance(agent, str):
        entrant = _named(agent, rules)
    else:
        entrant = own_entrant(agent)
    name = entrant.name if name is None else name
    check_name(name)
    return Entrant(dataclasses.replace(entrant.profile, name=name), entrant.build)


def _named(name: str, rules: Rules) -> Entrant:
    if name in _BASELINES:
        build = functools.partial(Player, _BASELINES[name], _CHEAPEST_OBSERVATION)
        return Entrant(Profile(name, identity=name), build)
    if name == "pretrained":
        return _network(name, find_run(name, rules), rules)
    if search := _SEARCH.fullmatch(name):
        pretrained, folder, budget = search.groups()
        run = find_run(pretrained or folder, rules) if pretrained or folder else None
        return _search(name, run, None if budget is None else int(budget), rules)
    if IMPORT_NAME.fullmatch(name) and not os.path.exists(name):  # noqa: PTH110
        return imported_entrant(name)
    return _saved(name, rules)


def _saved(name: str, rules: Rules) -> Entrant:
    # Unlike Path's methods, these take any text without raising.
    if os.path.isdir(name):  # noqa: PTH112
        return _network(name, read_run(Path(name)), rules)
    if os.path.isfile(name) and name.lower().endswith(".zip"):  # noqa: PTH113
        from solitaire_agents.players.sb3 import sb3_entrant

        return sb3_entrant(name, rules)
    raise InputError(
        f"unknown agent {name!r}: give {', '.join(BUILT_IN)}, "
        "a run folder, RUN+search, an SB3 .zip or module:name"
    )


def _network(name: str, run: Run, rules: Rules) -> Entrant:
    run.check_game(rules)
    return Entrant(_run_profile(name, run), functools.partial(_network_player, run, rules))


def _network_player(run: Run, rules: Rules) -> Player:
    return Player(NetworkAgent(run.network(rules)))


def _search(name: str, run: Run | None, positions: int | None, rules: Rules) -> Entrant:
    budget = default_budget(rules, run is not None) if positions is None else positions
    check_whole("a search's budget", budget, 1, MAX_POSITIONS)
    if run is None:
        profile = Profile(name, identity="search", budget=budget)
    else:
        run = run.for_search(rules)
        profile = _run_profile(name, run, budget)
    return Entrant(profile, functools.partial(_search_player, run, budget, rules))


def _search_player(run: Run | None, budget: int, rules: Rules) -> Player:
    worth = None if run is None else run.search_worth(rules)
    return Player(SearchAgent(Planner(rules, budget, worth)), _CHEAPEST_OBSERVATION)


def _run_profile(name: str, run: Run, budget: int | None = None) -> Profile:
    options = {key: value for key, value in run.options.items() if key not in _NOT_PART_OF_A_RECIPE}
    if budget is None or options.get("guide_games") is None:
        options.pop("guide_games", None)  # Only a search uses the guide.
    recipe = json.dumps([options, repr(run.rules), budget], sort_keys=True, default=str)
    return Profile(
        name,
        identity=run.digest,
        budget=budget,
        trained_with=run.training,
        curve=list(run.curve),
        recipe=hashlib.sha256(recipe.encode()).hexdigest(),
        training_seed=run.options["seed"],
    )
