"""Play in the browser."""

import math
import threading
import warnings
import webbrowser
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.evaluation.groups import with_seed_groups
from solitaire_agents.evaluation.reports.words import without_folders
from solitaire_agents.players.lookup import BUILT_IN, game_of, runs_of_group
from solitaire_agents.search.solver import Limits
from solitaire_agents.storage.summary import SUMMARY_FILE, Summary, read_summary
from solitaire_agents.viewer.frames import SEES_THE_STOCK, locate_games, player_of_seed
from solitaire_agents.viewer.history import deal_address
from solitaire_agents.viewer.library import Library, Shelf, edition_of, shelve
from solitaire_agents.viewer.serving import address_of, open_server
from solitaire_envs import Game, Rules
from solitaire_envs.errors import InputError
from solitaire_envs.game.game import game_at
from solitaire_envs.rules.deals import as_deal
from solitaire_envs.rules.games import GAMES, MOUNT_OLYMPUS, find_rules
from solitaire_envs.text.position import read_position

_BEST_FIRST = ("pretrained", "heuristic")  # The page opens on the first that can play its game.


@dataclass(frozen=True, kw_only=True)
class Options:
    """Open a page on which to play, ask agents and the solver, and step through saved games."""

    game: str | None = None
    """The game to open on, as for `evaluate`: that of --saved or of a run, or mount_olympus."""
    open_spaces: bool | None = None
    """Mount Olympus: let any card or run go to an empty pile. Off unless given."""
    split_runs: bool | None = None
    """Mount Olympus: let any top part of a run move. On unless turned off."""
    deal: int | None = None
    """The deal to open on: 1, or the first saved game, unless given."""
    position: Path | None = None
    """A file with a position to open on, instead of a deal."""
    agents: tuple[str, ...] = ()
    """Agents to offer besides the built-in ones: runs, sweeps, SB3 .zip files or module:name."""
    saved: Path | None = None
    """A run, a report, or what `evaluate`, `compare` or `solve` wrote to --out, for its games."""
    player: str | None = None
    """Whose saved game to open on. Of a group, that of a seed that won."""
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
    folder = None if options.saved is None else locate_games(options.saved)
    saved = {} if folder is None else shelve(folder)
    has_summary = folder is not None and (folder / SUMMARY_FILE).exists()
    summary = read_summary(folder) if folder and has_summary else None
    position = None if options.position is None else _read_position(options.position, options)
    agents = _each_run(options.agents)
    own_rules = [game.rules for games in saved.values() for game in games.values()]
    own_rules += _trained_games(agents)
    rules = position[0].rules if position else _rules(options, next(iter(own_rules), MOUNT_OLYMPUS))
    games = {it.name: it for it in (*own_rules, rules)}
    games |= {name: it for name, it in GAMES.items() if name not in games}
    library = Library(
        opening={"position": "file"} if position else _opening(options, rules, saved, summary),
        games=games,
        position=position,
        agents=list(dict.fromkeys([*agents, *_BEST_FIRST, *BUILT_IN])),
        saved=saved,
        results=folder if summary else None,
        solved=summary.solved if summary else {},
        solver_seconds=seconds,
        edition=edition_of(games.values(), [options.position, folder]),
    )
    for adviser in (library.advisers[name] for name in agents):
        if all(adviser.refusal(it) for it in (rules, *games.values())):
            raise InputError(adviser.refusal(rules))
    return library


def _each_run(agents: tuple[str, ...]) -> list[str]:
    """The agents, with each sweep replaced by its runs."""
    runs = (run for agent in agents for run in runs_of_group(agent).values() or [agent])
    return list(dict.fromkeys(runs))


def _trained_games(agents: list[str]) -> list[Rules]:
    """The game of each agent that is a run."""
    return [rules for rules in map(game_of, agents) if rules is not None]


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


def _players_meant(options: Options, saved: Shelf, summary: Summary | None) -> list[str]:
    """Those that --player names: by their name or their group's, whole or as a report cuts it."""
    wanted = options.player or (player_of_seed(options.saved) if options.saved else None)
    if wanted is None:
        return list(saved)
    named = {player.removesuffix(SEES_THE_STOCK): [player] for player in saved}
    named |= with_seed_groups(summary.groups, summary.profiles) if summary else {}
    short = {without_folders(name, named): players for name, players in named.items()}
    return (short | named).get(wanted.removesuffix(SEES_THE_STOCK), [])


def _opening(
    options: Options, rules: Rules, saved: Shelf, summary: Summary | None
) -> dict[str, str]:
    """The first saved game that fits the flags or, failing that, a fresh deal."""
    deal, fitting = None if options.deal is None else as_deal(options.deal), []
    for player in filter(saved.__contains__, _players_meant(options, saved, summary)):
        name = next(iter(saved[player])) if deal is None else str(deal)
        if (game := saved[player].get(name)) and game.rules == rules:
            fitting.append((game.outcome, {"player": player, "deal": name}))
    wins = [address for outcome, address in fitting if outcome == "won" and options.player]
    if fitting:
        return wins[0] if wins else fitting[0][1]
    if options.player is not None:
        on_deal = "" if deal is None else f" on deal {deal}"
        raise InputError(
            f"{options.saved} has no game by {options.player!r}{on_deal}: "
            f"its players are {', '.join(saved)}"
        )
    if saved:
        warnings.warn(f"{options.saved} has no such game, so this is a fresh deal", stacklevel=1)
    return deal_address(rules, deal or 1)
