"""Drawing where episodes start, and starting them there."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.arranging import lay_out
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import Episodes, SettingsArray, begin
from solitaire_envs.engine.keys import scramble
from solitaire_envs.engine.machine import copy_items, scratch
from solitaire_envs.engine.records import Rows, RulesRecord
from solitaire_envs.engine.shuffling import (
    DEAL_WORD_BITS,
    DEAL_WORDS,
    LANES,
    MAX_DECK,
    DealWords,
    Decks,
    shuffle,
)
from solitaire_envs.rules.deals import TRAINING_DEALS

Streams: TypeAlias = NDArray[np.uint64]  # The state of each env's generator of starts.

# A row's next deal of the training range, which holds while its stream has this state.
NEXT_DEAL = np.dtype(
    [
        ("stream", np.uint64),
        ("deal", np.uint32, DEAL_WORDS),
        ("deck", np.int8, MAX_DECK),
        ("is_shuffled", np.bool_),
    ],
    align=True,
)
_BATCH = np.dtype(
    [
        ("rows", np.int64, LANES),
        ("deals", np.uint32, (LANES, DEAL_WORDS)),
        ("decks", np.int8, (LANES, MAX_DECK)),
    ]
)
_STREAM_INCREMENT = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's.
_FIRST_TRAINING_DEAL = TRAINING_DEALS.start
_TRAINING_DEAL_COUNT = len(TRAINING_DEALS)


@kernel
def draw_all(streams: Streams, rows: Rows, draws: NDArray[np.int64]) -> None:
    for index in range(len(rows)):
        draws[index] = _next_draw(streams[rows[index]])
        streams[rows[index]] += _STREAM_INCREMENT


@kernel
def _next_draw(stream: np.uint64) -> np.int64:
    """63 random bits."""
    return np.int64(scramble(stream + _STREAM_INCREMENT) >> np.uint64(1))


@kernel
def begin_training_deals(
    settings: SettingsArray, episodes: Episodes, rows: Rows, streams: Streams, ahead: NDArray[Any]
) -> None:
    """Start each row's episode on the deal that it draws. `ahead` has a NEXT_DEAL for each row."""
    for index in range(len(rows)):
        row = rows[index]
        if not _holds(ahead[row], streams[row]):
            _shuffle_ahead(settings[0].rules, streams, ahead, row)
        streams[row] += _STREAM_INCREMENT
        lay_out(settings[0].rules, ahead[row].deck, episodes[row].position)
        copy_items(episodes[row].deal, 0, ahead[row].deal, 0, DEAL_WORDS)
        begin(settings[0], episodes[row])


@kernel
def _holds(next_deal: Any, stream: np.uint64) -> bool:
    return bool(next_deal.is_shuffled and next_deal.stream == stream)


@kernel
def _shuffle_ahead(rules: RulesRecord, streams: Streams, ahead: NDArray[Any], first: int) -> None:
    """Many decks take little longer than one, so the rows after `first` get their next ones too."""
    batch, count, row = scratch(_BATCH), 0, first
    for _ in range(len(streams)):
        if not _holds(ahead[row], streams[row]):
            deal = _FIRST_TRAINING_DEAL + _next_draw(streams[row]) % _TRAINING_DEAL_COUNT
            for word in range(DEAL_WORDS):
                batch.deals[count, word] = deal
                deal >>= DEAL_WORD_BITS
            batch.rows[count] = row
            count += 1
        if count == LANES:
            break
        row = row + 1 if row + 1 < len(streams) else 0
    shuffle(rules, batch.deals[:count], batch.decks)
    for lane in range(count):
        next_deal = ahead[batch.rows[lane]]
        next_deal.stream, next_deal.is_shuffled = streams[batch.rows[lane]], True
        copy_items(next_deal.deal, 0, batch.deals, lane * DEAL_WORDS, DEAL_WORDS)
        copy_items(next_deal.deck, 0, batch.decks, lane * MAX_DECK, MAX_DECK)


@kernel
def begin_all(
    settings: SettingsArray, episodes: Episodes, rows: Rows, deals: DealWords, decks: Decks
) -> None:
    """Start each row's episode on its deal. With no decks, their positions are there already."""
    for index in range(len(rows)):
        episode = episodes[rows[index]]
        if len(decks) > 0:
            lay_out(settings[0].rules, decks[index], episode.position)
        copy_items(episode.deal, 0, deals, index * DEAL_WORDS, DEAL_WORDS)
        begin(settings[0], episode)
