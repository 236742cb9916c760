"""The benchmark's tasks. Once released, a version never changes: a change needs a new one."""

from dataclasses import dataclass
from types import MappingProxyType

from solitaire_envs import Rules
from solitaire_envs.rules.games import env_id_of, find_rules

TASKS_VERSION = 1
_POINTS = 8


@dataclass(frozen=True)
class Task:
    game: str
    steps: int
    """The budget of env steps, for each seed."""
    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    curve_deals: str = "validation:200"
    deals: str = "test:1000"
    """Only the last agent plays these."""

    @property
    def rules(self) -> Rules:
        return find_rules(self.game)

    @property
    def env_id(self) -> str:
        return f"solitaire_envs:{env_id_of(self.rules)}"

    @property
    def points(self) -> tuple[int, ...]:
        """The env steps at which a curve is scored. The last is the budget."""
        return tuple(self.steps * point // _POINTS for point in range(1, _POINTS + 1))


# Each budget is three times a power of two, so that the usual sizes of a rollout divide it.
_BUDGETS = {
    "mount_olympus": 786_432,
    "castle_mount": 786_432,
    "mount_olympus_small": 393_216,
    "castle_mount_small": 393_216,
    "castle_mount_tiny": 196_608,
}
TASKS = MappingProxyType({game: Task(game, steps) for game, steps in _BUDGETS.items()})
