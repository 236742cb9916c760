"""`ActorCritic`: any network, ours or the user's, as one plain torch module."""

import contextlib
import operator
import os
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import safetensors.numpy

from solitaire_agents.extras import needs_extra
from solitaire_agents.networks.network import (
    Floats,
    Network,
    ScoredMoves,
    live_masks,
    moves_in_mask,
)
from solitaire_agents.networks.rebuilding import narrowed, rebuilt_states
from solitaire_agents.networks.spec import (
    NetworkSpec,
    check_unchanged,
    mismatch_error,
    spec_of_run,
    spec_starting_from,
)
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.runs import Run, as_source, find_run
from solitaire_agents.storage.weights import MAX_WEIGHTS_BYTES, Arrays, digest_of
from solitaire_agents.workers.identity import digest_of_value
from solitaire_agents.workers.rng import fork_rng, rngs_held_by
from solitaire_envs import Game, States
from solitaire_envs.engine.records import Masks, Positions
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup, observation_space
from solitaire_envs.game.states import episodes_of, setup_of
from solitaire_envs.rules.importing import users_code

with needs_extra("train"):
    import torch
    from torch import Tensor

    from solitaire_agents.networks.torch_layers import TorchLayers

MASKED = -1e8  # It is finite, so that entropies are.
# An allowed move that the shortlist prunes gets moderate numbers, so that no loss blows up on it.
PRUNED_LOG_PROB = -20.0
_PRUNED_MARGIN = 0.15  # How far its return is below the lowest on the shortlist.
_REWARD_KEY = "reward_"  # In a state_dict, the reward's name follows it.
# A logit is the policy head plus this times Q. With much more, early noise in Q swamps the head.
_VALUE_IN_LOGIT = 30.0
_ROUNDING_IN_EPSILONS = 8
_ENTRIES_AT_ONCE = 500_000  # Of observations. More are slower, since the layers leave the cache.
_SEEDS = 2**63 - 1
# Copies use a seed that no run can have, so any random tensor that is not saved changes outputs.
_SEED_OF_NO_RUN = 2**32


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
        policy: str | type | NetworkSpec | None = None,
        *,
        init: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        env = setup_of_envs(envs)
        run = None if init is None else find_run(as_source(init), env.rules)
        if not isinstance(policy, NetworkSpec):
            policy = spec_starting_from(run, policy, options, env.rules)
        if env.observation != policy.env_observation:
            raise InputError(
                f"the policy {policy.name} cannot play from {env.observation!r}: "
                f'make the env with observation="{policy.env_observation}"'
            )
        self.spec, self.reads_afterstates = policy, policy.reads_afterstates
        self.setup = self._setup_for(env)
        self._chunk_size = _ENTRIES_AT_ONCE // int(np.prod(env.shapes[policy.observation]))
        is_heavy = self.reads_afterstates and not policy.is_portable
        self.moves_at_once = self._chunk_size if is_heavy else 2**30
        self._build()
        self.origin = Lineage()
        """Where its starting weights came from."""
        if run is not None:
            self._start_from(run)
        self.first_weights = self.weights_digest()
        """A digest of those that it was made with."""

    def weights_digest(self) -> str:
        return digest_of_value(self.module.state_dict())

    @property
    def is_as_made(self) -> bool:
        return self.weights_digest() == self.first_weights

    @property
    def rounding(self) -> float:
        dtypes = {param.dtype for param in self.parameters() if param.is_floating_point()}
        coarsest = max((torch.finfo(dtype).eps for dtype in dtypes), default=0)
        return max(super().rounding, _ROUNDING_IN_EPSILONS * coarsest)

    @classmethod
    def with_weights(cls, envs: Any, spec: NetworkSpec, weights: Arrays) -> Self:
        """A network with these weights, or ValueError if they do not fit. It moves no generator."""
        with fork_rng(_SEED_OF_NO_RUN):
            network = cls(envs, spec)
        network.load_weights(weights)
        return network

    def forward(self, observations: Any, masks: Any = None) -> Any:
        """Logits of shape (n, actions), and values of shape (n,).

        Given `States` in place of observations, it returns their `ScoredMoves`.
        """
        if isinstance(observations, States):
            states = observations
            return self.score_moves(
                states if masks is None else narrowed(states, self._masks(masks, len(states)))
            )
        moves, allowed = self.score_observations(observations, masks)
        rows = self.as_tensor(moves.rows)
        probs = log_softmax_by_row(moves.logits.detach(), rows, len(allowed)).exp()
        values = sum_by_row(probs * moves.returns, rows, len(allowed))
        log_totals = logsumexp_by_row(moves.logits, rows, len(allowed))
        pruned = log_totals + PRUNED_LOG_PROB
        return self._by_action(moves, moves.logits, allowed, pruned), values

    def action_values(self, observations: Any, masks: Any = None) -> Tensor:
        """The return that is expected from each action, of shape (n, actions)."""
        moves, allowed = self.score_observations(observations, masks)
        returns, rows = moves.returns, self.as_tensor(moves.rows)
        if not self.reads_afterstates:  # As in a dueling network, a logit is an advantage.
            counts = self.as_tensor(np.bincount(moves.rows)[moves.rows])
            means = sum_by_row(moves.logits / counts, rows, len(allowed))
            returns = returns + moves.logits - means[rows]
        lowered = returns.detach() - _PRUNED_MARGIN
        pruned = _reduce_by_row(lowered, rows, len(allowed), "amin")
        return self._by_action(moves, returns, allowed, pruned)

    def score_observations(
        self, observations: Any, masks: Any, finalists: int = 0
    ) -> tuple[ScoredMoves, Masks]:
        """Its `ScoredMoves`, and the masks as an array. With no masks, any move is allowed."""
        observations = torch.as_tensor(observations)
        wanted = self.setup.shapes[self.spec.env_observation]
        if observations.shape[1:] != wanted:
            raise InputError(
                f"observations must have shape (n, {', '.join(map(str, wanted))}), not "
                f"{tuple(observations.shape)}: make the env of {self.setup.rules.title} with "
                f'observation="{self.spec.env_observation}"'
            )
        allowed = self._masks(masks, len(observations))
        if self.spec.env_observation != "features":
            observations = observations.to(torch.int8)
        elif not observations.is_floating_point():
            observations = observations.float()
        if not self.reads_afterstates:
            return moves_in_mask(*self._call_module(observations), allowed), allowed
        states = rebuilt_states(self.setup, observations.numpy(force=True), allowed)
        return self.score_moves(states, finalists), allowed

    def score_moves(self, states: States, finalists: int = 0) -> ScoredMoves:
        """Given `finalists`, the moves network reranks only so many best moves of each state."""
        if states.rules != self.setup.rules:
            self.setup.check_same(setup_of(states), ())
        if self.spec.is_portable and self.reads_afterstates:  # It lists its own moves.
            return self.module.score_moves(states, finalists)  # type: ignore[no-any-return]
        if not self.reads_afterstates:
            outputs = self._call_module(states.observe(self.setup.observation))
            return moves_in_mask(*outputs, live_masks(states))
        if setup_of(states).reward != self.setup.reward:
            states = States(self.setup, episodes_of(states))
        moves = states.afterstates()
        preferences, values = self._call_module(
            moves.observe(self.setup.observation), moves.reveals
        )
        returns = values + self.as_tensor(moves.rewards.astype(np.float32))
        logits = preferences + _VALUE_IN_LOGIT * returns.detach()
        return ScoredMoves(moves.rows, moves.actions, logits, returns)

    def value(self, positions: Positions) -> Floats:
        observations, scores = self.observe(positions)
        reveals = [positions["stock_size"] > 0] if self.reads_afterstates else []
        with self.inference_mode():
            return np.asarray(scores + self._call_module(observations, *reveals)[1].numpy())

    @contextlib.contextmanager
    def inference_mode(self) -> Iterator[None]:
        with torch.no_grad(), torch_threads(1):
            yield

    @contextlib.contextmanager
    def deterministic(self) -> Iterator[None]:
        weights, modes = self.weights(), self.modes()
        try:
            with fork_rng(0, rngs_held_by(self.modules())), self.inference_mode():
                self.eval()
                yield
        finally:
            # Some layers update their buffers even in eval mode. Restore only if they did, since a
            # write invalidates any autograd graph that the learner still holds.
            if digest_of(self.weights()) != digest_of(weights):
                self.load_weights(weights)
            self.set_modes(modes)

    def modes(self) -> list[bool]:
        """Whether each layer is in training mode."""
        return [layer.training for layer in self.modules()]

    def set_modes(self, modes: list[bool]) -> None:
        for layer, is_training in zip(self.modules(), modes, strict=False):
            layer.training = is_training

    def state_dict(self, *args: Any, prefix: str = "", **keywords: Any) -> Any:
        """The weights and, if its play depends on the reward, one more entry that names that.

        The name is in the key, where the arithmetic of a soft update cannot change it.
        """
        state = super().state_dict(*args, prefix=prefix, **keywords)
        if self.reads_afterstates:
            state[prefix + _REWARD_KEY + self.setup.reward] = self.as_tensor(0.0)
        return state

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *more: Any) -> None:
        for reward in REWARDS:
            is_saved = state_dict.pop(prefix + _REWARD_KEY + reward, None) is not None
            if is_saved and reward != self.setup.reward:
                raise InputError(
                    f'these weights expect reward="{reward}", not "{self.setup.reward}": '
                    "make the network on an env with that reward"
                )
        super()._load_from_state_dict(state_dict, prefix, *more)

    def follow(self, env: Setup) -> None:
        """Take on the rule options, the reward and the idle limit of another env of its game."""
        if not self.setup.rules.is_same_game(env.rules):
            raise InputError(
                f"this network was made for the rules of {self.setup.rules.title}, and not those "
                f"of {env.rules.title}: make a new one for these envs"
            )
        self.setup = self._setup_for(env)
        if self.spec.is_portable:
            self.module.network.setup = self.setup

    def weights(self) -> Arrays:
        """A copy of the module's `state_dict`, as a run folder keeps it."""
        weights = {name: _as_array(name, entry) for name, entry in self.module.state_dict().items()}
        if sum(array.nbytes for array in weights.values()) > MAX_WEIGHTS_BYTES:
            raise InputError(
                f"the policy's weights are past the limit of {MAX_WEIGHTS_BYTES:,} bytes"
            )
        return weights

    def load_weights(self, weights: Arrays) -> None:
        try:
            self.module.load_state_dict(
                {name: torch.tensor(array) for name, array in weights.items()}
            )
        except RuntimeError:
            raise ValueError(f"its arrays do not fit {self.spec.name} with these options") from None

    def as_tensor(self, array: Any) -> Tensor:
        """An array as a tensor on the network's device."""
        return torch.as_tensor(array, device=self._typical_parameter().device)

    def _typical_parameter(self) -> Tensor:
        """Inputs take its device and dtype. It is looked up anew, as torch may have replaced it."""
        return operator.attrgetter(self._typical_name)(self)  # type: ignore[no-any-return]

    def _setup_for(self, env: Setup) -> Setup:
        options: Any = {"reward": env.reward, "max_idle_moves": env.max_idle_moves}
        return Setup(env.rules, observation=self.spec.observation, **options)

    def _build(self) -> None:
        spec, setup = self.spec, self.setup
        if spec.is_portable:
            self.module = TorchLayers(spec.make(setup), int(torch.randint(_SEEDS, ())))
        else:
            with self._users_code():
                self.module = spec.make(
                    setup.rules, observation_space(setup.rules, setup.observation)
                )
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise InputError(f"the policy {spec.name} has no parameters to train")
        dtypes = {name: p.dtype for name, p in self.named_parameters() if p.is_floating_point()}
        self._typical_name = min(dtypes, key=lambda name: dtypes[name] != torch.float32)
        if any(map(torch.nn.parameter.is_lazy, self.module.state_dict().values())):
            with torch.no_grad():  # A lazy layer makes its weights in its first pass.
                self.eval().score_moves(States.from_games([Game(setup.rules, 1)]))
            self.train()

    def _start_from(self, run: Run) -> None:
        rules, name = self.setup.rules, run.version or run.folder
        saved = spec_of_run(run)
        try:
            setup = Setup(
                run.rules, observation=saved.env_observation, reward=run.options["reward"]
            )
            check_unchanged(run, ActorCritic.with_weights(setup, saved, run.weights.arrays))
            weights = run.weights.arrays
            if saved.is_portable:
                weights = self.module.network.init_weights(weights, self.weights())
            self.load_weights(weights)
        except InputError:
            raise
        except ValueError as error:
            raise mismatch_error(run, rules, error) from None
        if run.lineage.is_untrained:
            warnings.warn(f"{name} is untrained: its weights equal new ones", stacklevel=3)
        other_game = None if run.rules.is_same_game(rules) else run.rules.name
        self.origin = run.lineage.as_init(name, other_game)

    def _masks(self, masks: Any, count: int) -> Masks:
        wanted = count, self.setup.actions
        if masks is None:
            return np.ones(wanted, bool)
        array = np.asarray(masks.numpy(force=True) if torch.is_tensor(masks) else masks)
        if array.shape != wanted:
            raise InputError(
                f"masks must have shape {wanted}, a row for each game, not {array.shape}"
            )
        return np.ascontiguousarray(array, bool)

    def _by_action(
        self, moves: ScoredMoves, scores: Tensor, allowed: Masks, pruned: Tensor
    ) -> Tensor:
        """The moves' scores in shape (n, actions). Any other allowed move gets its row's number."""
        table = torch.where(self.as_tensor(allowed), pruned[:, None], MASKED)
        return table.index_put((self.as_tensor(moves.rows), self.as_tensor(moves.actions)), scores)

    def _call_module(self, *inputs: Any) -> tuple[Tensor, Tensor]:
        """The module's two outputs, worked out in chunks where that is quicker."""
        tensors = [self.as_tensor(array) for array in inputs]
        typical = self._typical_parameter()
        tensors = [x.to(typical.dtype) if x.is_floating_point() else x for x in tensors]
        if not len(tensors[0]):
            trained = next((param for param in self.parameters() if param.requires_grad), typical)
            nothing = _at_least_float32(trained.flatten()[:0])  # A loss on it has a gradient.
            return nothing.view(self._shapes(0)[0]), nothing
        # In training mode, a layer may look across the batch. A GPU is quicker with it whole.
        if self.module.training or not tensors[0].is_cpu or self.spec.is_portable:
            return self._checked_call(*tensors)
        chunks = zip(*(torch.split(x, self._chunk_size) for x in tensors), strict=True)
        first, second = zip(*(self._checked_call(*chunk) for chunk in chunks), strict=True)
        return torch.cat(first), torch.cat(second)

    def _checked_call(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        with self._users_code():
            outputs = self.module(*inputs)
        parts = outputs if isinstance(outputs, tuple | list) else [outputs]
        shapes = [
            tuple(part.shape) if torch.is_tensor(part) else type(part).__name__ for part in parts
        ]
        if shapes != (wanted := self._shapes(len(inputs[0]))):
            first = "preferences" if self.reads_afterstates else "logits"
            raise InputError(
                f"the policy {self.spec.name} must return {first} and values, of shapes "
                f"{wanted[0]} and {wanted[1]}, not {' and '.join(map(str, shapes))}"
            )
        return _at_least_float32(parts[0]), _at_least_float32(parts[1])

    def _shapes(self, count: int) -> list[tuple[int, ...]]:
        return [(count,) if self.reads_afterstates else (count, self.setup.actions), (count,)]

    def _users_code(self) -> contextlib.AbstractContextManager[None]:
        return users_code(f"the policy {self.spec.name} failed")


def setup_of_envs(envs: Any) -> Setup:
    """The rules and options of an env of ours, or of a library's vector of them."""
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


def logsumexp_by_row(logits: Tensor, rows: Tensor, count: int) -> Tensor:
    """It is 0 for a row that has no entries."""
    highest = _reduce_by_row(logits.detach(), rows, count, "amax")
    totals = sum_by_row((logits - highest[rows]).exp(), rows, count)
    return highest + totals.clamp(min=1).log()


def log_softmax_by_row(logits: Tensor, rows: Tensor, count: int) -> Tensor:
    """A log-softmax over the entries of each row."""
    shifted = logits - _reduce_by_row(logits.detach(), rows, count, "amax")[rows]
    return shifted - sum_by_row(shifted.exp(), rows, count).index_select(0, rows).log()


def _reduce_by_row(entries: Tensor, rows: Tensor, count: int, how: str) -> Tensor:
    return entries.new_zeros(count).scatter_reduce(0, rows, entries, how, include_self=False)


def _at_least_float32(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Set torch's threads for a block. A sum rounds differently when more threads share it."""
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
