"""Deal numbers, and the sets of them that have names."""

from solitaire_envs.errors import as_whole

LAST_DEAL = 10**20 - 1
MAX_DEALS = 1_000_000
NAMED_SETS = {"test": range(100_000, 110_000), "validation": range(200_000, 210_000)}
# Clear of both named sets, and small enough for JSON readers that use doubles.
TRAINING_DEALS = range(2**32, 2**48)


def as_deal(deal: object) -> int:
    return as_whole("a deal", deal, 1, LAST_DEAL)
