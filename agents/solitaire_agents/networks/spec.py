"""A kind of network with its options: what a name such as `--policy tokens` stands for."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from solitaire_agents.networks.layers import PortableNetwork
from solitaire_agents.networks.naming import find_named, name_of, short_name
from solitaire_agents.networks.network import Network, NotANumberError, fingerprints_match
from solitaire_agents.storage.runs import Run
from solitaire_envs import Rules
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.errors import InputError, check_choice

# Each is a `PortableNetwork` or a `torch.nn.Module`, and is imported only when it is used.
NETWORKS = {
    "moves": "solitaire_agents.networks.moves.move_network:MoveNetwork",
    "mlp": "solitaire_agents.networks.mlp:Mlp",
    "tokens": "solitaire_agents.networks.tokens:TokenNetwork",
    "piles": "solitaire_agents.networks.piles:PileNetwork",
}
DEFAULT_NETWORK = "moves"


@dataclass(frozen=True)
class NetworkSpec:
    """A network's class and options, from which it is made for any game."""

    name: str
    network_class: Any
    options: Mapping[str, Any]

    @property
    def is_portable(self) -> bool:
        """Whether it is a `PortableNetwork`, and so plays with no torch."""
        return issubclass(self.network_class, PortableNetwork)

    @property
    def reads_afterstates(self) -> bool:
        return bool(getattr(self.network_class, "reads_afterstates", False))

    @property
    def observation(self) -> str:
        """The observation that its `forward` takes."""
        observation = getattr(self.network_class, "observation", "features")
        return check_choice(f"observation of {self.name},", observation, OBSERVATIONS)

    @property
    def env_observation(self) -> str:
        """The observation that an env must show it. Afterstates are worked out from "cards"."""
        return "cards" if self.reads_afterstates else self.observation

    @property
    def has_hand_made_facts(self) -> bool:
        return self.is_portable and self.reads_afterstates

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
        return self.network_class(*arguments, **copy.deepcopy(dict(self.options)))


def find_network_spec(policy: str | type, options: Mapping[str, Any], rules: Rules) -> NetworkSpec:
    name, network_class = name_of("policy", policy), find_named("policy", policy, NETWORKS)
    is_portable = isinstance(network_class, type) and issubclass(network_class, PortableNetwork)
    # By name, so that our own networks need no torch.
    bases = {f"{base.__module__}.{base.__name__}" for base in getattr(network_class, "__mro__", ())}
    if not is_portable and "torch.nn.modules.module.Module" not in bases:
        raise InputError(f"the policy {name} is not a subclass of torch.nn.Module")
    try:
        inspect.signature(network_class).bind(
            *([rules] if is_portable else [rules, None]), **options
        )
    except TypeError as error:
        arguments = "" if name in NETWORKS else "(rules, observation_space) and "
        raise InputError(
            f"the policy {name} is made with {arguments}its options: {error}"
        ) from None
    defaults = network_class.default_options(rules) if is_portable else {}
    return NetworkSpec(name, network_class, defaults | dict(options))


def spec_of_run(run: Run) -> NetworkSpec:
    return find_network_spec(run.options["policy"], run.options["policy_options"], run.rules)


def spec_starting_from(
    run: Run | None, policy: str | type | None, options: Mapping[str, Any], rules: Rules
) -> NetworkSpec:
    """The spec of a network that starts from `run`, if any, which fills in what is not given."""
    if run is None:
        return find_network_spec(policy or DEFAULT_NETWORK, options, rules)
    policy = policy or run.options["policy"]
    if short_name(name := name_of("policy", policy)) != short_name(run.options["policy"]):
        held = run.options["policy"]
        raise InputError(f"{run.version or run.folder} holds a {held} policy, not {name}")
    return find_network_spec(policy, options or run.options["policy_options"], rules)


def check_unchanged(run: Run, network: Network) -> None:
    """Refuse a run whose class was edited: `network`, with its weights, must give its outputs."""
    try:
        outputs = network.fingerprint()
    except NotANumberError:
        raise InputError(f"cannot use {run.weights.where}: its outputs are not finite") from None
    if not fingerprints_match(
        outputs, run.weights.notes.get("fingerprint", outputs), network.rounding
    ):
        raise InputError(
            f"{run.options['policy']} has changed since {run.folder} was trained: with those "
            "weights it now gives other outputs. Put the class back as it was, and give the new "
            "one a new name"
        )


def mismatch_error(run: Run, rules: Rules, error: ValueError) -> InputError:
    """The error to raise if the run's weights do not fit a network for these rules."""
    if run.rules.is_same_game(rules):
        return InputError(f"cannot use {run.weights.where}: {error}")
    other = "other rules of that name" if rules.name == run.rules.name else rules.name
    trained = f"{run.version or run.folder} was trained on {run.rules.name}"
    return InputError(f"{trained}, not {other}, and its weights do not fit")
