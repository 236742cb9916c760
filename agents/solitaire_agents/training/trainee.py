"""What one process trains with: a policy, envs, random streams, and a learner that uses them.

All of it is the learner's own, is seeded, and goes whole into a checkpoint.
"""

import contextlib
import copy
from collections import deque
from collections.abc import Iterator, Mapping
from numbers import Integral
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike

from solitaire_agents.learners import guide
from solitaire_agents.networks.actor_critic import ActorCritic
from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage import upgrade
from solitaire_agents.storage.checkpoints import COLUMNS, GUIDE, STOPPED, Checkpoint, Phase
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.packing import as_records, pack, unpack
from solitaire_agents.training.plan import Plan
from solitaire_agents.workers.streams import (
    Stream,
    Streams,
    device_stream,
    global_streams,
    seed_all,
    streams_among,
    streams_held_by,
)
from solitaire_envs.adapters.starts import Pool
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.engine.episode import EPISODE
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup
from solitaire_envs.rules.deals import TRAINING_DEALS
from solitaire_envs.rules.importing import UserCodeError

_RECENT_GAMES = 2000  # How many games the training win rate is taken over.
_SEEDS = 2**62  # Env i is seeded with seed + i, so nearby seeds would share deals.
_MOST_FIGURES = 1000
_LONGEST_SEARCHED = 256  # A longer collection is a replay memory, and holds no network.


class Round(NamedTuple):
    """What a learner has reported, and the deals that it chose to play."""

    work: int
    figures: dict[str, float]
    deals: list[int]
    asks_to_stop: bool


def setup_for(plan: Plan) -> Setup:
    options = plan.options
    rest: dict[str, Any] = {"reward": options.reward, "max_idle_moves": options.max_idle_moves}
    return Setup(plan.rules, observation=plan.design.shown, **rest)


class Trainee:
    """It seeds the global random streams, and goes on to use them."""

    def __init__(
        self,
        plan: Plan,
        phase: Phase,
        rank: int,
        start: Checkpoint,
        origin: Lineage,
        **keywords: Any,
    ) -> None:
        """The learner gets `keywords` besides its own options."""
        self._plan, self._phase, self._rank = plan, phase, rank
        options, kind, count = plan.options, plan.learner, plan.options.envs
        keywords |= copy.deepcopy(dict(plan.learner_keywords))
        if phase is GUIDE:
            kind, count, keywords = guide.Guide, guide.GAMES_AT_ONCE, {}
        self._is_ours = kind.__module__.startswith("solitaire_agents.")
        with Streams().seeded(options.seed):
            self.policy = ActorCritic(setup_for(plan), plan.design)
        if start.weights:
            self.policy.load_weights(start.weights)
        self.policy.to(options.device).origin = origin  # A callback may save it.
        self._seeds = np.random.SeedSequence([options.seed, rank + 1])
        self._rng = np.random.default_rng(self._seeds)
        observation_for = getattr(kind, "observation_for", lambda it: it.design.observation)
        self.envs = TrainingEnvs(plan, count, observation_for(self.policy), self._rng)
        # Any layers of the learner's own start alike in every process.
        for name, streams in self._streams().items():
            if name != "learner":
                seed_all(streams, options.seed, *name.encode())
        with self.learners_code():
            self.learner = kind(self.policy, self.envs, self._rng, **keywords)
        self._branch_off(start.history.work)

    def read_report(self, report: object) -> Round:
        name, unit = self._plan.learner_name, self._phase.unit
        figures = dict(report) if isinstance(report, Mapping) else {}
        work, asks_to_stop = figures.pop(unit, None), bool(figures.pop("stop", False))
        # A guide's round may end no game.
        if not isinstance(work, Integral) or int(work) < (self._phase is not GUIDE):
            raise InputError(
                f'{name}.advance must return a dict whose "{unit}" is a whole number above 0, '
                f"not {report!r:.100}"
            )
        if len(figures) > _MOST_FIGURES:
            raise InputError(f"{name} reports more figures than the limit of {_MOST_FIGURES:,}")
        numbers = {key: self._figure(key, value) for key, value in figures.items()}
        return Round(int(work), numbers, self.envs.take_chosen_deals(), asks_to_stop)

    def _figure(self, name: object, value: Any) -> float:
        reports = f"{self._plan.learner_name} reports"
        is_ours = name in (*COLUMNS, STOPPED) and name != "training_win_rate"
        if not isinstance(name, str) or is_ours or name.startswith("win_rate_"):
            raise InputError(f"{reports} a figure named {name!r}: choose another name")
        try:
            return float(value.item() if hasattr(value, "item") else +value)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"{reports} {name} as {type(value).__name__}, not a number") from None

    def trained_tensors(self) -> list[torch.Tensor]:
        """The weights of the policy, and of every other network that the learner holds."""
        found: dict[int, torch.Tensor] = {}
        # Ours hold no other, and to search all of MaskablePPO would slow each round.
        seen, waiting = {id(self.envs)}, [None if self._is_ours else self.learner, self.policy]
        while waiting:
            if id(thing := waiting.pop()) in seen:
                continue
            seen.add(id(thing))
            found |= {id(it): it for it in _weights_in(thing) if it.is_floating_point()}
            waiting += _held_by(thing)
        return list(found.values())

    def packed(self) -> bytes:
        """All but the policy's weights."""
        if not all(it.isfinite().all() for it in self.policy.parameters() if it.requires_grad):
            raise NotANumberError("the weights have turned NaN or infinite")
        return pack(self._state())

    def _state(self) -> dict[str, Any]:
        with self.learners_code():
            learner = self.learner.state_dict()
        gradients = (it.grad for it in self.policy.parameters())
        streams = {name: [it.get_state() for it in its] for name, its in self._streams().items()}
        return {
            "learner": learner,
            "envs": self.envs.state_dict(),
            "streams": streams | {"spawned": self._seeds.n_children_spawned},
            "gradients": [None if it is None or it.is_sparse else it for it in gradients],
            "modes": self.policy.modes(),
        }

    def restore(self, start: Checkpoint, is_new_here: bool, where: str) -> None:
        try:
            stored = unpack(start.states[0], self._plan.options.device)
        except ValueError as error:
            raise InputError(f"cannot read {where}: {error}") from None
        state = upgrade.process_state(stored, self._state, self._is_ours)
        self.policy.load_weights(start.weights)  # The learner may have begun by setting others.
        self.envs.load_state_dict(state["envs"])
        with self.learners_code():
            self.learner.load_state_dict(state["learner"])
        for parameter, gradient in zip(self.policy.parameters(), state["gradients"], strict=True):
            parameter.grad = (
                None if gradient is None else torch.empty_like(parameter).copy_(gradient)
            )
        self.policy.set_modes(state["modes"])
        # Another kind of device has another name, and so keeps its fresh stream.
        for name, streams in self._streams().items():
            for stream, saved in zip(streams, state["streams"].get(name, ()), strict=False):
                stream.set_state(saved)
        self._seeds.spawn(max(0, state["streams"]["spawned"] - self._seeds.n_children_spawned))
        if is_new_here:
            self._branch_off(start.history.work)

    def _streams(self) -> dict[str, list[Stream]]:
        envs, device = self.envs, torch.device(self._plan.options.device)
        spaces = (
            envs.action_space,
            envs.single_action_space,
            envs.observation_space,
            envs.single_observation_space,
        )
        return {
            "global": global_streams(),
            "learner": streams_among([self._rng]),
            "policy": streams_held_by(self.policy.modules()),
            "envs": streams_among(it.np_random for it in (envs, *spaces)),
            **({} if device.type == "cpu" else {device.type: [device_stream(str(device))]}),
        }

    def _branch_off(self, work: int) -> None:
        """Go on with random streams that no other process has, and that this run never had."""
        for name, streams in self._streams().items():
            seed_all(streams, self._plan.options.seed, self._rank, work, *name.encode())
        self.envs.dealer.seed_from(self._rng)

    @contextlib.contextmanager
    def learners_code(self) -> Iterator[None]:
        """The command shows some errors as one line. A user's must keep their traceback."""
        try:
            yield
        except (InputError, OSError, SystemExit) as error:
            if self._is_ours or isinstance(error, NotANumberError):
                raise
            name = self._plan.learner_name
            raise UserCodeError(f"the learner {name} failed: {error!r}") from error


def _weights_in(thing: Any) -> list[torch.Tensor]:
    if isinstance(thing, torch.nn.Module):
        return [*thing.parameters(), *thing.buffers()]
    if isinstance(thing, torch.optim.Optimizer):
        return [it for group in thing.param_groups for it in group["params"]]
    is_weight = isinstance(thing, torch.Tensor) and thing.is_leaf and thing.requires_grad
    return [thing] if is_weight else []


def _held_by(thing: Any) -> list[Any]:
    if isinstance(
        thing, torch.nn.Module | torch.optim.Optimizer | torch.Tensor | type | ModuleType
    ):
        return []
    parts = (
        thing if isinstance(thing, list | tuple | deque | dict) else getattr(thing, "__dict__", ())
    )
    if len(parts) > _LONGEST_SEARCHED:
        return []
    return list(parts.values() if isinstance(parts, Mapping) else parts)


class TrainingEnvs(SolitaireVectorEnv):
    """The native vector env. It also notes its wins and its deals, and can be saved."""

    def __init__(self, plan: Plan, count: int, observation: str, rng: np.random.Generator) -> None:
        super().__init__(
            plan.rules,
            count,
            autoreset_mode=AutoresetMode.SAME_STEP,
            observation=observation,
            reward=plan.options.reward,
            max_idle_moves=plan.options.max_idle_moves,
            deals=plan.deals,
        )
        self.recent_wins: deque[bool] = deque(maxlen=_RECENT_GAMES)
        self._known_deals, self._chosen_deals = {0, *(plan.deals or ())}, set[int]()
        self.reset(seed=int(rng.integers(_SEEDS)))

    def step(self, actions: ArrayLike) -> Any:
        stepped = _, _, terminated, _, info = super().step(actions)
        if "final_info" in info:
            self.recent_wins.extend(info["final_info"]["is_success"][terminated].tolist())
        deals = info["deal"][info["deal"] < TRAINING_DEALS.start]
        self._chosen_deals.update(deals.tolist())
        return stepped

    def take_chosen_deals(self) -> list[int]:
        """The deals that a learner or a callback has chosen, if no earlier call has given them."""
        new, self._chosen_deals = self._chosen_deals - self._known_deals, set()
        self._known_deals |= new
        return sorted(new)

    def state_dict(self) -> dict[str, Any]:
        dealer = self.dealer
        return {
            "episodes": dealer.episodes,
            "streams": dealer.streams,
            "recent_wins": np.array(self.recent_wins, bool),
            "starts": None if dealer.chosen_pool is None else tuple(dealer.chosen_pool),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        dealer = self.dealer
        dealer.episodes, dealer.streams = as_records(state["episodes"], EPISODE), state["streams"]
        self.recent_wins = deque(state["recent_wins"].tolist(), _RECENT_GAMES)
        dealer.chosen_pool = None
        if state["starts"] is not None:
            pool = Pool(*state["starts"])
            dealer.chosen_pool = pool._replace(episodes=as_records(pool.episodes, EPISODE))
