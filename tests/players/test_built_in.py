import numpy as np
import pytest

from solitaire_agents import evaluate
from solitaire_agents.players.lookup import find_agent
from solitaire_envs import Game, States
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS


def play_to_a_reveal(agent, game):
    states = States.from_games([game], illegal_action="raise")
    agent.reset()
    actions = []
    while len(states.game(0).stock) == len(game.stock):
        # The agent is handed the true order here, which the evaluator would never do.
        actions += list(agent.choose(states, [None]))
        states = states.step(actions[-1:])[0]
    return actions, states.game(0)


@pytest.mark.parametrize("is_guided", [False, True])
@pytest.mark.parametrize("deal", [1, 2])
def test_search_plays_the_same_up_to_each_reveal_whatever_the_stock_order(deal, is_guided):
    agent = find_agent("pretrained-search:12000" if is_guided else "search:4000", MOUNT_OLYMPUS)
    game, rng = Game(MOUNT_OLYMPUS, deal), np.random.default_rng(0)
    longest = 0
    while game.stock:
        reshuffled, _ = play_to_a_reveal(agent, game.determinize(rng))
        actions, game = play_to_a_reveal(agent, game)
        assert actions == reshuffled
        longest = max(longest, len(actions))
    assert longest > 2


def test_search_plans_again_when_the_game_leaves_its_plan():
    agent, states = find_agent("search", CASTLE_MOUNT), States.from_games([Game(CASTLE_MOUNT, 1)])
    [planned] = agent.choose(states, [None])
    other = next(action for action in states.afterstates().actions if action != planned)
    states = states.step([other])[0]
    fresh = find_agent("search", CASTLE_MOUNT)
    assert list(agent.choose(states, [None])) == list(fresh.choose(states, [None]))


def test_the_budget_bounds_what_search_can_find():
    results = evaluate(CASTLE_MOUNT, ["search", "search:1", "heuristic"], 1, progress=False)
    assert results["search"].wins == 1
    assert results["search:1"].outcomes["moves"] == results["heuristic"].outcomes["moves"]
    assert results["search:1"].wins == 0


def test_the_heuristic_empties_a_pile_in_preference_to_a_deal():
    game = Game(MOUNT_OLYMPUS, 1)
    [action] = find_agent("heuristic", MOUNT_OLYMPUS).choose(States.from_games([game]), [None])
    assert str(game.action_to_move(action)) in ("1>f", "3>7", "3>8")


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, CASTLE_MOUNT])
def test_every_built_in_agent_keeps_to_the_mask_and_does_better_than_chance(rules):
    agents = ["heuristic", "search:2000", "pretrained", "pretrained-search:2000"]
    results = evaluate(rules, ["random", *agents], "1-8", progress=False)
    for agent in agents:
        assert results[agent].ends["illegal"] == 0
        assert results[agent].mean_cards_up > results["random"].mean_cards_up


@pytest.mark.parametrize(("rules", "newest"), [(MOUNT_OLYMPUS, "v2"), (CASTLE_MOUNT, "v5")])
def test_a_result_says_which_version_played(rules, newest):
    results = evaluate(rules, ["pretrained", "pretrained-v1", "pretrained-v1+search:9"], 1)
    versions = [score.profile.trained_with["version"] for score in results.values()]
    assert versions == [f"pretrained-{newest}", "pretrained-v1", "pretrained-v1"]


def test_the_shipped_plain_network_wins_from_the_cards_alone_and_names_its_teacher():
    score = evaluate(CASTLE_MOUNT, ["pretrained-tokens"], "1-4")["pretrained-tokens"]
    facts = score.profile.trained_with
    assert (facts["version"], facts["observation"]) == ("pretrained-tokens", "cards")
    assert "move network" in facts["teacher"]
    assert score.wins > 0


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, CASTLE_MOUNT])
def test_the_shipped_network_with_no_help_wins_from_the_cards_alone(rules):
    score = evaluate(rules, ["pretrained-piles"], "1-8")["pretrained-piles"]
    facts = score.profile.trained_with
    assert (facts["version"], facts["help"], facts["teacher"]) == ("pretrained-piles", "", "")
    assert score.wins > 0
