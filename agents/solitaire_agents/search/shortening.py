"""Shortening a winning line.

Each move is restated as an intent: this card onto that one. Leave one intent out, follow the rest
wherever their cards now lie, and pass over any that no longer apply. If that still wins, it is a
shorter line. Lines are followed as episodes, so what is kept obeys the env's mask.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs import Game, Move, States
from solitaire_envs.engine.actions import read_action
from solitaire_envs.engine.cards import NO_CARD
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import (
    EPISODE,
    PLAYING,
    WON,
    Episode,
    Episodes,
    SettingsArray,
    take_action,
)
from solitaire_envs.engine.machine import copy_record, scratch
from solitaire_envs.engine.moves import list_moves
from solitaire_envs.engine.piles import card_at, card_under
from solitaire_envs.engine.records import MOVE, MOVE_LIST, MoveRecord, Position, Settings
from solitaire_envs.game.states import episodes_of, setup_of
from solitaire_envs.rules.moves import FOUNDATION, STOCK

Intents: TypeAlias = NDArray[Any]

INTENT = np.dtype([("move", MOVE), ("card", np.int8), ("off", np.int8), ("onto", np.int8)])
_MOST_PASSED_OVER = 6  # A line that has drifted further than this hardly ever wins.
_NO_IDLE_LIMIT = 10_000  # A long idle stretch is what most needs shortening.


def shorten(game: Game, line: list[Move]) -> list[Move]:
    """A winning line from `game` that is no longer than this one, which repeats no position."""
    start = States.from_games([game], max_idle_moves=_NO_IDLE_LIMIT)
    settings, episodes = setup_of(start).settings, episodes_of(start)
    intents = np.zeros(len(line), INTENT)
    intents["move"] = [(0, move.source, move.target, move.count) for move in line]
    length = _shorten(settings, episodes, intents, np.zeros_like(intents))
    return [Move(*move[1:]) for move in intents["move"][:length].tolist()]


@kernel
def _shorten(settings: SettingsArray, starts: Episodes, intents: Intents, trial: Intents) -> int:
    """Change the line in place, and return its new length."""
    episode, allowed = scratch(EPISODE), scratch(MOVE_LIST)
    copy_record(episode, starts[0])
    for place in range(len(intents)):
        wanted = intents[place].move
        list_moves(settings[0].rules, episode.position, episode.allowed, allowed)
        for index in range(allowed.length):
            move = allowed.moves[index]
            same_piles = move.source == wanted.source and move.target == wanted.target
            if same_piles and move.count == wanted.count:
                _make(settings[0], episode, move.action, intents[place])
                break
    length, before = len(intents), -1
    while length != before:
        copy_record(episode, starts[0])
        before, length = length, _leave_out_moves(settings[0], episode, intents[:length], trial)
    return length


@kernel
def _leave_out_moves(settings: Settings, episode: Episode, intents: Intents, trial: Intents) -> int:
    """Try the line without each move in turn. Return its new length."""
    tried = scratch(EPISODE)
    length = len(intents)
    place = 0
    while place < length:
        rest = -1
        if intents[place].move.target != FOUNDATION:
            copy_record(tried, episode)
            rest = _follow(settings, tried, intents[place + 1 : length], trial)
        if rest >= 0:
            for index in range(rest):
                intents[place + index] = trial[index]
            length = place + rest
        else:
            take_action(settings, episode, intents[place].move.action)
            place += 1
    return length


@kernel
def _follow(settings: Settings, episode: Episode, intents: Intents, made: Intents) -> int:
    """Play the intents that apply, noting them in `made`. Return how many if they win, or -1."""
    length = 0
    for place in range(len(intents)):
        if episode.end != PLAYING or place - length > _MOST_PASSED_OVER:
            break
        action = _closest_action(settings, episode, intents[place])
        if action >= 0:
            _make(settings, episode, action, made[length])
            length += 1
    return length if episode.end == WON else -1


@kernel
def _closest_action(settings: Settings, episode: Episode, intent: Any) -> int:
    """The allowed action that carries out an intent, preferring the same copies of its cards."""
    allowed = scratch(MOVE_LIST)
    list_moves(settings.rules, episode.position, episode.allowed, allowed)
    best_action = best_likeness = -1
    for index in range(allowed.length):
        move = allowed.moves[index]
        card, off, onto = _cards_involved(episode.position, move)
        if card != intent.card or onto != intent.onto:
            continue
        same_source = int(move.source == intent.move.source) + int(off == intent.off)
        likeness = 2 * same_source + (move.target == intent.move.target)
        if likeness > best_likeness:
            best_action, best_likeness = move.action, likeness
    return best_action


@kernel
def _make(settings: Settings, episode: Episode, action: int, intent: Any) -> None:
    read_action(settings.rules, episode.position, action, intent.move)
    intent.card, intent.off, intent.onto = _cards_involved(episode.position, intent.move)
    take_action(settings, episode, action)


@kernel
def _cards_involved(position: Position, move: MoveRecord) -> tuple[int, int, int]:
    """The lowest card moved, the card that it leaves, and the card that it lands on."""
    if move.source == STOCK:
        return NO_CARD, NO_CARD, STOCK
    level = position.height[move.source] - move.count
    onto = FOUNDATION if move.target == FOUNDATION else position.top[move.target]
    return card_at(position, move.source, level), card_under(position, move.source, level), onto
