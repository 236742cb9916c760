"""The routes behind the page. They serve the page alone, and are no public API."""

import contextlib
import functools
import io
import mimetypes
import threading
from collections.abc import Iterator
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from solitaire_agents.evaluation.comparing import compare
from solitaire_agents.search.solver import Clock, search_for_win, warm_up_solver
from solitaire_agents.search.turning_point import find_turning_point
from solitaire_agents.viewer.frames import ending_of
from solitaire_agents.viewer.guard import guard
from solitaire_agents.viewer.history import read_history, read_known
from solitaire_agents.viewer.jobs import Jobs
from solitaire_agents.viewer.library import Library
from solitaire_agents.viewer.scene import describe_game, describe_scene
from solitaire_envs import Card
from solitaire_envs.drawing.cards import WIDTH, card_image
from solitaire_envs.engine.compiling import COMPILING, is_compiling
from solitaire_envs.errors import InputError
from solitaire_envs.rules.cards import ACE, KING, SUITS

MAX_REQUEST_BYTES = 1_000_000
_MOST_GAMES_LISTED = 200
_FINDER_LIMITS = 2  # The finder has this many times the solver's limit for one position.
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

    @app.before_request
    def refuse_a_stale_page() -> None:
        if request.headers.get("Edition", library.edition) != library.edition:
            raise InputError("play has been started again with other games: reload the page")

    @app.errorhandler(InputError)
    def bad_input(error: InputError) -> Response:
        return _error_response(str(error), 400)

    @app.errorhandler(HTTPException)
    def failed(error: HTTPException) -> Response:
        crashed = error.code == 500
        message = "that failed: the terminal shows the traceback" if crashed else error.description
        return _error_response(str(message), error.code or 500)

    return app


def _error_response(message: str, status: int) -> Response:
    """Plain text, which the page shows, and which a person who has followed a link can read."""
    return Response(message, status, mimetype="text/plain")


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
            "games": [describe_game(rules) for rules in library.games.values()],
            "agents": list(library.agents),
            "players": list(library.saved),
            "hasReport": library.results is not None,
            "opening": library.opening,
            "edition": library.edition,
        }

    @app.post("/api/scene")
    def scene() -> Json:
        history = read_history(request.json, library)
        refusals = {
            name: adviser.refusal(history.start.rules) for name, adviser in library.advisers.items()
        }
        replies = []
        match request.json:
            case {"start": {"player": str(player), "deal": str(deal)}}:
                replies = library.find_saved(player, deal).replies_after(history.moves)
        return describe_scene(history) | {"refusals": refusals, "replies": replies}


def _add_saved_games(app: Flask, library: Library) -> None:
    @app.post("/api/saved-games")
    def search() -> Json:
        match request.json:
            case {"player": str(player), "deal": str(start), "lostOnly": bool(lost_only)}:
                found = [
                    {"deal": deal, "end": ending_of(saved.outcome, saved.replies)}
                    for deal, saved in library.saved.get(player, {}).items()
                    if deal.startswith(start.strip()) and not (lost_only and saved.outcome == "won")
                ]
                return {"games": found[:_MOST_GAMES_LISTED], "count": len(found)}
        raise InputError("a search gives a player, the start of a deal and whether to skip wins")

    @app.post("/api/saved-game")
    def saved_game() -> Json:
        match request.json:
            case {"player": str(player), "deal": str(deal)}:
                saved = library.find_saved(player, deal)
                end = ending_of(saved.outcome, saved.replies)
                return {"moves": saved.moves.splitlines(), "end": end}
        raise InputError("a saved game is named by its player and its deal")

    @app.get("/report")
    @functools.cache
    def report() -> str:
        from solitaire_agents.evaluation.reports.report import as_html  # Matplotlib is slow.

        if library.results is None:
            abort(404)
        return as_html(compare(library.results), is_served=True)


def _add_agents(app: Flask, library: Library) -> None:
    @app.post("/api/advice")
    def advice() -> Json:
        history = read_history(request.json, library)
        if (agent := request.get_json().get("agent")) not in library.agents:
            raise InputError(f"play now offers no agent {agent!r:.100}: reload the page")
        return library.advisers[agent].advise(history.start, history.moves)


def _add_solver(app: Flask, library: Library) -> None:
    jobs = Jobs()
    one_at_a_time = threading.Lock()  # Each search may take all the memory that it is allowed.

    @contextlib.contextmanager
    def solving(seconds: float) -> Iterator[Clock]:
        with jobs.running(request.get_json().get("job")) as job, one_at_a_time:
            warm_up_solver()
            job.clock = Clock(seconds, lambda: job.is_cancelled)
            yield job.clock

    @app.post("/api/verdict")
    def verdict() -> Json:
        game = read_history(request.json, library).positions()[-1]
        with solving(library.solver_seconds) as clock:
            solution = search_for_win(game, clock)
        move = str(solution.moves[0]) if solution.moves else None
        return {"verdict": solution.verdict, "length": len(solution.moves), "move": move}

    @app.post("/api/turning-point")
    def turning_point() -> Json:
        positions = read_history(request.json, library).positions()
        known = read_known(request.json, positions[0], library)
        with solving(_FINDER_LIMITS * library.solver_seconds) as clock:
            point = find_turning_point(positions, clock, known)
        return {
            "lastWinnable": point.last_winnable,
            "firstLost": point.first_lost,
            "budget": point.budget,
            "undecided": point.undecided,
        }

    @app.post("/api/progress/<name>")
    def progress(name: str) -> Json:
        clock = jobs[name].clock
        return {"note": COMPILING if is_compiling() else "", "share": clock and clock.share_used}

    @app.post("/api/cancel/<name>")
    def cancel(name: str) -> Json:
        jobs[name].is_cancelled = True
        return {}
