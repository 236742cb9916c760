"""The games that can be asked for by name."""

from solitaire_envs.errors import InputError, check_choice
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

GAMES = {rules.name: rules for rules in (MOUNT_OLYMPUS, CASTLE_MOUNT)}


def add_game(rules: Rules) -> None:
    if GAMES.setdefault(rules.name, rules) != rules:
        raise InputError(f"another game is already named {rules.name}")


def find_rules(game: str | Rules, **options: bool | None) -> Rules:
    """The rules of a game, given by name or as a record, with its options set."""
    if not isinstance(game, Rules):
        check_choice("game", game, GAMES)
        game = GAMES[game]
    return game.with_options(**options)
