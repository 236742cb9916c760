import contextlib
import json
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from solitaire_agents import evaluate
from solitaire_agents.cli import main, parse
from solitaire_agents.cli.play import gather
from solitaire_agents.evaluation.reports.words import without_folders
from solitaire_agents.viewer.app import make_app
from solitaire_agents.viewer.library import Library
from solitaire_agents.viewer.serving import open_server
from solitaire_envs import Game
from solitaire_envs.text.saved_games import read_games

OPENING = {"start": {"position": "file"}, "moves": []}
FIRST_DEAL = {"start": {"game": "mount_olympus", "deal": "1"}, "moves": []}


def client_at(game, agent):
    return make_app(Library(OPENING["start"], position=(game, ""), agents=[agent])).test_client()


def client_of(*flags):
    return make_app(gather(parse(["play", *map(str, flags)]))).test_client()


def test_a_scene_has_the_engines_moves_and_says_where_each_lands(endgame_file):
    client = client_of("--position", endgame_file)
    scene = client.post("/api/scene", json=OPENING | {"moves": ["9>f"]}).json
    assert (scene["tableau"][8], scene["stock"]) == (["QS"], 1)
    moves = {move["text"]: move for move in scene["legal"]}
    assert set(moves) == {"deal", "1>2", "1>f", *(f"{pile}>f" for pile in range(3, 10))}
    assert moves["1>2"]["pile"] == 1
    assert scene["foundations"][moves["9>f"]["foundation"]] == "TS"


@pytest.mark.parametrize("agent", ["random", "heuristic", "search"])
def test_no_answer_but_the_solvers_depends_on_the_order_of_the_stock(agent):
    answers = []
    for seed in (1, 2):
        game = Game("mount_olympus", 4).determinize(np.random.default_rng(seed))
        client = client_at(game, agent)
        routes = ("setup", "scene", "advice")
        answers.append(
            [client.post(f"/api/{r}", json=OPENING | {"agent": agent}).json for r in routes]
        )
    assert answers[0] == answers[1]
    assert answers[0][-1]["move"]


@pytest.fixture
def spy(monkeypatch):
    class Spy:
        resets = 0

        def reset(self):
            self.resets += 1

        def act(self, turn):
            self.turn = turn
            return turn.mask.argmax()

    agent = Spy()
    monkeypatch.setitem(sys.modules, "spies", types.SimpleNamespace(spy=agent))
    return agent


def test_an_agent_is_reset_only_when_its_advice_is_not_followed(spy):
    client = client_at(Game("mount_olympus", 4), "spies:spy")

    def advice(*moves):
        return client.post(
            "/api/advice", json=OPENING | {"moves": moves, "agent": "spies:spy"}
        ).json["move"]

    first = advice()
    assert spy.turn.game.deal is None
    assert spy.turn.game.stock != Game("mount_olympus", 4).stock
    assert advice() == first
    advice(first)
    assert spy.resets == 1
    assert advice() == first
    assert spy.resets == 2


def test_an_agent_follows_a_person_to_an_empty_pile_that_is_not_the_leftmost(spy):
    game = Game.from_text("game: castle_mount\nQS KH\nKS\n" + "-\n" * 10)
    client = client_at(game, "spies:spy")
    client.post("/api/advice", json=OPENING | {"moves": ["1>9"], "agent": "spies:spy"})
    assert str(spy.turn.game.tableau[8]) == "[KH]"


def test_a_network_shows_its_probabilities_and_value():
    advice = client_of().post("/api/advice", json=FIRST_DEAL | {"agent": "pretrained"}).json
    moves, chances = zip(*advice["chances"], strict=True)
    assert set(moves) == set(map(str, Game("mount_olympus", 1).legal_moves()))
    assert moves[0] == advice["move"]
    assert sum(chances) == pytest.approx(1, abs=1e-4)
    assert np.isfinite(advice["value"])


def test_the_solver_says_whether_a_position_can_be_won(endgame_file):
    client = client_of("--position", endgame_file)
    assert client.post("/api/verdict", json=OPENING).json["verdict"] == "won"
    after_deal = OPENING | {"moves": ["deal"]}
    assert client.post("/api/verdict", json=after_deal).json["verdict"] == "lost"


NOTHING_KNOWN = {"lastWinnable": None, "firstLost": None, "undecided": []}


def test_with_no_time_the_finder_gives_back_what_was_known(thrown_game_file):
    client = client_of("--saved", thrown_game_file, "--seconds", 1e-9)
    body = {"start": {"player": "<b>rash</b>", "deal": "position"}, "moves": ["9>f", "deal", "3>f"]}
    known = {"lastWinnable": 0, "firstLost": 3, "budget": 400_000, "undecided": [1]}
    assert client.post("/api/turning-point", json=body | {"known": known}).json == known
    for bad in (None, known | {"firstLost": 4}, known | {"budget": 0}):
        assert client.post("/api/turning-point", json=body | {"known": bad}).status_code == 400


@pytest.mark.usefixtures("without_charts")
def test_the_finder_knows_that_a_deal_which_any_player_won_is_winnable(command):
    command("evaluate --agents random heuristic --deals 1-6 --out out")
    client = client_of("--saved", "out", "--seconds", 1e-9)
    won = {game.deal for game in read_games("out") if game.won}
    assert 0 < len(won) < 6
    for deal in range(1, 7):
        known = 0 if deal in won else None
        for start, expected in [
            ({"player": "random"}, known),
            ({"game": "mount_olympus"}, known),
            ({"game": "castle_mount_tiny"}, None),
        ]:
            body = {"start": start | {"deal": str(deal)}, "moves": [], "known": NOTHING_KNOWN}
            assert client.post("/api/turning-point", json=body).json["lastWinnable"] == expected


def test_a_made_up_stock_is_owned_up_to(tmp_path):
    text = Game("mount_olympus", 1).to_text().partition("stock")[0] + "stock: unknown"
    (tmp_path / "table.txt").write_text(text)
    scene = client_of("--position", tmp_path / "table.txt").post("/api/scene", json=OPENING).json
    assert "made up" in scene["caveat"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000"}, 200),
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "foreign.example:8000"}, 403),
        ({"Host": "localhost.foreign.example"}, 403),
        ({"Host": "127.0.0.1:8000", "Origin": "http://foreign.example"}, 403),
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:9000"}, 403),
        ({"Host": "127.0.0.1:8000", "Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(headers, status):
    client = client_of()  # It calls the app directly, and opens no connection.
    assert client.post("/api/scene", json=FIRST_DEAL, headers=headers).status_code == status
    with client.get("/", headers=headers) as page:
        assert page.status_code == status


@pytest.mark.parametrize(
    "body",
    [
        [],
        FIRST_DEAL | {"agent": "spies:spy"},
        FIRST_DEAL | {"agent": 0},
        FIRST_DEAL | {"agent": "pretrained", "moves": ["1>1"]},
        FIRST_DEAL | {"agent": "pretrained", "moves": [7]},
        FIRST_DEAL | {"agent": "pretrained", "start": {"player": "nobody", "deal": "1"}},
        FIRST_DEAL | {"agent": "pretrained", "start": {"position": "table.txt"}},
        FIRST_DEAL | {"agent": "pretrained", "start": {"game": "castle_mount", "deal": "0"}},
        FIRST_DEAL | {"agent": "pretrained", "start": {"game": "castle_mount", "deal": "1e3"}},
        FIRST_DEAL | {"agent": "pretrained", "start": {"game": "x", "deal": "1"}},
        FIRST_DEAL | {"start": {"game": "castle_mount", "self": "true", "deal": "1"}},
    ],
    ids=json.dumps,
)
def test_a_bad_request_gets_a_message(body):
    answer = client_of().post("/api/advice", json=body)
    assert answer.status_code == 400
    assert answer.mimetype == "text/plain"
    assert answer.text


def test_only_the_pages_own_files_are_served():
    client = client_of()
    for path in ("/page/../app.py", "/page/..%2fapp.py", "/cards/app.png"):
        assert client.get(path).status_code == 404


def test_the_server_is_local_and_a_port_in_use_gets_one_line(capsys):
    with open_server(Library({})) as server:
        host, port = server.socket.getsockname()
        assert host == "127.0.0.1"
        assert main(["play", "--no-browser", "--port", str(port)]) == 2
    assert f"cannot use port {port}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--agents", "nobody"], "unknown agent 'nobody'"),
        (["--deal", "0"], "a deal must be"),
        (["--seconds", "-1"], "seconds must be above 0"),
        (["--position", "FILE", "--deal", "3"], "not both"),
        (["--position", "FILE", "--game", "castle_mount"], "another game"),
        (["--position", "FILE", "--open-spaces"], "other options"),
    ],
)
def test_bad_flags_get_one_line(endgame_file, capsys, flags, message):
    flags = [str(endgame_file) if flag == "FILE" else flag for flag in flags]
    assert main(["play", "--no-browser", *flags]) == 2
    assert message in capsys.readouterr().err


def test_a_sweep_gives_its_runs_and_they_open_their_own_game(tiny_run):
    for seed in ("seed-0", "seed-1"):
        config = Path(shutil.copytree(tiny_run, Path("sweep", seed)), "config.json")
        stored = json.loads(config.read_text())
        stored["rules"]["open_spaces"] = True
        config.write_text(json.dumps(stored))
    setup = client_of("--agents", "sweep+sample").post("/api/setup").json
    assert setup["agents"][:2] == [f"{Path('sweep', f'seed-{seed}')}+sample" for seed in (0, 1)]
    assert setup["opening"]["open_spaces"] == "true"


@pytest.mark.usefixtures("without_charts")
def test_saved_games_are_found_from_their_run_or_their_report(command):
    command("evaluate --agents random --deals 1 --out run/evaluation")
    for path in ("run", "run/evaluation/report.html"):
        setup = client_of("--saved", path).post("/api/setup").json
        assert (setup["players"], setup["hasReport"]) == (["random"], True)
        assert "random, deal 1" in command(f"replay {path}")


def test_a_hint_is_still_given_after_ones_own_move_at_the_end_of_an_idle_game(command):
    command("evaluate --game castle_mount --agents random --deals 1-9 --out out")
    saved = next(game for game in read_games("out") if game.outcome == "idle")
    game = Game("castle_mount", saved.deal)
    for move in saved.moves:
        game.play(move)
    moves = [*saved.moves, str(game.legal_moves()[0])]
    start = {"player": "random", "deal": str(saved.deal)}
    body = {"start": start, "moves": moves, "agent": "pretrained"}
    assert client_of("--saved", "out").post("/api/advice", json=body).json["move"]


@pytest.mark.usefixtures("without_charts")
def test_the_finder_knows_the_solvers_verdicts_too(command):
    command("evaluate --agents random --deals test:1 --out out")
    [game] = read_games("out")
    body = {"start": {"player": "random", "deal": str(game.deal)}, "moves": []}
    client = client_of("--saved", "out", "--seconds", 1e-9)
    point = client.post("/api/turning-point", json=body | {"known": NOTHING_KNOWN}).json
    assert (game.won, point["lastWinnable"]) == (False, 0)


@pytest.mark.usefixtures("without_charts")
def test_a_group_opens_on_a_seed_that_won_and_one_seed_opens_on_its_own_games(tiny_run, command):
    for seed in (0, 1):
        shutil.copytree(tiny_run, f"group/seed-{seed}")
    agents = {"ppo/seed-0": "random", "ppo/seed-1": "heuristic"}
    results = evaluate(
        "mount_olympus", agents, "1-6", groups={"ppo": list(agents)}, out="group/evaluation"
    )
    deal = results.difference("ppo/seed-1", "ppo/seed-0").only_first[0]
    for flags in (["group", "--player", "ppo", "--deal", deal], ["group/seed-1"]):
        assert (
            client_of("--saved", *flags).post("/api/setup").json["opening"]["player"]
            == "ppo/seed-1"
        )
    assert "ppo/seed-1, deal 1" in command("replay group/seed-1")
    with contextlib.chdir("group/seed-1"):
        assert "ppo/seed-1, deal 1" in command("replay .")


def test_a_report_names_an_agent_by_the_end_of_its_path_and_its_commands_work(tiny_run, tmp_path):
    runs = [shutil.copytree(tiny_run, tmp_path / "private" / it) for it in ("a/run", "b/run", "c")]
    evaluate("mount_olympus", [*runs, "random"], "1-3", out="out")
    page = Path("out/report.html").read_text()
    assert "private" not in page
    assert all(f"<td>{name}</td>" in page for name in ("a/run", "b/run", "c"))
    opening = client_of("--saved", "out", "--player", "b/run").post("/api/setup").json["opening"]
    assert opening["player"] == str(runs[1])


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("/home/ann/run/", "run/"),
        ("/home/ann/run/@last", "run/@last"),
        ("/home/ann/run/+sample", "run/+sample"),
        ("/home/ann/run/ (results)", "run/ (results)"),
        ("/home/ann//run", "run"),
        ("C:\\ann\\run\\", "run\\"),
        ("/home/ann/twin", "ann/twin"),
    ],
)
def test_a_path_that_the_shell_completed_keeps_its_folders_name(name, shown):
    assert without_folders(name, [name, "/home/bo/twin"]) == shown


def test_a_run_that_was_never_evaluated_says_so(tiny_run, refusal):
    shutil.copytree(tiny_run, "run", ignore=shutil.ignore_patterns("evaluation"))
    assert "run has no saved games: evaluate it" in refusal("play --saved run")


@pytest.mark.usefixtures("without_charts")
def test_the_report_of_a_folder_that_has_moved_is_a_plain_message(command):
    command("evaluate --agents random --deals 1 --out out")
    client = client_of("--saved", "out")
    Path("out").rename("elsewhere")
    assert client.get("/report").text.startswith("out holds no results")


def test_a_benchmark_says_which_folder_has_its_games(refusal):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/benchmark-v1.zip", "bench")
    games = Path("bench/mine/castle_mount_tiny/seed-0/test")
    for folder in ("bench", "bench/mine", games.parent):
        assert refusal(f"play --saved {folder}").endswith(f"such as {games}")
    with contextlib.chdir(games.parents[1]):
        assert refusal("play --saved seed-0").endswith(f"such as {Path('seed-0/test')}")
    Path("bench/mine/method.json").unlink()
    assert "benchmark" not in refusal("play --saved bench")
