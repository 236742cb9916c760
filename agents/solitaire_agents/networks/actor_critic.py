"""`ActorCritic`: any network, ours or the user's, as one plain torch module."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import safetensors.numpy

from solitaire_agents.extras import needs_extra
from solitaire_agents.networks.design import Design, check_unchanged, design_from, design_of, misfit
from solitaire_agents.networks.network import (
    Floats,
    Judgement,
    Network,
    listed_by_mask,
    live_masks,
)
from solitaire_agents.networks.rebuilding import narrowed, rebuilt_states
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.runs import Run, as_source, find_run
from solitaire_agents.storage.weights import MAX_WEIGHTS_BYTES, Arrays, digest_of
from solitaire_agents.workers.identity import identity_of
from solitaire_agents.workers.streams import Streams, streams_held_by
from solitaire_envs import Game, States
from solitaire_envs.engine.records import Masks, Positions
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup, observation_space
from solitaire_envs.game.states import episodes_of, setup_of
from solitaire_envs.rules.importing import users_code

with needs_extra("train"):
    import torch
    from torch import Tensor

    from solitaire_agents.networks.torch_layers import TorchLayers

# Both are finite, so that entropies are. A move that is allowed but not considered is passed over.
MASKED, PASSED_OVER = -1e8, -1e6
_PASSED_OVER_RETURN = -10.0  # Below any true return, and no shock to a TD error if it is explored.
_VALUE_IN_LOGIT = 30.0  # With much more, the noise in a young value drowns the preference.
_ROUNDING_IN_EPSILONS = 8
_ENTRIES_AT_ONCE = 500_000  # Of observations. More are slower, since the layers leave the cache.
_SEEDS = 2**63 - 1
_NO_RUNS_SEED = 2**32  # So that whatever a module draws and does not save comes out differently.


class ActorCritic(torch.nn.Module, Network):
    """From observations and masks to logits and values.

    `envs` is any of our envs: single or vector, wrapped or not. `policy` is "moves" (the default),
    "tokens", "piles", "mlp" or your own class, and `options` are its keywords. `init` names the
    weights to start from: "pretrained", or a run. New weights come from torch's own generator.
    """

    module: Any
    """It holds the weights. For a class of your own, it is your own instance."""

    def __init__(
        self,
        envs: Any,
        policy: str | type | Design | None = None,
        *,
        init: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        shown = setup_of_envs(envs)
        run = None if init is None else find_run(as_source(init), shown.rules)
        if not isinstance(policy, Design):
            policy = design_from(run, policy, options, shown.rules)
        if shown.observation != policy.shown:
            raise InputError(
                f"the policy {policy.name} cannot play from {shown.observation!r}: "
                f'make the env with observation="{policy.shown}"'
            )
        self.design, self.reads_afterstates = policy, policy.reads_afterstates
        self.setup = Setup(
            shown.rules,
            observation=policy.observation,
            reward=shown.reward,
            max_idle_moves=shown.max_idle_moves,
        )
        self._rows_at_once = _ENTRIES_AT_ONCE // int(np.prod(shown.shapes[policy.observation]))
        is_heavy = self.reads_afterstates and not policy.is_layered
        self.moves_at_once = self._rows_at_once if is_heavy else 2**30
        self._build()
        self.origin = Lineage()
        """Where its starting weights came from."""
        if run is not None:
            self._start_from(run)
        self._first_weights = identity_of(self.module.state_dict())

    @property
    def is_as_made(self) -> bool:
        return identity_of(self.module.state_dict()) == self._first_weights

    @classmethod
    def with_weights(cls, envs: Any, design: Design, weights: Arrays) -> Self:
        """It moves no random stream. Raise ValueError if the weights do not fit."""
        with Streams().seeded(_NO_RUNS_SEED):
            network = cls(envs, design)
        network.load_weights(weights)
        return network

    def forward(self, observations: Any, masks: Any = None) -> Any:
        """Logits of shape (n, actions), and values of shape (n,).

        Given `States` in place of observations, it lists its moves as a learner wants them.
        """
        if isinstance(observations, States):
            states = observations
            return self.judge(
                states if masks is None else narrowed(states, self._masks(masks, len(states)))
            )
        moves, allowed = self.judge_observations(observations, masks)
        rows = self.tensor(moves.rows)
        chances = log_chances(moves.logits.detach(), rows, len(allowed)).exp()
        values = sum_by_row(chances * moves.returns, rows, len(allowed))
        return self._by_action(moves, moves.logits, allowed, PASSED_OVER), values

    def action_values(self, observations: Any, masks: Any = None) -> Tensor:
        """The return that is expected from each action, of shape (n, actions)."""
        moves, allowed = self.judge_observations(observations, masks)
        returns = moves.returns
        if not self.reads_afterstates:  # As in a duelling network, a logit is an advantage.
            rows, counts = self.tensor(moves.rows), np.bincount(moves.rows)[moves.rows]
            means = sum_by_row(moves.logits / self.tensor(counts), rows, len(allowed))
            returns = returns + moves.logits - means[rows]
        return self._by_action(moves, returns, allowed, _PASSED_OVER_RETURN)

    def judge_observations(self, observations: Any, masks: Any) -> tuple[Judgement, Masks]:
        """The moves that it considers, and the masks as an array. No masks allow any move."""
        seen = torch.as_tensor(observations)
        wanted = self.setup.shapes[self.design.shown]
        if seen.shape[1:] != wanted:
            raise InputError(
                f"observations must have shape (n, {', '.join(map(str, wanted))}), not "
                f"{tuple(seen.shape)}: make the env of {self.setup.rules.title} with "
                f'observation="{self.design.shown}"'
            )
        allowed = self._masks(masks, len(seen))
        seen = seen.float() if self.design.shown == "features" else seen.to(torch.int8)
        if not self.reads_afterstates:
            return listed_by_mask(*self._read(seen), allowed), allowed
        return self.judge(rebuilt_states(self.setup, seen.numpy(force=True), allowed)), allowed

    def judge(self, states: States) -> Judgement:
        if states.rules != self.setup.rules:
            self.setup.check_same(setup_of(states), ())
        if self.design.is_layered and self.reads_afterstates:
            return self.module.network.judge(states)  # type: ignore[no-any-return]
        if not self.reads_afterstates:
            outputs = self._read(states.observe(self.setup.observation))
            return listed_by_mask(*outputs, live_masks(states))
        if setup_of(states).reward != self.setup.reward:
            states = States(self.setup, episodes_of(states))
        moves = states.afterstates()
        preferences, values = self._read(moves.observe(self.setup.observation), moves.reveals)
        returns = values + self.tensor(moves.rewards.astype(np.float32))
        logits = preferences + _VALUE_IN_LOGIT * returns.detach()
        return Judgement(moves.rows, moves.actions, logits, returns)

    def value(self, positions: Positions) -> Floats:
        observations, scores = self.observe(positions)
        reveals = [positions["stock_size"] > 0] if self.reads_afterstates else []
        with self.playing():
            return np.asarray(scores + self._read(observations, *reveals)[1].numpy())

    @contextlib.contextmanager
    def playing(self) -> Iterator[None]:
        with torch.no_grad(), torch_threads(1):
            yield

    @contextlib.contextmanager
    def probing(self) -> Iterator[None]:
        weights, modes = self.weights(), self.modes()
        try:
            with Streams(streams_held_by(self.modules())).seeded(0), self.playing():
                self.eval()
                yield
        finally:
            # Some layers change theirs in any pass. A needless write would spoil a learner's graph.
            if digest_of(self.weights()) != digest_of(weights):
                self.load_weights(weights)
            self.set_modes(modes)

    def modes(self) -> list[bool]:
        return [layer.training for layer in self.modules()]

    def set_modes(self, modes: list[bool]) -> None:
        for layer, is_training in zip(self.modules(), modes, strict=False):
            layer.training = is_training

    def weights(self) -> Arrays:
        """A copy of the module's `state_dict`, as a run folder keeps it."""
        weights = {name: _as_array(name, it) for name, it in self.module.state_dict().items()}
        if sum(array.nbytes for array in weights.values()) > MAX_WEIGHTS_BYTES:
            raise InputError(
                f"the policy's weights are past the limit of {MAX_WEIGHTS_BYTES:,} bytes"
            )
        return weights

    def load_weights(self, weights: Arrays) -> None:
        try:
            self.module.load_state_dict({name: torch.tensor(it) for name, it in weights.items()})
        except RuntimeError:
            raise ValueError(
                f"its arrays do not fit {self.design.name} with these options"
            ) from None

    def tensor(self, array: Any) -> Tensor:
        """On the device that the weights are on."""
        return torch.as_tensor(array, device=self._some_weights[0].device)

    def _build(self) -> None:
        design, setup = self.design, self.setup
        if design.is_layered:
            self.module = TorchLayers(design.make(setup), int(torch.randint(_SEEDS, ())))
        else:
            with self._users_code():
                self.module = design.make(
                    setup.rules, observation_space(setup.rules, setup.observation)
                )
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise InputError(f"the policy {design.name} has no parameters to train")
        self._some_weights = [next(self.parameters())]  # Quicker to ask than `parameters()`.
        dtypes = {it.dtype for it in self.parameters() if it.is_floating_point()}
        self._dtype = next(iter(dtypes)) if len(dtypes) == 1 else torch.float32
        coarsest = max((torch.finfo(it).eps for it in dtypes), default=0)
        self.rounding = max(Network.rounding, _ROUNDING_IN_EPSILONS * coarsest)
        if any(map(torch.nn.parameter.is_lazy, self.module.state_dict().values())):
            with torch.no_grad():  # A lazy layer makes its weights in its first pass.
                self.eval().judge(States.from_games([Game(setup.rules, 1)]))
            self.train()

    def _start_from(self, run: Run) -> None:
        rules, name = self.setup.rules, run.version or run.folder
        own = design_of(run)
        try:
            setup = Setup(run.rules, observation=own.shown, reward=run.options["reward"])
            check_unchanged(run, ActorCritic.with_weights(setup, own, run.weights.arrays))
            weights = run.weights.arrays
            if own.is_layered:
                weights = self.module.network.grown(weights, self.weights())
            self.load_weights(weights)
        except InputError:
            raise
        except ValueError as error:
            raise misfit(run, rules, error) from None
        if run.lineage.is_untrained:
            warnings.warn(f"{name} is untrained: its weights equal new ones", stacklevel=3)
        started, self.origin = f"started from {name}", run.lineage
        if not run.rules.is_same_game(rules):
            started += f", which was trained on {run.rules.name}"
            self.origin = dataclasses.replace(self.origin, curve=())
        self.origin = self.origin.taught_by(started)

    def _masks(self, masks: Any, count: int) -> Masks:
        wanted = count, self.setup.actions
        if masks is None:
            return np.ones(wanted, bool)
        given = np.asarray(masks.numpy(force=True) if torch.is_tensor(masks) else masks)
        if given.shape != wanted:
            raise InputError(
                f"masks must have shape {wanted}, a row for each game, not {given.shape}"
            )
        return np.ascontiguousarray(given, bool)

    def _by_action(self, moves: Judgement, listed: Tensor, allowed: Masks, others: float) -> Tensor:
        table = listed.new_full(allowed.shape, MASKED).masked_fill_(self.tensor(allowed), others)
        return table.index_put((self.tensor(moves.rows), self.tensor(moves.actions)), listed)

    def _read(self, *inputs: Any) -> tuple[Tensor, Tensor]:
        """The module's two outputs."""
        tensors = [self.tensor(it) for it in inputs]
        tensors = [it.to(self._dtype) if it.is_floating_point() else it for it in tensors]
        if not len(tensors[0]):
            trained = next(it for it in self.parameters() if it.requires_grad)
            nothing = trained.flatten()[:0].float()  # A loss on it still has a gradient.
            return nothing.view(self._shapes(0)[0]), nothing
        # In training mode, a layer may look across the batch. A GPU is quicker with it whole.
        if self.module.training or not tensors[0].is_cpu or self.design.is_layered:
            return self._outputs(*tensors)
        pieces = zip(*(torch.split(it, self._rows_at_once) for it in tensors), strict=True)
        first, second = zip(*(self._outputs(*piece) for piece in pieces), strict=True)
        return torch.cat(first), torch.cat(second)

    def _outputs(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        with self._users_code():
            outputs = self.module(*inputs)
        parts = outputs if isinstance(outputs, tuple | list) else [outputs]
        given = [tuple(it.shape) if torch.is_tensor(it) else type(it).__name__ for it in parts]
        if given != (wanted := self._shapes(len(inputs[0]))):
            first = "preferences" if self.reads_afterstates else "logits"
            raise InputError(
                f"the policy {self.design.name} must return {first} and values, of shapes "
                f"{wanted[0]} and {wanted[1]}, not {' and '.join(map(str, given))}"
            )
        return parts[0].float(), parts[1].float()

    def _shapes(self, count: int) -> list[tuple[int, ...]]:
        return [(count,) if self.reads_afterstates else (count, self.setup.actions), (count,)]

    def _users_code(self) -> contextlib.AbstractContextManager[None]:
        return users_code(f"the policy {self.design.name} failed")


def setup_of_envs(envs: Any) -> Setup:
    """From an env of ours, or from a library's vector of them."""
    inner = getattr(envs, "unwrapped", envs)
    found = getattr(inner, "setup", inner)
    # Asked for what it lacks, an env in another process would die.
    if hasattr(inner, "has_attr") and inner.has_attr("setup"):  # Stable-Baselines3's.
        found = inner.get_attr("setup", 0)[0]
    elif hasattr(inner, "call") and all(inner.call("has_wrapper_attr", "setup")):  # Gymnasium's.
        found = inner.get_attr("setup")[0]
    elif hasattr(inner, "get_env_attr"):  # Tianshou's.
        found = getattr(inner.get_env_attr("unwrapped", 0)[0], "setup", inner)
    if not isinstance(found, Setup):
        raise InputError(
            f"{type(inner).__name__} is no env of solitaire_envs: give one such as "
            'gym.make("solitaire_envs:MountOlympus-v0", observation="cards")'
        )
    return found


def sum_by_row(entries: Tensor, rows: Tensor, count: int) -> Tensor:
    return entries.new_zeros(count).index_add(0, rows, entries)


def log_chances(logits: Tensor, rows: Tensor, count: int) -> Tensor:
    """A log-softmax over the entries of each row."""
    highest = logits.new_zeros(count).scatter_reduce(
        0, rows, logits.detach(), "amax", include_self=False
    )
    shifted = logits - highest[rows]
    return shifted - sum_by_row(shifted.exp(), rows, count).index_select(0, rows).log()


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """A sum rounds differently when it is split among more threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _as_array(name: str, entry: object) -> np.typing.NDArray[np.generic]:
    try:
        if not isinstance(entry, Tensor):
            raise TypeError(f"it is {type(entry).__name__}, not a tensor")
        exact = entry.float() if entry.dtype == torch.bfloat16 else entry  # NumPy lacks that.
        array = exact.numpy(force=True).copy()
        safetensors.numpy.load(safetensors.numpy.save({name: array.ravel()[:1]}))[name]
    except Exception as error:  # Each library has its own for a kind that it lacks.
        cause = str(error).partition("\n")[0]
        raise InputError(f"the policy's {name!r} cannot be stored: {cause}") from None
    return array
