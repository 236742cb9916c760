"""Loops over many episodes: what the envs and `States` call."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.actions import read_action
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import (
    ILLEGAL,
    NO_ACTION,
    PLAYING,
    WON,
    Episode,
    Episodes,
    SettingsArray,
    find_allowed,
    forbids,
    make_move,
    review,
    take_action,
    write_mask,
)
from solitaire_envs.engine.keys import key_with_stock
from solitaire_envs.engine.machine import CACHE_LINE, clear_record, copy_record, prefetch
from solitaire_envs.engine.observations import write_observation
from solitaire_envs.engine.records import Actions, Flags, Observations, Rows
from solitaire_envs.engine.shuffling import DEAL_WORD_BITS

Rewards: TypeAlias = NDArray[np.float64]
Ends: TypeAlias = NDArray[np.int64]
MaskBytes: TypeAlias = NDArray[np.int8]

# Each stage of a step waits for the last, so a few episodes go through each stage together, for
# the processor to overlap. So few stay in its nearest cache.
_AT_A_TIME = 8
_ROWS_AHEAD = 2


@kernel
def step_and_show_all(
    settings: SettingsArray,
    episodes: Episodes,
    rows: Rows,
    actions: Actions,
    observations: Observations,
    masks: MaskBytes,
    rewards: Rewards,
    ends: Ends,
    deals: NDArray[np.int64],
    terminated: Flags,
    wins: Flags,
) -> tuple[int, int]:
    """Step some rows. Return how many have ended, and how many of those by a forbidden action."""
    ended = illegal = 0
    for first in range(0, len(rows), _AT_A_TIME):
        places = range(first, min(first + _AT_A_TIME, len(rows)))
        for place in places:
            row = rows[place]
            rewards[row] = make_move(settings[0], episodes[row], actions[row])
        for place in places:
            find_allowed(settings[0], episodes[rows[place]])
        for place in places:
            review(settings[0], episodes[rows[place]])
            _fetch_row(episodes, rows, place + _AT_A_TIME)
        for place in places:
            row = rows[place]
            episode = episodes[row]
            write_observation(settings[0], episode.position, episode.idle, observations[row])
            write_mask(episode, masks[row])
            ends[row] = episode.end
            deals[row] = _reported_deal(episode)
            terminated[row] = (episode.end != PLAYING) & (actions[row] != NO_ACTION)
            wins[row] = episode.end == WON
            ended += terminated[row]
            illegal += episode.end == ILLEGAL
    return ended, illegal


@kernel
def _fetch_row(episodes: Episodes, rows: Rows, place: int) -> None:
    """A batch is larger than a core's cache, so each row is sent for before it is needed."""
    if place < len(rows):
        size = episodes.strides[0]
        for offset in range(rows[place] * size, (rows[place] + 1) * size, CACHE_LINE):
            prefetch(episodes, offset)


@kernel
def copy_rows(target: Episodes, target_rows: Rows, source: Episodes, source_rows: Rows) -> None:
    for place in range(len(target_rows)):
        _fetch_row(target, target_rows, place + _ROWS_AHEAD)
        _fetch_row(source, source_rows, place + _ROWS_AHEAD)
        copy_record(target[target_rows[place]], source[source_rows[place]])


@kernel
def step_and_show(
    settings: SettingsArray, episodes: Episodes, action: int, out: Observations, mask: MaskBytes
) -> tuple[float, int]:
    """A single env's whole step, with as few arrays to pass as there can be."""
    episode = episodes[0]
    reward = take_action(settings[0], episode, action)
    write_observation(settings[0], episode.position, episode.idle, out)
    write_mask(episode, mask)
    return reward, episode.end


@kernel
def _reported_deal(episode: Episode) -> int:
    """The deal number, or 0 if it does not fit a signed 64-bit integer."""
    deal = np.int64(episode.deal[0]) + (np.int64(episode.deal[1]) << DEAL_WORD_BITS)
    return int(deal) if episode.deal[2] == 0 and deal > 0 else 0


@kernel
def step_copies(
    settings: SettingsArray, episodes: Episodes, actions: Actions, after: Episodes, rewards: Rewards
) -> bool:
    """Return whether a forbidden action ended any of them."""
    met_illegal = False
    for row in range(len(episodes)):
        copy_record(after[row], episodes[row])
        rewards[row] = take_action(settings[0], after[row], actions[row])
        met_illegal |= after[row].end == ILLEGAL and episodes[row].end != ILLEGAL
    return met_illegal


@kernel
def observe_all(settings: SettingsArray, episodes: Episodes, observations: Observations) -> None:
    for row in range(len(episodes)):
        episode = episodes[row]
        write_observation(settings[0], episode.position, episode.idle, observations[row])


@kernel
def mask_all(episodes: Episodes, masks: MaskBytes) -> None:
    for row in range(len(episodes)):
        write_mask(episodes[row], masks[row])


@kernel
def key_all(episodes: Episodes, keys: NDArray[np.uint64]) -> None:
    for row in range(len(episodes)):
        keys[row] = key_with_stock(episodes[row].position)


@kernel
def first_forbidden(episodes: Episodes, actions: Actions) -> int:
    """The first row whose mask forbids its action, or -1."""
    for row in range(len(episodes)):
        if actions[row] != NO_ACTION and forbids(episodes[row], actions[row]):
            return row
    return -1


@kernel
def are_below(actions: Actions, limit: int) -> bool:
    in_range = True
    for row in range(len(actions)):
        in_range &= (actions[row] >= 0) & (actions[row] < limit)
    return in_range


@kernel
def read_actions(
    settings: SettingsArray, episodes: Episodes, actions: Actions, moves: NDArray[Any]
) -> None:
    """Fill in each action's move. One that the mask forbids gets NO_ACTION."""
    for row in range(len(episodes)):
        clear_record(moves[row])
        moves[row].action = NO_ACTION
        if actions[row] != NO_ACTION and not forbids(episodes[row], actions[row]):
            read_action(settings[0].rules, episodes[row].position, actions[row], moves[row])
