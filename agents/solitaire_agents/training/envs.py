"""The envs that a learner is given."""

from collections import deque
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from solitaire_agents.storage.packing import as_records
from solitaire_agents.training.run_config import RunConfig
from solitaire_envs.adapters.starts import Pool, Starts
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.engine.episode import EPISODE
from solitaire_envs.rules.deals import TRAINING_DEALS

_RECENT_GAMES = 2000  # How many games the training win rate is taken over.
_SEEDS = 2**62  # Env i is seeded with seed + i, so nearby seeds would share deals.


class TrainingEnvs(SolitaireVectorEnv):
    """The native vector env. It also notes its steps, wins and starts, and can be saved."""

    def __init__(
        self, config: RunConfig, count: int, observation: str, rng: np.random.Generator
    ) -> None:
        super().__init__(
            config.rules,
            count,
            autoreset_mode=AutoresetMode.SAME_STEP,
            observation=observation,
            reward=config.options.reward,
            max_idle_moves=config.options.max_idle_moves,
            deals=config.deals,
        )
        self.recent_wins: deque[bool] = deque(maxlen=_RECENT_GAMES)
        # A game with no deal number shows 0.
        self._known_deals, self._chosen_deals = {0, *(config.deals or ())}, set[int]()
        self._new_steps, self.has_chosen_starts = 0, False
        self.reset(seed=int(rng.integers(_SEEDS)))

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        observed = super().reset(seed=seed, options=options)
        self.has_chosen_starts |= not {"deal", "game", "states"}.isdisjoint(options or ())
        return observed

    def set_starts(self, starts: Starts | None, weights: ArrayLike | None = None) -> None:
        super().set_starts(starts, weights)
        self.has_chosen_starts |= starts is not None

    def step(self, actions: ArrayLike) -> Any:
        stepped = _, _, terminated, _, info = super().step(actions)
        self._new_steps += self.num_envs
        if "final_info" in info:
            self.recent_wins.extend(info["final_info"]["is_success"][terminated].tolist())
        deals = info["deal"][info["deal"] < TRAINING_DEALS.start]
        self._chosen_deals.update(deals.tolist())
        return stepped

    def take_steps(self) -> int:
        """The env steps since the last call."""
        steps, self._new_steps = self._new_steps, 0
        return steps

    def take_chosen_deals(self) -> list[int]:
        """The deals outside the training range that were first played since the last call."""
        new, self._chosen_deals = self._chosen_deals - self._known_deals, set()
        self._known_deals |= new
        return sorted(new)

    def state_dict(self) -> dict[str, Any]:
        dealer = self.dealer
        return {
            "episodes": dealer.episodes,
            "streams": dealer.streams,
            "recent_wins": np.array(self.recent_wins, bool),
            "starts": None if dealer.chosen_pool is None else tuple(dealer.chosen_pool),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        dealer = self.dealer
        dealer.episodes, dealer.streams = as_records(state["episodes"], EPISODE), state["streams"]
        self.recent_wins = deque(state["recent_wins"].tolist(), _RECENT_GAMES)
        dealer.chosen_pool = None
        if state["starts"] is not None:
            pool = Pool(*state["starts"])
            dealer.chosen_pool = pool._replace(episodes=as_records(pool.episodes, EPISODE))
