"""After PPO: fitting a copy of its value to the games of the fair search, to guide that search.

PPO's value is that of its own policy, and much of it is a guess at whether the game is already
deadlocked. The search plays better and tests for that. So the copy learns the chance that the
search wins from a live position, by TD(0): its target is the best worth after the next reveal.
"""

import math
import statistics
import time
from collections import deque
from pathlib import Path

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from solitaire_agents.networks.layers import Floats
from solitaire_agents.runs import read_run
from solitaire_agents.search.forest import Forest, reveal
from solitaire_agents.search.worth import minding_deadlocks
from solitaire_agents.training import folder as run_folder
from solitaire_agents.training.history import GuideCheck, GuideHistory
from solitaire_agents.training.model import (
    build_model,
    set_state,
    set_weights,
    state_of,
    weights_of,
)
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.policy import MovePolicy
from solitaire_envs import Game
from solitaire_envs.engine.records import POSITION, Records, rules_array
from solitaire_envs.game.game import copy_records, position_of
from solitaire_envs.rules.deals import TRAINING_DEALS

CHECKS = 8
_GAMES_AT_ONCE = 512
_POSITIONS_A_REVEAL = 100
_BATCH = 128
_LEARNING_RATE = 1e-3
_RECENT_GAMES = 20_000  # How many games the win rate is taken over.


class GuideTrainer:
    def __init__(self, options: TrainOptions, folder: Path) -> None:
        assert options.guide_games is not None
        self._folder = folder
        self._total = options.guide_games
        self._rules = options.rules()
        self._model = build_model(options, 0)
        assert isinstance(self._model.policy, MovePolicy)
        self._policy = self._model.policy
        if run_folder.has_begun_guide(folder):
            state, self._history = run_folder.load_guide_checkpoint(folder)
            set_state(self._model, state)
        else:
            self._history = GuideHistory()
            set_weights(self._model, read_run(folder).weights)
            self._policy.keep_only_the_win_head()
        self._rng = np.random.default_rng([options.seed, self._history.games])
        worth = minding_deadlocks(self._rules, self._win_chances, lost=0)
        self._forest = Forest(self._rules, worth, _GAMES_AT_ONCE, _POSITIONS_A_REVEAL)
        self._recent: deque[bool] = deque(maxlen=_RECENT_GAMES)
        self._stops, self._worths = self._forest.best_stops(self._new_games(_GAMES_AT_ONCE))

    def run(self, progress: bool) -> None:
        history = self._history
        bar = tqdm(desc="guide", total=self._total, unit="game", smoothing=0, disable=not progress)
        last_saved = time.monotonic()
        try:
            with bar:
                while history.games < self._total:
                    checks_before = history.games * CHECKS // self._total
                    with history.on_the_clock():
                        self._advance()
                    if history.games * CHECKS // self._total > checks_before:
                        self._check()
                    bar.update(history.games - bar.n)
                    if time.monotonic() - last_saved > run_folder.CHECKPOINT_SECONDS:
                        self._save()
                        last_saved = time.monotonic()
        except KeyboardInterrupt:
            self._save()
            raise
        if not history.checks or history.checks[-1].games < history.games:
            self._check()  # An interrupt came between the last game and its check.
        self._save()

    def _advance(self) -> None:
        """Take every game through one reveal, and learn from that."""
        roots = copy_records(self._stops)
        is_over = (self._worths == 0) | (roots["stock_size"] == 0)
        reveal(rules_array(self._rules), roots)
        roots[is_over] = self._new_games(int(is_over.sum()))
        stops, worths = self._forest.best_stops(roots)
        self._learn(self._stops.compress(~is_over), worths[~is_over])
        results = self._worths[is_over][: self._total - self._history.games]
        self._recent.extend(results > 0)
        self._history.games += len(results)
        self._stops, self._worths = stops, worths

    def _learn(self, stops: Records, targets: Floats) -> None:
        optimizer = self._policy.optimizer
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - self._history.games / self._total)
        for batch in np.array_split(np.arange(len(stops)), _GAMES_AT_ONCE // _BATCH):
            logits = self._policy.win_logits(stops.take(batch))
            target = torch.from_numpy(targets[batch]).to(logits.device)
            optimizer.zero_grad()
            loss = nn.functional.binary_cross_entropy_with_logits(logits, target, reduction="sum")
            (loss / _BATCH).backward()  # type: ignore[no-untyped-call]
            optimizer.step()

    def _new_games(self, count: int) -> Records:
        positions = np.zeros(count, POSITION)
        deals = self._rng.integers(TRAINING_DEALS.start, TRAINING_DEALS.stop, count)
        for place, deal in enumerate(deals.tolist()):
            positions[place] = position_of(Game(self._rules, deal))[0]
        return positions

    def _win_chances(self, positions: Records) -> Floats:
        with torch.no_grad():
            return self._policy.win_logits(positions).sigmoid().cpu().numpy()

    def _check(self) -> None:
        history = self._history
        win_rate = statistics.fmean(self._recent or [math.nan])
        history.checks.append(GuideCheck(history.games, *history.times(), win_rate))

    def _save(self) -> None:
        run_folder.save_guide(
            self._folder, weights_of(self._model), state_of(self._model), self._history
        )
