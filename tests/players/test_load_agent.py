import pickle

import numpy as np
import pytest

from solitaire_agents import evaluate, load_agent, load_episodes
from solitaire_envs import Game, States

pytestmark = pytest.mark.usefixtures("without_charts")
GAME = "mount_olympus_small"


def dealt(game, deals=(1, 2, 3), **options):
    return States.from_games([Game(game, deal) for deal in deals], **options)


@pytest.mark.parametrize("name", ["heuristic", "pretrained", "search:500", "pretrained-search:500"])
def test_it_plays_the_moves_that_evaluate_does(name):
    agent, rng = load_agent(name), np.random.default_rng(1)
    evaluate(GAME, [agent], "1-3", out="games")
    states, played = dealt(GAME, observation="tokens", reward="win"), [[], [], []]
    while (live := states.ends == "").any():
        actions = agent.act_states(states, rng)
        for row in np.flatnonzero(live):
            played[row].append(actions[row])
        states, _ = states.step(actions)
    assert played == [list(episode.actions) for episode in load_episodes("games")]
    assert agent.act_states(states, rng).tolist() == [0, 0, 0]


def test_a_users_agent_is_never_shown_the_stock(tmp_path):
    (tmp_path / "peeking.py").write_text(
        "seen = []\ndef act(turn):\n    seen.append(turn.game.stock)\n    return turn.moves[0]"
    )
    load_agent("peeking:act").act_states(states := dealt(GAME, [1]), np.random.default_rng(0))
    assert __import__("peeking").seen[0] != states.game(0).stock


def test_probabilities_are_zero_where_a_move_is_forbidden_or_a_game_has_ended():
    states = dealt("castle_mount")
    with pytest.warns(UserWarning, match="mask forbids"):
        states = States.concatenate([states[:2], states[2].step(states[2].masks().argmin(1))[0]])
    teacher = pickle.loads(pickle.dumps(load_agent("pretrained", game="castle_mount")))
    chances = teacher.probabilities(states)
    assert chances.sum(axis=1) == pytest.approx([1, 1, 0])
    assert not chances[~states.masks()].any()
    assert (chances.argmax(axis=1) == teacher.act_states(states, np.random.default_rng(0))).all()
    with pytest.raises(ValueError, match="gives no probabilities"):
        load_agent("heuristic").probabilities(states)


def test_a_run_knows_its_game(tiny_run):
    rng = np.random.default_rng(0)
    assert len(load_agent(f"{tiny_run}@last").act_states(dealt("mount_olympus"), rng)) == 3
    with pytest.raises(ValueError, match="was loaded for mount_olympus"):
        load_agent(tiny_run).act_states(dealt(GAME), rng)
    assert len(load_agent(tiny_run, GAME).act_states(dealt(GAME), rng)) == 3
    with pytest.raises(ValueError, match="unknown agent"):
        load_agent("nobody")


REMEMBERING = """
class Agent:
    def reset(self):
        self.turns = 0

    def act(self, turn):
        self.turns += 1
        return turn.moves[self.turns % len(turn.moves)]

class Batched(Agent):
    def act_batch(self, observations, masks):
        self.turns += 1
        return [mask.nonzero()[0][self.turns % mask.sum()] for mask in masks]
"""


@pytest.mark.parametrize("name", ["remembering:Agent", "remembering:Batched"])
def test_an_agent_with_a_memory_plays_the_moves_that_evaluate_does(name, tmp_path):
    (tmp_path / "remembering.py").write_text(REMEMBERING)
    test_it_plays_the_moves_that_evaluate_does(name)


def test_a_mistyped_reward_is_refused():
    def agent(turn):
        return turn.moves[0]

    agent.reward = "Shaped"
    with pytest.raises(ValueError, match="unknown reward 'Shaped'"):
        evaluate(GAME, [agent], 1)
