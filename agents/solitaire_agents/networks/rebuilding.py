"""States again, from the "cards" observations and the masks that a library has kept."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_envs import States
from solitaire_envs.engine.actions import has_any
from solitaire_envs.engine.cards import card_in, rank_of, suit_of
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import PLAYING, STUCK, Episode, Episodes, SettingsArray
from solitaire_envs.engine.machine import WORD_BITS, clear_record, lowest_bit
from solitaire_envs.engine.moves import find_actions
from solitaire_envs.engine.observations import FACES, FIRST_CODE, IDLE_BASE
from solitaire_envs.engine.piles import finish_arranging
from solitaire_envs.engine.records import ACTION_WORDS, Masks, Position, RulesRecord, copy_records
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup
from solitaire_envs.game.states import episodes_of, setup_of
from solitaire_envs.rules.cards import CODES, SUITS
from solitaire_envs.rules.record import MAX_STOCK

_NO_ROW = -1


def rebuilt_states(setup: Setup, observations: NDArray[np.int8], masks: Masks) -> States:
    """The states that show these observations, and allow only the masks' moves. Zeros have none."""
    episodes = setup.new_episodes(len(observations))
    row = _rebuild(setup.settings, np.ascontiguousarray(observations), episodes)
    if row != _NO_ROW:
        raise InputError(
            f'row {row} is no "cards" observation of {setup.rules.title}: '
            "give the network what the env shows, with no scaling or normalizing"
        )
    _narrow(episodes, masks)
    return States(setup, episodes)


def check_same_moves(setup: Setup, observations: NDArray[Any], masks: Any) -> None:
    """Refuse masks that allow a move which the rules forbid. An ended game's is all ones."""
    allowed = np.asarray(masks).astype(bool)
    legal = rebuilt_states(setup, observations.astype(np.int8), np.ones_like(allowed)).masks()
    if (allowed & ~legal)[~allowed.all(axis=1)].any():
        raise InputError(
            f"these masks allow moves that the rules of {setup.rules.full_title} forbid: let the "
            "model learn in the new envs first, or play it there with evaluate"
        )


def narrowed(states: States, masks: Masks) -> States:
    """A copy that allows only the moves that the masks do too."""
    episodes = copy_records(episodes_of(states))
    _narrow(episodes, masks)
    return States(setup_of(states), episodes)


@kernel
def _narrow(episodes: Episodes, masks: Masks) -> None:
    for row in range(len(episodes)):
        episode = episodes[row]
        for word in range(ACTION_WORDS):
            untested = episode.allowed[word]
            while untested != 0:
                bit = lowest_bit(untested)
                untested &= untested - 1
                if not masks[row, word * WORD_BITS + bit]:
                    episode.allowed[word] ^= 1 << bit
        if episode.end == PLAYING and not has_any(episode.allowed):
            episode.end = STUCK


@kernel
def _rebuild(settings: SettingsArray, observations: NDArray[np.int8], episodes: Episodes) -> int:
    """Return the first row that shows no position, if there is one."""
    for row in range(len(episodes)):
        clear_record(episodes[row])
        if not _is_blank(observations[row]):
            if not _read(settings[0].rules, observations[row], episodes[row]):
                return row
            find_actions(settings[0].rules, episodes[row].position, False, episodes[row].allowed)
    return _NO_ROW


@kernel
def _is_blank(observation: NDArray[np.int8]) -> bool:
    """Libraries pad their batches with such rows."""
    for entry in observation:  # noqa: SIM110 (kernels have no generators)
        if entry != 0:
            return False
    return True


@kernel
def _read(rules: RulesRecord, observation: NDArray[np.int8], episode: Episode) -> bool:
    """Return whether the observation accounts for every card. The stock comes out sorted."""
    position, heights = episode.position, rules.piles * rules.tallest
    foundations = heights + rules.piles
    stock_size, hundreds, units = observation[foundations + FACES :]
    for pile in range(rules.piles):
        position.height[pile] = height = observation[heights + pile]
        if not 0 <= height <= rules.tallest:
            return False
        for level in range(height):
            position.cells[pile, level] = cell = observation[pile * rules.tallest + level]
            if cell < 0 or not _is_in_play(rules, card_in(cell)):
                return False
            position.up[card_in(cell)] += 1  # For now, the copies that lie on piles.
    for card in range(rules.first_rank * SUITS, CODES):
        copies = rules.decks - position.up[card] - observation[foundations + card - FIRST_CODE]
        if not _add_to_stock(position, card, copies):
            return False
    finish_arranging(rules, position)
    episode.idle = hundreds * IDLE_BASE + units
    return bool(position.stock_size == stock_size)


@kernel
def _is_in_play(rules: RulesRecord, card: int) -> bool:
    return bool(card < CODES and rank_of(card) >= rules.first_rank and suit_of(card) < rules.suits)


@kernel
def _add_to_stock(position: Position, card: int, copies: int) -> bool:
    if not 0 <= copies <= MAX_STOCK - position.stock_size:
        return False
    for _ in range(copies):
        position.stock[position.stock_size] = card
        position.stock_size += 1
    return True
