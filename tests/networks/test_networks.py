import gymnasium as gym
import numpy as np
import pytest
import torch

from agent_support import network_of
from solitaire_agents.networks.lookup import NETWORKS, find_design
from solitaire_agents.networks.moves.embedding import WIDTH, embed
from solitaire_agents.networks.moves.fact_table import FAMILY_OF_GROUP
from solitaire_agents.networks.moves.network import FINALISTS
from solitaire_agents.networks.moves.routes import CARD_ROWS, find_routes
from solitaire_agents.networks.moves.sweep import LANES, sweep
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


def new_network(game, policy, **options):
    return find_design(policy, options).build(find_rules(game), "shaped")


def in_training(game, policy, **options):
    torch.manual_seed(0)
    network = new_network(game, policy, **options)
    module = network.prepare_training(np.random.default_rng(0))
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
    return network, module


@both_games
@pytest.mark.parametrize(
    ("policy", "options"), [*((it, {}) for it in NETWORKS), ("moves", {"sweeps": 2})]
)
def test_a_network_plays_as_it_trained_and_leaves_the_mask_alone(game, policy, options):
    states, (network, module) = mid_game(game), in_training(game, policy, **options)
    masks = states.masks()
    trained = network.forward(states, masks)
    playing = new_network(game, policy, **options)
    playing.load({name: it.numpy() for name, it in module.state_dict().items()})
    played = playing.forward(states, masks)
    np.testing.assert_allclose(played.logits, trained.logits.detach(), atol=1e-2)
    np.testing.assert_allclose(played.returns, trained.returns.detach(), atol=1e-4)
    assert np.array_equal(masks, states.masks())
    assert not probabilities(playing.judge(states)[0])[~masks].any()


@both_games
def test_two_passes_give_the_sum_of_their_gradients(game):
    states, (network, module) = mid_game(game), in_training(game, "moves", sweeps=2)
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
        return embed(network.setup, positions, np.zeros(4, bool), FAMILY_OF_GROUP, table, True)

    [gradient] = embedded(table)[1](upstream)
    direction = np.sign(gradient) * np.float32(3e-4)
    change = (embedded(table + direction)[0] - embedded(table - direction)[0]) / 2
    expected = (gradient * direction).sum()
    assert (change * upstream).sum() == pytest.approx(expected, rel=0.02)


def swept_plainly(routes, table, inputs):
    outputs = torch.zeros_like(inputs)
    for index, route in enumerate(routes):
        for card in route["cards"][: route["length"]]:
            if card["is_top"]:
                reach = torch.ones(LANES)
            outputs[index, card["once_uncovered"].tolist()] += reach
            total = table[card["rows"].tolist()].sum(0) + inputs[
                index, card["inputs"].tolist()
            ].sum(0)
            reach = reach * (1 + total.atan().sin()) / 2
            outputs[index, card["once_lifted"].tolist()] += reach
    return outputs


@both_games
def test_a_sweep_and_its_gradients_are_those_of_plain_torch(game):
    positions = episodes_of(mid_game(game)[:2])["position"].copy()
    routes, vectors = find_routes(new_network(game, "moves").setup, positions), 128
    assert routes["length"].tolist() == positions["height"].sum(1).tolist()
    torch.manual_seed(0)
    table = (torch.randn(CARD_ROWS, LANES) + 0.5).requires_grad_()
    inputs, upstream = torch.randn(2, 2, vectors, LANES)
    plain = swept_plainly(routes, table, inputs.requires_grad_())
    expected = plain, *torch.autograd.grad(plain, [table, inputs], upstream)

    table, inputs, upstream = (it.detach().flatten(1).numpy() for it in (table, inputs, upstream))
    outputs, gradient = sweep(routes, vectors * LANES, table, inputs, True)
    for compiled, wanted in zip((outputs, *gradient(upstream)), expected, strict=True):
        np.testing.assert_allclose(compiled, wanted.detach().flatten(1), atol=1e-4)


def test_a_new_second_stage_judges_the_first_stages_best_moves_as_that_did():
    run, states = find_run("pretrained-v3", CASTLE_MOUNT), mid_game("castle_mount")
    grown = new_network("castle_mount", "moves", sweeps=2)
    grown.load(grown.starting_from(run.weights.arrays))
    before, after = (-np.sort(-it.judge(states)[0]) for it in (network_of(run), grown))
    np.testing.assert_allclose(after[:, :FINALISTS], before[:, :FINALISTS], atol=1e-3)
    assert np.isfinite(before[:, FINALISTS]).any()
    assert not np.isfinite(after[:, FINALISTS]).any()


def test_a_second_stage_judges_a_state_alike_in_any_batch():
    states, network = mid_game("castle_mount"), new_network("castle_mount", "moves", sweeps=2)
    weights = in_training("castle_mount", "moves", sweeps=2)[1].state_dict()
    network.load({name: it.numpy() for name, it in weights.items()})
    alone = [network.judge(states[row])[0][0] for row in range(len(states))]
    np.testing.assert_array_equal(alone, network.judge(states)[0])


def test_a_mask_may_leave_a_second_stage_nothing_to_judge():
    states, (network, _) = mid_game("castle_mount"), in_training("castle_mount", "moves", sweeps=1)
    assert len(network.forward(states, np.zeros_like(states.masks())).logits) == 0


def test_a_table_from_before_the_digging_facts_judges_the_same_once_upgraded():
    run, states = find_run("pretrained-v1", CASTLE_MOUNT), mid_game("castle_mount")
    old, new = network_of(run), network_of(run)
    upgraded = new.upgraded(run.weights.arrays)
    new.load(upgraded)
    assert len(upgraded["table"]) > len(run.weights.arrays["table"])
    np.testing.assert_equal(new.judge(states), old.judge(states))
