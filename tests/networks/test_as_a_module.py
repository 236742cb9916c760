"""Each thing that people do to a torch module or an SB3 policy, done to each of our networks."""

import copy
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from sb3_contrib import MaskablePPO

from solitaire_agents import ActorCritic, SB3Policy, SB3VecEnv, evaluate
from solitaire_agents.networks.spec import NETWORKS
from solitaire_envs import sample_actions
from solitaire_envs.errors import InputError

pytestmark = pytest.mark.usefixtures("without_charts")
GAME, ENV_ID, ROWS = "castle_mount_tiny", "CastleMountTiny-v0", 8

# A network's observation, and what it refuses, with the cause that it must name.
TABLE = {
    "moves": ("cards", {"double": "float32", "bfloat16": "float32", "create_graph": "compiled"}),
    "tokens": ("cards", {}),
    "piles": ("cards", {}),
    "mlp": ("features", {}),
}
USES = {}


def use(function):
    USES[function.__name__] = function
    return function


class Case:
    """A network whose weights are all away from 0, and a batch of games under way."""

    def __init__(self, policy, observation):
        self.policy, self.options = policy, {"observation": observation, "reward": "shaped"}
        envs = gym.make_vec(ENV_ID, ROWS, autoreset_mode="SameStep", **self.options)
        rng, (_, info) = np.random.default_rng(0), envs.reset(seed=0)
        for _ in range(5):
            observations, *_, info = envs.step(sample_actions(info["action_mask"], rng))
        self.masks = torch.tensor(info["action_mask"]).bool()
        self.batch = torch.tensor(observations), self.masks
        torch.manual_seed(0)
        self.network = self.new_network()
        for param in self.network.parameters():
            param.data += 0.02 * torch.randn_like(param)
        self.values = self.network(*self.batch)[1].detach()

    def new_network(self, **options):
        return ActorCritic(gym.make(ENV_ID, **self.options | options), self.policy)

    def new_envs(self, game=GAME, **options):
        return SB3VecEnv(game, 2, **self.options | options)

    def settings(self, envs, **keywords):
        settings = SB3Policy.settings(envs, policy=self.policy, **keywords)
        return settings | {"n_steps": 4, "batch_size": 4}

    def check_learns(self, network, tolerance=0.0):
        """It gives the values that it gave, and a loss on it has finite gradients."""
        logits, values = network(*self.batch)
        torch.testing.assert_close(values.float(), self.values, atol=tolerance, rtol=tolerance)
        loss = values.square().sum() + logits.log_softmax(1)[self.masks].mean()
        loss.backward()
        grads = [param.grad for param in network.parameters() if param.grad is not None]
        assert any(grad.any() for grad in grads)
        assert all(grad.isfinite().all() for grad in grads)
        return values


@use
def autocast(case):
    with torch.autocast("cpu", torch.bfloat16):
        logits, values = case.network(*case.batch)
    (values.sum() + logits[case.masks].sum()).backward()
    torch.testing.assert_close(values, case.values, atol=0.05, rtol=0.05)


@use
def double(case):
    assert case.check_learns(case.network.double(), 1e-4).dtype == torch.float64
    assert evaluate(GAME, {"it": case.network}, 1)["it"].games == 1


@use
def bfloat16(case):
    case.check_learns(case.network.to(torch.bfloat16), 0.05)
    assert evaluate(GAME, {"it": case.network}, 1)["it"].games == 1


@use
def create_graph(case):
    params = list(case.network.parameters())
    loss = case.network.action_values(*case.batch)[case.masks].square().sum()
    grads = torch.autograd.grad(loss, params, create_graph=True, allow_unused=True)
    sum(grad.square().sum() for grad in grads if grad is not None).backward()
    assert params[0].grad.any()


@use
def data_parallel(case):
    wrapped = torch.nn.DataParallel(case.network)
    case.check_learns(wrapped)
    assert evaluate(GAME, {"it": wrapped}, 1)["it"].games == 1


@use
def a_replica_as_data_parallel_makes_for_each_gpu(case):
    def replica(module, source):
        made = module._replicate_for_data_parallel()
        for name, child in module.named_children():
            made._modules[name] = replica(child, getattr(source, name))
        for name, param in source._parameters.items():
            setattr(made, name, None if param is None else param.clone())
        return made

    values = replica(case.new_network(), case.network)(*case.batch)[1]
    torch.testing.assert_close(values, case.values)


@use
def functional_call(case):
    state = case.network.state_dict()
    values = torch.func.functional_call(case.new_network(), state, case.batch)[1]
    torch.testing.assert_close(values, case.values)


@use
def copy_and_pickle(case):
    case.check_learns(copy.deepcopy(case.network))
    case.check_learns(pickle.loads(pickle.dumps(case.network)))


@use
def a_frozen_target_on_no_games_or_ended_ones(case):
    target = copy.deepcopy(case.network).requires_grad_(False)
    observations, masks = case.batch
    for batch in [(observations[:0], masks[:0]), (observations, torch.zeros_like(masks))]:
        assert target.action_values(*batch).shape == batch[1].shape
        assert target(*batch)[1].isfinite().all()


@use
def a_soft_update_and_safetensors(case):
    target, online = case.new_network(), case.network.state_dict()
    target.load_state_dict(
        {key: old.lerp(online[key], 1) for key, old in target.state_dict().items()}
    )
    holder = torch.nn.ModuleDict({"actor": case.new_network()})
    saved = safetensors.torch.save(torch.nn.ModuleDict({"actor": target}).state_dict())
    holder.load_state_dict(safetensors.torch.load(saved))
    case.check_learns(holder["actor"])


@use
def a_state_dict_on_an_env_with_another_reward(case):
    other = case.new_network(reward="cards")
    if case.network.reads_afterstates:
        with pytest.raises(InputError, match='expect reward="shaped"'):
            other.load_state_dict(case.network.state_dict(), strict=False)
    else:
        other.load_state_dict(case.network.state_dict())
        assert torch.equal(other(*case.batch)[0], case.network(*case.batch)[0])


@use
def a_loss_on_any_allowed_move(case):
    log_probs = case.network(*case.batch)[0].log_softmax(1)
    assert log_probs[case.masks].min() > -100
    assert case.network.action_values(*case.batch)[case.masks].abs().max() < 5


@use
def a_model_on_an_env_with_other_rules_and_reward(case):
    game = "mount_olympus_small"
    settings = case.settings(envs := case.new_envs(game))
    before = copy.deepcopy(settings["policy_kwargs"])
    (model := MaskablePPO(SB3Policy, envs, **settings)).save("first")
    other = case.new_envs(game, open_spaces=True, reward="win")
    model.set_env(other)
    observations, masks = other.reset(), other.action_masks()
    masks[:, -1] = True
    if model.policy.network.reads_afterstates:
        with pytest.raises(InputError, match="allow moves that the rules of"):
            model.predict(observations, action_masks=masks)
    for moved in (model, MaskablePPO.load("first", other)):
        moved.learn(8).save("second")
        for policy in (moved.policy, MaskablePPO.load("second").policy):
            setup = policy.network.setup
            assert (setup.rules.open_spaces, setup.reward) == (True, "win")
    assert settings["policy_kwargs"] == before
    states = other.states
    assert len(model.policy.network(states).rows) >= len(states)


@use
def sb3s_own_policy_keywords(case):
    settings = case.settings(envs := case.new_envs())
    for keyword in ({"net_arch": [8]}, {"activation_fn": torch.nn.ReLU}, {"ortho_init": False}):
        keywords = settings["policy_kwargs"] | keyword
        with pytest.raises(InputError, match=f"cannot follow {next(iter(keyword))}"):
            MaskablePPO(SB3Policy, envs, **settings | {"policy_kwargs": keywords})


@use
def a_copy_of_a_policy_learns_on(case):
    envs = case.new_envs()
    model = MaskablePPO(SB3Policy, envs, **case.settings(envs)).learn(8)
    model.policy = copy.deepcopy(model.policy)
    before = model.policy.parameters_to_vector()
    assert (model.learn(8).policy.parameters_to_vector() != before).any()


@use
def a_model_whose_name_has_a_dot(case):
    envs = case.new_envs()
    MaskablePPO(SB3Policy, envs, **case.settings(envs)).save("ppo+lr0.001")
    assert len(evaluate(GAME, [Path("ppo+lr0.001"), "ppo+lr0.001+sample"], 1)) == 2


def test_every_network_has_a_row():
    assert TABLE.keys() == NETWORKS.keys()


@pytest.mark.parametrize("name", USES)
@pytest.mark.parametrize("policy", TABLE)
def test_it_works_or_one_line_names_the_cause(policy, name):
    observation, refusals = TABLE[policy]
    case = Case(policy, observation)
    if name in refusals:
        with pytest.raises(InputError, match=refusals[name]):
            USES[name](case)
    else:
        USES[name](case)
