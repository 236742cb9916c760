"""The built-in games, and the ways to name a game."""

import dataclasses
import json
import re

from solitaire_envs.errors import InputError, check_choice
from solitaire_envs.rules.importing import IMPORT_NAME, import_named
from solitaire_envs.rules.record import RULE_OPTIONS, Rules

MOUNT_OLYMPUS = Rules(
    name="mount_olympus",
    decks=2,
    piles=9,
    dealt=1,
    step=2,
    build_in_suit=True,
    open_spaces=False,
    options=RULE_OPTIONS,
)
CASTLE_MOUNT = Rules(name="castle_mount", decks=3, piles=12, dealt=12)
BENCHMARK_GAMES = (MOUNT_OLYMPUS, CASTLE_MOUNT)
SMALL_GAMES = (
    dataclasses.replace(MOUNT_OLYMPUS, name="mount_olympus_small", decks=1, piles=6),
    dataclasses.replace(MOUNT_OLYMPUS, name="mount_olympus_two_suits", suits=2, piles=5),
    Rules(name="castle_mount_small", decks=1, piles=8, dealt=6),
    Rules(name="castle_mount_tiny", decks=1, piles=6, dealt=4, suits=2),
)
BUILT_IN = {rules.name: rules for rules in (*BENCHMARK_GAMES, *SMALL_GAMES)}

GAMES = dict(BUILT_IN)
"""Every game that can be asked for by name."""
_ENV_ID = re.compile(r"[\w:]+-v\d+")


def find_rules(game: str | Rules, **options: bool | None) -> Rules:
    """A game's rules with options set, from a record, name, env id, `module:NAME` or JSON."""
    if isinstance(game, str) and _ENV_ID.fullmatch(game):
        by_id = {env_id_of(rules): rules for rules in GAMES.values()}
        game = by_id[check_choice("env id", game.removeprefix("solitaire_envs:"), by_id)]
    elif isinstance(game, str) and IMPORT_NAME.fullmatch(game):
        name, game = game, import_named("game", game)
        if not isinstance(game, Rules):
            raise InputError(f"the game {name} is not a Rules record, but {type(game).__name__}")
    elif isinstance(game, str) and game.startswith("{"):
        game = rules_from_json(game)
    elif not isinstance(game, Rules):
        game = registered_rules(game)
    return game.with_options(**options)


def env_id_of(rules: Rules) -> str:
    return rules.title.replace(" ", "") + "-v0"


def registered_rules(name: object) -> Rules:
    """For a name from a file or a request, which must never cause an import."""
    return GAMES[check_choice("game", name, GAMES)]


def is_built_in(rules: Rules) -> bool:
    """Whether this is one of our games, under any of its options."""
    return rules.name in BUILT_IN and BUILT_IN[rules.name].is_same_game(rules)


def rules_as_json(rules: Rules) -> str:
    return json.dumps(dataclasses.asdict(rules))


def rules_from_json(text: str) -> Rules:
    try:
        return Rules(**json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"this is not a record of rules: {error}") from None
