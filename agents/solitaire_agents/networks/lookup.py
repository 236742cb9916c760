"""Finding a network by its name."""

import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from solitaire_agents.extras import needs_extra
from solitaire_agents.networks.network import Network
from solitaire_agents.storage.runs import Run, Weights
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import IMPORT_NAME, import_named

# Each is a subclass of `Network` or of `torch.nn.Module`, which is imported only when it is used.
NETWORKS = {
    "moves": "solitaire_agents.networks.moves:MoveNetwork",
    "mlp": "solitaire_agents.networks.mlp:Mlp",
    "tokens": "solitaire_agents.networks.tokens:TokenNetwork",
}
_given: dict[str, type] = {}  # Classes that this process was handed, which may not be importable.


def name_of(policy: str | type) -> str:
    """The name under which a run folder keeps a policy."""
    if isinstance(policy, str):
        return policy
    if not isinstance(policy, type):
        raise InputError(f"a policy is a name or a class, not {policy!r}")
    module = policy.__module__
    if module in ("__main__", "__mp_main__"):  # Later, a script can be imported by its file's name.
        module = Path(getattr(sys.modules["__main__"], "__file__", "__main__")).stem
    name = f"{module}:{policy.__qualname__}"
    _given[name] = policy
    return name


def find_class(policy: str | type) -> Any:
    if not isinstance(policy, str):
        return policy
    if policy in _given:
        return _given[policy]
    if policy in NETWORKS:
        module, _, name = NETWORKS[policy].partition(":")
        with needs_extra("train"):
            return getattr(importlib.import_module(module), name)
    if IMPORT_NAME.fullmatch(policy):
        return import_named("policy", policy)
    raise InputError(
        f"unknown policy {policy!r}: choose from {', '.join(NETWORKS)} or module:Class"
    )


def new_network(
    name: str, design: Any, options: Mapping[str, Any], rules: Rules, reward: str
) -> Network:
    """`design` is what `find_class` gave for the name."""
    if name in NETWORKS and issubclass(design, Network):
        if options:
            raise InputError(f"the policy {name} has no option {next(iter(options))!r}")
        return design(rules, reward)  # type: ignore[no-any-return]
    from solitaire_agents.networks.modules import network_of

    return network_of(name, design, options, rules, reward)


def trained_network(run: Run, design: Any, weights: Weights, rules: Rules, reward: str) -> Network:
    network = new_network(
        run.options["policy"], design, run.options["policy_options"], rules, reward
    )
    try:
        network.load(weights.arrays)
    except ValueError as error:
        raise InputError(f"cannot read {weights.where}: {error}") from None
    return network
