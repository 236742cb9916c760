import itertools

import numpy as np
import pytest
import torch

from solitaire_agents.networks.links import Links
from solitaire_agents.networks.piles import RUNS, PileNetwork, from_the_top, top_runs
from solitaire_envs import Game, States, sample_actions, unpack_cards
from solitaire_envs.rules.games import BUILT_IN

every_game = pytest.mark.parametrize("rules", BUILT_IN.values(), ids=BUILT_IN)


def observations_of(rules):
    states, rng = (
        States.from_games([Game(rules, deal) for deal in range(1, 9)]),
        np.random.default_rng(0),
    )
    for _ in range(30):
        states, _ = states.step(sample_actions(states.masks(), rng))
    return torch.from_numpy(states.observe("cards"))


def test_links_sum_as_a_matrix_of_ones_does_and_have_its_gradients():
    links = Links(torch.tensor([[0, 3], [3, 3], [1, 0]]), 5)
    matrix = torch.tensor([[1, 0, 0, 1, 0], [0, 0, 0, 2, 0], [1, 1, 0, 0, 0]]).double()
    table = torch.arange(10.0).double().view(5, 2).requires_grad_()
    torch.testing.assert_close(links.gather(table), matrix @ table)
    torch.testing.assert_close(links.scatter(table[:3]), matrix.T @ table[:3])
    assert torch.autograd.gradcheck(
        lambda nodes: links.scatter(links.gather(nodes).square()), table
    )


def plain_runs(pile, step):
    """From a pile's cards, bottom first: each run's length, top, bottom, and what lies under it."""
    runs = []
    while pile:
        run = [pile.pop()]
        while pile and pile[-1] == run[-1] + 4 * step:
            run.append(pile.pop())
        runs.append([len(run), run[0], run[-1], pile[-1] if pile else 0])
    return (runs + [[0, 0, 0, 0]] * RUNS)[:RUNS]


@every_game
def test_the_top_runs_are_those_that_a_plain_loop_finds(rules):
    seen = unpack_cards(rules, observations_of(rules))
    runs = top_runs(from_the_top(seen["piles"], seen["heights"]), rules)
    found = torch.stack([runs.length, runs.top, runs.bottom, runs.under], -1)
    for place in itertools.product(*map(range, seen["heights"].shape)):
        pile = [card % 64 for card in seen["piles"][place].tolist() if card]
        assert found[place].tolist() == plain_runs(pile, rules.step)
    assert runs.length.max() > 1


@every_game
def test_moving_the_piles_and_swapping_two_suits_moves_the_logits_with_them(rules):
    torch.manual_seed(0)
    network, observations = PileNetwork(rules, None), observations_of(rules)
    torch.nn.init.normal_(network.heads.of_table.weight, std=0.1)
    swapped = observations.clone()
    seen = unpack_cards(rules, swapped)
    seen["piles"][:] = (seen["piles"] ^ (seen["piles"] > 0)).roll(1, 1)
    seen["heights"][:] = seen["heights"].roll(1, 1)
    seen["foundations"][:] = seen["foundations"][..., [1, 0, 3, 2]]
    (logits, values), (moved, same_values) = network(observations), network(swapped)

    between = torch.arange(rules.piles**2).view(rules.piles, -1)
    to_space = torch.arange(rules.first_space_action, rules.actions).view(rules.piles, -1)
    assert logits.shape == (len(observations), rules.actions)
    is_filled = seen["heights"] > 0  # No move between piles has an empty one.
    is_a_pair = is_filled[:, :, None] & is_filled[:, None]
    changes = moved[:, between] - logits[:, between.roll((1, 1), (0, 1))]
    assert changes[is_a_pair].abs().max() < 1e-4
    assert (moved[:, to_space] - logits[:, to_space.roll(1, 0)]).abs().max() < 1e-4
    assert (same_values - values).abs().max() < 1e-4
