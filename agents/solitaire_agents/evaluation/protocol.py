"""The fixed conditions of scoring. docs/evaluation.md states them in words.

A change to anything here, to the LIMITS of `players.turns`, or to how the env masks or ends a game,
needs a new PROTOCOL_VERSION.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from solitaire_agents.storage.lineage import CHECKED, TRAINED
from solitaire_agents.storage.provenance import Profile
from solitaire_envs import Rules
from solitaire_envs.rules.deals import NAMED_SETS
from solitaire_envs.rules.games import BENCHMARK_GAMES, BUILT_IN, is_built_in

PROTOCOL_VERSION = 1
DEALS = "test"
SEED = 0
CONFIDENCE = 0.95
BATCH_DEALS = 256  # An agent that takes batches plays this many consecutive deals in lock-step.
_FORBIDDEN_USES = ((TRAINED, "test"), (CHECKED, "test"), (TRAINED, "validation"))


def rng_for(purpose: str, seed: int, deal: int) -> np.random.Generator:
    """A generator for one deal. An agent can read its seed, so a hash hides the deal's number."""
    digest = hashlib.sha256(f"{purpose} {seed} {deal}".encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


def departures(
    rules: Rules, deals: Collection[int], seeds: Collection[int], profiles: Iterable[Profile]
) -> list[str]:
    """Each way in which an evaluation differs from the protocol."""
    found = []
    if is_built_in(rules):
        standard = BUILT_IN[rules.name]
        if standard not in BENCHMARK_GAMES:
            found.append("a small game")
        for option in rules.options:
            if getattr(rules, option) != getattr(standard, option):
                found.append(f"{option}={getattr(rules, option)}")
    else:
        found.append("a game that is not built in")
    test_deals = NAMED_SETS[DEALS]
    if not all(deal in test_deals for deal in deals):
        found.append(f"deals other than {DEALS}")
    elif len(deals) < len(test_deals):
        found.append(f"only {len(deals):,} of the {len(test_deals):,} {DEALS} deals")
    found += [f"seed {seed}" for seed in sorted(set(seeds) - {SEED})]
    by_use: dict[str, list[str]] = {}
    for profile in profiles:
        for use in forbidden_uses(rules, [profile]):
            by_use.setdefault(use, []).append(profile.name)
    return found + [f"{', '.join(agents)} {use}" for use, agents in by_use.items()]


def forbidden_uses(rules: Rules, profiles: Iterable[Profile]) -> Iterator[str]:
    """What any of them has done with deals that are kept apart, such as "trained on test deals"."""
    lineages = [profile.lineage for profile in profiles if profile.lineage]
    for role, name in _FORBIDDEN_USES:
        if any(
            deal in NAMED_SETS[name] for lineage in lineages for deal in lineage.deals(role, rules)
        ):
            yield f"{role} on {name} deals"
