import json
from pathlib import Path

import numpy as np
import pytest

from solitaire_agents import evaluate
from solitaire_agents.evaluation.offline import load_episodes
from solitaire_agents.evaluation.solving import solve_deals
from solitaire_envs.errors import InputError
from toys import SMALL, SMALL_WITH_STOCK, climber, lines_of

pytestmark = pytest.mark.usefixtures("without_charts")


def test_episodes_hold_what_the_agent_saw_and_did():
    seen = []

    def diarist(turn):
        action = turn.rng.choice(turn.mask.nonzero()[0])
        seen.append((turn.observation, turn.mask, action))
        return action

    results = evaluate("mount_olympus", [diarist], "1-3", open_spaces=True, out="out")
    episodes = list(load_episodes("out"))
    observations, masks, actions = map(np.array, zip(*seen, strict=True))
    assert np.array_equal(np.concatenate([it.observations[:-1] for it in episodes]), observations)
    assert np.array_equal(np.concatenate([it.masks[:-1] for it in episodes]), masks)
    assert np.array_equal(np.concatenate([it.actions for it in episodes]), actions)
    cards_up = [round(it.rewards.sum() * it.rules.cards) for it in episodes]
    assert cards_up == results["diarist"].outcomes["cards_up"].tolist()


def test_games_of_protocol_version_1_still_end_as_they_did():
    """If this fails, the env's mask or ends have changed, and the protocol needs a new version."""
    episodes = load_episodes(Path(__file__).parents[1] / "fixtures" / "results-v1")
    assert sorted(episode.end for episode in episodes) == ["repeat", "stuck", "won"]


def test_a_solver_file_gives_its_wins():
    verdicts = solve_deals(SMALL, "1-30", out="solved.jsonl")
    episodes = list(load_episodes("solved.jsonl", observation="cards", reward="win"))
    assert [it.deal for it in episodes] == [d for d in verdicts if verdicts[d].verdict == "won"]
    for episode in episodes:
        assert episode.observations.dtype == np.int8
        assert episode.rewards.tolist() == [0] * (len(episode.actions) - 1) + [1]


def test_a_game_lost_by_a_forbidden_move_gives_the_moves_before_it():
    answers = iter(["deal", "1>2x9"])
    evaluate("mount_olympus", [lambda turn: next(answers)], 1, out="out")
    [episode] = load_episodes("out")
    assert (episode.end, len(episode.actions)) == ("illegal", 1)


@pytest.mark.parametrize(
    "damage", [lambda moves: moves[:-1], lambda moves: ["1>2x9"], lambda moves: moves * 2]
)
def test_moves_that_do_not_replay_name_their_line(damage):
    evaluate(SMALL_WITH_STOCK, [climber], 1, out="out")
    [line] = lines_of(Path("out/games.jsonl"))
    Path("bad.jsonl").write_text(json.dumps(line | {"moves": damage(line["moves"])}))
    with pytest.raises(InputError, match=r"cannot read .*line 1"):
        list(load_episodes("bad.jsonl"))
