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
from solitaire_agents.runs import Run, pretrained_run, read_run
from solitaire_envs import Rules
from solitaire_envs.errors import InputError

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
        return _network(name, _read_run(name, rules), rules)
    if search := _SEARCH.fullmatch(name):
        pretrained, folder, budget = search.groups()
        guide = _read_run(pretrained or folder, rules) if pretrained or folder else None
        return _search(name, guide, None if budget is None else int(budget), rules)
    if IMPORT_NAME.fullmatch(name) and not os.path.exists(name):  # noqa: PTH110
        return imported_entrant(name)
    return _saved(name, rules)


def _saved(name: str, rules: Rules) -> Entrant:
    # Unlike Path's methods, these take any text without raising.
    if os.path.isdir(name):  # noqa: PTH112
        return _network(name, _read_run(Path(name), rules), rules)
    if os.path.isfile(name) and name.lower().endswith(".zip"):  # noqa: PTH113
        from solitaire_agents.players.sb3 import sb3_entrant

        return sb3_entrant(name, rules)
    raise InputError(
        f"unknown agent {name!r}: give {', '.join(BUILT_IN)}, "
        "a run folder, RUN+search, an SB3 .zip or module:name"
    )


def _read_run(source: str | Path, rules: Rules) -> Run:
    return pretrained_run(rules) if source == "pretrained" else read_run(Path(source))


def _network(name: str, run: Run, rules: Rules) -> Entrant:
    run.check_game(rules)
    return Entrant(_run_profile(name, run), functools.partial(_network_player, run, rules))


def _network_player(run: Run, rules: Rules) -> Player:
    return Player(NetworkAgent(run.network(rules)))


def _search(name: str, guide: Run | None, positions: int | None, rules: Rules) -> Entrant:
    build = functools.partial(_search_player, guide, positions, rules)
    budget = build().agent.positions
    if guide is None:
        return Entrant(Profile(name, identity="search", budget=budget), build)
    return Entrant(_run_profile(name, guide, budget), build)


def _search_player(guide: Run | None, positions: int | None, rules: Rules) -> Player:
    network = None if guide is None else guide.network(rules)
    return Player(SearchAgent(rules, positions, network), _CHEAPEST_OBSERVATION)


def _run_profile(name: str, run: Run, budget: int | None = None) -> Profile:
    options = {key: value for key, value in run.options.items() if key not in _NOT_PART_OF_A_RECIPE}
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
