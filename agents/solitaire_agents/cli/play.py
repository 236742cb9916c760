"""Play in the browser."""

import math
import threading
import warnings
import webbrowser
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.players.lookup import BUILT_IN
from solitaire_agents.search.solver import Limits
from solitaire_agents.storage.results import SUMMARY_FILE
from solitaire_agents.storage.runs import has_pretrained
from solitaire_agents.tasks.folders import results_folder
from solitaire_agents.viewer.history import deal_address
from solitaire_agents.viewer.library import Library, Shelf, check_agent, shelve
from solitaire_agents.viewer.replay import SEES_THE_STOCK
from solitaire_agents.viewer.serving import address_of, open_server
from solitaire_envs import Game, Rules
from solitaire_envs.errors import InputError
from solitaire_envs.game.game import game_at
from solitaire_envs.rules.deals import as_deal
from solitaire_envs.rules.games import GAMES, MOUNT_OLYMPUS, find_rules
from solitaire_envs.text.position import read_position


@dataclass(frozen=True, kw_only=True)
class Options:
    """Open a page on which to play, ask agents and the solver, and step through saved games."""

    game: str | None = None
    """The game to open on, as for `evaluate`: mount_olympus, or that of --saved, unless given."""
    open_spaces: bool | None = None
    """Mount Olympus: let any card or run go to an empty pile. Off unless given."""
    split_runs: bool | None = None
    """Mount Olympus: let any top part of a run move. On unless turned off."""
    deal: int | None = None
    """The deal to open on: 1, or the first saved game, unless given."""
    position: Path | None = None
    """A file with a position to open on, instead of a deal."""
    agents: tuple[str, ...] = ()
    """Agents to offer besides the built-in ones: run folders, SB3 .zip files or module:name."""
    saved: Path | None = None
    """What `evaluate`, `compare` or `solve` wrote to --out, to see its report and its games."""
    player: str | None = None
    """Whose saved game to open on."""
    seconds: float = 5.0
    """The solver's time limit for one position."""
    port: int = 0
    """The port on 127.0.0.1. With 0, any that is free."""
    browser: bool = True
    """Whether to open the page. Its address is printed in any case."""


def run(options: Options) -> None:
    library = gather(options)
    server = open_server(library, options.port)
    address = address_of(server)
    print(f"The table is at {address} (Ctrl-C stops it).", flush=True)
    if library.results is not None:
        print(f"The report is at {address}report", flush=True)
    if options.browser:
        # Opening waits for as long as a text browser runs, and that needs the server.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.serve_forever()


def gather(options: Options) -> Library:
    """Read and check all that the page may use."""
    seconds = Limits(options.seconds, None).seconds or math.inf
    if options.position is not None and (options.deal, options.player) != (None, None):
        raise InputError("give --position, or --deal and --player, not both")
    if options.player is not None and options.saved is None:
        raise InputError("--player picks among saved games: give --saved")
    folder = None if options.saved is None else results_folder(options.saved)
    saved = {} if folder is None else shelve(folder)
    position = None if options.position is None else _read_position(options.position, options)
    saved_rules = [game.rules for games in saved.values() for game in games.values()]
    rules = (
        position[0].rules if position else _rules(options, next(iter(saved_rules), MOUNT_OLYMPUS))
    )
    games = {it.name: it for it in (*saved_rules, rules)}
    games |= {name: it for name, it in GAMES.items() if name not in games}
    for agent in options.agents:
        check_agent(agent, [rules, *games.values()])
    preset = "pretrained" if has_pretrained(rules) else "heuristic"
    return Library(
        opening={"position": "file"} if position else _opening(options, rules, saved),
        games=games,
        position=position,
        agents=list(dict.fromkeys([*options.agents, preset, *BUILT_IN])),
        saved=saved,
        results=folder if folder is not None and (folder / SUMMARY_FILE).exists() else None,
        solver_seconds=seconds,
    )


def _rules(options: Options, default: Rules) -> Rules:
    game = default if options.game in (None, default.name) else options.game
    return find_rules(
        game or default, open_spaces=options.open_spaces, split_runs=options.split_runs
    )


def _read_position(path: Path, options: Options) -> tuple[Game, str]:
    written = read_position(path)
    if _rules(options, written.rules) != written.rules:
        raise InputError(f"{path} states another game or other options than the flags")
    return game_at(written.rules, written.positions, written.deal), written.caveat


def _opening(options: Options, rules: Rules, saved: Shelf) -> dict[str, str]:
    """The first saved game that fits the flags or, failing that, a fresh deal."""
    deal = None if options.deal is None else as_deal(options.deal)
    for player, games in saved.items():
        name = next(iter(games)) if deal is None else str(deal)
        is_wanted = options.player in (None, player, player.removesuffix(SEES_THE_STOCK))
        if is_wanted and name in games and games[name].rules == rules:
            return {"player": player, "deal": name}
    if options.player is not None:
        on_deal = "" if deal is None else f" on deal {deal}"
        raise InputError(
            f"{options.saved} has no game by {options.player!r}{on_deal}: "
            f"its players are {', '.join(saved)}"
        )
    if saved:
        warnings.warn(f"{options.saved} has no such game, so this is a fresh deal", stacklevel=1)
    return deal_address(rules, deal or 1)
