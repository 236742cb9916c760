"""`solitaire-rl solve`."""

import contextlib
from dataclasses import asdict, dataclass
from pathlib import Path

from solitaire_agents.cli.shared import GameOptions, JobOptions, resumable
from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.reports.verdicts import describe_deals, describe_game
from solitaire_agents.evaluation.solving import solve_deals, solved_line
from solitaire_agents.search.solver import Limits
from solitaire_agents.storage.files import claim
from solitaire_agents.storage.games import journal
from solitaire_agents.workers.dispatch import check_job_options
from solitaire_envs import Game, Rules
from solitaire_envs.errors import InputError
from solitaire_envs.game.game import game_at
from solitaire_envs.rules.games import find_rules
from solitaire_envs.text.deals import list_deals
from solitaire_envs.text.position import read_position
from solitaire_envs.text.saved_games import check_same_rules


@dataclass(frozen=True, kw_only=True)
class Options(JobOptions, GameOptions):
    """Find out which deals can be won. The solver sees the stock, which a fair player cannot."""

    game: str = ""
    """As for `evaluate`. Without it: the position's game, or mount_olympus."""
    deals: str | None = None
    """test, validation, test:1000, 7, 1-500, a comma list, or a file."""
    position: Path | None = None
    """A file that holds one position, to solve in place of --deals."""
    seconds: float = 10.0
    """The time limit for each deal, or inf for none."""
    positions: int | None = None
    """The most positions to search for each deal. Unlike seconds, it repeats exactly."""
    memory_gb: float = 2.0
    """The memory limit for each worker."""
    out: Path | None = None
    """A new .jsonl file for the verdicts and the winning moves."""


def run(options: Options) -> None:
    limits = Limits(options.seconds, options.positions, options.memory_gb)
    check_job_options(options.workers, options.cluster, options.out, options.resume)
    if options.position is not None:
        _solve_position(options.position, options, limits)
    elif options.deals is not None:
        _solve_deals(options.deals, options, limits)
    else:
        raise InputError("give --deals, such as --deals 1-100, or --position FILE")


def _solve_deals(named: str, options: Options, limits: Limits) -> None:
    rules = _rules(options, GameOptions.game)
    deals = list_deals(named, rules)
    if len(deals) == 1 and options.out is None and options.cluster is None:
        print(describe_game(rules, solved_line(Game(rules, deals[0]), limits, {"deal": deals[0]})))
        return
    with resumable(options.out):
        verdicts = solve_deals(
            rules,
            deals,
            **asdict(limits),
            out=options.out,
            resume=options.resume,
            workers=options.workers,
            cluster=options.cluster,
        )
    print(describe_deals(rules, Ceiling(verdicts.values())))
    if options.out is not None:
        print(f"The verdicts and moves are in {options.out}")


def _solve_position(path: Path, options: Options, limits: Limits) -> None:
    if options.deals is not None or options.resume or options.cluster is not None:
        raise InputError("--position solves one game here: drop --deals, --resume and --cluster")
    written = read_position(path)
    game = game_at(written.rules, written.positions, written.deal)
    check_same_rules(path, game.rules, _rules(options, game.rules))
    start = {"deal": None, "position": game.to_text()} | (
        {"caveat": written.caveat} if written.caveat else {}
    )
    with contextlib.nullcontext() if options.out is None else claim(options.out, is_folder=False):
        line = solved_line(game, limits, start)
        with journal(options.out) as keep:
            keep(line)
    print(describe_game(game.rules, line))
    if written.caveat:
        print(f"Note that {written.caveat}.")


def _rules(options: Options, default: str | Rules) -> Rules:
    """The rules that the flags ask for, with `default` standing in for those left out."""
    default = find_rules(default)
    game = default if options.game in ("", default.name) else options.game
    return find_rules(game, open_spaces=options.open_spaces, split_runs=options.split_runs)
