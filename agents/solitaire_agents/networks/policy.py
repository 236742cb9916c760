"""Any network as the `torch.nn.Module` that a learner trains."""

import numpy as np
import safetensors.numpy
import torch

from solitaire_agents.networks.fingerprint import Fingerprint, fingerprint
from solitaire_agents.networks.network import Judgement, Network
from solitaire_agents.networks.randomness import drawing_alone
from solitaire_agents.storage.weights import MAX_WEIGHTS_BYTES, Arrays
from solitaire_envs import States
from solitaire_envs.engine.episode import PLAYING
from solitaire_envs.engine.records import Masks
from solitaire_envs.errors import InputError
from solitaire_envs.game.states import episodes_of


class Policy(torch.nn.Module):
    """`module` holds the weights: it is the user's own, if `--policy` names one."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        super().__init__()
        self.network = network
        self.reads_afterstates = network.reads_afterstates
        self.moves_at_once = network.moves_at_once
        with drawing_alone(int(rng.integers(2**32))):
            self.module: torch.nn.Module = network.prepare_training(rng)

    def forward(self, states: States, masks: Masks | None = None) -> Judgement:
        """An entry for each move that the network considers, by row and then by action.

        `masks` leaves more moves out. A row that has ended has no entry.
        """
        allowed = states.masks()
        allowed[episodes_of(states)["end"] != PLAYING] = False
        if masks is not None:
            allowed &= np.asarray(masks, bool)
        if allowed.any():
            return self.network.forward(self.network.under_own_reward(states), allowed)
        trained = next(it for it in self.parameters() if it.requires_grad)
        nothing = trained.flatten()[:0].float()  # A loss on it still has a gradient.
        return Judgement(*allowed.nonzero(), nothing, nothing)  # type: ignore[call-arg]


def weights_of(policy: Policy) -> Arrays:
    """A copy of the module's `state_dict`."""
    weights = {name: _as_array(name, it) for name, it in policy.module.state_dict().items()}
    if sum(array.nbytes for array in weights.values()) > MAX_WEIGHTS_BYTES:
        raise InputError(f"the policy's weights are past the limit of {MAX_WEIGHTS_BYTES:,} bytes")
    return weights


def set_weights(policy: Policy, weights: Arrays) -> None:
    arrays = policy.network.upgraded(weights)
    policy.module.load_state_dict({name: torch.tensor(it) for name, it in arrays.items()})


def fingerprint_of(policy: Policy) -> Fingerprint:
    """Of the module that is being trained, which it leaves as it was."""
    weights, modes = weights_of(policy), modes_of(policy)
    try:
        with torch.no_grad():
            return fingerprint(policy.eval().network)
    finally:
        # Some layers change theirs in any pass. A needless write would spoil a learner's graph.
        after = weights_of(policy)
        if any(after[name].tobytes() != it.tobytes() for name, it in weights.items()):
            set_weights(policy, weights)
        set_modes(policy, modes)


def modes_of(policy: Policy) -> list[bool]:
    return [layer.training for layer in policy.modules()]


def set_modes(policy: Policy, modes: list[bool]) -> None:
    for layer, is_training in zip(policy.modules(), modes, strict=False):
        layer.training = is_training


def _as_array(name: str, entry: object) -> np.typing.NDArray[np.generic]:
    try:
        if not isinstance(entry, torch.Tensor):
            raise TypeError(f"it is {type(entry).__name__}, not a tensor")
        exact = entry.float() if entry.dtype == torch.bfloat16 else entry  # NumPy lacks that.
        array = exact.numpy(force=True).copy()
        safetensors.numpy.load(safetensors.numpy.save({name: array.ravel()[:1]}))[name]
    except Exception as error:  # Each library has its own for a kind that it lacks.
        cause = str(error).partition("\n")[0]
        raise InputError(f"the policy's {name!r} cannot be stored: {cause}") from None
    return array
