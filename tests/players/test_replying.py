import json
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from solitaire_agents import compare, evaluate
from solitaire_agents.players import own
from solitaire_agents.players.lookup import find_agent
from solitaire_agents.players.own import AgentError
from solitaire_agents.players.turns import initial_states
from solitaire_envs import MOUNT_OLYMPUS, Game, TextWrapper
from solitaire_envs.errors import InputError
from solitaire_envs.text.saved_games import read_games
from toys import SMALL, Batched, games_of, lines_of, wanderer

pytestmark = pytest.mark.usefixtures("without_charts")
OUT = Path("out")
GAMES = OUT / "games.jsonl"


class Talker:
    """Says what it is told to, and then always the first allowed move."""

    def __init__(self, *script, preamble=""):
        self.script, self.preamble, self.heard = list(script), preamble, []

    def reply(self, messages):
        self.heard.append(messages)
        if self.script:
            return self.script.pop(0)
        return self.preamble + re.search("Allowed moves: ([^,\n]+)", messages[-1]["content"])[1]


def test_it_is_told_the_rules_and_what_the_wrapper_would_say_and_its_replies_are_kept():
    talker = Talker("?", "1>1", "\\boxed{deal}")
    results = evaluate("mount_olympus", [talker, lambda turn: turn.moves[0]], 7, out=OUT)
    game, _ = read_games(OUT)
    assert game.replies == [["?", "1>1", "\\boxed{deal}"], *([move] for move in game.moves[1:])]
    env = TextWrapper(gym.make("MountOlympus-v0"))
    prompt, info = env.reset(options={"deal": 7})
    replies = [reply for turn in game.replies for reply in turn]
    for messages, reply in zip(talker.heard, replies, strict=True):
        assert messages == [
            {"role": "system", "content": MOUNT_OLYMPUS.describe()},
            {"role": "user", "content": prompt},
        ]
        prompt, *_, info = env.step(reply)
    assert info["end"] == game.outcome
    assert "replies" not in lines_of(GAMES)[1]
    assert results["Talker"].profile.trained_with == {"observation": "text"}


def test_a_third_bad_reply_loses_that_game_and_the_evaluation_goes_on():
    evaluate(SMALL, [Talker("a", "b", "9>9")], "1-2", out=OUT)
    compare([OUT], out="copy")
    lost, played = read_games("copy")
    assert (lost.outcome, lost.moves, lost.replies) == ("illegal", [], [["a", "b", "9>9"]])
    assert played.outcome != "illegal"


def test_a_reply_that_is_not_text_and_a_failed_call_each_name_the_agent():
    with pytest.raises(InputError, match="agent chat, on deal 1: a reply must be text, not None"):
        evaluate(SMALL, {"chat": Talker(None)}, 1)
    with pytest.raises(AgentError, match="agent chat failed on deal 1: TypeError"):
        evaluate(SMALL, {"chat": Talker(preamble=None)}, 1)


class BatchTalker:
    """Its first try at each turn is refused if the prompt has an odd length."""

    trained_with = {"model": "toy-7b", "temperature": 0.5}  # noqa: RUF012

    def __init__(self):
        self.sizes = []

    def reply_batch(self, conversations):
        self.sizes.append(len(conversations))
        return [hesitant_reply(messages) for messages in conversations]


def hesitant_reply(messages):
    prompt = messages[-1]["content"]
    return "?" if len(prompt) % 2 and "refused" not in prompt else Talker().reply(messages)


def test_replies_in_batches_play_the_same_games_in_far_fewer_calls():
    single, batched = Talker(), BatchTalker()
    single.reply = hesitant_reply
    evaluate(SMALL, {"single": single, "batched": batched}, "1-20", out=OUT)
    games = {(game.agent, game.deal): (game.moves, game.replies) for game in read_games(OUT)}
    assert all(games["single", deal] == games["batched", deal] for deal in range(1, 21))
    replies = [
        reply for deal in range(1, 21) for turn in games["batched", deal][1] for reply in turn
    ]
    assert len(replies) == sum(batched.sizes) > 3 * len(batched.sizes)


def test_the_tables_show_the_model_its_settings_and_the_share_of_refused_replies():
    results = evaluate(SMALL, [BatchTalker()], "1-5", out=OUT)
    replies = [reply for game in read_games(OUT) for turn in game.replies for reply in turn]
    share = replies.count("?") / len(replies)
    assert 0 < share == pytest.approx(results["BatchTalker"].share_refused)
    for table in (str(results), results.to_markdown(), str(compare([OUT]))):
        assert all(word in table for word in ("toy-7b", "temperature", f"{share:.1%}"))
    assert "toy-7b" in results.to_csv()


@pytest.mark.parametrize("answer", [lambda count: ["deal"] * (count + 1), lambda count: "ab"])
def test_a_batch_of_the_wrong_number_of_replies_is_refused(answer):
    talker = BatchTalker()
    talker.reply_batch = lambda conversations: answer(len(conversations))
    with pytest.raises(InputError, match="reply_batch must return a list of 2 replies"):
        evaluate(SMALL, [talker], "1-2")


def test_an_agent_that_acts_may_have_a_reply_method_of_its_own():
    talker = Talker()
    talker.act = wanderer
    evaluate(SMALL, [talker], 1)
    assert not talker.heard


@pytest.mark.parametrize("damage", [lambda line: line[:-9], lambda line: line[9:]])
def test_a_resume_asks_only_about_the_game_whose_line_was_torn(damage):
    evaluate(SMALL, [Talker(preamble='"]}\r\n')], "1-3", out=OUT)
    games, (first, second, third) = games_of(OUT), GAMES.read_bytes().splitlines()
    GAMES.write_bytes(b"\n".join([first, damage(second), third]))
    evaluate(SMALL, [talker := Talker(preamble='"]}\r\n')], "1-3", out=OUT, resume=True)
    assert games_of(OUT) == games
    assert len(talker.heard) == len(games["Talker", 2][0])


def test_a_worker_that_fails_loses_no_finished_game(monkeypatch):
    def as_on_a_worker(jobs, workers, cluster):
        for work, deals in jobs:
            yield from list(work(deals))

    class Failing(Talker):
        games = 0

        def reset(self):
            self.games += 1
            assert self.games <= 6

    monkeypatch.setattr("solitaire_agents.evaluation.evaluating.run_jobs", as_on_a_worker)
    with pytest.raises(AgentError):
        evaluate(SMALL, [Failing()], "1-20", out=OUT)
    assert len(games_of(OUT)) == 6


def test_long_replies_keep_their_ends_within_the_stated_sizes():
    evaluate(SMALL, [Talker("x" * 50_000 + "end")], 1, out="one")
    [game] = read_games("one")
    assert game.replies[0][0] == "..." + "x" * (own.MAX_REPLY_CHARACTERS - 6) + "end"

    evaluate("mount_olympus", [Talker("short", preamble="🂡" * 10_000 + "\n")], 1, out=OUT)
    [game] = read_games(OUT)
    assert 0.4 < len(json.dumps(game.replies)) / own.MAX_REPLY_BYTES_A_GAME <= 1
    assert game.replies[0][0] == "short"
    assert [turn[-1].split()[-1] for turn in game.replies] == game.moves


def test_replies_that_an_earlier_version_saved_still_open():
    [game] = read_games(Path(__file__).parents[1] / "fixtures" / "game-with-replies-v1.jsonl")
    assert (game.outcome, game.moves, list(map(len, game.replies))) == ("illegal", [], [3])


@pytest.mark.parametrize("replies", ["1>2", ["1>2"], [[1]]])
def test_damaged_replies_are_refused(replies):
    evaluate(SMALL, [wanderer], 1, out=OUT)
    GAMES.write_text(json.dumps(lines_of(GAMES)[0] | {"replies": replies}))
    with pytest.raises(InputError, match="line 1: its replies"):
        list(read_games(OUT))


def test_a_turns_moves_are_those_of_its_mask_whatever_the_agent_does_to_its_game():
    def careful(turn):
        moves = [turn.game.action_to_move(action) for action in turn.mask.nonzero()[0]]
        turn.game.play(moves[0])
        assert turn.moves == moves
        return turn.rng.choice(turn.moves)

    assert evaluate(SMALL, [careful], "1-10")["careful"].ends["illegal"] == 0


def test_results_say_what_an_agent_observes():
    searcher = Batched()
    searcher.trained_with = {"observation": "afterstates"}
    results = evaluate(SMALL, [Batched(), searcher, wanderer], 1)
    facts = [score.profile.trained_with for score in results.values()]
    assert [known.get("observation") for known in facts] == ["cards", "cards", None]
    assert facts[1]["stated_observation"] == "afterstates"
    assert "afterstates" in str(results)


def test_an_assessment_is_checked():
    def assessed(answer):
        agent = Batched()
        agent.assess = lambda observation, mask: answer(mask)
        agent = find_agent(agent, SMALL)
        return agent.assess(initial_states(agent, [Game(SMALL, 1)]))

    chances, value = assessed(lambda mask: (list(mask / mask.sum()), np.float32(0.5)))
    assert (chances.sum(), value) == (pytest.approx(1), 0.5)
    for answer in (lambda mask: mask, lambda mask: (mask[1:], 0), lambda mask: (mask, np.nan)):
        with pytest.raises(InputError, match=f"assess must return {SMALL.actions} probabilities"):
            assessed(answer)
