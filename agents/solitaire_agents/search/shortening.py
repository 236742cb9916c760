"""Shortening a winning line.

Each move is restated as an intent: this card onto that one. Leave one intent out, follow the rest
wherever their cards now lie, and pass over any that no longer apply. If that still wins, it is a
shorter line. Lines are followed as episodes, so what is kept obeys the env's mask.
"""

from typing import Any

import numpy as np

from solitaire_envs import Game, Move
from solitaire_envs.adapters.setup import EnvSetup
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import EPISODE, PLAYING, WON, Episode, Settings, take_action
from solitaire_envs.engine.moves import find_action
from solitaire_envs.engine.piles import card_at, top_card
from solitaire_envs.engine.records import MOVE, MoveRecord, Position, Records
from solitaire_envs.rules.moves import FOUNDATION, STOCK

INTENT = np.dtype([("move", MOVE), ("card", np.int8), ("off", np.int8), ("onto", np.int8)])
_NO_CARD = 0
_MOST_PASSED_OVER = 6  # A line that has drifted further than this hardly ever wins.
_NO_IDLE_LIMIT = 10_000  # A long idle stretch is what most needs shortening.
_CURRENT, _TRIAL = range(2)


def shorten(game: Game, line: list[Move]) -> list[Move]:
    """A winning line from `game` that is no longer than this one, which repeats no position."""
    setup = EnvSetup(game.rules, max_idle_moves=_NO_IDLE_LIMIT)
    episodes = np.zeros(2, EPISODE)
    intents = np.zeros(len(line), INTENT)
    intents["move"] = [(0, move.source, move.target, move.count) for move in line]
    setup.begin_at(episodes, _CURRENT, game)
    _state_intents(setup.settings, episodes, intents)
    while True:
        setup.begin_at(episodes, _CURRENT, game)
        length = _leave_out_moves(setup.settings, episodes, intents, np.zeros_like(intents))
        if length == len(intents):
            return [
                Move(source, target, count) for _, source, target, count in intents["move"].tolist()
            ]
        intents = intents[:length]


@kernel
def _state_intents(setups: Records, episodes: Records, intents: Records) -> None:
    episode = episodes[_CURRENT]
    for intent in intents:
        wanted = intent.move
        for index in range(episode.allowed.length):
            move = episode.allowed.moves[index]
            same_piles = move.source == wanted.source and move.target == wanted.target
            if same_piles and move.count == wanted.count:
                _make(setups[0], episode, move.action, intent)
                break


@kernel
def _leave_out_moves(setups: Records, episodes: Records, intents: Records, trial: Records) -> int:
    """Try the line without each move in turn, changing it in place. Return its new length."""
    settings = setups[0]
    length = len(intents)
    place = 0
    while place < length:
        rest = -1
        if intents[place].move.target != FOUNDATION:
            episodes[_TRIAL] = episodes[_CURRENT]
            rest = _follow(settings, episodes[_TRIAL], intents[place + 1 : length], trial)
        if rest >= 0:
            for index in range(rest):
                intents[place + index] = trial[index]
            length = place + rest
        else:
            take_action(settings, episodes[_CURRENT], intents[place].move.action)
            place += 1
    return length


@kernel
def _follow(settings: Settings, episode: Episode, intents: Records, made: Records) -> int:
    """Play the intents that apply, noting them in `made`. Return how many if they win, or -1."""
    length = 0
    for place in range(len(intents)):
        if episode.end != PLAYING or place - length > _MOST_PASSED_OVER:
            break
        action = _closest_action(episode, intents[place])
        if action >= 0:
            _make(settings, episode, action, made[length])
            length += 1
    return length if episode.end == WON else -1


@kernel
def _closest_action(episode: Episode, intent: Any) -> int:
    """The allowed action that carries out an intent, preferring the same copies of its cards."""
    best_action = best_likeness = -1
    for index in range(episode.allowed.length):
        move = episode.allowed.moves[index]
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
    intent.move = episode.allowed.moves[find_action(episode.allowed, action)]
    intent.card, intent.off, intent.onto = _cards_involved(episode.position, intent.move)
    take_action(settings, episode, action)


@kernel
def _cards_involved(position: Position, move: MoveRecord) -> tuple[int, int, int]:
    """The lowest card moved, the card that it leaves, and the card that it lands on."""
    if move.source == STOCK:
        return _NO_CARD, _NO_CARD, STOCK
    level = position.height[move.source] - move.count
    card = card_at(position, move.source, level)
    off = card_at(position, move.source, level - 1) if level > 0 else _NO_CARD
    if move.target == FOUNDATION:
        return card, off, FOUNDATION
    return card, off, top_card(position, move.target) if position.height[move.target] else _NO_CARD
