"""An episode: a position, with the mask, the reward and the ends that an env adds to the rules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.dealing import DEAL_WORDS, WORD_BITS, WORD_MASK, lay_out
from solitaire_envs.engine.keys import key_after, position_key
from solitaire_envs.engine.moves import (
    find_action,
    list_moves,
    makes_progress,
    play,
    reveals,
)
from solitaire_envs.engine.observations import write_cards, write_features
from solitaire_envs.engine.piles import scramble
from solitaire_envs.engine.records import MOVE_LIST, POSITION, RULES, MoveRecord, Records
from solitaire_envs.engine.rewards import score
from solitaire_envs.rules.deals import TRAINING_DEALS
from solitaire_envs.rules.moves import FOUNDATION

Episode: TypeAlias = Any
Settings: TypeAlias = Any

ENDS = ("", "illegal", "won", "stuck", "repeat", "idle")
PLAYING, ILLEGAL, WON, STUCK, REPEAT, IDLE = range(len(ENDS))
RECENT_POSITIONS = 16
_KEY_BUCKETS = np.uint64(256)

SETTINGS = np.dtype(
    [
        ("rules", RULES),
        ("max_idle_moves", np.int64),
        ("reward", np.int64),
        ("mask_repeats", np.bool_),
        ("ignore_illegal", np.bool_),
    ],
    align=True,
)

EPISODE = np.dtype(
    [
        ("deal_stream", np.uint64),  # The state of the generator that draws this env's deals.
        ("deal", np.int64, DEAL_WORDS),  # All 0 for a position with no number.
        ("score", np.float64),
        ("moves_made", np.int64),
        ("idle", np.int16),
        ("end", np.int8),
        ("terminated", np.bool_),  # Whether a step has reported the end.
        ("recent", np.uint64, RECENT_POSITIONS),  # A ring of position keys.
        ("recent_by_bucket", np.int8, int(_KEY_BUCKETS)),  # Counts that spare most scans of it.
        ("position", POSITION),
        ("allowed", MOVE_LIST),
    ],
    align=True,
)

_STREAM_INCREMENT = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's.
_FIRST_TRAINING_DEAL = TRAINING_DEALS.start
_TRAINING_DEAL_COUNT = len(TRAINING_DEALS)


@kernel
def draw_deal(episode: Episode, deals: NDArray[np.int64]) -> None:
    """Pick the next deal: a row of `deals` or, if it has none, one from the training range."""
    episode.deal_stream += _STREAM_INCREMENT
    bits = np.int64(scramble(episode.deal_stream) >> np.uint64(1))
    if len(deals) > 0:
        for word in range(DEAL_WORDS):
            episode.deal[word] = deals[bits % len(deals), word]
    else:
        deal = _FIRST_TRAINING_DEAL + bits % _TRAINING_DEAL_COUNT
        episode.deal[0] = deal & WORD_MASK
        episode.deal[1] = deal >> WORD_BITS
        episode.deal[2] = 0


@kernel
def begin_drawn_deal(settings: Settings, episode: Episode, deals: NDArray[np.int64]) -> None:
    draw_deal(episode, deals)
    lay_out(settings.rules, episode.position, episode.deal)
    begin(settings, episode)


@kernel
def begin(settings: Settings, episode: Episode) -> None:
    """Start afresh from the episode's position."""
    episode.score = score(settings.rules, episode.position, settings.reward)
    episode.moves_made = 0
    episode.idle = 0
    episode.terminated = False
    episode.recent[:] = 0
    episode.recent_by_bucket[:] = 0
    episode.recent_by_bucket[0] = RECENT_POSITIONS
    _review(settings, episode)


@kernel
def forbids(episode: Episode, action: int) -> bool:
    return bool(episode.end == PLAYING and find_action(episode.allowed, action) < 0)


@kernel
def take_action(settings: Settings, episode: Episode, action: int) -> float:
    """Step the episode, and return the reward."""
    score_before = episode.score
    if episode.end == PLAYING:
        index = find_action(episode.allowed, action)
        if index >= 0:
            _make_move(settings, episode, episode.allowed.moves[index])
            _review(settings, episode)
        elif settings.ignore_illegal:
            episode.idle += 1
            episode.end = IDLE if episode.idle >= settings.max_idle_moves else PLAYING
        else:
            episode.end = ILLEGAL
    episode.terminated = episode.end != PLAYING
    return float(episode.score - score_before)


@kernel
def _make_move(settings: Settings, episode: Episode, move: MoveRecord) -> None:
    episode.idle = 0 if makes_progress(episode.position, move) else episode.idle + 1
    episode.moves_made += 1
    play(settings.rules, episode.position, move.source, move.target, move.count)
    episode.score = score(settings.rules, episode.position, settings.reward)


@kernel
def _review(settings: Settings, episode: Episode) -> None:
    """Find the moves that the mask allows in a new position, and whether the episode is over."""
    list_moves(settings.rules, episode.position, episode.allowed, False)
    useful_moves = episode.allowed.length
    if settings.mask_repeats:
        _drop_repeats(settings, episode)
    if episode.position.cards_left == 0:
        episode.end = WON
    elif useful_moves == 0:
        episode.end = STUCK
    elif episode.allowed.length == 0:
        episode.end = REPEAT
    elif episode.idle >= settings.max_idle_moves:
        episode.end = IDLE
    else:
        episode.end = PLAYING


@kernel
def _drop_repeats(settings: Settings, episode: Episode) -> None:
    position = episode.position
    allowed = episode.allowed
    key = position_key(settings.rules, position)
    _remember(episode, key)
    kept = 0
    for index in range(allowed.length):
        move = allowed.moves[index]
        is_one_way = move.target == FOUNDATION or reveals(position, move)
        is_new = is_one_way or not _is_recent(episode, key_after(position, key, move))
        allowed.moves[np.uint16(kept)] = move
        kept += is_new
    allowed.length = kept


@kernel
def _is_recent(episode: Episode, key: np.uint64) -> bool:
    if episode.recent_by_bucket[key % _KEY_BUCKETS] == 0:
        return False
    found = False
    for slot in range(RECENT_POSITIONS):
        found |= episode.recent[slot] == key
    return found


@kernel
def _remember(episode: Episode, key: np.uint64) -> None:
    slot = episode.moves_made % RECENT_POSITIONS
    episode.recent_by_bucket[episode.recent[slot] % _KEY_BUCKETS] -= 1
    episode.recent_by_bucket[key % _KEY_BUCKETS] += 1
    episode.recent[slot] = key


@kernel
def write_mask(episode: Episode, mask: NDArray[np.int8]) -> None:
    if episode.end != PLAYING:
        mask[:] = 1  # Samplers misbehave on a mask of zeros.
        return
    mask[:] = 0
    for index in range(episode.allowed.length):
        mask[np.uint16(episode.allowed.moves[index].action)] = 1


@kernel
def write_observation(settings: Settings, episode: Episode, out: NDArray[Any]) -> None:
    """Write whichever observation has the element type of `out`."""
    if out.itemsize == 1:
        write_cards(settings.rules, episode.position, episode.idle, out)
    else:
        idle_share = episode.idle / settings.max_idle_moves
        write_features(settings.rules, episode.position, idle_share, out)


@kernel
def reported_deal(episode: Episode) -> int:
    """The deal number, or 0 if it does not fit a signed 64-bit integer."""
    if episode.deal[2] > 0 or episode.deal[1] >> (WORD_BITS - 1) > 0:
        return 0
    return int(episode.deal[0] + (episode.deal[1] << WORD_BITS))


@kernel
def step_and_show(
    setups: Records, episodes: Records, action: int, out: NDArray[Any], mask: NDArray[np.int8]
) -> tuple[float, int]:
    """A single env's whole step. It takes arrays of one, which cross from Python fastest."""
    settings, episode = setups[0], episodes[0]
    reward = take_action(settings, episode, action)
    write_observation(settings, episode, out)
    write_mask(episode, mask)
    return reward, episode.end
