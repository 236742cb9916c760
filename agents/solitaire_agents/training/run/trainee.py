"""What one process trains with: a policy, envs, random streams, and a learner that uses them."""

import contextlib
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.networks.policy import Policy, modes_of, set_modes, set_weights
from solitaire_agents.networks.randomness import Generators
from solitaire_agents.storage.checkpoints import POLICY, Stage
from solitaire_agents.storage.weights import Arrays
from solitaire_agents.training.run.envs import TrainingEnvs
from solitaire_agents.training.run.plan import Plan
from solitaire_agents.training.run.team import TeamError
from solitaire_envs.errors import InputError
from solitaire_envs.rules.importing import UserCodeError

_SEEDS = 2**63
_MOST_FIGURES = 1000
_OUR_COLUMNS = ("seconds", "cpu_seconds", "validation_win_rate")


class Round(NamedTuple):
    """What a learner has reported."""

    work: int
    figures: dict[str, float]
    asks_to_stop: bool


def new_policy(plan: Plan, weights: Arrays | None) -> Policy:
    policy = Policy(plan.design.build(plan.rules, plan.reward), np.random.default_rng(plan.seed))
    if weights is not None:
        set_weights(policy, weights)
    return policy


class Trainee:
    """It seeds the global random generators, and goes on to use them."""

    def __init__(
        self, plan: Plan, stage: Stage, rank: int, weights: Arrays | None, **keywords: Any
    ) -> None:
        """The learner gets `keywords` besides its own options."""
        self._plan, self._stage = plan, stage
        self._seeds = np.random.SeedSequence([plan.seed, rank + 1])
        self._rng = np.random.default_rng(self._seeds)
        self.policy = new_policy(plan, weights).to(plan.device)
        observation_for = getattr(
            plan.learner, "observation_for", lambda it: it.network.observation
        )
        self.envs = TrainingEnvs(plan, observation_for(self.policy), self._rng)
        self._generators = Generators(self.policy)
        self._generators.seed(plan.seed)  # Any layers of the learner's own start alike everywhere.
        with self._learners_code():
            options = {**plan.learner_options, **keywords}
            self._learner = plan.learner(self.policy, self.envs, self._rng, **options)
        self._generators.seed(int(self._rng.integers(_SEEDS)))

    def advance(self, share_done: float) -> Round:
        with self._learners_code():
            report = self._learner.advance(share_done)
        name, unit = self._plan.learner_name, self._stage.unit
        figures = dict(report) if isinstance(report, Mapping) else {}
        work, asks_to_stop = figures.pop(unit, None), bool(figures.pop("stop", False))
        # A guide's round may end no game.
        if not isinstance(work, Integral) or int(work) < (self._stage is POLICY):
            raise InputError(
                f'{name}.advance must return a dict whose "{unit}" is a whole number above 0, '
                f"not {report!r:.100}"
            )
        if len(figures) > _MOST_FIGURES:
            raise InputError(f"{name} reports more figures than the limit of {_MOST_FIGURES:,}")
        return Round(int(work), dict(map(self._figure, figures.items())), asks_to_stop)

    def _figure(self, item: tuple[object, Any]) -> tuple[str, float]:
        name, value = item
        reports = f"{self._plan.learner_name} reports"
        if not isinstance(name, str) or name in _OUR_COLUMNS or name.startswith("win_rate_"):
            raise InputError(f"{reports} a figure named {name!r}: choose another name")
        try:
            return name, float(value.item() if hasattr(value, "item") else +value)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"{reports} {name} as {type(value).__name__}, not a number") from None

    def has_finite_weights(self) -> bool:
        return all(it.isfinite().all() for it in self.policy.parameters() if it.requires_grad)

    def state_dict(self) -> dict[str, Any]:
        """All but the weights."""
        with self._learners_code():
            learner = self._learner.state_dict()
        parameters = self.policy.parameters()
        return {
            "learner": learner,
            "envs": self.envs.state_dict(),
            "rng": self._rng.bit_generator.state,
            "rngs_spawned": self._seeds.n_children_spawned,
            "gradients": [
                None if it.grad is None or it.grad.is_sparse else it.grad for it in parameters
            ],
            "generators": self._generators.state_dict(),
            "modes": modes_of(self.policy),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """A part that is missing stays as it is."""
        if "envs" in state:
            self.envs.load_state_dict(state["envs"])
        with self._learners_code():
            self._learner.load_state_dict(state["learner"])
        self._rng.bit_generator.state = state.get("rng", self._rng.bit_generator.state)
        self._seeds.spawn(max(0, state.get("rngs_spawned", 0) - self._seeds.n_children_spawned))
        gradients = state.get("gradients", [])
        for parameter, gradient in zip(self.policy.parameters(), gradients, strict=False):
            parameter.grad = gradient if gradient is None else gradient.to(parameter.device)
        self._generators.load_state_dict(state.get("generators", []))
        set_modes(self.policy, state.get("modes", []))

    def branch_off(self, rank: int, work: int) -> None:
        """Go on with random streams that no other process has, and that this run never had."""
        fresh = np.random.default_rng([self._plan.seed, rank + 1, work + 1])
        self._rng.bit_generator.state = fresh.bit_generator.state
        self.envs.dealer.seed_from(self._rng)
        self._generators.seed(int(self._rng.integers(_SEEDS)))

    @contextlib.contextmanager
    def _learners_code(self) -> Iterator[None]:
        """The command shows some errors as one line. A user's must keep their traceback."""
        try:
            yield
        except (NotANumberError, TeamError):
            raise
        except (InputError, OSError, SystemExit) as error:
            if self._plan.learner.__module__.startswith("solitaire_agents."):
                raise
            name = self._plan.learner_name
            raise UserCodeError(f"the learner {name} failed: {error!r}") from error
