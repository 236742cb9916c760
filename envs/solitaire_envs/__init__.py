"""Mount Olympus and Castle Mount solitaire. Importing this package registers their envs."""

from solitaire_envs.adapters.registration import register_game, register_known_games
from solitaire_envs.adapters.text_wrapper import TextWrapper
from solitaire_envs.adapters.wrapper import MaskInObservation
from solitaire_envs.engine.episode import ENDS
from solitaire_envs.engine.observations import TOKEN_FIELDS
from solitaire_envs.engine.sampling import sample_actions
from solitaire_envs.game.buffer import StateBuffer
from solitaire_envs.game.game import Game
from solitaire_envs.game.states import States
from solitaire_envs.game.unpacking import unpack_cards
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.games import CASTLE_MOUNT as CASTLE_MOUNT
from solitaire_envs.rules.games import MOUNT_OLYMPUS as MOUNT_OLYMPUS
from solitaire_envs.rules.moves import Move
from solitaire_envs.rules.record import Rules

__all__ = [
    "ENDS",
    "TOKEN_FIELDS",
    "Card",
    "Game",
    "MaskInObservation",
    "Move",
    "Rules",
    "StateBuffer",
    "States",
    "TextWrapper",
    "register_game",
    "sample_actions",
    "unpack_cards",
]

register_known_games()
