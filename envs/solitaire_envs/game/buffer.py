"""Rows of states that can be written over, for replay memories and search trees."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from solitaire_envs.engine.batch import copy_rows
from solitaire_envs.engine.episode import EPISODE
from solitaire_envs.engine.records import Rows
from solitaire_envs.errors import InputError, as_whole
from solitaire_envs.game.setup import OPTIONS, check_count
from solitaire_envs.game.states import States, as_rows, episodes_of, setup_of

MAX_ROOM = 5_000_000


class StateBuffer:
    """Room for states with the same rules and options as `states`, which are not put in it.

    `buffer[rows] = states` copies states in, and `buffer[rows]` copies them out.
    """

    def __init__(self, states: States, room: int) -> None:
        self._setup = setup_of(_as_states(states))
        room = as_whole("a buffer's room", room, 1, MAX_ROOM)
        try:
            self._episodes = np.empty(room, EPISODE)
        except MemoryError:
            raise InputError(f"there is no memory for a buffer of {room:,} states") from None
        self._is_written = np.zeros(room, bool)

    def __len__(self) -> int:
        """The room, whether written or not."""
        return len(self._episodes)

    def __getitem__(self, rows: slice | ArrayLike) -> States:
        chosen = as_rows(rows, len(self))
        check_count(len(chosen))
        is_written = self._is_written[chosen]
        if not is_written.all():
            raise InputError(f"row {chosen[is_written.argmin()]} of the buffer was never written")
        episodes = self._setup.new_episodes(len(chosen))
        copy_rows(episodes, np.arange(len(chosen)), self._episodes, chosen)
        return States(self._setup, episodes)

    def __setitem__(self, rows: slice | ArrayLike, states: States) -> None:
        self._setup.check_same(setup_of(_as_states(states)), OPTIONS)
        chosen = as_rows(rows, len(self))
        if len(chosen) != len(states):
            raise InputError(f"{len(states):,} states do not fill {len(chosen):,} rows")
        copy_rows(self._episodes, chosen, episodes_of(states), np.arange(len(chosen)))
        self._is_written[chosen] = True

    def __repr__(self) -> str:
        written = np.count_nonzero(self._is_written)
        return f"<StateBuffer: {written:,} of {len(self):,} rows, of {self._setup.rules.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """The written rows alone."""
        return _filled, (len(self), *contents_of(self))


def contents_of(buffer: StateBuffer) -> tuple[Rows, States]:
    """The rows that were written, and a copy of their states. They may be past a batch's limit."""
    rows = np.flatnonzero(buffer._is_written)
    return rows, States(buffer._setup, buffer._episodes.take(rows))


def _filled(room: int, rows: Rows, states: States) -> StateBuffer:
    buffer = StateBuffer(states, room)
    buffer[rows] = states
    return buffer


def _as_states(given: object) -> States:
    if not isinstance(given, States):
        raise InputError(f"a StateBuffer takes States, not {type(given).__name__}")
    return given
