"""One seed of a method on a task: its training, its curve, and its games on the test deals."""

import dataclasses
import inspect
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from solitaire_agents.benchmarking.entries import help_of
from solitaire_agents.benchmarking.folders import FAILED_FILE, RUN_FOLDER, TEST_FOLDER
from solitaire_agents.benchmarking.tasks import Task
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.networks.naming import find_named
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.lookup import find_agent
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.runs import LAST, as_source
from solitaire_agents.training import import_trainer, train
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.resolving import resolve
from solitaire_agents.workers.rng import fork_rng
from solitaire_envs.errors import InputError, as_whole
from solitaire_envs.rules.importing import IMPORT_NAME, users_code
from solitaire_envs.text.deals import list_deals

Method: TypeAlias = TrainOptions | Callable[[Task, int], Iterable[tuple[int, Any]]]

_SET_BY_THE_BENCHMARK = (
    *("game", "open_spaces", "split_runs", "minutes", "guide_games", "seed", "seeds"),
    *("workers", "cluster", "out", "resume", "validation_deals", "checks", "check_at"),
)
_MOST_POINTS = 1000
_MOST_STEPS = 2**63 - 1


def checked_method(name: str, method: Any, tasks: Iterable[Task]) -> Method:
    """Refuse what can be refused before any training."""
    if isinstance(method, TrainOptions):
        for option in _SET_BY_THE_BENCHMARK:
            if getattr(method, option) != getattr(TrainOptions, option):
                raise InputError(f"the benchmark sets {option} itself: leave it out of {name}")
        for task in tasks:
            resolve(_options_for(method, task, task.seeds[0]))
        import_trainer()
        return _with_classes(method)
    try:
        inspect.signature(method).bind("task", "seed")
    except (TypeError, ValueError):
        raise InputError(
            f"the method {name} must be TrainOptions, or a function of (task, seed) "
            "that yields (steps, agent)"
        ) from None
    return method  # type: ignore[no-any-return]


def _with_classes(options: TrainOptions) -> TrainOptions:
    """In place of their names, so that their code counts in its identity and reaches a cluster."""
    classes: dict[str, Any] = {}
    for kind in ("policy", "learner"):
        if isinstance(name := getattr(options, kind), str) and IMPORT_NAME.fullmatch(name):
            classes[kind] = find_named(kind, name, {})
    return dataclasses.replace(options, **classes)


def _options_for(method: TrainOptions, task: Task, seed: int) -> TrainOptions:
    steps = as_whole("steps", task.steps if method.steps is None else method.steps, 1, _MOST_STEPS)
    return dataclasses.replace(
        method,
        game=task.game,
        steps=steps,
        seed=seed,
        check_at=[point for point in task.points if point < steps],
        checks=1,
        validation_deals=len(list_deals(task.curve_deals, task.rules)),
    )


@dataclass(frozen=True)
class Attempt:
    """A job, which is given the seed's folder."""

    name: str
    method: Method
    task: Task
    seed: int
    progress: bool

    def __str__(self) -> str:
        return f"the method {self.name}, on {self.task.game} with seed {self.seed},"

    def __call__(self, folder: Path) -> None:
        try:
            if isinstance(self.method, TrainOptions):
                self._train_by_us(self.method, folder)
            else:
                with fork_rng(self.seed):
                    self._train_by_the_user(self.method, folder)
        except Exception:
            (folder / FAILED_FILE).touch()
            raise

    def _train_by_us(self, method: TrainOptions, folder: Path) -> None:
        options, run = _options_for(method, self.task, self.seed), folder / RUN_FOLDER
        train(dataclasses.replace(options, out=run, resume=True), progress=self.progress)
        self._test(find_agent(f"{as_source(run)}@{LAST}", self.task.rules, self.name), folder)

    def _train_by_the_user(self, method: Callable[[Task, int], Any], folder: Path) -> None:
        curve: dict[int, float] = {}
        for point in self._yielded_by(method):
            steps, agent = self._read(point, curve)
            curve[steps] = self._win_rate(agent, self.task.curve_deals)
            agent.profile = dataclasses.replace(agent.profile, lineage=_lineage(agent, curve))
            if steps >= self.task.steps:
                self._test(agent, folder)
            identity = agent.identity()
        if not curve:
            raise InputError(f"{self} yielded nothing: it must yield (steps, agent)")
        # Short of the budget, we learn only now which agent was the last.
        if steps < self.task.steps:
            if agent.identity() != identity:
                raise InputError(f"{self} changed its agent after the last yield: yield it again")
            self._test(agent, folder)

    def _test(self, agent: Agent, folder: Path) -> None:
        shutil.rmtree(folder / TEST_FOLDER, ignore_errors=True)  # It is unfinished, or outdone.
        self._win_rate(agent, self.task.deals, folder / TEST_FOLDER)

    def _yielded_by(self, method: Callable[[Task, int], Any]) -> Iterator[object]:
        with users_code(f"{self} failed"):
            points = method(self.task, self.seed)
            if isinstance(points, Iterable):
                yield from points

    def _read(self, point: object, curve: dict[int, float]) -> tuple[int, Agent]:
        if not isinstance(point, tuple | list) or len(point) != len(("steps", "agent")):
            raise InputError(f"{self} must yield (steps, agent), not {type(point).__name__}")
        steps = as_whole(f"the steps that {self} yields", point[0], 0, _MOST_STEPS)
        if steps < max(curve, default=0):
            raise InputError(f"{self} went backwards, from {max(curve):,} steps to {steps:,}")
        if len(curve) == _MOST_POINTS:
            raise InputError(f"{self} yielded more than the limit of {_MOST_POINTS:,} agents")
        agent = find_agent(point[1], self.task.rules, self.name)
        help_of(agent.profile)  # A mistyped one is refused now, and not after the training.
        return steps, agent

    def _win_rate(self, agent: Agent, deals: str, out: Path | None = None) -> float:
        results = evaluate(self.task.game, {self.name: agent}, deals, out=out, progress=False)
        return results[self.name].win_rate


def _lineage(agent: Agent, curve: dict[int, float]) -> Lineage:
    """It had the steps that its method says, or more if we know of more."""
    facts, known = agent.profile.trained_with, agent.profile.lineage
    origin = known or Lineage().with_teachers(*filter(None, [str(facts.get("teacher") or "")]))
    said, counted = max(curve), as_whole("env_steps", facts.get("env_steps", 0), 0, _MOST_STEPS)
    # A network that has left our hands counts only the steps that it started from.
    steps = max(said, counted) if origin.is_whole else said + counted
    return dataclasses.replace(
        origin,
        env_steps=steps,
        curve=tuple((steps - said + at, rate) for at, rate in curve.items()),
        is_untrained=bool(known and known.is_untrained),
        is_whole=True,
    )
