"""The benchmark's tasks. Once released, a version never changes: a change needs a new one."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from solitaire_envs import Rules
from solitaire_envs.rules.games import env_id_of, find_rules

TASKS_VERSION = 2
TEST, VALIDATION = SPLITS = ("test", "validation")
_POINTS = 8


@dataclass(frozen=True)
class Task:
    game: str
    steps: int
    """The budget of env steps, for each seed."""
    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    curve_deals: str = "validation:200"
    split: str = TEST

    @property
    def deals(self) -> str:
        """Those that give the score. Only the last agent plays them."""
        return f"{self.split}:1000"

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
    "mount_olympus_two_suits": 393_216,
    "castle_mount_small": 393_216,
    "castle_mount_tiny": 196_608,
}


def tasks_on(split: str) -> Mapping[str, Task]:
    tasks = {game: Task(game, steps, split=split) for game, steps in _BUDGETS.items()}
    return MappingProxyType(tasks)


TASKS = tasks_on(TEST)
