import numpy as np
import pytest
import torch
from solitaire_agents.networks.encoder import Encoder
from solitaire_agents.networks.facts import FAMILY_OF_GROUP, GROUPS, ROWS
from solitaire_agents.networks.vectors import WIDTH
from solitaire_agents.training.model import build_model

from solitaire_agents import TrainOptions
from solitaire_agents.networks.lookup import NETWORKS
from solitaire_agents.networks.network import probabilities
from solitaire_agents.training.policy import weights_of
from solitaire_envs import sample_actions
from solitaire_envs.rules.games import GAMES

both_games = pytest.mark.parametrize("game", ["mount_olympus", "castle_mount"])


def mid_game(game, policy):
    model = build_model(TrainOptions(game=game, policy=policy, envs=32).settled(), 0)
    env, rng = model.get_env(), np.random.default_rng(0)
    env.reset()
    for _ in range(25):
        observations = env.step(sample_actions(env.action_masks(), rng))[0]
    return model, observations, env.action_masks()


@both_games
@pytest.mark.parametrize("policy", NETWORKS)
def test_a_network_plays_as_it_trained(game, policy):
    model, observations, masks = mid_game(game, policy)
    with torch.no_grad():
        for parameter in model.policy.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
        inputs = torch.as_tensor(observations)
        trained = model.policy.get_distribution(inputs, masks).distribution.probs
        values = model.policy(inputs, True, masks)[1]
    network = NETWORKS[policy](GAMES[game], "shaped", weights_of(model))
    logits, played_values = network.judge(observations, masks)
    np.testing.assert_allclose(probabilities(logits), trained, atol=1e-3)
    np.testing.assert_allclose(played_values, values[:, 0], atol=1e-4)
    assert np.array_equal(network.judge(observations[3:4], masks[3:4])[0], logits[3:4])


@both_games
def test_the_compiled_embedding_and_its_gradient_equal_torchs(game):
    _, observations, masks = mid_game(game, "moves")
    encoder = Encoder(GAMES[game], "shaped")
    positions = encoder.afterstates(observations[:4], masks[:4]).positions
    table = torch.randn(ROWS, WIDTH, requires_grad=True)
    will_deal = np.zeros(len(positions), bool)
    pooled = encoder.embed(positions, will_deal, table.detach().numpy(), learning=True)

    expected = []
    for description in encoder._descriptions[: len(positions)]:
        tokens = description["tokens"][: description["length"]]
        rows, groups = (torch.tensor(tokens[field].astype(int)) for field in ("row", "group"))
        sums = torch.zeros(GROUPS, WIDTH).index_add(0, groups, table[rows]).relu()
        families = torch.tensor(FAMILY_OF_GROUP)
        expected.append(torch.zeros(4, WIDTH).index_add(0, families, sums).flatten())
    expected = torch.stack(expected)
    upstream = torch.randn_like(expected)
    expected.backward(upstream)
    np.testing.assert_allclose(pooled, expected.detach(), atol=1e-3)
    np.testing.assert_allclose(encoder.table_gradient(upstream.numpy()), table.grad, atol=1e-3)


def test_an_update_sees_the_probabilities_that_its_rollout_drew_from():
    model, observations, masks = mid_game("castle_mount", "moves")
    stored, inputs = masks.copy(), torch.as_tensor(observations)
    with torch.no_grad():
        model.policy.kinds += torch.randn_like(model.policy.kinds)
        actions, _, drawn = model.policy(inputs, action_masks=stored)
        _, seen, _ = model.policy.evaluate_actions(inputs, actions, torch.as_tensor(stored))
    assert stored.sum() < masks.sum()
    assert masks[np.arange(len(masks)), actions].all()
    np.testing.assert_allclose(seen, drawn, atol=1e-3)
