"""Play in the browser."""

import threading
import webbrowser
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.players.lookup import BUILT_IN
from solitaire_agents.search.solver import check_limits
from solitaire_agents.viewer.library import Library, check_agent, shelve
from solitaire_agents.viewer.serving import address_of, open_server
from solitaire_envs import Game
from solitaire_envs.errors import InputError
from solitaire_envs.game.position_file import read_position
from solitaire_envs.rules.games import MOUNT_OLYMPUS, find_rules


@dataclass(frozen=True, kw_only=True)
class Options:
    """Open a page on which to play, ask agents and the solver, and step through saved games."""

    game: str | None = None
    """The game to open on: mount_olympus, unless castle_mount is given."""
    open_spaces: bool | None = None
    """Mount Olympus: let any card or run go to an empty pile. Off unless given."""
    split_runs: bool | None = None
    """Mount Olympus: let any top part of a run move. On unless turned off."""
    deal: int | None = None
    """The deal to open on: 1 unless given."""
    position: Path | None = None
    """A file with a position to open on, instead of a deal."""
    agents: tuple[str, ...] = ()
    """Agents to offer besides the built-in ones: run folders, SB3 .zip files or module:name."""
    saved: Path | None = None
    """What `evaluate --out` or `solve --out` wrote, to step through its games."""
    seconds: float = 5.0
    """The solver's time limit for one position."""
    port: int = 0
    """The port on 127.0.0.1. With 0, any that is free."""
    browser: bool = True
    """Whether to open the page. Its address is printed in any case."""


def run(options: Options) -> None:
    server = open_server(gather(options), options.port)
    address = address_of(server)
    print(f"The table is at {address} (Ctrl-C stops it).", flush=True)
    if options.browser:
        # Opening waits for as long as a text browser runs, and that needs the server.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.serve_forever()


def gather(options: Options) -> Library:
    """Read and check all that the page may use."""
    check_limits(options.seconds, None, memory_gb=2.0)
    game, caveat = _opening(options)
    for agent in options.agents:
        check_agent(agent, game.rules)
    agents = list(dict.fromkeys([*options.agents, "pretrained", *BUILT_IN]))  # The first is preset.
    saved = [] if options.saved is None else shelve(options.saved)
    opens_on_saved = bool(saved) and options.deal is None and options.position is None
    return Library(game, caveat, agents, saved, opens_on_saved, options.seconds)


def _opening(options: Options) -> tuple[Game, str]:
    chosen = {"open_spaces": options.open_spaces, "split_runs": options.split_runs}
    if options.position is None:
        rules = find_rules(options.game or MOUNT_OLYMPUS, **chosen)
        return Game(rules, 1 if options.deal is None else options.deal), ""
    if options.deal is not None:
        raise InputError("give --deal or --position, not both")
    game, caveat = read_position(options.position)
    if (
        options.game not in (None, game.rules.name)
        or game.rules.with_options(**chosen) != game.rules
    ):
        raise InputError(f"{options.position} states another game or other options than the flags")
    return game, caveat
