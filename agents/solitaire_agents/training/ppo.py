"""Our PPO: sb3-contrib's MaskablePPO, with these departures.

For every network:

1. It is judged on `States`, which are kept beside the rollout. So the value that ends a rollout
   is taken under the mask, like every other.
2. A pass may be split into shares, for threads or to bound memory. Their gradients are summed.

For a network that reads afterstates:

3. It has no critic of its own. A state's value is the mean, under the policy, of the returns that
   it expects from the state's moves.
4. The value loss is on the return expected from the move that was made, since that is what the
   measured return estimates. In the move network it far outweighs the policy loss, so that
   training is close to TD(lambda).
5. Each logit holds the move's expected return, times 300 in the move network and 30 in a module.
   No gradient flows through that. The policy gradient trains the preference that is added to it.
6. A move below `LEAST_PROBABILITY` is not sampled, so the update need not judge it again.
"""

import functools
import itertools
import math
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor

from solitaire_agents.networks.network import Network, NotANumberError
from solitaire_agents.training.policy import FORBIDDEN, NetworkPolicy
from solitaire_agents.training.vec_env import SB3VecEnv
from solitaire_envs import States
from solitaire_envs.engine.records import Masks

Result = TypeVar("Result")

LEAST_PROBABILITY = 0.002  # Below 1 / MAX_ACTIONS, so that some move always passes.
_LOGGED = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")


class _Policy(NamedTuple):
    """The policy in some states. Each has a row, with a column for each move that was judged."""

    actions: Any  # -1 where a row has no more moves.
    log_probabilities: Tensor
    returns: Tensor  # Expected from each move, or else from the state whatever the move.


class _Lessons(NamedTuple):
    """What an update learns from, with a row for each step."""

    masks: Masks
    actions: Any
    old_log_probabilities: Any
    advantages: Any
    returns: Any


class StatePPO(MaskablePPO):
    policy: NetworkPolicy

    def __init__(
        self,
        network: Network,
        env: SB3VecEnv,
        *,
        rng: np.random.Generator,
        threads: int,
        **settings: Any,
    ) -> None:
        self.rng = rng
        self._threads = threads if network.is_thread_safe else 1  # Torch's own serve the others.
        super().__init__(
            NetworkPolicy, env, policy_kwargs={"network": network, "rng": rng}, **settings
        )

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_states"]

    # `learn` in three parts, for the training loop to check and save between rollouts.

    def begin_at(self, observations: Any, recent_wins: Sequence[bool] = ()) -> None:
        self._last_obs, self._last_episode_starts = observations, np.zeros(self.n_envs, bool)
        self.ep_info_buffer = deque(maxlen=self._stats_window_size)
        self.ep_success_buffer = deque(recent_wins, maxlen=self._stats_window_size)

    def start(self, callback: Any, total_steps: int | None, steps_done: int) -> BaseCallback:
        self.num_timesteps = steps_done
        steps_left = (total_steps or sys.maxsize) - steps_done
        total_timesteps, callback = self._setup_learn(
            steps_left, callback, reset_num_timesteps=False
        )
        callback.on_training_start(locals(), globals())
        return callback  # type: ignore[no-any-return]

    def learn_from_a_rollout(self, callback: BaseCallback, share_left: float) -> bool:
        """Return False if a callback has asked to stop."""
        env: Any = self.env
        if not self.collect_rollouts(env, callback, self.rollout_buffer, self.n_steps):
            return False
        self._current_progress_remaining = share_left
        self.train()
        self.dump_logs()
        return True

    def collect_rollouts(  # type: ignore[override]
        self,
        env: SB3VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        seen = []
        callback.on_rollout_start()
        for n_steps in range(n_rollout_steps):  # noqa: B007 (callbacks read SB3's names)
            states = env.states
            actions, values, log_probs, action_masks = self._act(
                states, self.rng.random(len(states))
            )
            new_obs: Any
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            self._update_info_buffer(infos, dones)
            step = self._last_obs, actions, rewards, self._last_episode_starts, values, log_probs
            rollout_buffer.add(*step, action_masks=action_masks)
            seen.append(states)
            self._last_obs, self._last_episode_starts = new_obs, dones
        last_values = self._act(env.states, np.zeros(env.num_envs))[1]
        rollout_buffer.compute_returns_and_advantage(last_values, dones)
        self._states = States.concatenate(seen)
        callback.on_rollout_end()
        return True

    def _act(self, states: States, draws: Any) -> tuple[Any, Tensor, Tensor, Masks]:
        """Each state's action, value and log-probability, and the moves that it was drawn from."""
        masks = states.masks()
        actions, drawn_from = np.zeros(len(states), np.int64), np.zeros_like(masks)
        values, log_probs = np.zeros((2, len(states)), np.float32)
        # A deal with no first move has ended already. Its step is a termination, worth nothing.
        live = np.flatnonzero(states.ends == "")

        @torch.no_grad()
        def act_on(share: Any) -> None:
            rows = live[share]
            policy = self._policy_in(states[rows], masks[rows])
            chances, returns = (
                policy.log_probabilities.exp().cpu().numpy(),
                policy.returns.cpu().numpy(),
            )
            if not (np.isfinite(chances).all() and np.isfinite(returns).all()):
                raise NotANumberError("the network's outputs have turned NaN or infinite")
            values[rows] = (chances * returns).sum(axis=1)
            if self.policy.network.reads_afterstates:
                chances = chances * (chances > LEAST_PROBABILITY)
            totals = chances.cumsum(axis=1, dtype=np.float64)
            chosen = (
                np.arange(len(rows)),
                (totals <= draws[rows, None] * totals[:, -1:]).sum(axis=1),
            )
            actions[rows] = policy.actions[chosen]
            log_probs[rows] = np.log(chances[chosen] / totals[:, -1])
            row, column = chances.nonzero()
            drawn_from[rows[row], policy.actions[row, column]] = True

        self._in_shares(act_on, masks[live])
        return actions, torch.from_numpy(values), torch.from_numpy(log_probs), drawn_from

    def train(self) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        buffer: Any = self.rollout_buffer
        masks = buffer.action_masks.reshape(len(self._states), -1) != 0
        columns = buffer.actions, buffer.log_probs, buffer.advantages, buffer.returns
        lessons = _Lessons(masks, *(column.ravel() for column in columns))
        logged = []
        for rows in self._minibatches(masks.any(axis=1)):
            batch = _Lessons(*(column[rows] for column in lessons))
            spread = batch.advantages.std(ddof=1) + 1e-8
            batch = batch._replace(advantages=(batch.advantages - batch.advantages.mean()) / spread)
            shares = self._in_shares(functools.partial(self._gradient, rows, batch), batch.masks)
            logged.append(sum(figures for _, figures in shares))
            self._step([gradient for gradient, _ in shares])
        self._n_updates += self.n_epochs
        for name, figure in zip(_LOGGED, np.mean(logged, axis=0) if logged else (), strict=False):
            self.logger.record(f"train/{name}", float(figure))

    def _minibatches(self, is_a_move: Any) -> Iterator[Any]:
        for _ in range(self.n_epochs):
            for rows in self.rng.permutation(len(is_a_move)).reshape(-1, self.batch_size or 1):
                if is_a_move[rows].sum() > 1:
                    yield rows[is_a_move[rows]]

    def _gradient(self, rows: Any, batch: _Lessons, share: slice) -> tuple[Any, Any]:
        """One share's part of the gradient of a minibatch's loss, and of the figures logged."""
        policy = self._policy_in(self._states[rows[share]], batch.masks[share])
        column = (policy.actions == batch.actions[share, None]).argmax(axis=1)
        made, old, advantages, returns = (
            torch.as_tensor(array, device=self.device)
            for array in (column[:, None], *(it[share] for it in batch[2:]))
        )
        log_ratio = policy.log_probabilities.gather(1, made)[:, 0] - old
        ratio, clip = log_ratio.exp(), self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        policy_loss = -torch.min(
            advantages * ratio, advantages * ratio.clamp(1 - clip, 1 + clip)
        ).sum()
        value_loss = (policy.returns.gather(1, made)[:, 0] - returns).square().sum()
        entropy_loss = (policy.log_probabilities.exp() * policy.log_probabilities).sum()
        loss = (policy_loss + self.ent_coef * entropy_loss + self.vf_coef * value_loss) / len(rows)
        gradient = torch.autograd.grad(loss, self.policy.trained, materialize_grads=True)
        with torch.no_grad():
            divergence, clipped = (ratio - 1 - log_ratio).sum(), ((ratio - 1).abs() > clip).sum()
            figures = torch.stack([policy_loss, value_loss, entropy_loss, divergence, clipped])
        return gradient, figures.cpu().numpy() / len(rows)

    def _step(self, gradients: list[Any]) -> None:
        for parameter, *parts in zip(self.policy.trained, *gradients, strict=True):
            parameter.grad = functools.reduce(torch.add, parts).contiguous()
        if not torch.nn.utils.clip_grad_norm_(self.policy.trained, self.max_grad_norm).isfinite():
            raise NotANumberError("the loss has turned NaN or infinite")
        self.policy.optimizer.step()

    def _policy_in(self, states: States, masks: Masks) -> _Policy:
        rows, actions, logits, returns = self.policy.network.forward(states, masks)
        columns = np.arange(len(rows)) - rows.searchsorted(rows)
        shape = (len(states), columns.max() + 1)
        by_column = np.full(shape, -1)
        by_column[rows, columns] = actions
        places = tuple(torch.as_tensor(it, device=self.device) for it in (rows, columns))
        log_probabilities = (
            logits.new_full(shape, FORBIDDEN).index_put(places, logits).log_softmax(1)
        )
        if self.policy.network.reads_afterstates:
            return _Policy(
                by_column, log_probabilities, returns.new_zeros(shape).index_put(places, returns)
            )
        return _Policy(by_column, log_probabilities, returns[:, None].expand(shape))

    def _in_shares(self, work: Callable[[slice], Result], masks: Masks) -> list[Result]:
        """Split rows into shares with about as many moves in each, and do the work on every one."""
        moves = np.count_nonzero(masks, axis=1).cumsum()
        if not len(moves):
            return []
        at_once = self.policy.network.moves_at_once if self.device.type == "cpu" else math.inf
        count = max(self._threads, math.ceil(moves[-1] / at_once))
        edges = np.unique(
            [0, *moves.searchsorted(moves[-1] * np.arange(1, count) / count), len(moves)]
        )
        return in_threads(
            work, list(itertools.starmap(slice, itertools.pairwise(edges))), self._threads
        )


def in_threads(work: Callable[[Any], Result], shares: Sequence[Any], threads: int) -> list[Result]:
    """The work on each share, in order. This thread does its part."""
    here = range(0, len(shares), threads)
    jobs = {
        at: _thread_pool(threads).submit(work, it) for at, it in enumerate(shares) if at not in here
    }
    results = {at: work(shares[at]) for at in here} | {at: job.result() for at, job in jobs.items()}
    return [results[at] for at in range(len(shares))]


@functools.cache
def _thread_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, initializer=torch.set_num_threads, initargs=(1,))
