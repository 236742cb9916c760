"""An episode: a position, with the mask, the reward and the ends that an env adds to the rules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.actions import has_action, has_any, read_action, write_flags
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.keys import key_after
from solitaire_envs.engine.machine import WORD_BITS, clear, is_one_of_16, lowest_bit, scratch
from solitaire_envs.engine.moves import find_actions, makes_progress, play
from solitaire_envs.engine.observations import OBSERVATION_TABLES
from solitaire_envs.engine.records import ACTION_WORDS, MOVE, POSITION, RULES, MoveRecord, Settings
from solitaire_envs.engine.rewards import score
from solitaire_envs.engine.shuffling import DEAL_WORDS

Episode: TypeAlias = Any
Episodes: TypeAlias = NDArray[Any]
SettingsArray: TypeAlias = NDArray[Any]

ENDS = ("", "illegal", "won", "stuck", "repeat", "idle")
PLAYING, ILLEGAL, WON, STUCK, REPEAT, IDLE = range(len(ENDS))
_IN_REVIEW = -1  # Only between the stages of a step.
RECENT_POSITIONS = 16
NO_ACTION = -1  # Leaves an episode as it is.

SETTINGS = np.dtype(
    [
        ("max_idle_moves", np.int64),
        ("reward", np.int64),
        ("mask_repeats", np.bool_),
        ("ignore_illegal", np.bool_),
        ("rules", RULES),
        ("tables", OBSERVATION_TABLES),
    ],
    align=True,
)

EPISODE = np.dtype(
    [
        ("position", POSITION),
        ("recent", np.uint64, RECENT_POSITIONS),  # A ring of position keys,
        ("newest", np.int8),  # and the place in it of this position's.
        ("end", np.int8),
        ("idle", np.int16),
        ("deal", np.uint32, DEAL_WORDS),  # All 0 for a position with no number.
        ("allowed", np.int64, ACTION_WORDS),
    ],
    align=True,
)


@kernel
def begin(settings: Settings, episode: Episode) -> None:
    """Start afresh from the episode's position."""
    episode.idle = 0
    episode.newest = 0
    episode.end = _IN_REVIEW
    clear(episode.recent)
    find_allowed(settings, episode)
    review(settings, episode)


@kernel
def forbids(episode: Episode, action: int) -> bool:
    return bool(episode.end == PLAYING and not has_action(episode.allowed, action))


@kernel
def take_action(settings: Settings, episode: Episode, action: int) -> float:
    """Step the episode, and return the reward."""
    reward = make_move(settings, episode, action)
    find_allowed(settings, episode)
    review(settings, episode)
    return reward


@kernel
def make_move(settings: Settings, episode: Episode, action: int) -> float:
    """The first stage of a step. If the position changes, the other two must follow."""
    if episode.end != PLAYING or action == NO_ACTION:
        return 0.0
    if not has_action(episode.allowed, action):
        _meet_illegal_action(settings, episode)
        return 0.0
    rules, position, move = settings.rules, episode.position, scratch(MOVE)
    score_before = score(rules, position, settings.reward)
    read_action(rules, position, action, move)
    episode.idle = idle_after(episode, move)
    episode.end = _IN_REVIEW
    play(rules, position, move.source, move.target, move.count)
    return score(rules, position, settings.reward) - score_before


@kernel
def idle_after(episode: Episode, move: MoveRecord) -> int:
    return 0 if makes_progress(episode.position, move) else int(episode.idle + 1)


@kernel
def _meet_illegal_action(settings: Settings, episode: Episode) -> None:
    if settings.ignore_illegal:
        episode.idle += 1
        episode.end = IDLE if episode.idle >= settings.max_idle_moves else PLAYING
    else:
        episode.end = ILLEGAL


@kernel
def find_allowed(settings: Settings, episode: Episode) -> None:
    if episode.end == _IN_REVIEW:
        find_actions(settings.rules, episode.position, False, episode.allowed)


@kernel
def review(settings: Settings, episode: Episode) -> None:
    """Forbid the repeats in a new position, and find whether the episode is over."""
    if episode.end != _IN_REVIEW:
        return
    is_stuck = not has_any(episode.allowed)
    if settings.mask_repeats:
        _drop_repeats(settings, episode)
    if episode.position.cards_left == 0:
        episode.end = WON
    elif is_stuck:
        episode.end = STUCK
    elif not has_any(episode.allowed):
        episode.end = REPEAT
    elif episode.idle >= settings.max_idle_moves:
        episode.end = IDLE
    else:
        episode.end = PLAYING


@kernel
def _drop_repeats(settings: Settings, episode: Episode) -> None:
    rules, position, move = settings.rules, episode.position, scratch(MOVE)
    episode.newest = (episode.newest + 1) % RECENT_POSITIONS
    episode.recent[episode.newest] = position.key
    for word in range(ACTION_WORDS):
        # A move that empties a pile for the stock to fill is tested too, and is never a repeat.
        untested = episode.allowed[word] & rules.between_piles[word]
        repeats = 0
        while untested != 0:
            bit = lowest_bit(untested)
            untested &= untested - 1
            read_action(rules, position, word * WORD_BITS + bit, move)
            repeats |= is_one_of_16(episode.recent, key_after(rules, position, move)) << bit
        episode.allowed[word] ^= repeats


@kernel
def write_mask(episode: Episode, mask: NDArray[np.int8]) -> None:
    if episode.end == PLAYING:
        write_flags(episode.allowed, mask)
        return
    for action in range(len(mask)):
        mask[action] = 1  # Samplers misbehave on a mask of zeros.
