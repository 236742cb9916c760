"""A network with given weights, made to play: with no torch, if it is one of our layered ones."""

from typing import TYPE_CHECKING

from solitaire_agents.networks.design import Design, check_unchanged, design_of, misfit
from solitaire_agents.networks.network import Network, is_same
from solitaire_agents.storage.runs import Run
from solitaire_agents.storage.weights import Arrays
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup

if TYPE_CHECKING:
    from solitaire_agents.networks.actor_critic import ActorCritic

_ROUNDING_ON_A_DEVICE = 0.02  # A GPU may multiply at half precision.


def playing_network(design: Design, rules: Rules, reward: str, weights: Arrays) -> Network:
    """Raise ValueError if the weights do not fit."""
    setup = Setup(rules, observation=design.shown, reward=reward)
    if design.is_layered:
        twin: Network = design.make(setup).with_weights(weights)
        return twin
    from solitaire_agents.networks.actor_critic import ActorCritic

    return ActorCritic.with_weights(setup, design, weights).eval()


def as_it_plays(policy: "ActorCritic") -> Network:
    """A copy that is made from its weights alone, as it would be from a run folder."""
    copy = playing_network(policy.design, policy.setup.rules, policy.setup.reward, policy.weights())
    is_on_cpu = next(policy.parameters()).is_cpu
    rounding = max(policy.rounding, 0 if is_on_cpu else _ROUNDING_ON_A_DEVICE)
    if not is_same(policy.fingerprint(), copy.fingerprint(), rounding):
        raise InputError(
            f"the policy {policy.design.name} gives other outputs when it is made again from its "
            "weights: keep all that it draws or learns in parameters or persistent buffers"
        )
    return copy


def checked_design(run: Run, rules: Rules) -> Design:
    """The run's design, which has not changed since, and whose weights fit these rules too."""
    design = design_of(run)
    for game in dict.fromkeys([run.rules, rules]):
        try:
            network = playing_network(design, game, run.options["reward"], run.weights.arrays)
        except ValueError as error:
            raise misfit(run, game, error) from None
        if game == run.rules:
            check_unchanged(run, network)
    return design
