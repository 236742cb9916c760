import gymnasium as gym
import numpy as np
import pytest
import torch

from agent_support import network_of
from solitaire_agents import ActorCritic
from solitaire_agents.learners.guide import with_only_the_win_head
from solitaire_agents.networks import dense
from solitaire_agents.networks.inference import inference_copy, inference_network
from solitaire_agents.networks.moves import second_stage
from solitaire_agents.networks.moves.embedding import POOLED, RANK_UNITS, WIDTH, WITH_GROUPS, embed
from solitaire_agents.networks.moves.fact_table import RANKS
from solitaire_agents.networks.moves.move_network import WIN_HEAD
from solitaire_agents.networks.moves.routes import find_routes
from solitaire_agents.networks.moves.sweep import LANES
from solitaire_agents.networks.network import probabilities
from solitaire_agents.networks.spec import NETWORKS
from solitaire_agents.storage.runs import find_run
from solitaire_envs import CASTLE_MOUNT, sample_actions
from solitaire_envs.game.states import episodes_of
from solitaire_envs.rules.games import GAMES, env_id_of

both_games = pytest.mark.parametrize("game", ["mount_olympus", "castle_mount"])


def mid_game(game):
    envs = gym.make_vec(env_id_of(GAMES[game]), 32, reward="shaped")
    rng, (_, info) = np.random.default_rng(0), envs.reset(seed=0)
    for _ in range(25):
        info = envs.step(sample_actions(info["action_mask"], rng))[-1]
    states = envs.unwrapped.states
    return states[states.ends == ""]


def new_network(game, policy="moves", **keywords):
    observation = "features" if policy == "mlp" else "cards"
    env = gym.make(env_id_of(GAMES[game]), observation=observation, reward="shaped")
    return ActorCritic(env, policy, **keywords)


def in_training(game, policy="moves", **options):
    torch.manual_seed(0)
    network = new_network(game, policy, **options)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
    return network


@both_games
@pytest.mark.parametrize(
    ("policy", "options"),
    [
        *((name, {}) for name in NETWORKS if name != "moves"),
        *(("moves", {"sweeps": sweeps}) for sweeps in (0, 2)),
    ],
)
def test_a_network_plays_as_it_trained_and_keeps_to_the_mask(game, policy, options):
    states, network = mid_game(game), in_training(game, policy, **options)
    trained, playing = network(states), inference_copy(network)
    with playing.inference_mode():
        played = playing.score_moves(states)
    np.testing.assert_allclose(played.logits, trained.logits.detach(), atol=1e-2)
    np.testing.assert_allclose(played.returns, trained.returns.detach(), atol=1e-4)
    assert not probabilities(playing.logits(states))[~states.masks()].any()


@both_games
def test_two_passes_give_the_sum_of_their_gradients(game):
    states, network = mid_game(game), in_training(game, sweeps=2)
    halves = states[:8], states[8:20]

    def loss(half):
        return network(half).returns.square().sum()

    def gradient(total):
        return torch.autograd.grad(total, list(network.parameters()), materialize_grads=True)

    apart = [gradient(loss(half)) for half in halves]
    for together, *each in zip(gradient(sum(map(loss, halves))), *apart, strict=True):
        torch.testing.assert_close(together, sum(each))


@both_games
@pytest.mark.parametrize("with_groups", [False, True])
def test_the_compiled_gradient_equals_a_finite_difference(game, with_groups):
    network, rng = new_network(game), np.random.default_rng(0)
    positions = episodes_of(mid_game(game)[:4])["position"].copy()
    table = network.module.network.new_weights(rng)["table"] * 50

    def embedded(table):
        return embed(network.setup, positions, np.zeros(4, bool), with_groups, table, True)

    outputs, gradient_for = embedded(table)
    [gradient] = gradient_for(grad_output := rng.standard_normal(outputs.shape, np.float32))
    direction = np.sign(gradient) * np.float32(3e-4)
    change = (embedded(table + direction)[0] - embedded(table - direction)[0]) / 2
    expected = (gradient * direction).sum()
    assert (change * grad_output).sum() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("shape", [(1, 5, 3), (7, 16, 32), (9, 20, 37)])
def test_a_compiled_linear_layer_is_a_matrix_product(shape):
    (rows, inner, width), rng = shape, np.random.default_rng(0)
    inputs, weight, bias, outputs = (
        rng.standard_normal(size, np.float32)
        for size in [(rows, inner), (inner, width), width, (rows, width)]
    )
    dense.linear(inputs, weight, bias, outputs, rows)
    np.testing.assert_allclose(outputs, inputs @ weight + bias, atol=1e-5)


def swept_plainly(route, table, inputs, count):
    outputs = torch.zeros(count, LANES)
    for card in route["cards"][: route["length"]]:
        if card["is_top"]:
            reach = torch.ones(LANES)
        outputs[card["once_uncovered"].tolist()] += reach
        total = table[card["rows"].tolist()].sum(0) + inputs[card["inputs"].tolist()].sum(0)
        reach = reach * (1 + total.atan().sin()) / 2
        outputs[card["once_lifted"].tolist()] += reach
    return outputs


def corrected_plainly(layers, sweeps, route, embedded, piles):
    def linear(name, *inputs):
        return layers.linear(f"sweeps.{name}", torch.cat(inputs, -1))

    pooled = layers.layer_norm(embedded[:POOLED])
    units = {"pile": embedded[POOLED:][: piles * WIDTH], "rank": embedded[RANK_UNITS:]}
    sides = {side: layers.layer_norm(units[side].view(-1, WIDTH)) for side in units}
    context = dict(zip(sides, linear("context", pooled).chunk(2), strict=True))
    totals, faces = dict.fromkeys(sides, 0), torch.zeros(4 * RANKS, LANES)
    for count in range(sweeps):
        gates = [
            linear(f"{count}.{side}_gates", sides[side]).view(-1, LANES)
            for side in ("rank", "pile")
        ]
        inputs = torch.cat([linear(f"{count}.face_gates", faces) if count else faces, *gates])
        sizes, table = [4 * RANKS, 3 * RANKS, 2 * piles], layers.weights(f"sweeps.{count}.table")
        faces, *told = swept_plainly(route, 6 * table, inputs, sum(sizes)).split(sizes)
        for side, heard in zip(("rank", "pile"), told, strict=True):
            notes = linear(f"{count}.{side}_notes", sides[side], heard.view(len(sides[side]), -1))
            notes = (notes + context[side]).relu()
            sides[side], totals[side] = sides[side] + notes, totals[side] + notes.sum(0)
    hidden = linear("hidden", 0.05 * totals["pile"], 0.05 * totals["rank"], 0.3 * pooled)
    return linear("heads", hidden.tanh())


@pytest.mark.parametrize(("game", "sweeps"), [("mount_olympus", 1), ("castle_mount", 3)])
def test_the_second_stage_and_its_gradients_are_those_of_plain_torch(game, sweeps):
    network = in_training(game, sweeps=sweeps)
    layers, setup = network.module, network.setup
    positions = episodes_of(mid_game(game)[:2])["position"].copy()
    routes = find_routes(setup, positions)
    assert routes["length"].tolist() == positions["height"].sum(1).tolist()
    embedded = torch.rand(2, WITH_GROUPS, requires_grad=True)
    inputs, grad_output = [embedded, *layers.sweeps.parameters()], 100 * torch.randn(2, 3)
    compiled = second_stage.corrections(setup, layers, sweeps, positions, embedded)
    plain = [
        corrected_plainly(layers, sweeps, *inputs_of_one, setup.rules.piles)
        for inputs_of_one in zip(routes, embedded, strict=True)
    ]
    both = (
        [output, *torch.autograd.grad(output, inputs, grad_output)]
        for output in (compiled, torch.stack(plain))
    )
    for ours, wanted in zip(*both, strict=True):
        assert wanted.any()
        torch.testing.assert_close(ours, wanted, rtol=0, atol=1e-3 * wanted.abs().max().item())


@pytest.mark.parametrize("options", [{}, {"finalists": 4}])
def test_a_new_second_stage_judges_its_finalists_as_the_first_stage_did(options):
    run, states = find_run("pretrained-v3", CASTLE_MOUNT), mid_game("castle_mount")
    grown = inference_copy(new_network("castle_mount", init="pretrained-v3", sweeps=2, **options))
    before, after = (-np.sort(-network.logits(states)) for network in (network_of(run), grown))
    assert np.isfinite(before[:, 4]).any()
    before[:, options.get("finalists", before.shape[1]) :] = -np.inf
    np.testing.assert_allclose(after, before, atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"finalists": 4}])
def test_a_second_stage_judges_a_state_alike_in_any_batch(options):
    states = mid_game("castle_mount")
    network = inference_copy(in_training("castle_mount", sweeps=2, **options))
    alone = [network.logits(states[row])[0] for row in range(len(states))]
    np.testing.assert_array_equal(alone, network.logits(states))


@pytest.mark.parametrize(
    ("options", "uses_both"), [({}, True), ({"finalists": 100}, True), ({"finalists": 4}, False)]
)
def test_a_search_uses_the_first_stage_alone_only_if_that_picks_a_few_moves(options, uses_both):
    network = in_training("castle_mount", sweeps=1, **options)
    positions = episodes_of(mid_game("castle_mount"))["position"].copy()
    before = inference_copy(network).value(positions)
    network.module.sweeps.heads.bias.data += 1
    assert (inference_copy(network).value(positions) != before).all() == uses_both


def test_a_guide_with_a_second_stage_values_a_position_at_its_chance_to_win():
    network = in_training("mount_olympus", sweeps=1)
    weights = with_only_the_win_head(network.weights())
    guide = inference_network(network.spec, network.setup.rules, "win", weights)
    positions = episodes_of(mid_game("mount_olympus"))["position"].copy()
    probs = guide.layers.sigmoid(guide.search_heads(positions)[WIN_HEAD])
    np.testing.assert_array_equal(guide.value(positions), probs)


def test_a_mask_may_leave_a_second_stage_nothing_to_judge():
    states, network = mid_game("castle_mount"), in_training("castle_mount", sweeps=1)
    assert len(network(states, np.zeros_like(states.masks())).logits) == 0
