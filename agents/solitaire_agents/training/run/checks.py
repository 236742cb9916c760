"""A check: playing the weights as `evaluate` will, and keeping them."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from solitaire_agents.evaluation.playing import Playing
from solitaire_agents.evaluation.protocol import BATCH_DEALS, SEED
from solitaire_agents.evaluation.reports import charts
from solitaire_agents.networks.fingerprint import fingerprint, is_same
from solitaire_agents.networks.network import Network
from solitaire_agents.networks.policy import Policy, fingerprint_of, weights_of
from solitaire_agents.networks.randomness import Generators
from solitaire_agents.players.built_in import PolicyAgent
from solitaire_agents.storage.checkpoints import POLICY
from solitaire_agents.storage.files import write_atomically, write_unless_open
from solitaire_agents.storage.results import Profile
from solitaire_agents.storage.runs import CURVE_FILE, check_file
from solitaire_agents.storage.weights import weights_file
from solitaire_agents.training.run.plan import Plan
from solitaire_agents.training.run.team import Team, TeamError
from solitaire_envs.errors import InputError
from solitaire_envs.rules.deals import NAMED_SETS

_ROUNDING_ON_A_DEVICE = 0.02  # A GPU may multiply at half precision.


def as_it_plays(plan: Plan, policy: Policy, steps: int) -> tuple[Network, dict[str, Any]]:
    """The network that its stored weights will make, and the notes to store with them."""
    network = plan.design.build(plan.rules, plan.reward, weights_of(policy))
    outputs = fingerprint(network)
    rounding = max(network.rounding, _ROUNDING_ON_A_DEVICE * (plan.device != "cpu"))
    if not is_same(fingerprint_of(policy), outputs, rounding):
        raise InputError(
            f"the policy {plan.design.name} gives other outputs when it is made again from its "
            "weights: keep all that it draws or learns in parameters or persistent buffers"
        )
    return network, {"env_steps": steps, "fingerprint": outputs}


def win_rates(plan: Plan, network: Network, team: Team) -> dict[str, float]:
    """By their columns in metrics.csv. Each process plays its share of the deals."""
    sets: dict[str, Sequence[int]] = {
        "validation_win_rate": NAMED_SETS["validation"][: plan.validation_deals],
        **{f"win_rate_{name}": deals for name, deals in plan.check_deals.items()},
    }
    agent = PolicyAgent(Profile("in validation"), lambda: network, plan.reward)
    playing, rates = Playing(agent, plan.rules, SEED), {}
    with Generators().seeded(SEED):  # A check must not move the streams that training draws from.
        for column, deals in sets.items():
            own = deals[team.rank :: team.size]
            batches = (
                own[start : start + BATCH_DEALS] for start in range(0, len(own), BATCH_DEALS)
            )
            wins = sum(game["won"] for game in itertools.chain(*map(playing, batches)))
            rates[column] = sum(team.share("a check", wins)) / len(deals)
    return rates


def check_alike(notes: dict[str, Any], rounding: float, team: Team) -> None:
    """The leader's weights are kept, so they must be those that every process has played."""
    first, *others = team.share("a check", notes["fingerprint"])
    for rank, theirs in enumerate(others, 1):
        if not is_same(first, theirs, rounding):
            raise TeamError(
                f"process {rank} fell out of step: its weights are not those of process 0. "
                "A learner must change them through a torch optimizer, with the same settings"
            )


def keep_weights(
    folder: Path, policy: Policy, notes: dict[str, Any], checks: list[dict[str, Any]]
) -> None:
    """Those of the last check, and as the run's own if no check has won more."""
    content, file = weights_file(weights_of(policy), notes), check_file(folder, notes["env_steps"])
    file.parent.mkdir(exist_ok=True)
    write_atomically(file, content)
    if checks[-1]["validation_win_rate"] >= max(it["validation_win_rate"] for it in checks):
        write_atomically(folder / POLICY.weights, content)


def draw_curve(folder: Path, plan: Plan, checks: list[dict[str, Any]]) -> None:
    learner = "PPO" if plan.learner_name == "ppo" else plan.learner_name
    curve = charts.training_curve(f"{learner} on {plan.rules.title}", checks, plan.validation_deals)
    write_unless_open(folder / CURVE_FILE, charts.render(curve, "png"))
