import numpy as np
import pytest

from agent_support import shipped_network
from solitaire_agents.hand_made.costs import WEIGHTS
from solitaire_agents.search.best_first import Search
from solitaire_agents.search.forest import Forest
from solitaire_agents.search.lookahead import Lookahead
from solitaire_agents.search.values import Memo, value_with_deadlock_check
from solitaire_envs import Game
from solitaire_envs.engine.positions import ask_each_stock
from solitaire_envs.engine.records import rules_array
from solitaire_envs.game.game import game_at, position_of
from solitaire_envs.rules.games import MOUNT_OLYMPUS


def positions_of(games):
    return np.concatenate([position_of(game) for game in games])


def test_a_forest_finds_what_each_search_would_find_alone():
    value = shipped_network(MOUNT_OLYMPUS).value
    forest = Forest(MOUNT_OLYMPUS, value, size=8, budget=40)
    roots = positions_of(Game(MOUNT_OLYMPUS, deal) for deal in range(1, 7))
    for _ in range(12):
        stops, values = forest.best_stops(roots)
        for index in range(len(roots)):
            game = game_at(MOUNT_OLYMPUS, roots[index : index + 1])
            weights = np.zeros(1, WEIGHTS)
            alone = Search(game, 40, weights, lambda it: -value(it), stops_at_reveals=True)
            alone.run()
            assert values[index] == pytest.approx(-alone.costs.min())
        assert value(stops) == pytest.approx(values)
        ask_each_stock(rules_array(MOUNT_OLYMPUS), stops)
        assert (stops["stock_size"] < roots["stock_size"]).all()
        roots = stops


def test_a_memo_gives_the_same_values_and_asks_once_for_each():
    value = shipped_network(MOUNT_OLYMPUS).value
    asked = []
    memo = Memo(lambda it: asked.append(len(it)) or value(it), size=8)
    deals = positions_of(Game(MOUNT_OLYMPUS, deal) for deal in range(1, 10))
    for chosen in ([0, 1, 0], [2, 1, 0], [3, 4, 5, 6, 7, 8], [8, 3], [0, 0, 8]):
        assert memo(deals[chosen]).tolist() == value(deals[chosen]).tolist()
    assert asked == [2, 1, 6, 0, 2]


def test_a_memo_tells_apart_what_the_stock_holds_but_not_its_order():
    positions = position_of(Game(MOUNT_OLYMPUS, 1)).repeat(3)
    stock = positions["stock"][:, : positions["stock_size"][0]]
    stock[1] = stock[0, ::-1]
    stock[2, 0] = stock[0].max() if stock[0, 0] < stock[0].max() else stock[0].min()
    memo = Memo(lambda it: np.arange(len(it), dtype=np.float32), size=8)
    assert memo(positions).tolist() == [0, 0, 1]


def before_the_last_card(*first_piles):
    piles = [*first_piles, "JH KS", "JH KS", "QC", "QD", "QD", "QH", "QH"]
    lines = [f"{number}: {pile}" for number, pile in enumerate(piles, 1)]
    return Game.from_text("\n".join(["game: mount_olympus", *lines, "stock: KH"]))


@pytest.mark.parametrize("safe", [0, 1])
def test_looking_ahead_sees_the_deal_that_would_deadlock(safe):
    # The king of hearts lands on the first pile, and must not cover the jacks of spades.
    rivals = [before_the_last_card("JS JS", "KH")]
    rivals.insert(safe, before_the_last_card("KH", "JS JS"))
    value = value_with_deadlock_check(
        MOUNT_OLYMPUS, lambda it: np.full(len(it), 0.5, np.float32), "win"
    )
    positions = positions_of(rivals)
    assert value(positions).tolist() == [0.5, 0.5]
    assert Lookahead(MOUNT_OLYMPUS, value, 2).choose(positions, value(positions)) == safe
