"""The envs that a learner is given."""

from collections import deque
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from solitaire_agents.storage.packing import as_records
from solitaire_agents.training.run.plan import Plan
from solitaire_envs.adapters.starts import Pool
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.engine.episode import EPISODE

_RECENT_GAMES = 2000  # How many games the training win rate is taken over.
# Env i is seeded with seed + i, so nearby seeds would share deals. These lie far apart.
_SEEDS = 2**62


class TrainingEnvs(SolitaireVectorEnv):
    """The native vector env. It also counts its wins, and can be saved."""

    def __init__(self, plan: Plan, observation: str, rng: np.random.Generator) -> None:
        super().__init__(
            plan.rules,
            plan.envs,
            autoreset_mode=AutoresetMode.SAME_STEP,
            observation=observation,
            reward=plan.reward,
            max_idle_moves=plan.max_idle_moves,
            deals=plan.deals,
        )
        self.recent_wins: deque[bool] = deque(maxlen=_RECENT_GAMES)
        self.reset(seed=int(rng.integers(_SEEDS)))

    def step(self, actions: ArrayLike) -> Any:
        stepped = _, _, terminated, _, info = super().step(actions)
        if "final_info" in info:
            self.recent_wins.extend(info["final_info"]["is_success"][terminated].tolist())
        return stepped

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
