"""A network with given weights, for inference: with no torch, if it is one of our portable ones."""

import contextlib
import dataclasses
import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from solitaire_agents.networks.naming import IN_A_SCRIPT, from_script
from solitaire_agents.networks.network import Network, fingerprints_match
from solitaire_agents.networks.spec import NetworkSpec, check_unchanged, mismatch_error, spec_of_run
from solitaire_agents.storage.runs import Run
from solitaire_agents.storage.weights import Arrays
from solitaire_agents.workers.rng import fork_rng
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup
from solitaire_envs.rules.importing import UserCodeError

if TYPE_CHECKING:
    from solitaire_agents.networks.actor_critic import ActorCritic

_PROBE_NOISE = 0.1
_ROUNDING_ON_A_DEVICE = 0.02  # A GPU may multiply at half precision.


def inference_network(spec: NetworkSpec, rules: Rules, reward: str, weights: Arrays) -> Network:
    """A network with these weights, in eval mode. Raise ValueError if they do not fit."""
    setup = Setup(rules, observation=spec.env_observation, reward=reward)
    if spec.is_portable:
        in_float32 = {name: array.astype(np.float32) for name, array in weights.items()}
        twin: Network = spec.make(setup).with_weights(in_float32)
        return twin
    from solitaire_agents.networks.actor_critic import ActorCritic

    return ActorCritic.with_weights(setup, spec, weights).eval()


def inference_copy(policy: "ActorCritic") -> Network:
    """A copy that is made from its weights alone, as it would be from a run folder."""
    copy = inference_network(policy.spec, policy.setup.rules, policy.setup.reward, policy.weights())
    is_on_cpu = next(policy.parameters()).is_cpu
    rounding = max(policy.rounding, 0 if is_on_cpu else _ROUNDING_ON_A_DEVICE)
    if not fingerprints_match(policy.fingerprint(), copy.fingerprint(), rounding):
        raise InputError(
            f"the policy {policy.spec.name} gives other outputs when it is made again from its "
            "weights: keep all that it draws or learns in parameters or persistent buffers"
        )
    return copy


def checked_spec(run: Run, rules: Rules) -> NetworkSpec:
    """The run's spec, which has not changed since, and whose weights fit these rules too."""
    spec = spec_of_run(run)
    for game in dict.fromkeys([run.rules, rules]):
        try:
            network = inference_network(spec, game, run.options["reward"], run.weights.arrays)
        except ValueError as error:
            raise mismatch_error(run, game, error) from None
        if game == run.rules:
            check_unchanged(run, network)
    return spec


def check_rebuilds_from_script(spec: NetworkSpec, setup: Setup) -> None:
    """Refuse a class in a script, unless it acts the same when cut out of it, as for `evaluate`."""
    if not (found := IN_A_SCRIPT.fullmatch(spec.name)):
        return
    from solitaire_agents.networks.actor_critic import ActorCritic

    with fork_rng(0):
        policy = ActorCritic(setup, spec)
        for param in policy.parameters():  # New weights may be zeros, which hide any difference.
            param.data += param.data.clone().normal_(std=_PROBE_NOISE)
        try:
            with contextlib.redirect_stderr(io.StringIO()):  # A parser may print its usage.
                rebuilt = from_script("policy", Path(found[1]), found[2])
            policy.spec = dataclasses.replace(spec, network_class=rebuilt)
            inference_copy(policy)
        except (ValueError, UserCodeError) as error:
            raise InputError(
                f"the policy {spec.name} cannot be made again from its definitions alone, as "
                "evaluate must: give its settings as policy_options, or put it in a module"
            ) from error
