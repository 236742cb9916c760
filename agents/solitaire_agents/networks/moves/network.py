"""`--policy moves`: the network made for these games. docs/our_agents.md describes it.

It takes the moves on a hand-made shortlist, and reads hand-made facts about the afterstate of each.
From those it gives the move a preference, and a value: the score that it expects the game to reach.
That is its first stage. With `sweeps`, a second stage looks harder at the best few moves.
"""

import functools

import numpy as np

from solitaire_agents.networks.layers import LayeredNetwork, linear_weights, random_linear
from solitaire_agents.networks.moves import second_stage
from solitaire_agents.networks.moves.candidates import DEALS, KINDS, Candidates, shortlisted
from solitaire_agents.networks.moves.digging_facts import ROWS
from solitaire_agents.networks.moves.embedding import WIDTH, embed
from solitaire_agents.networks.moves.fact_table import (
    FAMILIES,
    FAMILY_OF_GROUP,
    FAMILY_SIZES,
    GROUPS,
)
from solitaire_agents.networks.moves.routes import find_routes
from solitaire_agents.networks.moves.survey_facts import SURVEY_ROWS
from solitaire_agents.networks.network import Floats, Judgement, Numbers
from solitaire_agents.storage.weights import Arrays
from solitaire_envs import Rules, States
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import SettingsArray
from solitaire_envs.engine.records import Flags, Masks, Positions, Rows
from solitaire_envs.engine.rewards import SHAPED_REWARD, score
from solitaire_envs.errors import as_whole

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
FINALISTS = 4  # Of a state's moves, how many the second stage judges.
_MOST_SWEEPS = 16


class MoveNetwork(LayeredNetwork):
    observation = "cards"
    reads_afterstates = True
    description = "scores the afterstates of a hand-made shortlist, from hand-made facts"
    _sweeps = 0  # A .zip of an earlier release holds a network that has no count of its own.

    def __init__(self, rules: Rules, reward: str, sweeps: int = 0) -> None:
        super().__init__(rules, reward)
        self._sweeps = as_whole("sweeps", sweeps, 0, _MOST_SWEEPS)

    def new_weights(self, rng: np.random.Generator) -> Arrays:
        hidden = random_linear("hidden", FAMILIES * WIDTH, _HIDDEN, rng)
        rows = SURVEY_ROWS if self.rules.build_in_suit else ROWS
        return {
            "table": rng.normal(0, _TABLE_SPREAD, (rows, WIDTH)).astype(np.float32),
            "kinds": np.zeros((KINDS, 2), np.float32),
            **hidden,
            **linear_weights("heads", np.zeros((_HEADS, _HIDDEN)), [0, _FIRST_WIN_LOGIT, 0]),
            **(second_stage.new_weights(self._sweeps, _HEADS, rng) if self._sweeps else {}),
        }

    def upgraded(self, weights: Arrays) -> Arrays:
        """A table from before the digging facts gets rows of zeros, which change no output."""
        if self.rules.build_in_suit:
            return weights
        tables = {name: it for name, it in weights.items() if it.shape == (SURVEY_ROWS, WIDTH)}
        padding = [(0, ROWS - SURVEY_ROWS), (0, 0)]
        return weights | {name: np.pad(table, padding) for name, table in tables.items()}

    def starting_from(self, weights: Arrays) -> Arrays:
        """A network with no second stage may gain one."""
        has_one = any(name.startswith(second_stage.PREFIX) for name in weights)
        return weights if has_one else self.any_weights() | weights

    def forward(self, states: States, masks: Masks) -> Judgement:
        candidates, afterstates = shortlisted(self.setup, states, masks)
        if not self._sweeps:
            return self._first_judgement(candidates, afterstates)
        finalists = self._finalists(candidates, afterstates)
        candidates, afterstates = candidates[finalists], afterstates.compress(finalists)
        asks_stock, at_once = candidates["kind"] == DEALS, self.layers.positions_at_once
        parts = [slice(first, first + at_once) for first in range(0, len(candidates) or 1, at_once)]
        heads = [self._corrected_heads(afterstates[it], asks_stock[it]) for it in parts]
        return self._judgement(candidates, afterstates, self.layers.joined(heads))

    def value(self, positions: Positions) -> Floats:
        """The first stage's alone, since a search asks for thousands at a time."""
        return np.asarray(
            self._values(self.heads(positions, np.ones(len(positions), bool)), positions)
        )

    def heads(self, afterstates: Positions, asks_stock: Flags) -> Numbers:
        """The first stage's, of shape (heads, afterstates)."""
        return self._heads_from(self._embedded(afterstates, asks_stock, FAMILY_OF_GROUP)).T

    def _corrected_heads(self, afterstates: Positions, asks_stock: Flags) -> Numbers:
        layers, routes = self.layers, find_routes(self.setup, afterstates)
        groups = self._embedded(afterstates, asks_stock, np.arange(GROUPS))
        by_unit = groups.reshape(len(groups), GROUPS, WIDTH).swapaxes(1, 2)
        families = [it.swapaxes(1, 2) for it in layers.split(by_unit, FAMILY_SIZES)]
        piles, _, ranks, _ = families
        pooled = layers.joined([family.sum(1) for family in families])
        corrections = second_stage.corrections(
            layers, self._sweeps, routes, piles[:, : self.rules.piles], ranks, pooled
        )
        return (self._heads_from(pooled) + corrections).T

    def _embedded(self, afterstates: Positions, asks_stock: Flags, pool_of_group: Rows) -> Numbers:
        layer = functools.partial(embed, self.setup, afterstates, asks_stock, pool_of_group)
        return self.layers.compiled(layer, self.layers.weights("table"))

    def _heads_from(self, pooled: Numbers) -> Numbers:
        layers = self.layers
        return layers.linear("heads", layers.relu(layers.linear("hidden", _POOL_GAIN * pooled)))

    def _finalists(self, candidates: Candidates, afterstates: Positions) -> Flags:
        """Each state's best few moves, by the first stage."""
        rows, logits = candidates["row"], np.zeros(len(candidates), np.float32)
        is_crowded = np.bincount(rows)[rows] > FINALISTS
        if is_crowded.any():
            first = self._first_judgement(candidates[is_crowded], afterstates.compress(is_crowded))
            logits[is_crowded] = self.layers.array(first.logits)
        places = np.lexsort((-logits, rows)).argsort() - rows.searchsorted(rows)
        return np.asarray(places < FINALISTS)

    def _first_judgement(self, candidates: Candidates, afterstates: Positions) -> Judgement:
        heads = self.heads(afterstates, candidates["kind"] == DEALS)
        return self._judgement(candidates, afterstates, heads)

    def _judgement(
        self, candidates: Candidates, afterstates: Positions, heads: Numbers
    ) -> Judgement:
        layers, values = self.layers, self._values(heads, afterstates)
        rows, actions, kinds, idle, scores = (
            candidates[it].copy() for it in candidates.dtype.names or ()
        )
        # Each kind of move has a bias, and a change to that for each idle move so far.
        biases = layers.rows("kinds", kinds)
        leaning = (
            heads[PREFERENCE_HEAD]
            + biases[:, 0]
            + _IDLE_GAIN * biases[:, 1] * layers.constant(idle)
        )
        logits = _LOGIT_GAIN * leaning + _VALUE_IN_LOGIT * layers.fixed(values)
        return Judgement(rows, actions, logits, values - layers.constant(scores))

    def _values(self, heads: Numbers, afterstates: Positions) -> Numbers:
        """A win scores 1, and a loss about what the afterstate does now."""
        scores = np.empty(len(afterstates), np.float32)
        _score_as_losses(self.setup.settings, afterstates, scores)
        win_chance = self.layers.sigmoid(heads[WIN_HEAD])
        as_a_loss = self.layers.constant(scores) + _REST_GAIN * heads[REST_HEAD]
        return win_chance + (1 - win_chance) * as_a_loss


@kernel
def _score_as_losses(settings: SettingsArray, positions: Positions, scores: Floats) -> None:
    """By the time that a game is lost the stock is gone, so it costs nothing."""
    rules, reward = settings[0].rules, settings[0].reward
    for index in range(len(positions)):
        scores[index] = score(rules, positions[index], reward)
        if reward == SHAPED_REWARD:
            scores[index] += positions[index].stock_size / rules.cards
