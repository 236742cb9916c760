"""The routes behind the page. They serve the page alone, and are no public API."""

import io
import itertools
import mimetypes
import threading
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from solitaire_agents.search.solver import Solution, solve
from solitaire_agents.viewer.adviser import Adviser
from solitaire_agents.viewer.guard import guard
from solitaire_agents.viewer.history import read_history
from solitaire_agents.viewer.library import Library
from solitaire_agents.viewer.postmortem import explain, find_turning_point
from solitaire_agents.viewer.replay import ENDINGS
from solitaire_agents.viewer.scene import describe_game, describe_scene
from solitaire_envs import Card, Game
from solitaire_envs.drawing.cards import WIDTH, card_image
from solitaire_envs.errors import InputError, check_whole
from solitaire_envs.rules.cards import ACE, KING, SUITS
from solitaire_envs.rules.games import GAMES

MAX_REQUEST_BYTES = 1_000_000
_MOST_GAMES_LISTED = 200
_CARD_WIDTH = 2 * WIDTH  # Sharp on dense screens.
_CARD_CACHE_SECONDS = 3600
_FACES = [Card(rank, suit) for rank in range(ACE, KING + 1) for suit in range(SUITS)]
_PICTURES = {"back": None} | {str(card): card for card in _FACES}

Json = dict[str, Any]


def make_app(library: Library) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text.
    app = Flask(__name__, static_folder="page")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    guard(app)
    _add_page(app, library)
    _add_saved_games(app, library)
    _add_agents(app, library)
    _add_solver(app, library)

    @app.errorhandler(InputError)
    def bad_input(error: InputError) -> tuple[Json, int]:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> tuple[Json, int]:
        crashed = error.code == 500
        message = "that failed: the terminal shows the traceback" if crashed else error.description
        return {"error": message}, error.code or 500

    return app


def _add_page(app: Flask, library: Library) -> None:
    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/cards/<name>.png")
    def card(name: str) -> Response:
        if name not in _PICTURES:
            abort(404)
        png = io.BytesIO()
        card_image(_PICTURES[name], _CARD_WIDTH).save(png, "PNG")
        response = Response(png.getvalue(), mimetype="image/png")
        response.cache_control.max_age = _CARD_CACHE_SECONDS
        return response

    @app.post("/api/setup")
    def setup() -> Json:
        return {
            "games": [describe_game(rules) for rules in GAMES.values()],
            "agents": list(library.agents),
            "players": sorted({saved.player for saved in library.saved}),
            "opensOnSaved": library.opens_on_saved,
        }

    @app.post("/api/scene")
    def scene() -> Json:
        return describe_scene(read_history(request.json, library))


def _add_saved_games(app: Flask, library: Library) -> None:
    @app.post("/api/saved")
    def search() -> Json:
        match request.json:
            case {"player": str(player), "deal": str(deal), "lostOnly": bool(lost_only)}:
                found = (
                    {"index": index, "deal": str(saved.deal or ""), "end": ENDINGS[saved.outcome]}
                    for index, saved in enumerate(library.saved)
                    if saved.player == player
                    and str(saved.deal or "").startswith(deal.strip())
                    and not (lost_only and saved.outcome == "won")
                )
                return {"games": list(itertools.islice(found, _MOST_GAMES_LISTED))}
        raise InputError("a search gives a player, the start of a deal and whether to skip wins")

    @app.post("/api/saved/<int:index>")
    def moves(index: int) -> Json:
        if index >= len(library.saved):
            abort(404)
        return {"moves": library.saved[index].moves.splitlines()}


def _add_agents(app: Flask, library: Library) -> None:
    advisers = [Adviser(name) for name in library.agents]
    one_at_a_time = threading.Lock()

    @app.post("/api/advice")
    def advice() -> Json:
        history = read_history(request.json, library)
        agent = request.get_json().get("agent")
        check_whole("an agent", agent, 0, len(advisers) - 1)
        with one_at_a_time:
            return advisers[int(agent)].advise(history)


def _add_solver(app: Flask, library: Library) -> None:
    one_at_a_time = threading.Lock()  # Each search may take all the memory that it is allowed.

    def solved(game: Game) -> Solution:
        with one_at_a_time:
            return solve(game, seconds=library.solver_seconds)

    @app.post("/api/verdict")
    def verdict() -> Json:
        solution = solved(read_history(request.json, library).positions()[-1])
        return {
            "verdict": solution.verdict,
            "length": len(solution.moves),
            "move": str(solution.moves[0]) if solution.moves else None,
        }

    @app.post("/api/turning-point")
    def turning_point() -> Json:
        history = read_history(request.json, library)
        point = find_turning_point(history.positions(), lambda game: solved(game).verdict)
        text = explain(point, [str(move) for move in history.moves])
        return {"text": text, "lastWinnable": point.last_winnable}
