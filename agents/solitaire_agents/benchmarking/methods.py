"""One seed of a method on a task: its training, its curve, and its last agent's games."""

import dataclasses
import inspect
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from solitaire_agents.benchmarking.entries import assistance_of, assistance_words
from solitaire_agents.benchmarking.folders import RUN_FOLDER, copy_results
from solitaire_agents.benchmarking.tasks import Task
from solitaire_agents.evaluation.evaluating import evaluate
from solitaire_agents.networks.naming import find_named
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.lookup import find_agent
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.provenance import Identity, Profile, stated_facts, stated_steps
from solitaire_agents.storage.runs import LAST, as_source
from solitaire_agents.training import import_trainer, train
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.resolving import as_keywords, resolve
from solitaire_agents.workers.identity import identity_of, with_updated_settings
from solitaire_agents.workers.progress import cpu_seconds
from solitaire_agents.workers.rng import fork_rng
from solitaire_envs.errors import InputError, as_whole
from solitaire_envs.rules.importing import users_code
from solitaire_envs.text.deals import list_deals

Method: TypeAlias = TrainOptions | Callable[[Task, int], Iterable[tuple[int, Any]]]

_SET_BY_THE_BENCHMARK = (
    *("game", "open_spaces", "split_runs", "minutes", "guide_games", "seed", "seeds"),
    *("workers", "cluster", "out", "resume", "validation_deals", "checks", "check_at"),
)
_WHERE_IT_RUNS = ("device", "threads")  # Each of several processes has its own envs, so they count.
_SAFE_TO_RECORD_AS_TEXT = ("policy", "learner", "reward", "optimizer")
_MOST_POINTS = 1000
_MOST_STEPS = 2**63 - 1


def checked_method(name: str, method: Any, tasks: Iterable[Task]) -> Method:
    """Refuse what can be refused before any training."""
    if isinstance(method, TrainOptions):
        for option in _SET_BY_THE_BENCHMARK:
            if getattr(method, option) != getattr(TrainOptions, option):
                raise InputError(f"the benchmark sets {option} itself: leave it out of {name}")
        for task in tasks:
            config = import_trainer().run_config_of(resolve(_options_for(method, task, 0)))
            assistance_words(stated_facts(name, config.learner_class).get("help"))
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
    """Options with classes in place of their names, so that their code can reach a cluster."""
    classes: dict[str, Any] = {}
    for role in ("policy", "learner"):
        if isinstance(name := getattr(options, role), str) and ":" in name:
            classes[role] = find_named(role, name, {})
    return dataclasses.replace(options, **classes)


def identity_of_method(method: Method) -> Identity:
    """Of `TrainOptions`, only what the user has set counts, and not where it runs."""
    if not isinstance(method, TrainOptions):
        return identity_of("method", method)
    options: dict[str, Any] = {}
    for name, value in vars(method).items():
        if name in ("policy_options", "learner_options"):
            role = name.removesuffix("_options")
            options |= {f"{role}_{key}": item for key, item in as_keywords(role, value).items()}
        elif name not in _WHERE_IT_RUNS and not np.array_equal(value, getattr(TrainOptions, name)):
            options[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    if method.processes == 1:
        del options["processes"]
    if isinstance(method.callback, str):
        options["callback"] = find_named("callback", method.callback, {})
    words = {
        f"options.{name}": options[name]
        for name in _SAFE_TO_RECORD_AS_TEXT
        if isinstance(options.get(name), str)
    }
    return identity_of("options", options) | words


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
    splits: tuple[str, ...]
    """Those that the last agent plays. Only a reference plays more than its task's own."""

    def __str__(self) -> str:
        return f"the method {self.name}, on {self.task.game} with seed {self.seed},"

    def __call__(self, folder: Path) -> None:
        # Evaluate in a temporary folder, since a later yield may replace these results.
        with tempfile.TemporaryDirectory() as name:
            if isinstance(self.method, TrainOptions):
                self._train_by_us(self.method, folder / RUN_FOLDER, Path(name))
            else:
                with fork_rng(self.seed):
                    self._train_by_the_user(self.method, Path(name))
            for split in self.splits:
                copy_results(Path(name, split), folder / split)

    def _train_by_us(self, method: TrainOptions, run: Path, out: Path) -> None:
        options = _options_for(method, self.task, self.seed)
        train(dataclasses.replace(options, out=run, resume=True), progress=self.progress)
        self._score(find_agent(f"{as_source(run)}@{LAST}", self.task.rules, self.name), out)

    def _train_by_the_user(self, method: Callable[[Task, int], Any], out: Path) -> None:
        curve: dict[int, float] = {}
        seconds, resumed_at = 0.0, cpu_seconds()
        for point in self._yielded_by(method):
            seconds += cpu_seconds() - resumed_at
            steps, agent = self._read(point, curve)
            curve[steps] = self._win_rate(agent, self.task.curve_deals)
            lineage = _lineage(agent.profile, curve, seconds)
            agent.profile = dataclasses.replace(agent.profile, lineage=lineage)
            if steps >= self.task.steps:
                self._score(agent, out)
            snapshot, resumed_at = agent.snapshot(), cpu_seconds()
        if not curve:
            raise InputError(f"{self} yielded nothing: it must yield (steps, agent)")
        # Short of the budget, we learn only now which agent was the last.
        if steps < self.task.steps:
            if with_updated_settings(snapshot, agent.snapshot()) != snapshot:
                raise InputError(f"{self} changed its agent after the last yield: yield it again")
            self._score(agent, out)

    def _score(self, agent: Agent, out: Path) -> None:
        shutil.rmtree(out)  # It may hold the games of an earlier agent.
        for split in self.splits:
            self._win_rate(agent, dataclasses.replace(self.task, split=split).deals, out / split)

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
        assistance_of(agent.profile)  # A mistyped one is refused now, and not after the training.
        return steps, agent

    def _win_rate(self, agent: Agent, deals: str, out: Path | None = None) -> float:
        results = evaluate(self.task.game, {self.name: agent}, deals, out=out, progress=False)
        return results[self.name].win_rate


def _lineage(profile: Profile, curve: dict[int, float], seconds: float) -> Lineage:
    """Set env_steps to max(init + yielded, recorded), and shift the curve to end there."""
    known = profile.lineage or Lineage(stated_steps(profile.stated) or 0, is_untrained=False)
    yielded = max(curve)
    steps = max((profile.init_steps or 0) + yielded, known.env_steps)
    points = tuple((steps - yielded + point, win_rate) for point, win_rate in curve.items())
    known = dataclasses.replace(known, env_steps=steps, cpu_seconds=seconds, curve=points)
    return dataclasses.replace(known, is_whole=profile.init_steps is not None)
