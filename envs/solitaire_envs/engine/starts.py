"""Drawing where episodes start, and starting them there."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.arranging import lay_out
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import Episodes, SettingsArray, begin
from solitaire_envs.engine.keys import scramble
from solitaire_envs.engine.machine import copy_items
from solitaire_envs.engine.records import Rows
from solitaire_envs.engine.shuffling import DEAL_WORD_BITS, DEAL_WORDS, DealWords, Decks
from solitaire_envs.rules.deals import TRAINING_DEALS

Streams: TypeAlias = NDArray[np.uint64]  # The state of each env's generator of starts.

_STREAM_INCREMENT = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's.
_FIRST_TRAINING_DEAL = TRAINING_DEALS.start
_TRAINING_DEAL_COUNT = len(TRAINING_DEALS)


@kernel
def draw(streams: Streams, rows: Rows, draws: NDArray[np.int64], deals: DealWords) -> None:
    """Give each row its next 63 random bits, and the deal of the training range that they pick."""
    for index in range(len(rows)):
        streams[rows[index]] += _STREAM_INCREMENT
        draws[index] = scramble(streams[rows[index]]) >> np.uint64(1)
        deal = _FIRST_TRAINING_DEAL + draws[index] % _TRAINING_DEAL_COUNT
        deals[index, 0] = deal
        deals[index, 1] = deal >> DEAL_WORD_BITS
        deals[index, 2] = 0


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
