"""`--policy moves`: the network made for these games. docs/our_agents.md describes it.

It takes the moves on a hand-made shortlist, and reads hand-made facts about the afterstate of each.
From those it gives the move a preference, and a value: the score that it expects the game to reach.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.analysis.shortlist import shortlist
from solitaire_agents.networks.digging_facts import ROWS
from solitaire_agents.networks.embedding import WIDTH, embed
from solitaire_agents.networks.fact_table import FAMILIES
from solitaire_agents.networks.layers import LayeredNetwork, linear_weights
from solitaire_agents.networks.network import Floats, Judgement, Numbers
from solitaire_agents.networks.survey_facts import SURVEY_ROWS
from solitaire_agents.storage.weights import Arrays
from solitaire_envs import States
from solitaire_envs.engine.cards import fits
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import Episodes, SettingsArray
from solitaire_envs.engine.machine import copy_record, scratch
from solitaire_envs.engine.moves import list_moves, makes_progress, move_cards
from solitaire_envs.engine.piles import card_at, card_under
from solitaire_envs.engine.records import (
    MOVE_LIST,
    POSITION,
    Flags,
    Masks,
    MoveRecord,
    Position,
    Positions,
    RulesRecord,
)
from solitaire_envs.engine.rewards import SHAPED_REWARD, score
from solitaire_envs.game.states import episodes_of
from solitaire_envs.rules.moves import FOUNDATION, STOCK

_HIDDEN = 64
_VALUE_IN_LOGIT = 300.0
PREFERENCE_HEAD, WIN_HEAD, REST_HEAD, _HEADS = range(4)
# Gains that let one learning rate suit every layer.
_POOL_GAIN = 0.25
_LOGIT_GAIN = 8.0
_REST_GAIN = 0.1
_IDLE_GAIN = 0.1
_TABLE_SPREAD = 0.02
_FIRST_WIN_LOGIT = -2.0

# A move between piles has a kind for each combination of three flags.
_DEALS, _GOES_UP, _BETWEEN_PILES = range(3)
_PROGRESSES, _LEAVES_A_FIT, _SPLITS_A_RUN = 1, 2, 4
_KINDS = _BETWEEN_PILES + 8

_CANDIDATE = np.dtype(
    [
        ("row", np.int64),
        ("action", np.int64),
        ("kind", np.int64),
        ("idle", np.float32),
        ("score_before", np.float32),
    ]
)


class MoveNetwork(LayeredNetwork):
    observation = "cards"
    reads_afterstates = True
    description = "scores the afterstates of a hand-made shortlist, from hand-made facts"

    def new_weights(self, rng: np.random.Generator) -> Arrays:
        inputs = FAMILIES * WIDTH
        hidden = rng.uniform(-1, 1, (_HIDDEN, inputs + 1)) / np.sqrt(inputs)
        rows = SURVEY_ROWS if self.rules.build_in_suit else ROWS
        return {
            "table": rng.normal(0, _TABLE_SPREAD, (rows, WIDTH)).astype(np.float32),
            "kinds": np.zeros((_KINDS, 2), np.float32),
            **linear_weights("hidden", hidden[:, 1:], hidden[:, 0]),
            **linear_weights("heads", np.zeros((_HEADS, _HIDDEN)), [0, _FIRST_WIN_LOGIT, 0]),
        }

    def upgraded(self, weights: Arrays) -> Arrays:
        """A table from before the digging facts gets rows of zeros, which change no output."""
        if self.rules.build_in_suit:
            return weights
        tables = {name: it for name, it in weights.items() if it.shape == (SURVEY_ROWS, WIDTH)}
        padding = [(0, ROWS - SURVEY_ROWS), (0, 0)]
        return weights | {name: np.pad(table, padding) for name, table in tables.items()}

    def forward(self, states: States, masks: Masks) -> Judgement:
        layers = self.layers
        candidates, afterstates = self._shortlisted(states, masks)
        rows, actions, kinds, idle, scores = (
            candidates[it].copy() for it in _CANDIDATE.names or ()
        )
        heads = self.heads(afterstates, kinds == _DEALS)
        values = self._values(heads, afterstates)
        # Each kind of move has a bias, and a change to that for each idle move so far.
        biases = layers.rows("kinds", kinds)
        leaning = (
            heads[PREFERENCE_HEAD]
            + biases[:, 0]
            + _IDLE_GAIN * biases[:, 1] * layers.constant(idle)
        )
        logits = _LOGIT_GAIN * leaning + _VALUE_IN_LOGIT * layers.fixed(values)
        return Judgement(rows, actions, logits, values - layers.constant(scores))

    def value(self, positions: Positions) -> Floats:
        return np.asarray(
            self._values(self.heads(positions, np.ones(len(positions), bool)), positions)
        )

    def heads(self, afterstates: Positions, asks_stock: Flags) -> Numbers:
        """Shape (heads, afterstates)."""
        layers = self.layers
        pooled = layers.compiled(
            "table", functools.partial(embed, self.setup, afterstates, asks_stock)
        )
        return layers.linear("heads", layers.relu(layers.linear("hidden", _POOL_GAIN * pooled))).T

    def _values(self, heads: Numbers, afterstates: Positions) -> Numbers:
        """A win scores 1, and a loss about what the afterstate does now."""
        scores = np.empty(len(afterstates), np.float32)
        _score_as_losses(self.setup.settings, afterstates, scores)
        win_chance = self.layers.sigmoid(heads[WIN_HEAD])
        as_a_loss = self.layers.constant(scores) + _REST_GAIN * heads[REST_HEAD]
        return win_chance + (1 - win_chance) * as_a_loss

    def _shortlisted(self, states: States, masks: Masks) -> tuple[NDArray[Any], Positions]:
        most = int(np.count_nonzero(masks))
        candidates, afterstates = (
            np.empty(most, _CANDIDATE),
            self.setup.recycler.empty((most,), POSITION),
        )
        count = _list_candidates(
            self.setup.settings, episodes_of(states), masks, candidates, afterstates
        )
        return candidates[:count], afterstates[:count]


@kernel
def _list_candidates(
    settings: SettingsArray,
    episodes: Episodes,
    masks: Masks,
    candidates: NDArray[Any],
    afterstates: Positions,
) -> int:
    rules, listed = settings[0].rules, scratch(MOVE_LIST)
    count = 0
    for row in range(len(episodes)):
        position = episodes[row].position
        list_moves(rules, position, episodes[row].allowed, listed)
        shortlist(rules, position, listed)
        for index in range(listed.length):
            move = listed.moves[index]
            if not masks[row, move.action]:
                continue
            candidate = candidates[count]
            candidate.row = row
            candidate.action = move.action
            candidate.kind = _kind(rules, position, move)
            candidate.idle = episodes[row].idle
            candidate.score_before = score(rules, position, settings[0].reward)
            copy_record(afterstates[count], position)
            move_cards(rules, afterstates[count], move.source, move.target, move.count)
            count += 1
    return count


@kernel
def _kind(rules: RulesRecord, position: Position, move: MoveRecord) -> int:
    if move.source == STOCK:
        return _DEALS
    if move.target == FOUNDATION:
        return _GOES_UP
    level = position.height[move.source] - move.count
    card, under = card_at(position, move.source, level), card_under(position, move.source, level)
    kind = _BETWEEN_PILES + _PROGRESSES * makes_progress(position, move)
    kind += _LEAVES_A_FIT * fits(rules, card, under)
    return int(kind + _SPLITS_A_RUN * (move.count < position.run[move.source]))


@kernel
def _score_as_losses(settings: SettingsArray, positions: Positions, scores: Floats) -> None:
    """By the time that a game is lost the stock is gone, so it costs nothing."""
    rules, reward = settings[0].rules, settings[0].reward
    for index in range(len(positions)):
        scores[index] = score(rules, positions[index], reward)
        if reward == SHAPED_REWARD:
            scores[index] += positions[index].stock_size / rules.cards
