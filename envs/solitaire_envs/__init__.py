"""Mount Olympus and Castle Mount solitaire. Importing this package registers their envs."""

from solitaire_envs.adapters.registration import register_game
from solitaire_envs.adapters.wrapper import MaskInObservation
from solitaire_envs.engine.sampling import sample_actions
from solitaire_envs.game.game import Game
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS
from solitaire_envs.rules.moves import Move
from solitaire_envs.rules.record import Rules

__all__ = ["Card", "Game", "MaskInObservation", "Move", "Rules", "register_game", "sample_actions"]

register_game(MOUNT_OLYMPUS)
register_game(CASTLE_MOUNT)
