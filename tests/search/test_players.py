import numpy as np
import pytest
from solitaire_agents.players.baselines import heuristic_agent

from solitaire_agents import Turn, evaluate
from solitaire_agents.players.lookup import find_agent
from solitaire_envs import Game
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS


def built_in(name, rules):
    return find_agent(name, rules).build().agent


def play_to_a_reveal(agent, game):
    env = SolitaireEnv(game.rules, illegal_action="raise")
    observation, _ = env.reset(options={"game": game})
    agent.reset()
    actions = []
    while len(env.game.stock) == len(game.stock):
        # The agent is handed the true order here, which the evaluator would never do.
        actions.append(agent.act(Turn(observation, env.action_masks(), env.game, None)))
        observation = env.step(actions[-1])[0]
    return actions, env.game


@pytest.mark.parametrize("is_guided", [False, True])
@pytest.mark.parametrize("deal", [1, 2])
def test_search_plays_the_same_up_to_each_reveal_whatever_the_stock_order(deal, is_guided):
    agent = built_in("pretrained-search:12000" if is_guided else "search:4000", MOUNT_OLYMPUS)
    game, rng = Game(MOUNT_OLYMPUS, deal), np.random.default_rng(0)
    longest = 0
    while game.stock:
        reshuffled, _ = play_to_a_reveal(agent, game.determinize(rng))
        actions, game = play_to_a_reveal(agent, game)
        assert actions == reshuffled
        longest = max(longest, len(actions))
    assert longest > 2


def test_search_obeys_a_mask_that_forbids_its_plan():
    game = Game(CASTLE_MOUNT, 1)
    env = SolitaireEnv(CASTLE_MOUNT)
    observation, _ = env.reset(options={"game": game})
    mask = env.action_masks()
    mask[built_in("search", CASTLE_MOUNT).act(Turn(observation, mask, game, None))] = False
    assert mask[built_in("search", CASTLE_MOUNT).act(Turn(observation, mask, game, None))]


def test_the_budget_bounds_what_search_can_find():
    results = evaluate(CASTLE_MOUNT, ["search", "search:1", "heuristic"], 1, progress=False)
    assert results["search"].wins == 1
    assert results["search:1"].outcomes["moves"] == results["heuristic"].outcomes["moves"]
    assert results["search:1"].wins == 0


def test_the_heuristic_empties_a_pile_in_preference_to_a_deal():
    env = SolitaireEnv(MOUNT_OLYMPUS)
    observation, _ = env.reset(options={"deal": 1})
    action = heuristic_agent(Turn(observation, env.action_masks(), env.game, None))
    assert str(env.game.action_to_move(action)) in ("1>f", "3>7", "3>8")


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, CASTLE_MOUNT])
def test_every_built_in_agent_keeps_to_the_mask_and_does_better_than_chance(rules):
    agents = ["heuristic", "search:2000", "pretrained", "pretrained-search:2000"]
    results = evaluate(rules, ["random", *agents], "1-8", progress=False)
    for agent in agents:
        assert results[agent].ends["illegal"] == 0
        assert results[agent].mean_cards_up > results["random"].mean_cards_up
