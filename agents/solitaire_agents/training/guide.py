"""After PPO: fitting a copy of its value to the games of the fair search, to guide that search.

PPO's value is that of its own policy, and much of it is a guess at whether the game is already
deadlocked. The search plays better and tests for that. So the copy learns the chance that the
search wins from a live position, by TD(0): its target is the best value after the next reveal.
"""

import math
import statistics
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import torch

from solitaire_agents.networks.moves import WIN_HEAD, MoveNetwork
from solitaire_agents.networks.network import Floats, NotANumberError
from solitaire_agents.search.forest import Forest
from solitaire_agents.search.values import minding_deadlocks
from solitaire_agents.storage.runs import GUIDE, Arrays, History, write_weights
from solitaire_agents.training import live_games
from solitaire_agents.training.loop import Learner
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.policy import new_optimizer, set_state, state_of, weights_of
from solitaire_agents.training.ppo import in_threads
from solitaire_envs.engine.arranging import dealt
from solitaire_envs.engine.positions import ask_each_stock
from solitaire_envs.engine.records import Positions, copy_records, join_records, rules_array
from solitaire_envs.rules.deals import TRAINING_DEALS
from solitaire_envs.text.deals import list_deals

_GAMES_AT_ONCE = 512
_POSITIONS_A_REVEAL = 100
_BATCH = 128
_LEARNING_RATE = 1e-3
_RECENT_GAMES = 20_000  # How many games the win rate is taken over.


class GuideLearner(Learner):
    name = "guide"
    stage = GUIDE
    checks_at_start = False

    def __init__(self, options: TrainOptions, folder: Path, weights: Arrays) -> None:
        """`weights` are the policy's."""
        super().__init__(options, folder)
        self._rules, self._total = options.rules(), options.guide_games or 0
        self._deals = None if options.deals is None else list_deals(options.deals, self._rules)
        self._rng = np.random.default_rng(options.seed)
        network = options.network()
        assert isinstance(network, MoveNetwork)
        self._network = network
        self._module = network.prepare_training(self._rng).to(options.device)
        self._optimizer = new_optimizer(self._module, _LEARNING_RATE)
        set_state(self._module, self._optimizer, _with_only_the_win_head(weights))
        value = minding_deadlocks(self._rules, self._win_chances, "win")
        size = math.ceil(_GAMES_AT_ONCE / options.threads)
        self._forests = [
            Forest(self._rules, value, size, _POSITIONS_A_REVEAL) for _ in range(options.threads)
        ]
        self._recent: deque[bool] = deque(maxlen=_RECENT_GAMES)
        self._stops, self._values = self._best_stops(self._new_games(_GAMES_AT_ONCE))

    @staticmethod
    def share_done(options: TrainOptions, history: History) -> float:
        return min(1.0, history.work / (options.guide_games or 1))

    def advance(self, history: History) -> int:
        """Take every game through one reveal, and learn from that."""
        roots = copy_records(self._stops)
        is_over = (self._values == 0) | (roots["stock_size"] == 0)
        ask_each_stock(rules_array(self._rules), roots)
        roots.put(np.flatnonzero(is_over), self._new_games(int(is_over.sum())))
        stops, values = self._best_stops(roots)
        self._optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - history.work / self._total)
        self._learn(self._stops.compress(~is_over), values[~is_over])
        results = self._values[is_over][: self._total - history.work]
        self._recent.extend(results > 0)
        self._stops, self._values = stops, values
        return history.work + len(results)

    def _best_stops(self, roots: Positions) -> tuple[Positions, Floats]:
        shares = list(zip(self._forests, np.array_split(roots, len(self._forests)), strict=True))
        found = in_threads(lambda share: share[0].best_stops(share[1]), shares, len(shares))
        return join_records([stops for stops, _ in found]), np.concatenate([it for _, it in found])

    def _learn(self, stops: Positions, targets: Floats) -> None:
        for batch in np.array_split(np.arange(len(stops)), _GAMES_AT_ONCE // _BATCH):
            logits = self._win_logits(stops.take(batch))
            target = torch.from_numpy(targets[batch]).to(logits.device)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                logits, target, reduction="sum"
            )
            if not loss.isfinite():
                raise NotANumberError("the guide's loss has turned NaN or infinite")
            self._optimizer.zero_grad()
            (loss / _BATCH).backward()  # type: ignore[no-untyped-call]
            self._optimizer.step()

    def _new_games(self, count: int) -> Positions:
        deals = self._deals or TRAINING_DEALS
        return dealt(self._rules, [deals[at] for at in self._rng.integers(len(deals), size=count)])

    def _win_logits(self, positions: Positions) -> Any:
        return self._network.heads(positions, np.ones(len(positions), bool))[WIN_HEAD]

    def _win_chances(self, positions: Positions) -> Floats:
        with torch.no_grad():
            return np.asarray(self._win_logits(positions).sigmoid().cpu().numpy())

    def check(self, history: History) -> dict[str, float]:
        return {"training_win_rate": statistics.fmean(self._recent or [math.nan])}

    def state(self) -> Arrays:
        return state_of(self._module, self._optimizer) | live_games.pack(self._games(), self._rng)

    def _games(self) -> Arrays:
        return {
            "stops": self._stops,
            "values": self._values,
            "recent_wins": np.array(self._recent, bool),
        }

    def restore(self, state: Arrays, history: History) -> None:
        set_state(self._module, self._optimizer, state)
        if games := live_games.unpack(state, self._games(), self._rng):
            self._stops, self._values = games["stops"], games["values"]
            self._recent.extend(games["recent_wins"])
        else:
            self._rng = np.random.default_rng([self.options.seed, history.work])
            self._stops, self._values = self._best_stops(self._new_games(_GAMES_AT_ONCE))

    def publish(self, history: History) -> None:
        write_weights(self.folder, GUIDE, weights_of(self._module), {"games": str(history.work)})


def _with_only_the_win_head(weights: Arrays) -> Arrays:
    """Under the "win" reward, the value of a position is then its chance to win."""
    is_kept = np.arange(len(weights["heads.bias"])) == WIN_HEAD
    heads = {
        "heads.weight": weights["heads.weight"] * is_kept[:, None],
        "heads.bias": weights["heads.bias"] * is_kept,
    }
    return weights | heads
