"""A kind of network with its options: what a name such as `--policy tokens` stands for."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from solitaire_agents.networks.layers import LayeredNetwork
from solitaire_agents.networks.naming import find_named, name_of, short_name
from solitaire_agents.networks.network import Network, NotANumberError, is_same
from solitaire_agents.storage.runs import Run
from solitaire_envs import Rules
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.errors import InputError, check_choice

# Each is a `LayeredNetwork` or a `torch.nn.Module`, and is imported only when it is used.
NETWORKS = {
    "moves": "solitaire_agents.networks.moves.network:MoveNetwork",
    "mlp": "solitaire_agents.networks.mlp:Mlp",
    "tokens": "solitaire_agents.networks.tokens:TokenNetwork",
    "piles": "solitaire_agents.networks.piles:PileNetwork",
}
DEFAULT_NETWORK = "moves"

# PPO's settings for a network that has no `ppo_settings` of its own.
_FOR_ANY: dict[str, Any] = {
    **{"rollout_steps": 16, "batch_size": 512, "epochs": 1},
    **{"gae_lambda": 0.8, "optimizer": "adam", "drop_decided": False},
}
_FOR_AFTERSTATES = {"learning_rate": 3e-3, "value_weight": 10.0, "entropy": 0.002}
# Its critic may share no layer with its actor, which needs more exploring.
_FOR_OBSERVATIONS = {"learning_rate": 1e-3, "value_weight": 0.5, "entropy": 0.01}
_DISCOUNT = 0.995
_RATE_AFTER_TRAINING = 0.1  # A rate that suits new weights would shake trained ones loose.


@dataclass(frozen=True)
class Design:
    name: str
    kind: Any
    options: Mapping[str, Any]

    @property
    def is_layered(self) -> bool:
        """Whether it plays with no torch."""
        return issubclass(self.kind, LayeredNetwork)

    @property
    def reads_afterstates(self) -> bool:
        return bool(getattr(self.kind, "reads_afterstates", False))

    @property
    def observation(self) -> str:
        given = getattr(self.kind, "observation", "features")
        return check_choice(f"observation of {self.name},", given, OBSERVATIONS)

    @property
    def shown(self) -> str:
        """The observation that an env must show it. Afterstates are worked out from "cards"."""
        return "cards" if self.reads_afterstates else self.observation

    @property
    def has_hand_made_facts(self) -> bool:
        return self.is_layered and self.reads_afterstates

    @property
    def help(self) -> str:
        """What it is given besides the observation, in the benchmark's words."""
        if self.has_hand_made_facts:
            return "afterstates, hand-made facts"
        return "afterstates" if self.reads_afterstates else ""

    @property
    def description(self) -> str:
        """What a table of results says that it is."""
        if self.has_hand_made_facts:
            return "scores the afterstates of a hand-made shortlist, from hand-made facts"
        if self.reads_afterstates:
            return "scores the afterstate of every allowed move"
        return "reads the observation"

    def make(self, *arguments: object) -> Any:
        """An instance, with options of its own to change as it likes."""
        return self.kind(*arguments, **copy.deepcopy(dict(self.options)))

    def ppo_settings(self, rules: Rules, is_trained: bool = False) -> dict[str, Any]:
        """By the names of `train`'s options."""
        settings = _FOR_ANY | (_FOR_AFTERSTATES if self.reads_afterstates else _FOR_OBSERVATIONS)
        settings["gamma"] = 1.0 if self.reads_afterstates and rules.stock else _DISCOUNT
        if hasattr(self.kind, "ppo_settings"):
            for name, value in self.kind.ppo_settings(rules, **self.options).items():
                settings[check_choice(f"setting in {self.name}.ppo_settings,", name, settings)] = (
                    value
                )
        if is_trained:
            settings["learning_rate"] *= _RATE_AFTER_TRAINING
        return settings


def find_design(policy: str | type, options: Mapping[str, Any], rules: Rules) -> Design:
    name, kind = name_of("policy", policy), find_named("policy", policy, NETWORKS)
    is_ours = isinstance(kind, type) and issubclass(kind, LayeredNetwork)
    # By name, so that our own networks need no torch.
    bases = {f"{it.__module__}.{it.__name__}" for it in getattr(kind, "__mro__", ())}
    if not is_ours and "torch.nn.modules.module.Module" not in bases:
        raise InputError(f"the policy {name} is not a subclass of torch.nn.Module")
    try:
        inspect.signature(kind).bind(*([rules] if is_ours else [rules, None]), **options)
    except TypeError as error:
        arguments = "" if name in NETWORKS else "(rules, observation_space) and "
        raise InputError(
            f"the policy {name} is made with {arguments}its options: {error}"
        ) from None
    defaults = kind.default_options(rules) if is_ours else {}
    return Design(name, kind, defaults | dict(options))


def design_of(run: Run) -> Design:
    return find_design(run.options["policy"], run.options["policy_options"], run.rules)


def design_from(
    run: Run | None, policy: str | type | None, options: Mapping[str, Any], rules: Rules
) -> Design:
    """For a network that starts from `run`, if any. What is not given is taken from that."""
    if run is None:
        return find_design(policy or DEFAULT_NETWORK, options, rules)
    policy = policy or run.options["policy"]
    if short_name(name := name_of("policy", policy)) != short_name(run.options["policy"]):
        held = run.options["policy"]
        raise InputError(f"{run.version or run.folder} holds a {held} policy, not {name}")
    return find_design(policy, options or run.options["policy_options"], rules)


def check_unchanged(run: Run, network: Network) -> None:
    """`network` has the run's game and weights, and its class as that now stands."""
    try:
        outputs = network.fingerprint()
    except NotANumberError:
        raise InputError(f"cannot use {run.weights.where}: its outputs are not finite") from None
    if not is_same(outputs, run.weights.notes.get("fingerprint", outputs), network.rounding):
        raise InputError(
            f"{run.options['policy']} has changed since {run.folder} was trained: with those "
            "weights it now gives other outputs. Put the class back as it was, and give the new "
            "one a new name"
        )


def misfit(run: Run, rules: Rules, error: ValueError) -> InputError:
    """What to say if the run's weights do not fit a network for these rules."""
    if run.rules.is_same_game(rules):
        return InputError(f"cannot use {run.weights.where}: {error}")
    other = "other rules of that name" if rules.name == run.rules.name else rules.name
    trained = f"{run.version or run.folder} was trained on {run.rules.name}"
    return InputError(f"{trained}, not {other}, and its weights do not fit")
