"""A plain `torch.nn.Module` as a network. docs/training.md gives what such a class must do."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from solitaire_agents.extras import needs_extra
from solitaire_agents.networks.fingerprint import fingerprint
from solitaire_agents.networks.network import (
    Floats,
    Judgement,
    Network,
    Numbers,
    ObservationNetwork,
)
from solitaire_agents.storage.weights import Arrays
from solitaire_envs import Rules, States
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.engine.records import Flags, Masks, Observations, Positions
from solitaire_envs.errors import InputError, check_choice
from solitaire_envs.game.setup import observation_space
from solitaire_envs.game.states import Afterstates
from solitaire_envs.rules.importing import UserCodeError

with needs_extra("train"):
    import torch

    from solitaire_agents.networks.randomness import Generators

_VALUE_IN_LOGIT = 30.0  # With much more, the noise in a young value drowns the preference.
_ROUNDING_IN_EPSILONS = 8
_ENTRIES_AT_ONCE = 500_000  # Of observations. More are slower, since the layers leave the cache.


def network_of(
    name: str, module_type: object, options: Mapping[str, Any], rules: Rules, reward: str
) -> Network:
    if not (isinstance(module_type, type) and issubclass(module_type, torch.nn.Module)):
        raise InputError(f"the policy {name} is not a subclass of torch.nn.Module")
    try:
        inspect.signature(module_type).bind(rules, None, **options)
    except TypeError as error:
        raise InputError(
            f"the policy {name} is made with (rules, observation_space) and its options: {error}"
        ) from None
    reads_afterstates = getattr(module_type, "reads_afterstates", False)
    kind = _AfterstateModule if reads_afterstates else _ObservationModule
    return kind(name, module_type, options, rules, reward)


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """A sum rounds differently when it is split among more threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class _ModuleNetwork(Network):
    def __init__(
        self, name: str, module_type: Any, options: Mapping[str, Any], rules: Rules, reward: str
    ) -> None:
        observation = getattr(module_type, "observation", "features")
        self.observation = check_choice(f"observation of {name},", observation, OBSERVATIONS)
        super().__init__(rules, reward)
        self._name, self._type, self._options = name, module_type, options
        self._is_training = False
        self._rows_at_once = _ENTRIES_AT_ONCE // np.prod(self.setup.shapes[self.observation])

    def load(self, weights: Arrays) -> None:
        with Generators().seeded(0):
            self._module = self._build().eval()
        try:
            self._module.load_state_dict({name: torch.tensor(it) for name, it in weights.items()})
        except RuntimeError:
            raise ValueError(f"its arrays are not those of {self._name} as it is now") from None

    def prepare_training(self, rng: np.random.Generator) -> Any:
        self._module, self._is_training = self._build(), True
        if any(torch.nn.parameter.is_lazy(it) for it in self._module.state_dict().values()):
            with torch.no_grad():
                self._module.eval()
                fingerprint(self)  # A lazy layer makes its weights in its first pass.
        return self._module.train()

    def probing(self) -> contextlib.AbstractContextManager[None]:
        return Generators(self._module).seeded(0)

    @property
    def design(self) -> str:  # type: ignore[override]
        with contextlib.suppress(OSError, TypeError):  # As in an interactive session.
            return repr(self._module) + inspect.getsource(self._type.forward)
        return repr(self._module)

    def _build(self) -> Any:
        space = observation_space(self.rules, self.observation)
        with self._users_code():
            module = self._type(self.rules, space, **self._options)
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise InputError(f"the policy {self._name} has no parameters to train")
        dtypes = {it.dtype for it in module.parameters() if it.is_floating_point()}
        self._dtype = next(iter(dtypes)) if len(dtypes) == 1 else torch.float32
        coarsest = max((torch.finfo(it).eps for it in dtypes), default=0)
        self.rounding = max(Network.rounding, _ROUNDING_IN_EPSILONS * coarsest)
        return module

    def _call(self, shapes: str, *inputs: Any) -> tuple[Numbers, Numbers]:
        if self._is_training:
            # In training mode, a layer may look across the batch. A GPU is quicker with it whole.
            is_whole = self._module.training or not next(self._module.parameters()).is_cpu
            return (self._outputs if is_whole else self._in_pieces)(shapes, inputs)
        with torch.no_grad(), torch_threads(1):
            first, second = self._in_pieces(shapes, inputs)
        return first.numpy(), second.numpy()

    def _in_pieces(self, shapes: str, inputs: Any) -> tuple[Any, Any]:
        starts = range(0, max(len(inputs[0]), 1), self._rows_at_once)
        pieces = ([array[at : at + self._rows_at_once] for array in inputs] for at in starts)
        first, second = zip(*(self._outputs(shapes, piece) for piece in pieces), strict=True)
        return torch.cat(first), torch.cat(second)

    def _outputs(self, names: str, inputs: Any) -> tuple[Any, Any]:
        with self._users_code():
            outputs = self._module(*map(self._input, inputs))
        count = len(inputs[0])
        wanted = [(count,) if self.reads_afterstates else (count, self.rules.actions), (count,)]
        parts = outputs if isinstance(outputs, tuple | list) else [outputs]
        given = [tuple(it.shape) if torch.is_tensor(it) else type(it).__name__ for it in parts]
        if given != wanted:
            raise InputError(
                f"the policy {self._name} must return {names}, of shapes {wanted[0]} and "
                f"{wanted[1]}, not {' and '.join(map(str, given))}"
            )
        return parts[0].float(), parts[1].float()

    def _input(self, array: Any) -> Any:
        """Real numbers come in the module's own dtype, if it has just one."""
        tensor = self._tensor(array)
        return tensor.to(self._dtype) if tensor.is_floating_point() else tensor

    def _tensor(self, array: Any) -> Any:
        return torch.from_numpy(array).to(next(self._module.parameters()).device)

    @contextlib.contextmanager
    def _users_code(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise UserCodeError(f"the policy {self._name} failed: {error!r}") from error


class _ObservationModule(_ModuleNetwork, ObservationNetwork):
    description = "reads the observation"

    def read(self, observations: Observations) -> tuple[Numbers, Numbers]:
        return self._call("logits and values", observations)


class _AfterstateModule(_ModuleNetwork):
    reads_afterstates = True
    description = "scores the afterstate of every allowed move"
    tuned = {"gae_lambda": 0.8, "value_weight": 10.0}  # noqa: RUF012

    @property
    def moves_at_once(self) -> int:  # type: ignore[override]
        return int(self._rows_at_once)

    def forward(self, states: States, masks: Masks) -> Judgement:
        every = states.afterstates()
        kept = masks[every.rows, every.actions]
        moves = Afterstates(states, every.rows[kept], every.actions[kept], every.reveals[kept])
        preferences, values = self._read(moves.observe(self.observation), moves.reveals)
        rewards = moves.rewards.astype(np.float32)
        returns = values + (self._tensor(rewards) if self._is_training else rewards)
        fixed = returns.detach() if self._is_training else returns
        return Judgement(moves.rows, moves.actions, preferences + _VALUE_IN_LOGIT * fixed, returns)

    def value(self, positions: Positions) -> Floats:
        observations, scores = self.observe(positions)
        return np.asarray(scores + self._read(observations, positions["stock_size"] > 0)[1])

    def _read(self, observations: Observations, reveals: Flags) -> tuple[Numbers, Numbers]:
        return self._call("preferences and values", observations, reveals)
