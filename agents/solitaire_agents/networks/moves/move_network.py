"""`--policy moves`: the network made for these games. docs/agents.md describes it.

It takes the moves on a hand-made shortlist, and reads hand-made facts about the afterstate of each.
From those it gives the move a preference, and a value: the score that it expects the game to reach.
That is its first stage. With `sweeps`, a second stage looks harder at each afterstate.
"""

import functools
from typing import Any

import numpy as np

from solitaire_agents.networks.layers import PortableNetwork, linear_weights, random_linear
from solitaire_agents.networks.moves import second_stage
from solitaire_agents.networks.moves.candidates import DEAL_MOVE, KINDS, Candidates, shortlisted
from solitaire_agents.networks.moves.digging_facts import ROWS
from solitaire_agents.networks.moves.embedding import POOLED, WIDTH, embed
from solitaire_agents.networks.moves.survey_facts import SURVEY_ROWS
from solitaire_agents.networks.network import Array, Floats, ScoredMoves
from solitaire_agents.storage.weights import Arrays
from solitaire_envs import Rules, States
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import SettingsArray
from solitaire_envs.engine.records import MAX_ACTIONS, Flags, Positions, Rows
from solitaire_envs.engine.rewards import SHAPED_REWARD, score
from solitaire_envs.errors import as_flag, as_whole
from solitaire_envs.game.setup import Setup

_HIDDEN = 64
_VALUE_IN_LOGIT = 300.0
PREFERENCE_HEAD, WIN_HEAD, IF_LOST_HEAD, _HEADS = range(4)
# Gains that let one learning rate suit every layer.
_POOL_GAIN = 0.25
_LOGIT_GAIN = 8.0
_IF_LOST_GAIN = 0.1
_IDLE_GAIN = 0.1
_TABLE_SPREAD = 0.02
_FIRST_WIN_LOGIT = -2.0
_MOST_SWEEPS = 16
_FEW_FINALISTS = 4


class MoveNetwork(PortableNetwork):
    observation = "cards"
    reads_afterstates = True

    def __init__(
        self, setup: Setup, sweeps: int = 0, finalists: int = MAX_ACTIONS, dueling: bool = False
    ) -> None:
        """Of a state's moves, the second stage scores the first stage's best `finalists`.

        With `dueling`, Q includes each move's preference, so that Q-learning trains that too.
        """
        super().__init__(setup)
        self._sweeps = as_whole("sweeps", sweeps, 0, _MOST_SWEEPS)
        self._finalists = as_whole("finalists", finalists, 1, MAX_ACTIONS)
        self._is_dueling = as_flag("dueling", dueling)

    @staticmethod
    def default_options(rules: Rules) -> dict[str, Any]:
        """With a stock, the second stage costs more than it gains."""
        return {"sweeps": 0 if rules.stock else 3}

    @staticmethod
    def ppo_settings(rules: Rules, sweeps: int, **_: int) -> dict[str, Any]:
        if rules.stock:
            return {"gae_lambda": 0.5, "value_weight": 100.0}
        if not sweeps:
            return {"value_weight": 1000.0}
        # What the second stage has to learn is faint against the noise in the returns.
        settings = {"optimizer": "soap", "drop_decided": True, "batch_size": 256, "gamma": 0.9985}
        return settings | {"value_weight": 1000.0, "rollout_finalists": 2}

    def new_weights(self, rng: np.random.Generator) -> Arrays:
        hidden = random_linear("hidden", POOLED, _HIDDEN, rng)
        rows = SURVEY_ROWS if self.setup.rules.build_in_suit else ROWS
        return {
            "table": rng.normal(0, _TABLE_SPREAD, (rows, WIDTH)).astype(np.float32),
            "kinds": np.zeros((KINDS, 2), np.float32),
            **hidden,
            **linear_weights("heads", np.zeros((_HEADS, _HIDDEN)), [0, _FIRST_WIN_LOGIT, 0]),
            **(second_stage.new_weights(self._sweeps, _HEADS, rng) if self._sweeps else {}),
        }

    def init_weights(self, weights: Arrays, new: Arrays) -> Arrays:
        """A network with no second stage may gain one."""
        has_one = any(name.startswith(second_stage.PREFIX) for name in weights)
        return weights if has_one else new | weights

    def score_moves(self, states: States, finalists: int = 0) -> ScoredMoves:
        """Given `finalists`, its second stage scores no more moves than that in a state."""
        finalists = min(finalists or MAX_ACTIONS, self._finalists)
        candidates, afterstates = shortlisted(self.setup, states)
        if not self._sweeps:
            return self._first_scores(candidates, afterstates)
        if np.bincount(candidates["row"]).max(initial=0) > finalists:
            best = self._best_candidates(candidates, afterstates, finalists)
            candidates, afterstates = candidates.take(best), afterstates.take(best)
        heads = self._corrected_heads(afterstates, candidates["kind"] == DEAL_MOVE)
        return self._scores(candidates, afterstates, heads)

    def value(self, positions: Positions) -> Floats:
        return np.asarray(self._values(self.search_heads(positions), positions))

    def search_heads(self, positions: Positions) -> Array:
        """A network that plays with a few `finalists` guides a search by its quick first stage."""
        needs_both = self._sweeps and self._finalists > _FEW_FINALISTS
        heads = self._corrected_heads if needs_both else self._first_heads
        return heads(positions, np.ones(len(positions), bool))

    def _first_heads(self, afterstates: Positions, is_deal_move: Flags) -> Array:
        """The first stage's outputs, of shape (heads, afterstates)."""
        return self._heads_from(self._embedded(afterstates, is_deal_move, with_groups=False)).T

    def _corrected_heads(self, afterstates: Positions, is_deal_move: Flags) -> Array:
        embedded = self._embedded(afterstates, is_deal_move, with_groups=True)
        corrections = second_stage.corrections(
            self.setup, self.layers, self._sweeps, afterstates, embedded
        )
        return (self._heads_from(embedded[:, :POOLED]) + corrections).T

    def _embedded(self, afterstates: Positions, is_deal_move: Flags, with_groups: bool) -> Array:
        layer = functools.partial(embed, self.setup, afterstates, is_deal_move, with_groups)
        return self.layers.compiled(layer, self.layers.weights("table"))

    def _heads_from(self, pooled: Array) -> Array:
        layers = self.layers
        return layers.linear("heads", layers.relu(layers.linear("hidden", _POOL_GAIN * pooled)))

    def _best_candidates(self, candidates: Candidates, afterstates: Positions, count: int) -> Rows:
        """The indices of the candidates that the first stage likes best in each state."""
        rows = candidates["row"]
        logits = self.layers.to_numpy(self._first_scores(candidates, afterstates).logits)
        ranks_in_batch = np.lexsort((-logits, rows)).argsort()
        ranks_in_state = ranks_in_batch - rows.searchsorted(rows)
        return np.flatnonzero(ranks_in_state < count)

    def _first_scores(self, candidates: Candidates, afterstates: Positions) -> ScoredMoves:
        heads = self._first_heads(afterstates, candidates["kind"] == DEAL_MOVE)
        return self._scores(candidates, afterstates, heads)

    def _scores(self, candidates: Candidates, afterstates: Positions, heads: Array) -> ScoredMoves:
        layers, values = self.layers, self._values(heads, afterstates)
        fields = ("row", "action", "kind", "idle", "score_before")
        rows, actions, kinds, idle, scores = (candidates[name].copy() for name in fields)
        # Each kind of move has a bias, and a change to that for each idle move so far.
        biases = layers.embedding("kinds", kinds)
        preferences = (
            heads[PREFERENCE_HEAD]
            + biases[:, 0]
            + _IDLE_GAIN * biases[:, 1] * layers.as_tensor(idle)
        )
        logits = _LOGIT_GAIN * preferences + _VALUE_IN_LOGIT * layers.detach(values)
        if self._is_dueling:
            values = values + _LOGIT_GAIN / _VALUE_IN_LOGIT * preferences
        return ScoredMoves(rows, actions, logits, values - layers.as_tensor(scores))

    def _values(self, heads: Array, afterstates: Positions) -> Array:
        """The expected final score: P(win) + P(lose) * (the score if lost + a learned offset)."""
        scores = np.empty(len(afterstates), np.float32)
        _scores_if_lost(self.setup.settings, afterstates, scores)
        win_prob = self.layers.sigmoid(heads[WIN_HEAD])
        score_if_lost = self.layers.as_tensor(scores) + _IF_LOST_GAIN * heads[IF_LOST_HEAD]
        return win_prob + (1 - win_prob) * score_if_lost


@kernel
def _scores_if_lost(settings: SettingsArray, positions: Positions, scores: Floats) -> None:
    """Each position's score as if its stock were gone, as it is by the time that a game is lost."""
    rules, reward = settings[0].rules, settings[0].reward
    for index in range(len(positions)):
        scores[index] = score(rules, positions[index], reward)
        if reward == SHAPED_REWARD:
            scores[index] += positions[index].stock_size / rules.cards
