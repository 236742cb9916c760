"""What a player sees. Nothing here depends on the order of the stock."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.cards import rank_of, suit_of
from solitaire_envs.engine.compiling import kernel, kernel_for_array
from solitaire_envs.engine.lies import (
    IN_THE_STOCK,
    LIE_BITS,
    LIE_COUNT,
    LIE_SHAPE,
    LIES,
    ON_A_FOUNDATION,
    find_lies,
)
from solitaire_envs.engine.machine import (
    BLOCK_BYTES,
    CACHE_LINE,
    PILE_LANES,
    clear,
    copy_items,
    lowest_bit,
    prefetch,
    scratch,
)
from solitaire_envs.engine.moves import can_go_up
from solitaire_envs.engine.records import MAX_CARDS, MOVED, Position, Settings
from solitaire_envs.rules.cards import ACE, CODES, KING, SUITS
from solitaire_envs.rules.record import MAX_HEIGHT, Rules

OBSERVATIONS: dict[str, np.dtype[Any]] = {
    "features": np.dtype(np.float32),
    "cards": np.dtype(np.int8),
    "tokens": np.dtype(np.int8),
}

# "cards": the piles, their heights, the copies up of each card, then these.
IDLE_BASE = 100  # The idle count is written as two digits in this base, to fit int8.
FIRST_CODE = ACE * SUITS
FACES = KING * SUITS
_STOCK_SIZE, _IDLE_HIGH, _IDLE_LOW, _CARDS_TAIL = range(4)

# "features": a block for each pile, a block for each copy of each card, the stock and idle count.
_TOP_RANK = 0
_TOP_SUIT = _TOP_RANK + KING
_TOP_GOES_UP, _HEIGHT, _RUN, _BREAKS, PILE_BLOCK = range(_TOP_SUIT + SUITS, _TOP_SUIT + SUITS + 5)
_IS_UP, _IN_STOCK, _ACROSS, _NEARNESS, _HAS_MOVED, _IS_IN_ORDER, COPY_BLOCK = range(7)
_FEATURES_TAIL = 2

# "tokens": a row for each copy of each card.
TOKEN_FIELDS = ("rank", "suit", "where", "pile", "depth", "under", "fits", "moved", "goes_up")
_RANK, _SUIT, _WHERE, _PILE, _DEPTH, _UNDER, _FITS, _MOVED, _GOES_UP, _FIELDS = range(10)
_WHERE_NAMES = ("pile", "stock", "foundation")

# Copying an entry from a table is several times quicker than working it out.
OBSERVATION_TABLES = np.dtype(
    [
        ("blocks", np.float32, (LIE_COUNT + 1, COPY_BLOCK)),  # By lie.
        # The first eight fields of a token are a word: the sum of these two, and the card under it.
        ("tokens", np.int64, LIE_COUNT),  # By lie.
        ("names", np.int64, MAX_CARDS),  # By row.
        ("of_room", np.float32, MAX_HEIGHT + 1),  # Each count, as a share of a pile's room,
        ("of_run", np.float32, KING),  # of the longest run,
        ("of_one", np.float32, 2),  # and of one.
    ]
)
_WORD_FIELDS = _BYTE_BITS = 8
_WORD = np.dtype([("value", np.int64, (1,))])
_LIE_MASK = 2**LIE_BITS - 1


def observation_tables(rules: Rules) -> NDArray[Any]:
    """An array of one record."""
    tables = np.zeros(1, OBSERVATION_TABLES)
    pile, depth, moved, in_order = np.indices(LIE_SHAPE).reshape(len(LIE_SHAPE), -1)
    is_on_a_pile = pile > 0
    blocks = tables["blocks"][0, :LIE_COUNT]
    blocks[:, _ACROSS:] = np.transpose([pile / rules.piles, 1 / depth.clip(1), moved, in_order])
    blocks[~is_on_a_pile] = 0
    blocks[ON_A_FOUNDATION, _IS_UP] = blocks[IN_THE_STOCK, _IN_STOCK] = 1
    tokens, names = (
        tables[it][0].view(np.int8).reshape(-1, _WORD_FIELDS) for it in ("tokens", "names")
    )
    tokens[:, [_PILE, _DEPTH, _MOVED, _FITS]] = np.transpose([pile, depth, moved, in_order])
    tokens[~is_on_a_pile] = 0
    tokens[IN_THE_STOCK, _WHERE] = _WHERE_NAMES.index("stock")
    tokens[ON_A_FOUNDATION, _WHERE] = _WHERE_NAMES.index("foundation")
    names[: rules.cards, [_RANK, _SUIT]] = np.repeat(rules.faces, rules.decks, axis=0)
    tables["of_room"] = np.arange(MAX_HEIGHT + 1) / rules.tallest
    tables["of_run"] = np.arange(KING) / rules.longest_run
    tables["of_one"] = 0, 1
    return tables


def observation_shape(rules: Rules, observation: str) -> tuple[int, ...]:
    if observation == "cards":
        return (rules.piles * (rules.tallest + 1) + FACES + _CARDS_TAIL,)
    if observation == "tokens":
        return (rules.cards, _FIELDS)
    return (rules.piles * PILE_BLOCK + rules.cards * COPY_BLOCK + _FEATURES_TAIL,)


def highest_entries(rules: Rules, observation: str) -> int | list[int]:
    """The bound on every entry of an observation or, for tokens, on each field."""
    if observation == "tokens":
        place = [len(_WHERE_NAMES) - 1, rules.piles, rules.tallest, CODES - 1]
        return [KING, SUITS - 1, *place, 1, 1, 1]
    return MOVED + CODES - 1 if observation == "cards" else 1


@kernel
def _write_cards(settings: Settings, position: Position, idle: int, out: NDArray[np.int8]) -> None:
    # Fixed lengths copy fastest, and what comes next overwrites the excess.
    piles, room = settings.rules.piles, settings.rules.tallest
    for pile in range(piles):
        copy_items(out, pile * room, position.cells, pile * MAX_HEIGHT, BLOCK_BYTES)
        if room > BLOCK_BYTES:
            copy_items(out, pile * room, position.cells, pile * MAX_HEIGHT, MAX_HEIGHT)
    heights = piles * room
    copy_items(out, heights, position.height, 0, PILE_LANES)
    copy_items(out, heights + piles, position.up, FIRST_CODE, FACES)
    tail = heights + piles + FACES
    out[tail + _STOCK_SIZE] = position.stock_size
    out[tail + _IDLE_HIGH] = idle // IDLE_BASE
    out[tail + _IDLE_LOW] = idle % IDLE_BASE


@kernel
def _write_features(
    settings: Settings, position: Position, idle: int, out: NDArray[np.float32]
) -> None:
    rules, lies = settings.rules, scratch(LIES)
    copies = rules.piles * PILE_BLOCK
    # Memory is the limit here, so the next row of a batch is sent for while this one is written.
    for offset in range(0, copies * out.itemsize, CACHE_LINE):
        prefetch(out, out.nbytes + offset)
    clear(out[:copies])
    find_lies(rules, position, lies)
    for row in range(rules.cards):
        start = (lies.of_row[row] & _LIE_MASK) * COPY_BLOCK
        if row % 2 == 0:  # Two rows are less than a cache line.
            prefetch(out, out.nbytes + (copies + row * COPY_BLOCK) * out.itemsize)
        # A little more copies faster, and what comes next overwrites the excess.
        copy_items(
            out,
            copies + row * COPY_BLOCK,
            settings.tables.blocks,
            start,
            COPY_BLOCK + _FEATURES_TAIL,
        )
    for pile in range(rules.piles):
        if position.height[pile] > 0:
            _write_pile_features(settings.tables, position, pile, out, pile * PILE_BLOCK)
    out[len(out) - 2] = position.stock_size / rules.cards
    out[len(out) - 1] = idle / settings.max_idle_moves


@kernel
def _write_pile_features(
    tables: Any, position: Position, pile: int, out: NDArray[np.float32], block: int
) -> None:
    top = position.top[pile]
    out[block + _TOP_RANK + rank_of(top) - ACE] = 1
    out[block + _TOP_SUIT + suit_of(top)] = 1
    out[block + _TOP_GOES_UP] = tables.of_one[int(can_go_up(position, top))]
    out[block + _HEIGHT] = tables.of_room[position.height[pile]]
    out[block + _RUN] = tables.of_run[position.run[pile]]
    out[block + _BREAKS] = tables.of_room[position.breaks[pile]]


@kernel
def _write_tokens(settings: Settings, position: Position, idle: int, out: NDArray[np.int8]) -> None:
    rules, tables, lies = settings.rules, settings.tables, scratch(LIES)
    word, wanted = scratch(_WORD).value, position.wanted
    clear(out)
    find_lies(rules, position, lies)
    for row in range(rules.cards):
        lie = lies.of_row[row]
        under = lie >> LIE_BITS << _UNDER * _BYTE_BITS
        word[0] = tables.tokens[lie & _LIE_MASK] + tables.names[row] + under
        copy_items(out, row * _FIELDS, word, 0, _WORD_FIELDS)
    while wanted != 0:
        card = lowest_bit(wanted)
        wanted &= wanted - 1
        first, copies_up = rules.first_row[card], position.up[card]
        for copy in range(rules.decks):
            out[first + copy, _GOES_UP] = copy >= copies_up


write_observation = kernel_for_array(
    {(np.float32, 1): _write_features, (np.int8, 1): _write_cards, (np.int8, 2): _write_tokens}
)
