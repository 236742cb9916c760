"""What one process trains with: a policy, envs, random generators, and a learner that uses them."""

import contextlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from numbers import Integral
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

from solitaire_agents.networks.actor_critic import ActorCritic
from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage import upgrade
from solitaire_agents.storage.checkpoints import COLUMNS, STOPPED, Checkpoint
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.packing import pack, unpack
from solitaire_agents.storage.provenance import stated_facts
from solitaire_agents.training.envs import TrainingEnvs
from solitaire_agents.training.phases import Phase
from solitaire_agents.workers.rng import (
    Rng,
    device_rng,
    fork_rng,
    global_rngs,
    rngs_among,
    rngs_held_by,
    seed_all,
)
from solitaire_envs.errors import InputError, reading
from solitaire_envs.rules.importing import UserCodeError

_MOST_METRICS = 1000
_LONG_COLLECTION = 256


class RoundReport(NamedTuple):
    """What one process did in a round."""

    steps: int
    metrics: dict[str, float]
    chosen_deals: list[int]
    """New deals from outside the training range, noted so that a leak of test deals shows."""
    has_chosen_starts: bool
    """Whether the learner or a callback has set any start state, as a curriculum does."""
    asks_to_stop: bool


class TrainState:
    """All of it is seeded, the global generators too, and goes whole into a checkpoint."""

    def __init__(self, phase: Phase, start: Checkpoint, origin: Lineage) -> None:
        self._phase, self._config = phase, phase.config
        config, options, learner_class = phase.config, phase.config.options, phase.learner_class
        self._is_our_learner = learner_class.__module__.startswith("solitaire_agents.")
        with fork_rng(options.seed):
            self.policy = ActorCritic(config.env_setup, config.spec)
        if start.weights:
            self.policy.load_weights(start.weights)
        self.policy.to(options.device)
        self.policy.origin = origin  # A callback may save the policy.
        self._seeds = np.random.SeedSequence([options.seed, phase.group.rank + 1])
        self._rng = np.random.default_rng(self._seeds)
        observation = config.spec.observation
        if hasattr(learner_class, "observation_for"):
            observation = learner_class.observation_for(self.policy)
        self.envs = TrainingEnvs(config, phase.num_envs, observation, self._rng)
        # Any layers of the learner's own start alike in every process.
        for name, rngs in self._rngs().items():
            if name != "learner":
                seed_all(rngs, options.seed, *name.encode())
        keywords = phase.learner_keywords()
        with self._learners_code():
            self.learner = learner_class(self.policy, self.envs, self._rng, **keywords)
        name = config.learner_name
        if stated_facts(name, self.learner) != stated_facts(name, learner_class):
            raise InputError(f"set trained_with on the class {name}, and not on its instance")
        self.reseed(start.history.steps)

    def advance(self, progress: float) -> RoundReport:
        """Have the learner train for one round, and check what it reports."""
        with self._learners_code():
            report = self.learner.advance(progress)
        name, unit = self._config.learner_name, self._phase.files.unit
        metrics = dict(report) if isinstance(report, Mapping) else {}
        steps, asks_to_stop = metrics.pop(unit, None), bool(metrics.pop("stop", False))
        if not isinstance(steps, Integral) or int(steps) < self._phase.min_steps:
            raise InputError(
                f'{name}.advance must return a dict whose "{unit}" is a whole number above 0, '
                f"not {report!r:.100}"
            )
        if len(metrics) > _MOST_METRICS:
            raise InputError(f"{name} reports more metrics than the limit of {_MOST_METRICS:,}")
        numbers = {key: self._checked_metric(key, value) for key, value in metrics.items()}
        envs = self.envs
        # Trust a larger count, since the learner may step `States` outside these envs.
        steps = max(int(steps), envs.take_steps())
        return RoundReport(
            steps, numbers, envs.take_chosen_deals(), envs.has_chosen_starts, asks_to_stop
        )

    def _checked_metric(self, name: object, value: Any) -> float:
        reports = f"{self._config.learner_name} reports"
        is_taken = name in (*COLUMNS, STOPPED) and name != "training_win_rate"
        if not isinstance(name, str) or is_taken or name.startswith("win_rate_"):
            raise InputError(f"{reports} a metric named {name!r}: choose another name")
        try:
            return float(value.item() if hasattr(value, "item") else +value)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"{reports} {name} as {type(value).__name__}, not a number") from None

    def trained_tensors(self) -> list[torch.Tensor]:
        """The weights of the policy, and of every other network that the learner holds."""
        # Our learners hold no other, and to search all of MaskablePPO would slow each round.
        owners = [self.policy] if self._is_our_learner else [self.learner, self.policy]
        return trained_tensors(owners, ignored=self.envs)

    def packed(self) -> bytes:
        """The state as bytes for a checkpoint, which keeps the policy's weights apart."""
        trained = (param for param in self.policy.parameters() if param.requires_grad)
        if not all(param.isfinite().all() for param in trained):
            raise NotANumberError("the weights have turned NaN or infinite")
        return pack(self._state_dict())

    def _state_dict(self) -> dict[str, Any]:
        with self._learners_code():
            learner = self.learner.state_dict()
        grads = (param.grad for param in self.policy.parameters())
        rng_states = {
            name: [rng.get_state() for rng in rngs] for name, rngs in self._rngs().items()
        }
        return {
            "learner": learner,
            "envs": self.envs.state_dict(),
            "streams": rng_states | {"spawned": self._seeds.n_children_spawned},
            "gradients": [None if grad is None or grad.is_sparse else grad for grad in grads],
            "modes": self.policy.modes(),
        }

    def restore(self, checkpoint: Checkpoint, where: object) -> None:
        """Load a checkpoint that holds this process's state alone. `where` is for messages."""
        with reading(where):
            stored = unpack(checkpoint.states[0], self._config.options.device)
        state = upgrade.process_state(stored, self._state_dict, self._is_our_learner)
        # Load again, in case the learner's __init__ has overwritten the weights.
        self.policy.load_weights(checkpoint.weights)
        self.envs.load_state_dict(state["envs"])
        with self._learners_code():
            self.learner.load_state_dict(state["learner"])
        self.envs.take_steps()  # Discard the steps of the learner's __init__, counted already.
        for param, grad in zip(self.policy.parameters(), state["gradients"], strict=True):
            param.grad = None if grad is None else torch.empty_like(param).copy_(grad)
        self.policy.set_modes(state["modes"])
        # RNG states are keyed by device type, so a resume on another type restores none for it.
        for name, rngs in self._rngs().items():
            for rng, rng_state in zip(rngs, state["streams"].get(name, ()), strict=False):
                rng.set_state(rng_state)
        self._seeds.spawn(max(0, state["streams"]["spawned"] - self._seeds.n_children_spawned))

    def reseed(self, steps: int) -> None:
        """Give every generator a seed that no other process has, and that this run never had."""
        for name, rngs in self._rngs().items():
            seed_all(rngs, self._config.options.seed, self._phase.group.rank, steps, *name.encode())
        self.envs.dealer.seed_from(self._rng)

    def _rngs(self) -> dict[str, list[Rng]]:
        """Every generator that a learner may draw from, by its owner."""
        envs, device = self.envs, torch.device(self._config.options.device)
        spaces = (
            envs.action_space,
            envs.single_action_space,
            envs.observation_space,
            envs.single_observation_space,
        )
        rngs = {
            "global": global_rngs(),
            "learner": rngs_among([self._rng]),
            "policy": rngs_held_by(self.policy.modules()),
            "envs": rngs_among(owner.np_random for owner in (envs, *spaces)),
        }
        if device.type != "cpu":
            rngs[device.type] = [device_rng(str(device))]
        return rngs

    @contextlib.contextmanager
    def _learners_code(self) -> Iterator[None]:
        """Keep the traceback of a user's error, where the command would show only one line."""
        try:
            yield
        except (InputError, OSError, SystemExit) as error:
            if self._is_our_learner or isinstance(error, NotANumberError):
                raise
            name = self._config.learner_name
            raise UserCodeError(f"the learner {name} failed: {error!r}") from error


def trained_tensors(owners: Iterable[Any], ignored: object) -> list[torch.Tensor]:
    """Each tensor that training can change, in the networks that some objects hold."""
    found = {id(tensor): tensor for tensor in _weights_held_by(owners, {id(ignored)})}
    return [tensor for tensor in found.values() if _can_be_averaged(tensor)]


def _weights_held_by(owners: Iterable[Any], visited: set[int]) -> list[torch.Tensor]:
    """The weights of every network that can be reached through items and attributes."""
    found, waiting = [], list(owners)
    while waiting:
        if id(value := waiting.pop()) in visited:
            continue
        visited.add(id(value))
        found += _weights_in(value)
        parts = _parts_of(value)
        # A replay memory is too long to search at every round, so try one item of each type.
        if len(parts) > _LONG_COLLECTION:
            samples = dict(zip(map(type, parts), parts, strict=True)).values()
            if not _weights_held_by(samples, set(visited)):
                continue
        waiting += parts
    return found


def _can_be_averaged(tensor: Any) -> bool:
    """A sparse tensor, or one that `expand` made, cannot be written to, and so is a constant."""
    if not torch.is_tensor(tensor) or tensor.layout != torch.strided:
        return False
    is_expanded = tensor.numel() * tensor.element_size() > tensor.untyped_storage().nbytes()
    return tensor.is_floating_point() and not is_expanded


def _weights_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.nn.Module):
        return list(value.state_dict(keep_vars=True).values())
    if isinstance(value, torch.optim.Optimizer):
        return [param for group in value.param_groups for param in group["params"]]
    is_weight = isinstance(value, torch.Tensor) and value.is_leaf and value.requires_grad
    return [value] if is_weight else []


def _parts_of(value: Any) -> Collection[Any]:
    """The items or attributes of a value, in which to look for more networks."""
    if isinstance(
        value, torch.nn.Module | torch.optim.Optimizer | torch.Tensor | type | ModuleType
    ):
        return []
    is_collection = isinstance(value, list | tuple | deque | dict)
    parts = value if is_collection else getattr(value, "__dict__", ())
    return parts.values() if isinstance(parts, Mapping) else parts
