import pickle
import time
import traceback

import numba
import numpy as np
import pytest

from solitaire_agents import evaluate
from solitaire_agents.evaluation import protocol
from solitaire_agents.players.own import AgentError
from solitaire_agents.workers.progress import cpu_seconds
from solitaire_envs import CASTLE_MOUNT, MOUNT_OLYMPUS, Game, Move, sample_actions
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.errors import InputError
from toys import SMALL, SMALL_WITH_STOCK, Batched, climber, faulty, lines_of, wanderer

pytestmark = pytest.mark.usefixtures("without_charts")


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, CASTLE_MOUNT, SMALL])
def test_each_deal_is_played_once_and_its_moves_replay_in_the_default_env(rules, tmp_path):
    agents = {"heuristic": "heuristic", "own": wanderer, "batch": Batched()}
    results = evaluate(rules, agents, "1-8", out=tmp_path / "out")
    lines = lines_of(tmp_path / "out/games.jsonl")
    assert [(line["agent"], line["deal"]) for line in lines] == [
        (name, deal) for name in agents for deal in range(1, 9)
    ]
    env = SolitaireEnv(rules, illegal_action="raise")
    for line in lines:
        _, info = env.reset(options={"deal": line["deal"]})
        for move in line["moves"]:
            assert not info["end"]
            *_, info = env.step(env.game.move_to_action(move))
        assert (info["end"], info["is_success"]) == (line["end"], line["won"])
        assert env.game.cards_up == line["cards_up"]
    for name, score in results.items():
        own = [line for line in lines if line["agent"] == name]
        assert score.won.tolist() == [line["won"] for line in own]
        assert score.mean_moves == np.mean([len(line["moves"]) for line in own])
        assert score.mean_cards_up == np.mean([line["cards_up"] for line in own])
        assert score.ends["idle"] == sum(line["end"] == "idle" for line in own)


def test_a_deal_with_no_first_move_is_a_loss_that_asks_the_agent_nothing():
    score = evaluate("castle_mount", [faulty], 860)["faulty"]
    assert (score.games, score.ends["stuck"], score.mean_moves) == (1, 1, 0)


def test_an_action_a_move_and_its_text_are_the_same_answer():
    def as_move(turn):
        return turn.game.action_to_move(wanderer(turn))

    agents = [wanderer, as_move, lambda turn: str(as_move(turn)).upper()]
    first, *others = evaluate(SMALL, agents, "1-20").values()
    assert first.wins > 0
    for other in others:
        assert other.outcomes["moves"].tolist() == first.outcomes["moves"].tolist()


@pytest.mark.parametrize(
    "agent", [lambda turn: turn.mask.argmin(), lambda turn: "1>2x9", lambda turn: Move(30, 0)]
)
def test_a_forbidden_move_loses_at_once_and_the_table_says_so(agent):
    results = evaluate("mount_olympus", {"careless": agent}, "1-3")
    assert results["careless"].ends["illegal"] == 3
    assert "careless lost 3 by a move that its mask forbids" in str(results)


@pytest.mark.parametrize("answer", [136, -1, None, 1.5, True, "sideways"])
def test_an_answer_that_is_no_action_names_the_agent_and_deal(answer):
    with pytest.raises(InputError, match=rf"agent mine, on deal 7: .*{answer}.* is not"):
        evaluate("mount_olympus", {"mine": lambda turn: answer}, 7)


def test_two_agents_of_one_class_are_numbered():
    assert list(evaluate(SMALL, [Batched(), Batched()], 1)) == ["Batched", "Batched #2"]


def test_a_batch_of_the_wrong_size_is_refused():
    class Short:
        def act_batch(self, observations, masks):
            return masks.argmax(axis=1)[1:]

    with pytest.raises(InputError, match="one action for each of 3 rows"):
        evaluate("mount_olympus", [Short], "1-3")


def test_an_error_in_an_agent_keeps_its_traceback_and_names_the_deal():
    with pytest.raises(AgentError, match="agent faulty failed on deal 41") as caught:
        evaluate("mount_olympus", [faulty], "41-42")
    assert "return 1 // 0" in "".join(traceback.format_exception(caught.value))


def test_an_agent_is_reset_for_each_game_and_shown_the_observation_it_asks_for():
    class Watcher:
        observation = "cards"
        resets = 0
        types = frozenset()

        def reset(self):
            self.resets += 1

        def act(self, turn):
            self.types |= {(turn.observation.dtype.name, turn.mask.dtype.name)}
            return wanderer(turn)

    watcher = Watcher()
    evaluate(SMALL, [watcher], "1-5")
    assert (watcher.resets, watcher.types) == (5, {("int8", "bool")})


def test_a_turn_shows_neither_the_stock_order_nor_the_deal():
    turns = []

    def spy(turn):
        turns.append(turn)
        return turn.mask.argmin()

    deal = 2**40 + 12345
    evaluate("mount_olympus", [spy], deal)
    [turn] = turns
    true_stock = Game("mount_olympus", deal).stock
    assert turn.game.stock != true_stock
    assert sorted(turn.game.stock) == sorted(true_stock)
    assert deal.to_bytes(6, "little") not in pickle.dumps(turn)


def test_the_seed_changes_the_games_and_the_order_of_agents_and_deals_does_not():
    def moves(agents, deals, seed):
        results = evaluate(SMALL_WITH_STOCK, agents, deals, seed=seed)
        return dict(zip(deals, results["wanderer"].outcomes["moves"], strict=True))

    first = moves([wanderer, climber], range(1, 11), seed=0)
    assert first == moves([climber, wanderer], range(10, 0, -1), seed=0)
    assert first != moves([wanderer], range(1, 11), seed=1)


def test_each_departure_from_the_protocol_is_named():
    test_deals = range(100_000, 110_000)
    assert protocol.departures(MOUNT_OLYMPUS, test_deals, [0], []) == []
    easy = MOUNT_OLYMPUS.with_options(open_spaces=True)
    assert protocol.departures(easy, test_deals[:5], [3], []) == [
        "open_spaces=True",
        "only 5 of the 10,000 test deals",
        "seed 3",
    ]
    assert protocol.departures(SMALL, [1], [0], []) == [
        "a game that is not built in",
        "deals other than test",
    ]


def test_the_clock_leaves_out_compiling():
    real, ours = time.process_time(), cpu_seconds()
    numba.njit(lambda number: number + 1)(1)
    assert 0 <= cpu_seconds() - ours < (time.process_time() - real) * 0.9


def test_an_agent_that_searches_in_batches_gets_only_determinized_states():
    class Batch:
        def act_states(self, states, rng):
            self.first = getattr(self, "first", states)
            return sample_actions(states.masks(), rng)

    agent, turns = Batch(), []
    evaluate("mount_olympus", [agent, lambda turn: turns.append(turn) or "1>1"], "1-3")
    for row, turn in enumerate(turns):
        truth = Game("mount_olympus", row + 1)
        for seen in (agent.first.game(row), turn.states.game(0)):
            assert (seen.tableau, seen.deal) == (truth.tableau, None)
            assert seen.stock != truth.stock
    assert len(turns) == 3
