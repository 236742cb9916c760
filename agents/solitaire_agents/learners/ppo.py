"""Our PPO: sb3-contrib's MaskablePPO as a learner, with these departures.

For every network:

1. It is judged on `States`, which are kept beside the rollout. So the value that ends a rollout
   is taken under the mask, like every other.
2. It acts and learns in eval mode, so that every update starts from a ratio of 1. One pass in
   training mode follows each update, for layers that keep running statistics.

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

import itertools
import math
import sys
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule
from torch import Tensor

from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.networks.policy import Policy
from solitaire_agents.sb3.vec_env import SB3VecEnv, as_sb3_env
from solitaire_agents.training.policy import FORBIDDEN, NetworkPolicy, load_optimizer, shown_to
from solitaire_envs import States
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.engine.records import Masks

LEAST_PROBABILITY = 0.002  # Below 1 / MAX_ACTIONS, so that some move always passes.
_LOGGED = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")
_RECENT_GAMES = 2000  # How many games the mean return and length are taken over.
_ROUNDING_IN_KL = 1e-4


class _Step(NamedTuple):
    """One step of every env, in the order in which SB3's rollout buffer takes it."""

    observations: Any
    actions: Any
    rewards: Any
    episode_starts: Any
    values: Tensor
    log_probabilities: Tensor
    masks: Masks
    states: States


class _Lessons(NamedTuple):
    """What an update learns from, with a row for each step."""

    states: States
    masks: Masks
    actions: Any
    old_log_probabilities: Any
    advantages: Any
    returns: Any

    def take(self, rows: Any) -> "_Lessons":
        return _Lessons._make(column[rows] for column in self)


class _Table(NamedTuple):
    """The policy in some states. Each has a row, with a column for each move that was judged."""

    actions: Any  # -1 where a row has no more moves.
    log_probabilities: Tensor
    returns: Tensor


class PPO(MaskablePPO):
    policy: NetworkPolicy
    env: SB3VecEnv

    def __init__(
        self,
        policy: Policy,
        envs: SolitaireVectorEnv,
        rng: np.random.Generator,
        *,
        rollout_steps: int,
        batch_size: int,
        epochs: int,
        learning_rate: float,
        gamma: float,
        gae_lambda: float,
        entropy: float,
        value_weight: float,
        callback: BaseCallback | None = None,
    ) -> None:
        super().__init__(
            NetworkPolicy,
            as_sb3_env(envs, observation=self.observation_for(policy)),
            learning_rate,
            n_steps=rollout_steps,
            batch_size=batch_size,
            n_epochs=epochs,
            gamma=gamma,
            gae_lambda=gae_lambda,
            ent_coef=entropy,
            vf_coef=value_weight,
            stats_window_size=_RECENT_GAMES,
            policy_kwargs={"network": policy.network, "module": policy.module},
            device=next(policy.parameters()).device,
        )
        self.lr_schedule = LinearSchedule(learning_rate, 0, end_fraction=1)
        self._judge, self.rng = policy, rng
        self._rollout: list[_Step] = []  # Between rounds, it holds any that a callback cut short.
        self._figures: dict[str, float] = {}
        _warn_of_dropout(policy)
        # As a hook, it follows the averaging of gradients over processes.
        self.policy.optimizer.register_step_pre_hook(self._clip_gradients)
        self.set_logger(Logger(None, []))
        self._last_obs, self._last_episode_starts = (
            self.env.states.observe(),
            np.zeros(self.n_envs, bool),
        )
        _, self._callback = self._setup_learn(sys.maxsize, callback, reset_num_timesteps=False)
        self._callback.on_training_start({"self": self}, globals())

    @staticmethod
    def observation_for(policy: Policy) -> str:
        """What the envs show, and so what callbacks see."""
        return shown_to(policy.network)

    def advance(self, share_done: float) -> dict[str, Any]:
        """One rollout and its update."""
        if not self._rollout:
            self._current_progress_remaining = 1 - share_done
        steps_before, self._figures = self.num_timesteps, {}
        goes_on = self.collect_rollouts(self.env, self._callback, self.rollout_buffer, self.n_steps)
        if len(self._rollout) == self.n_steps:
            self.train()
            self._rollout = []
        if games := self.ep_info_buffer:
            self._figures["rollout/ep_rew_mean"] = sum(game["r"] for game in games) / len(games)
            self._figures["rollout/ep_len_mean"] = sum(game["l"] for game in games) / len(games)
        steps = self.num_timesteps - steps_before
        return {"env_steps": steps, "stop": not goes_on} | self._figures

    def state_dict(self) -> dict[str, Any]:
        return {
            "optimizer": self.policy.optimizer.state_dict()["state"],
            "rollout": [tuple(step) for step in self._rollout],
            "episode_starts": self._last_episode_starts,
            "share_left": self._current_progress_remaining,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        state = self.state_dict() | state  # An earlier release kept the optimizer alone.
        load_optimizer(self.policy.optimizer, state["optimizer"])
        self._rollout = [_Step(*step) for step in state["rollout"]]
        self._last_obs, self._last_episode_starts = (
            self.env.states.observe(),
            state["episode_starts"],
        )
        self._current_progress_remaining = state["share_left"]

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_rollout", "_callback", "_judge"]

    # Acting.

    def collect_rollouts(  # type: ignore[override]
        self,
        env: SB3VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Return False if a callback has asked to stop."""
        self._judge.eval()
        rollout_buffer.reset()
        for step in self._rollout:
            rollout_buffer.add(*step[:-2], action_masks=step.masks)
        callback.on_rollout_start()
        goes_on = True
        while goes_on and (n_steps := len(self._rollout)) < n_rollout_steps:
            states = env.states
            actions, values, log_probs, action_masks = self._act(states, self.rng.random)
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())  # So these have SB3's names.
            goes_on = callback.on_step()
            self._update_info_buffer([infos[it] for it in dones.nonzero()[0]], dones[dones])
            seen = self._last_obs, actions, rewards, self._last_episode_starts, values, log_probs
            rollout_buffer.add(*seen, action_masks=action_masks)
            self._rollout.append(_Step(*seen, action_masks, states))
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        if rollout_buffer.full:
            _, last_values, _, _ = self._act(env.states, np.zeros)
            rollout_buffer.compute_returns_and_advantage(last_values, dones)
            callback.on_rollout_end()
        return goes_on

    @torch.no_grad()
    def _act(self, states: States, draw: Any) -> tuple[Any, Tensor, Tensor, Masks]:
        """Each state's action, value and log-probability, and the moves that it was drawn from."""
        masks, draws = states.masks(), draw(len(states))
        actions, drawn_from = np.zeros(len(states), np.int64), np.zeros_like(masks)
        values, log_probs = np.zeros((2, len(states)), np.float32)
        # A deal with no first move has ended already. Its step is a termination, worth nothing.
        live = np.flatnonzero(states.ends == "")
        for piece in self._pieces(masks[live]):
            rows = live[piece]
            table = self._table(states if len(rows) == len(states) else states[rows], masks[rows])
            chances = table.log_probabilities.exp().cpu().numpy()
            values[rows] = (chances * table.returns.cpu().numpy()).sum(axis=1)
            if not np.isfinite(values).all():
                raise NotANumberError("the network's outputs have turned NaN or infinite")
            if self._judge.reads_afterstates:
                chances = chances * (chances > LEAST_PROBABILITY)
            totals = chances.cumsum(axis=1, dtype=np.float64)
            columns = (totals <= draws[rows, None] * totals[:, -1:]).sum(axis=1)
            chosen = np.arange(len(rows)), columns
            actions[rows] = table.actions[chosen]
            log_probs[rows] = np.log(chances[chosen] / totals[:, -1])
            row, column = np.divmod(np.flatnonzero(chances > 0), chances.shape[1])
            drawn_from[rows[row], table.actions[row, column]] = True
        return actions, torch.from_numpy(values), torch.from_numpy(log_probs), drawn_from

    # Learning.

    def train(self) -> None:
        self._judge.eval()
        self._update_learning_rate(self.policy.optimizer)
        buffer: Any = self.rollout_buffer
        columns = buffer.actions, buffer.log_probs, buffer.advantages, buffer.returns
        lessons = _Lessons(
            States.concatenate(step.states for step in self._rollout),
            np.concatenate([step.masks for step in self._rollout]),
            *(column.ravel() for column in columns),
        )
        logged = []
        for batch in self._minibatches(lessons):
            logged.append(self._add_gradient(batch))
            self.policy.optimizer.step()
            self.policy.optimizer.zero_grad()
        self._n_updates += self.n_epochs
        self._check_first_ratio(logged[0][_LOGGED.index("approx_kl")])
        self._update_running_statistics(batch)
        for name, figure in zip(_LOGGED, np.mean(logged, axis=0).tolist(), strict=True):
            self._figures[f"train/{name}"] = figure

    def _minibatches(self, lessons: _Lessons) -> Iterator[_Lessons]:
        is_a_move: Any = lessons.masks.any(axis=1)
        for _ in range(self.n_epochs):
            for rows in self.rng.permutation(len(is_a_move)).reshape(-1, self.batch_size or 1):
                batch = lessons.take(rows[is_a_move[rows]])
                if len(advantages := batch.advantages) > 1:
                    advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
                yield batch._replace(advantages=advantages)

    def _add_gradient(self, batch: _Lessons) -> Any:
        """That of a minibatch's loss. Return the figures that are logged."""
        figures, pieces = np.zeros(len(_LOGGED)), self._pieces(batch.masks)
        for piece in pieces:
            sums = self._losses(batch if len(pieces) == 1 else batch.take(piece))
            policy_loss, value_loss, entropy_loss, _, _ = sums
            loss = policy_loss + self.ent_coef * entropy_loss + self.vf_coef * value_loss
            (loss / len(batch.actions)).backward()  # type: ignore[no-untyped-call]
            figures += torch.stack(sums).numpy(force=True) / len(batch.actions)
        return figures

    def _losses(self, batch: _Lessons) -> list[Tensor]:
        """The sum over some steps of each figure in `_LOGGED`."""
        table = self._table(batch.states, batch.masks)
        columns = (table.actions == batch.actions[:, None]).argmax(axis=1, keepdims=True)
        arrays = columns, batch.old_log_probabilities, batch.advantages, batch.returns
        made, old, advantages, returns = (torch.as_tensor(it, device=self.device) for it in arrays)
        log_ratio = table.log_probabilities.gather(1, made)[:, 0] - old
        ratio, clip = log_ratio.exp(), self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        gains = torch.min(advantages * ratio, advantages * ratio.clamp(1 - clip, 1 + clip))
        value_loss = (table.returns.gather(1, made)[:, 0] - returns).square().sum()
        entropy_loss = (table.log_probabilities.exp() * table.log_probabilities).sum()
        with torch.no_grad():
            divergence, clipped = (ratio - 1 - log_ratio).sum(), ((ratio - 1).abs() > clip).sum()
        return [-gains.sum(), value_loss, entropy_loss, divergence, clipped]

    def _clip_gradients(self, *_: object) -> None:
        trained = [it for it in self._judge.parameters() if it.grad is not None]
        for parameter in trained:
            # Adam takes no sparse gradient, and its fused kernel no strided one.
            parameter.grad = parameter.grad.to_dense().contiguous()  # type: ignore[union-attr]
        if not torch.nn.utils.clip_grad_norm_(trained, self.max_grad_norm).isfinite():
            raise NotANumberError("the loss has turned NaN or infinite")

    def _check_first_ratio(self, divergence: float) -> None:
        if divergence > _ROUNDING_IN_KL:
            warnings.warn(
                "PPO's first ratio is not 1, so it clips on noise: even in eval mode, the policy "
                "is random, or its output for a row depends on the rest of the batch",
                stacklevel=1,
            )

    @torch.no_grad()
    def _update_running_statistics(self, batch: _Lessons) -> None:
        if len(batch.actions) > 1 and next(self._judge.buffers(), None) is not None:
            states, masks, *_ = batch.take(self._pieces(batch.masks)[0])
            self._judge.train()(states, masks)
            self._judge.eval()

    # Both.

    def _table(self, states: States, masks: Masks) -> _Table:
        rows, actions, logits, returns = self._judge(states, masks)
        columns = np.arange(len(rows)) - rows.searchsorted(rows)
        shape = (len(states), columns.max() + 1)
        by_column = np.full(shape, -1)
        by_column[rows, columns] = actions
        places = tuple(torch.as_tensor(it, device=self.device) for it in (rows, columns))
        in_rows = logits.new_full(shape, FORBIDDEN).index_put(places, logits)
        returns = returns.new_zeros(shape).index_put(places, returns)
        return _Table(by_column, in_rows.log_softmax(1), returns)

    def _pieces(self, masks: Masks) -> list[slice]:
        """Split rows into pieces with about as many moves in each, few enough for one pass."""
        moves = np.count_nonzero(masks)
        count = math.ceil(moves / self._judge.moves_at_once)
        if count <= 1 or self.device.type != "cpu":
            return [slice(None)] if moves else []
        totals = np.count_nonzero(masks, axis=1).cumsum()
        edges = np.unique(
            [0, *totals.searchsorted(moves * np.arange(1, count) / count), len(masks)]
        )
        return list(itertools.starmap(slice, itertools.pairwise(edges)))


def _warn_of_dropout(policy: Policy) -> None:
    """torch's layers keep their rate as `p`, or else as `dropout`."""
    for layer in policy.modules():
        rate = getattr(layer, "p" if "Dropout" in type(layer).__name__ else "dropout", 0)
        if isinstance(rate, float) and rate > 0:
            warnings.warn("PPO trains in eval mode, so the policy's dropout is off", stacklevel=1)
            return
