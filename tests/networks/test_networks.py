import gymnasium as gym
import numpy as np
import pytest
import torch

from agent_support import network_of
from solitaire_agents.networks.embedding import WIDTH, embed
from solitaire_agents.networks.lookup import NETWORKS, find_design
from solitaire_agents.networks.network import probabilities
from solitaire_agents.storage.runs import find_run
from solitaire_envs import CASTLE_MOUNT, sample_actions
from solitaire_envs.game.states import episodes_of
from solitaire_envs.rules.games import GAMES, find_rules

both_games = pytest.mark.parametrize("game", ["mount_olympus", "castle_mount"])


def mid_game(game):
    envs = gym.make_vec(GAMES[game].title.replace(" ", "") + "-v0", 32, reward="shaped")
    rng, (_, info) = np.random.default_rng(0), envs.reset(seed=0)
    for _ in range(25):
        info = envs.step(sample_actions(info["action_mask"], rng))[-1]
    states = envs.unwrapped.states
    return states[states.ends == ""]


def new_network(game, policy):
    return find_design(policy, {}).build(find_rules(game), "shaped")


def in_training(game, policy):
    torch.manual_seed(0)
    network = new_network(game, policy)
    module = network.prepare_training(np.random.default_rng(0))
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
    return network, module


@both_games
@pytest.mark.parametrize("policy", NETWORKS)
def test_a_network_plays_as_it_trained_and_leaves_the_mask_alone(game, policy):
    states, (network, module) = mid_game(game), in_training(game, policy)
    masks = states.masks()
    trained = network.forward(states, masks)
    playing = new_network(game, policy)
    playing.load({name: it.numpy() for name, it in module.state_dict().items()})
    played = playing.forward(states, masks)
    np.testing.assert_allclose(played.logits, trained.logits.detach(), atol=1e-2)
    np.testing.assert_allclose(played.returns, trained.returns.detach(), atol=1e-4)
    assert np.array_equal(masks, states.masks())
    assert not probabilities(playing.judge(states)[0])[~masks].any()


@both_games
def test_two_passes_give_the_sum_of_their_gradients(game):
    states, (network, module) = mid_game(game), in_training(game, "moves")
    halves = states[:8], states[8:20]

    def loss(half):
        return network.forward(half, half.masks()).returns.square().sum()

    def gradient(total):
        return torch.autograd.grad(total, list(module.parameters()), materialize_grads=True)

    apart = [gradient(loss(half)) for half in halves]
    for together, *each in zip(gradient(sum(map(loss, halves))), *apart, strict=True):
        torch.testing.assert_close(together, sum(each))


@both_games
def test_the_compiled_gradient_equals_a_finite_difference(game):
    network, rng = new_network(game, "moves"), np.random.default_rng(0)
    positions = episodes_of(mid_game(game)[:4])["position"].copy()
    table = network.new_weights(rng)["table"] * 50
    upstream = rng.standard_normal((4, 4 * WIDTH), np.float32)

    def embedded(table):
        return embed(network.setup, positions, np.zeros(4, bool), table, True)

    direction = np.sign(embedded(table)[1](upstream)) * np.float32(3e-4)
    change = (embedded(table + direction)[0] - embedded(table - direction)[0]) / 2
    expected = (embedded(table)[1](upstream) * direction).sum()
    assert (change * upstream).sum() == pytest.approx(expected, rel=0.02)


def test_a_table_from_before_the_digging_facts_judges_the_same_once_upgraded():
    run, states = find_run("pretrained-v1", CASTLE_MOUNT), mid_game("castle_mount")
    old, new = network_of(run), network_of(run)
    upgraded = new.upgraded(run.weights.arrays)
    new.load(upgraded)
    assert len(upgraded["table"]) > len(run.weights.arrays["table"])
    np.testing.assert_equal(new.judge(states), old.judge(states))
