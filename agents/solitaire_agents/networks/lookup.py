"""Making a network from its name, and giving it the weights of a run."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from solitaire_agents.networks.fingerprint import fingerprint, is_same
from solitaire_agents.networks.naming import find_named
from solitaire_agents.networks.network import Network, NotANumberError
from solitaire_agents.storage.runs import Run
from solitaire_agents.storage.weights import Arrays
from solitaire_envs import Rules
from solitaire_envs.errors import InputError

# Each is a subclass of `Network` or of `torch.nn.Module`, which is imported only when it is used.
NETWORKS = {
    "moves": "solitaire_agents.networks.moves.network:MoveNetwork",
    "mlp": "solitaire_agents.networks.mlp:Mlp",
    "tokens": "solitaire_agents.networks.tokens:TokenNetwork",
    "piles": "solitaire_agents.networks.piles:PileNetwork",
}


@dataclass(frozen=True)
class Design:
    """A kind of network. It can be sent to a worker."""

    name: str
    kind: Any
    options: Mapping[str, Any]

    def build(self, rules: Rules, reward: str, weights: Arrays | None = None) -> Network:
        """Raise ValueError if the weights do not fit."""
        if self.name in NETWORKS and issubclass(self.kind, Network):
            _, _, *known = inspect.signature(self.kind).parameters
            if unknown := set(self.options).difference(known):
                raise InputError(f"the policy {self.name} has no option {min(unknown)!r}")
            network: Network = self.kind(rules, reward, **self.options)
        else:
            from solitaire_agents.networks.modules import network_of

            network = network_of(self.name, self.kind, self.options, rules, reward)
        if weights is not None:
            network.load(weights)
        return network


def find_design(name: str, options: Mapping[str, Any]) -> Design:
    return Design(name, find_named("policy", name, NETWORKS), options)


def design_of(run: Run) -> Design:
    """The run's design as its code now stands, checked to be the one that was trained."""
    design, weights = find_design(run.options["policy"], run.options["policy_options"]), run.weights
    try:
        network = design.build(run.rules, run.options["reward"], weights.arrays)
        outputs = fingerprint(network)
    except NotANumberError:
        raise InputError(f"cannot use {weights.where}: its outputs are not all finite") from None
    except ValueError as error:
        raise InputError(f"cannot read {weights.where}: {error}") from None
    if not is_same(outputs, weights.notes.get("fingerprint", outputs), network.rounding):
        raise InputError(
            f"{design.name} has changed since {run.folder} was trained: with those weights it "
            "now gives other outputs. Put the class back as it was, and give the new one a new name"
        )
    return design


def trained_network(run: Run, design: Design, rules: Rules, reward: str) -> Network:
    """The run's network, for its own game or for any other that its weights fit."""
    try:
        return design.build(rules, reward, run.weights.arrays)
    except ValueError as error:
        if run.rules.is_same_game(rules):
            raise InputError(f"cannot use {run.weights.where}: {error}") from None
        other = "other rules of that name" if rules.name == run.rules.name else rules.name
        raise InputError(
            f"{run.folder} was trained on {run.rules.name}, not {other}, and its weights do not fit"
        ) from None
