"""The one record of where some weights came from. Every table and chart reads it."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from solitaire_envs import Rules
from solitaire_envs.errors import check_choice
from solitaire_envs.rules.deals import TRAINING_DEALS
from solitaire_envs.text.deals import as_ranges, list_deals

TRAINED, CHECKED, PICKED = ROLES = ("trained", "checked", "picked")
LEARNER_EDITED = "its learner was edited during the run"


class Use(NamedTuple):
    """Deals that were trained on, that were played in checks, or that picked the weights."""

    role: str
    game: str
    deals: str
    """As ranges. Those of the training range are left out."""


@dataclass(frozen=True)
class Lineage:
    """All the training behind some weights, their ancestors' too. The default is new weights."""

    env_steps: int = 0
    """The total in training, including any after the checkpoint that was picked."""
    cpu_seconds: float = 0.0
    uses: tuple[Use, ...] = ()
    teachers: tuple[str, ...] = ()
    """Anything besides the env's rewards that shaped the weights, in words, such as an `init`."""
    curve: tuple[tuple[int, float], ...] = ()
    """The validation win rate against env steps."""
    recipe: str = ""
    """A hash of the training's settings, without the seed. Runs that share it form a group."""
    is_untrained: bool = True
    """Whether the weights equal new ones."""
    is_whole: bool = True
    """False if some training was never recorded, so that all the above may fall short."""

    def deals(self, role: str, rules: Rules) -> set[int]:
        uses = (use for use in self.uses if (use.role, use.game) == (role, rules.name))
        return {deal for use in uses for deal in list_deals(use.deals, rules)}

    def after_training(
        self,
        env_steps: int,
        cpu_seconds: float = 0.0,
        curve: Iterable[tuple[int, float]] = (),
        recipe: str = "",
        changed_weights: bool = True,
    ) -> "Lineage":
        """Extended by more training, whose own steps and curve start from 0."""
        points = dict(self.curve) | {self.env_steps + steps: rate for steps, rate in curve}
        return dataclasses.replace(
            self,
            env_steps=self.env_steps + env_steps,
            cpu_seconds=self.cpu_seconds + cpu_seconds,
            curve=tuple(points.items()),
            recipe=recipe,
            is_untrained=self.is_untrained and not changed_weights,
        )

    def as_init(self, name: str, other_game: str | None) -> "Lineage":
        """For a network that starts from these weights, which may be those of another game."""
        if other_game is None:
            return self.with_teachers(f"started from {name}")
        teacher = f"started from {name}, which was trained on {other_game}"
        return dataclasses.replace(self, curve=()).with_teachers(teacher)

    def with_use(self, role: str, rules: Rules, deals: Iterable[int]) -> "Lineage":
        """With a note that these deals were trained on, checked on or picked on."""
        deals = [deal for deal in deals if deal not in TRAINING_DEALS]
        added = [Use(role, rules.name, as_ranges(sorted(deals)))] if deals else []
        return dataclasses.replace(self, uses=tuple(dict.fromkeys([*self.uses, *added])))

    def with_teachers(self, *teachers: str) -> "Lineage":
        return dataclasses.replace(self, teachers=tuple(dict.fromkeys([*self.teachers, *teachers])))


def read_lineage(stored: Mapping[str, Any]) -> Lineage:
    """The inverse of `dataclasses.asdict`, after a trip through JSON."""
    uses = (
        Use(check_choice("role", role, ROLES), str(game), str(deals))
        for role, game, deals in stored["uses"]
    )
    return Lineage(
        int(stored["env_steps"]),
        float(stored["cpu_seconds"]),
        tuple(uses),
        tuple(map(str, stored["teachers"])),
        tuple((int(steps), float(win_rate)) for steps, win_rate in stored["curve"]),
        str(stored["recipe"]),
        bool(stored["is_untrained"]),
        bool(stored["is_whole"]),
    )
