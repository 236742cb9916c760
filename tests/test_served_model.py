"""examples/language_model.py, against a mock server that misbehaves as real ones do."""

import json
import re
import runpy
import sys
import threading
import time
from pathlib import Path

import pytest
from werkzeug import Request, Response
from werkzeug.serving import make_server

from solitaire_agents.players.own import AgentError
from solitaire_envs.errors import InputError
from solitaire_envs.text.saved_games import read_games

pytest.importorskip("openai")
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_charts")]
SCRIPT = Path(__file__).parents[1] / "examples" / "language_model.py"


class Model:
    """It plays the first allowed move. `trouble` may give another response for a request."""

    def __init__(self):
        self.requests, self.finish_reason = [], "stop"
        self.trouble = lambda count: None

    def respond(self, request):
        self.requests.append(request.json)
        if response := self.trouble(len(self.requests)):
            return response
        move = re.search("Allowed moves: ([^,\n]+)", request.json["messages"][-1]["content"])[1]
        message = {"role": "assistant", "content": f"\\boxed{{{move}}}"}
        choice = {"message": message, "finish_reason": self.finish_reason}
        return Response(json.dumps({"choices": [choice]}), mimetype="text/json")


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def score(model, monkeypatch, capsys):
    """Run the example with these flags. Give what it printed, and the model's games."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = make_server("127.0.0.1", 0, Request.application(model.respond), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def run(flags=""):
        where = f"--base-url http://127.0.0.1:{server.port}/v1 --model toy --deals 1-3 --out out"
        monkeypatch.setattr(sys, "argv", [str(SCRIPT), *where.split(), *flags.split()])
        runpy.run_path(str(SCRIPT), run_name="__main__")
        return capsys.readouterr().out, [it for it in read_games("out") if it.agent == "toy"]

    yield run
    server.shutdown()


def test_a_slow_server_gets_a_batch_at_once_and_is_never_asked_twice(model, score):
    all_three = threading.Barrier(3, timeout=5)
    model.trouble = lambda count: count <= 3 and all_three.wait() and None
    for flags in ("", "--timeout 30 --workers 4"):
        _, games = score(flags)
        assert len(model.requests) == sum(len(game.moves) for game in games) > 0
    assert not all_three.broken


def test_only_the_given_settings_are_sent_and_the_table_shows_them(model, score):
    printed, _ = score("--reasoning-effort minimal")
    assert {tuple(sorted(it)) for it in model.requests} == {
        ("messages", "model", "reasoning_effort")
    }
    assert "minimal" in printed
    with pytest.raises(InputError, match="toy"):
        score("--reasoning-effort high")


def test_a_reply_that_was_cut_off_is_not_played_and_says_why(model, score):
    model.finish_reason = "length"
    with pytest.warns(UserWarning, match="run out of tokens"):
        printed, games = score("--max-tokens 5")
    assert {(game.outcome, len(game.moves)) for game in games} == {("illegal", 0)}
    assert games[0].replies[0][0].endswith("ran out of tokens.")
    assert re.search(r"toy .* 100\.0%", printed)


def test_a_rate_limit_costs_no_try(model, score):
    limited = Response("{}", 429, {"retry-after-ms": "5"}, mimetype="text/json")
    model.trouble = lambda count: count % 7 == 0 and limited
    _, games = score()
    assert len(model.requests) > sum(len(game.moves) for game in games)
    assert {len(turn) for game in games for turn in game.replies} == {1}


def test_a_server_that_hangs_stops_the_evaluation_and_a_second_run_goes_on(model, score):
    model.trouble = lambda count: time.sleep(1)
    with pytest.raises(AgentError, match="Timeout"):
        score("--timeout 0.1")
    model.trouble = lambda count: None
    _, games = score()
    assert len(games) == 3
    assert "illegal" not in {game.outcome for game in games}
