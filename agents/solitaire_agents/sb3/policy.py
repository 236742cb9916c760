"""`SB3Policy`: an `ActorCritic` as the policy of sb3-contrib's MaskablePPO.

A saved model names this module and rollouts.py, so their classes must stay where they are.

For a network that reads afterstates, PPO differs from the usual in three ways:

- There is no separate critic. A state's value is the policy's mean of its moves' returns.
- The value loss is on the return of the move that was made, since that is what was measured.
- A move below `LEAST_CHANCE` is never sampled, so an update need not judge it again.
"""

import dataclasses
import json
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from solitaire_agents.extras import needs_extra
from solitaire_agents.networks.actor_critic import PASSED_OVER, ActorCritic, log_chances, sum_by_row
from solitaire_agents.networks.design import NETWORKS, find_design
from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.networks.sampling import NO_ENTRY, draw_moves
from solitaire_agents.storage.lineage import read_lineage
from solitaire_agents.workers.streams import kept_streams
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup, observation_space

with needs_extra("train"):
    import torch
    from pytorch_optimizer import SOAP
    from sb3_contrib.common.maskable.distributions import MaskableDistribution
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
    from stable_baselines3.common.type_aliases import Schedule
    from torch import Tensor

    from solitaire_agents.sb3.rollouts import Outlook, Rollouts

_VERSION = 1  # Of the description of a network that a saved model holds.
LEAST_CHANCE = 0.002  # Below 1 / MAX_ACTIONS, so that some move always passes.
OPTIMIZERS: dict[str, tuple[type, dict[str, Any]]] = {
    "adam": (torch.optim.Adam, {"eps": 1e-6}),
    "soap": (
        SOAP,
        # With no decay, the noise in its updates piles up in the weights.
        {"betas": (0.95, 0.99), "weight_decay": 0.1}
        | {"precondition_frequency": 40, "max_precondition_dim": 256},
    ),
}
_TUNED_ENVS = 256
_LEAST_SHARE_OF_RATE = 0.02


@dataclasses.dataclass(frozen=True)
class FallingRate:
    """It falls in a straight line, but not to 0, so that even one rollout teaches something."""

    first: float

    def __call__(self, share_left: float) -> float:
        return self.first * max(share_left, _LEAST_SHARE_OF_RATE)


class SB3Policy(MaskableActorCriticPolicy):
    """Use it as `MaskablePPO(SB3Policy, envs, **SB3Policy.settings(envs))`."""

    network: ActorCritic

    @staticmethod
    def settings(envs: Any, **network_keywords: Any) -> dict[str, Any]:
        """MaskablePPO's keywords, tuned for the network that `ActorCritic` makes of the same."""
        with kept_streams():
            network = ActorCritic(envs, **network_keywords)
        tuned = network.design.ppo_settings(network.setup.rules, not network.origin.is_untrained)
        # A rollout is as large with any number of envs, and a whole number of minibatches.
        steps, count = tuned["rollout_steps"] * _TUNED_ENVS, getattr(envs, "num_envs", 1)
        tuned["rollout_steps"] = max(round(steps / count), 2)
        tuned["batch_size"] = _nearest_divisor(count * tuned["rollout_steps"], tuned["batch_size"])
        settings = ppo_keywords(network, tuned)
        if network_keywords.get("init") is not None:
            settings["policy_kwargs"]["network"]["weights"] = network.weights()
        return settings

    def __init__(self, *args: Any, network: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        if network is None:
            raise InputError("give MaskablePPO **SB3Policy.settings(envs), which name the network")
        self._described = network
        self._last_lesson: tuple[Any, Any] | None = None
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        described = self._described
        if described["version"] > _VERSION:
            raise InputError("a newer solitaire-rl saved this model: upgrade to open it")
        rules = Rules(**described["rules"])
        design = find_design(described["policy"], described["options"], rules)
        if self.observation_space != observation_space(rules, design.shown):
            raise InputError(
                f"these settings are for an env of {rules.title} with "
                f'observation="{design.shown}": give SB3Policy.settings the envs that the model '
                "gets, with no change to what they show"
            )
        network = ActorCritic(Setup(rules, observation=design.shown, **described["env"]), design)
        if "weights" in described:
            network.load_weights(described["weights"])
        network.origin = read_lineage(described["origin"])
        self.adopt(network, lr_schedule(1))

    def adopt(self, network: ActorCritic, learning_rate: float) -> None:
        """Train this network, which must be like the one that was described."""
        self.network = network
        self.optimizer = new_optimizer(
            network, self.optimizer_class, self.optimizer_kwargs, learning_rate
        )
        if any(map(_drops_out, network.modules())):
            warnings.warn("PPO trains in eval mode, so the policy's dropout is off", stacklevel=1)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"network": self._described}

    def set_training_mode(self, mode: bool) -> None:
        """Always eval mode, so that each update starts from the policy that played.

        One pass in training mode follows an update, for layers that keep running statistics.
        """
        lesson, self._last_lesson = self._last_lesson, None
        if lesson is not None and not mode and next(self.buffers(), None) is not None:
            with torch.no_grad():
                self.network.train().judge_observations(*lesson)
        self.eval()

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        network = self.network
        moves, masks = network.judge_observations(obs, _as_rows(action_masks))
        count, rows = len(masks), network.tensor(moves.rows)
        logs = log_chances(moves.logits, rows, count)
        values = sum_by_row(logs.exp() * moves.returns, rows, count)[:, None]
        if not values.isfinite().all():
            raise NotANumberError
        chances, drawn_from = logs.exp().numpy(force=True), np.zeros_like(masks)
        uniforms = np.zeros(count, np.float32) if deterministic else torch.rand(count).numpy()
        least = LEAST_CHANCE * network.reads_afterstates
        draws = draw_moves(moves, chances, least, uniforms, drawn_from)
        # A game with no move has ended. It takes any action, and expects nothing.
        live = np.flatnonzero(draws["entry"] != NO_ENTRY)
        likeliest = draws["likeliest"][live]
        made = likeliest if deterministic else draws["entry"][live]
        actions, returns = masks.argmax(axis=1), moves.returns.numpy(force=True)
        actions[live] = moves.actions[made]
        log_probs = _by_row(logs[made], network.tensor(live), count)
        expected, greedy, log_kept = np.zeros((3, count), np.float32)
        expected[live], greedy[live] = returns[made], returns[likeliest]
        log_kept[live] = np.log(draws["share_kept"][live])
        among_kept = log_probs.detach() - network.tensor(log_kept)
        values.outlook = Outlook(drawn_from, among_kept, expected, greedy)  # type: ignore[attr-defined]
        return network.tensor(actions), values, log_probs

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        self._last_lesson = obs, _as_rows(action_masks)
        moves, masks = self.network.judge_observations(*self._last_lesson)
        count, rows = len(masks), self.network.tensor(moves.rows)
        logs = log_chances(moves.logits, rows, count)
        is_made = moves.actions == actions.flatten().numpy(force=True)[moves.rows]
        made = self.network.tensor(np.flatnonzero(is_made))
        values = sum_by_row(moves.returns.index_select(0, made), rows[made], count)
        entropy = -sum_by_row(logs.exp() * logs, rows, count)
        return values[:, None], _by_row(logs.index_select(0, made), rows[made], count), entropy

    def predict_values(self, obs: Any) -> Tensor:
        return self.forward(obs, deterministic=True)[1]

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        logits, _ = self.network(obs, _as_rows(action_masks))
        return self.action_dist.proba_distribution(logits)

    def obs_to_tensor(self, observation: Any) -> Any:
        wanted = self.observation_space.shape or ()
        if np.shape(observation)[-len(wanted) :] != wanted:
            raise InputError(
                f"this policy plays only an env of {self.network.setup.rules.title} that shows its "
                f'own observation: make the env with observation="{self.network.design.shown}"'
            )
        return super().obs_to_tensor(observation)


def ppo_keywords(network: ActorCritic, tuned: Mapping[str, Any]) -> dict[str, Any]:
    """For MaskablePPO, from settings that have the names of `train`'s options."""
    design, setup = network.design, network.setup
    optimizer, optimizer_keywords = OPTIMIZERS[tuned["optimizer"]]
    # Plain data, since a saved model holds it.
    described = {
        "version": _VERSION,
        "rules": dataclasses.asdict(setup.rules),
        "env": {"reward": setup.reward, "max_idle_moves": setup.max_idle_moves},
        "policy": design.name if design.name in NETWORKS else design.kind,
        "options": dict(design.options),
        "origin": json.loads(json.dumps(dataclasses.asdict(network.origin))),
    }
    return {
        "learning_rate": FallingRate(tuned["learning_rate"]),
        "n_steps": tuned["rollout_steps"],
        "batch_size": tuned["batch_size"],
        "n_epochs": tuned["epochs"],
        "gamma": tuned["gamma"],
        "gae_lambda": tuned["gae_lambda"],
        "ent_coef": tuned["entropy"],
        "vf_coef": tuned["value_weight"],
        "rollout_buffer_class": Rollouts,
        "policy_kwargs": {
            "network": described,
            "optimizer_class": optimizer,
            "optimizer_kwargs": dict(optimizer_keywords),
        },
    }


def new_optimizer(
    network: torch.nn.Module, kind: Any, keywords: Mapping[str, Any], learning_rate: float
) -> torch.optim.Optimizer:
    parameters = list(network.parameters())
    if any(it.dtype == torch.float16 for it in parameters):
        raise InputError("Adam's sums underflow in float16: give the policy bfloat16 or float32")
    for layer in network.modules():
        if isinstance(layer, torch.nn.Embedding | torch.nn.EmbeddingBag):
            layer.sparse = False  # Neither Adam nor the clipping takes a sparse gradient.
    if kind is torch.optim.Adam:
        # The fused kernel is quicker, but it goes wrong in silence on any other layout.
        is_plain = all(it.is_contiguous() and it.dtype == torch.float32 for it in parameters)
        keywords = {"fused": is_plain, **keywords}
    return kind(parameters, lr=learning_rate, **keywords)  # type: ignore[no-any-return]


def _as_rows(masks: Any) -> Any:
    """`predict` may be given one game's mask by itself."""
    return [masks] if np.ndim(masks) == 1 else masks


def _by_row(logs: Tensor, rows: Tensor, count: int) -> Tensor:
    """Log-probabilities of the moves made. One that was not considered has next to no chance."""
    return logs.new_full((count,), PASSED_OVER).index_copy(0, rows, logs)


def _nearest_divisor(number: int, wanted: float) -> int:
    divisors = (it for it in range(1, number + 1) if number % it == 0)
    return min(divisors, key=lambda it: abs(it - wanted))


def _drops_out(layer: torch.nn.Module) -> bool:
    """torch's layers keep their rate as `p`, or else as `dropout`."""
    rate = getattr(layer, "p" if "Dropout" in type(layer).__name__ else "dropout", 0)
    return isinstance(rate, float) and rate > 0
