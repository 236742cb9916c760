"""A guide: a copy of the policy's value, fitted to the games of the fair search, to guide it.

PPO's value is that of its own policy, and much of it is a guess at whether the game is already
deadlocked. The search plays better and tests for that. So the copy learns the chance that the
search wins from a live position, by TD(0): its target is the best value after the next reveal.
"""

from typing import Any

import numpy as np
import torch

from solitaire_agents.learners.ppo import load_optimizer, optimizer_state
from solitaire_agents.networks.actor_critic import ActorCritic
from solitaire_agents.networks.moves.move_network import WIN_HEAD
from solitaire_agents.networks.network import Floats, NotANumberError
from solitaire_agents.sb3.optimizers import OPTIMIZERS, new_optimizer
from solitaire_agents.search.forest import Forest
from solitaire_agents.search.values import value_with_deadlock_check
from solitaire_agents.storage.weights import Arrays
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.engine.positions import ask_each_stock
from solitaire_envs.engine.records import POSITION, Positions, copy_records, rules_array
from solitaire_envs.game.states import episodes_of

GAMES_AT_ONCE = 512
_POSITIONS_A_REVEAL = 100
_UPDATES_A_ROUND = 4
_LEARNING_RATE = 1e-3


class Guide:
    """The learner that fits a guide. It takes only its deals from the envs, and counts games."""

    def __init__(
        self, policy: ActorCritic, envs: SolitaireVectorEnv, rng: np.random.Generator
    ) -> None:
        self._network: Any = policy.module.network
        self._envs = envs
        self._optimizer = new_optimizer(policy, *OPTIMIZERS["adam"], _LEARNING_RATE)
        value = value_with_deadlock_check(envs.rules, self._win_probs, "win")
        self._forest = Forest(envs.rules, value, envs.num_envs, _POSITIONS_A_REVEAL)
        self._stops, self._values = self._forest.best_stops(self._new_games(envs.num_envs))

    def advance(self, share_done: float) -> dict[str, float]:
        """Take every game through one reveal, and learn from that."""
        roots = copy_records(self._stops)
        is_over = (self._values == 0) | (roots["stock_size"] == 0)
        results = self._values[is_over] > 0
        ask_each_stock(rules_array(self._envs.rules), roots)
        roots.put(np.flatnonzero(is_over), self._new_games(len(results)))
        stops, values = self._forest.best_stops(roots)
        self._optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - share_done)
        self._learn(self._stops.compress(~is_over), values[~is_over])
        self._stops, self._values = stops, values
        win_rate = {"training_win_rate": results.mean()} if len(results) else {}
        return {"games": len(results)} | win_rate

    def _learn(self, stops: Positions, targets: Floats) -> None:
        for batch in np.array_split(np.arange(len(stops)), _UPDATES_A_ROUND):
            logits = self._win_logits(stops.take(batch))
            target = torch.from_numpy(targets[batch]).to(logits.device)
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                logits, target, reduction="sum"
            )
            if not loss.isfinite():
                raise NotANumberError("the guide's loss has turned NaN or infinite")
            (loss * _UPDATES_A_ROUND / self._envs.num_envs).backward()  # type: ignore[no-untyped-call]
            self._optimizer.step()
            self._optimizer.zero_grad()

    def _new_games(self, count: int) -> Positions:
        self._envs.reset(options={"reset_mask": np.arange(self._envs.num_envs) < count})
        return copy_records(episodes_of(self._envs.states[:count])["position"])

    def _win_logits(self, positions: Positions) -> Any:
        return self._network.search_heads(positions)[WIN_HEAD]

    def _win_probs(self, positions: Positions) -> Floats:
        with torch.no_grad():
            return np.asarray(self._win_logits(positions).sigmoid().cpu().numpy())

    def state_dict(self) -> dict[str, Any]:
        return optimizer_state(self._optimizer) | {"stops": self._stops, "values": self._values}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_optimizer(self._optimizer, state)
        self._stops, self._values = state["stops"].view(POSITION), state["values"]


def with_only_the_win_head(weights: Arrays) -> Arrays:
    """Zero the other heads. Under the "win" reward, a value is then the probability of a win."""
    is_kept = np.arange(len(weights["heads.bias"])) == WIN_HEAD
    kept = dict(weights)
    for name, array in weights.items():  # A second stage has heads of its own.
        if name.endswith("heads.weight"):
            kept[name] = array * is_kept[:, None]
        elif name.endswith("heads.bias"):
            kept[name] = array * is_kept
    return kept
