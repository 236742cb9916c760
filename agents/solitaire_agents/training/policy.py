"""The move network in torch, as a MaskablePPO policy.

A position's value is the worth of its moves, weighted by the policy, less the score that it has
already. So the critic needs no pass of its own, and it learns the very positions that a fair
search compares: those just before a card is turned up.
"""

from typing import Any, NamedTuple

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from solitaire_agents.networks.afterstates import DEALS, MOVE_KINDS
from solitaire_agents.networks.encoder import Encoder
from solitaire_agents.networks.move_network import HEADS, HIDDEN, POOL_GAIN, logit_from, worth_from
from solitaire_agents.networks.tokens import FAMILIES, ROWS
from solitaire_agents.networks.vectors import WIDTH
from solitaire_envs import Rules
from solitaire_envs.engine.records import Records

_FORBIDDEN = -1e8
_WIN_HEAD = 1
_TABLE_SPREAD = 0.02
_FIRST_WIN_LOGIT = -2.0
_ADAM_EPSILON = 1e-6
_LEAST_PROBABILITY = 0.002  # Below 1 / MAX_ACTIONS, so that some move always passes.


class _Embed(torch.autograd.Function):
    """The compiled embedding, which is many times faster than torch's sparse layers on a CPU."""

    @staticmethod
    def forward(
        context: Any, table: Tensor, encoder: Encoder, positions: Records, will_deal: Any
    ) -> Tensor:
        context.encoder = encoder
        pooled = encoder.embed(positions, will_deal, table.detach().cpu().numpy(), learning=True)
        return torch.from_numpy(pooled).to(table.device)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        table_gradient = context.encoder.table_gradient(gradients[0].cpu().numpy())
        return torch.from_numpy(table_gradient).to(gradients[0].device), None, None, None


class Judgement(NamedTuple):
    log_probabilities: Tensor  # (observations, actions)
    returns: Tensor  # The return expected from each action, in the same shape.
    entropy: Tensor  # (observations,)
    values: Tensor  # (observations, 1)


class MovePolicy(MaskableActorCriticPolicy):
    def __init__(self, *args: Any, rules: Rules, reward: str, **kwargs: Any) -> None:
        self._actions = rules.actions
        self._encoder = Encoder(rules, reward)
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.table = nn.Parameter(torch.randn(ROWS, WIDTH) * _TABLE_SPREAD)
        self.kinds = nn.Parameter(torch.zeros(MOVE_KINDS, 2))
        self.hidden = nn.Linear(FAMILIES * WIDTH, HIDDEN)
        self.heads = nn.Linear(HIDDEN, HEADS)
        nn.init.zeros_(self.heads.weight)
        self.heads.bias.data = torch.tensor([0, _FIRST_WIN_LOGIT, 0])
        self.optimizer = torch.optim.Adam(
            self.parameters(), lr_schedule(1), eps=_ADAM_EPSILON, fused=True
        )

    def _read(self, positions: Records, will_deal: Any) -> tuple[Tensor, ...]:
        """Each position's preference, win logit and rest."""
        pooled = _Embed.apply(self.table, self._encoder, positions, will_deal)  # type: ignore[no-untyped-call]
        hidden = nn.functional.linear(pooled, POOL_GAIN * self.hidden.weight, self.hidden.bias)
        return tuple(self.heads(hidden.relu()).unbind(1))

    def win_logits(self, positions: Records) -> Tensor:
        return self._read(positions, self._encoder.deals_next(positions))[_WIN_HEAD]

    def keep_only_the_win_head(self) -> None:
        """Make the worth of a position, under the "win" reward, its chance to win."""
        is_kept = torch.arange(HEADS, device=self.device) == _WIN_HEAD
        self.heads.weight.data *= is_kept[:, None]
        self.heads.bias.data *= is_kept

    def judge(self, observations: PyTorchObs, masks: Any) -> Judgement:
        assert isinstance(observations, Tensor)
        shape = (len(observations), self._actions)
        allowed = torch.ones(shape) if masks is None else torch.as_tensor(masks).reshape(shape)
        candidates, positions, scores = self._encoder.afterstates(
            observations.cpu().numpy(), allowed.cpu().numpy() != 0
        )
        rows, actions, kinds, idle = (
            torch.from_numpy(candidates[field].copy()).to(self.device)
            for field in ("row", "action", "kind", "idle")
        )
        preference, win_logit, rest = self._read(positions, candidates["kind"] == DEALS)
        scores_after = torch.from_numpy(self._encoder.scores(positions)).to(self.device)
        worth = worth_from(win_logit.sigmoid(), rest, scores_after)
        logits = logit_from(preference, worth.detach(), self.kinds.index_select(0, kinds), idle)

        all_logits = logits.new_full(shape, _FORBIDDEN).index_put((rows, actions), logits)
        log_probabilities = all_logits.log_softmax(1)
        listed = log_probabilities[rows, actions]
        expected = worth - torch.from_numpy(scores).to(self.device)[rows]
        zeros = worth.new_zeros(len(observations))
        return Judgement(
            log_probabilities,
            returns=worth.new_zeros(shape).index_put((rows, actions), expected),
            entropy=zeros.index_add(0, rows, -listed.exp() * listed),
            values=zeros.index_add(0, rows, listed.exp() * expected)[:, None],
        )

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        judgement = self.judge(obs, action_masks)
        log_probabilities = judgement.log_probabilities
        if deterministic:
            actions = log_probabilities.argmax(1, keepdim=True)
        else:
            is_likely = log_probabilities.softmax(1) > _LEAST_PROBABILITY
            if action_masks is not None:
                # PPO stores this very array, so its update skips the moves that are ruled out here.
                action_masks &= is_likely.cpu().numpy()
            log_probabilities = log_probabilities.masked_fill(~is_likely, _FORBIDDEN).log_softmax(1)
            actions = _sample(log_probabilities)
        return actions[:, 0], judgement.values, log_probabilities.gather(1, actions)[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The value given is the action's own, since that is what its return measures."""
        judgement = self.judge(obs, action_masks)
        chosen = actions.long().view(-1, 1)
        log_probabilities = judgement.log_probabilities.gather(1, chosen)[:, 0]
        return judgement.returns.gather(1, chosen), log_probabilities, judgement.entropy

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return self.judge(obs, None).values

    def get_distribution(self, obs: PyTorchObs, action_masks: Any = None) -> MaskableDistribution:
        return self.action_dist.proba_distribution(self.judge(obs, action_masks).log_probabilities)


def _sample(log_probabilities: Tensor) -> Tensor:
    """One draw a row, where `torch.multinomial` would make one for every action."""
    cumulative = log_probabilities.softmax(1).cumsum(1)
    totals = cumulative[:, -1:]
    return torch.searchsorted(cumulative, (1 - torch.rand_like(totals)) * totals)
