"""A results folder: claiming it, reading its games back, and writing its reports."""

import dataclasses
from pathlib import Path

from solitaire_agents.evaluation.results import Results
from solitaire_agents.evaluation.scores import Tally
from solitaire_agents.evaluation.summary import SUMMARY_FILE, Setup, read_setup
from solitaire_agents.files import write_atomically
from solitaire_agents.jobs.saved import GAMES_FILE, check_same_rules, read_games, reading
from solitaire_envs.errors import InputError

REPORT_FILE = "report.html"


def holds_work(folder: Path) -> bool:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and results need a folder")
    # Hidden files, such as .gitkeep or the draft of a file that a kill cut short, are not work.
    return folder.exists() and any(not file.name.startswith(".") for file in folder.iterdir())


def earlier_work(folder: Path, setup: Setup, resume: bool) -> tuple[Setup, Tally]:
    """The games that `folder` already holds of this evaluation, which may add agents to them."""
    if not holds_work(folder):
        return setup, Tally(setup.names, setup.deals)
    if not resume:
        hint = ", or add --resume to go on with it" if (folder / SUMMARY_FILE).exists() else ""
        raise InputError(f"{folder} already holds work: choose another --out{hint}")
    earlier = read_setup(folder)
    check_comparable(folder, earlier, setup)
    if earlier.deals != setup.deals:
        raise InputError(f"{folder} was begun on other deals, or on these in another order")
    if earlier.seed != setup.seed:
        raise InputError(f"{folder} was begun with seed {earlier.seed}, not {setup.seed}")
    now = {profile.name: profile for profile in setup.profiles}
    for before in earlier.profiles:
        if before.name not in now:
            raise InputError(f"{folder} was begun with the agent {before.name}: name it again")
        if (before.identity, before.budget) != (now[before.name].identity, now[before.name].budget):
            raise InputError(f"the agent {before.name} has changed since {folder} was begun")
    setup = dataclasses.replace(setup, groups=setup.groups or earlier.groups)
    return setup, read_tally(folder, setup, skip_cut_off=True)


def check_comparable(folder: Path, setup: Setup, other: Setup) -> None:
    check_same_rules(folder, setup.rules, other.rules)
    if setup.protocol_version != other.protocol_version:
        raise InputError(
            f"{folder} was made under protocol version {setup.protocol_version}, "
            f"not {other.protocol_version}"
        )


def read_tally(folder: Path, setup: Setup, *, skip_cut_off: bool = False) -> Tally:
    tally = Tally(setup.names, setup.deals)
    if not (folder / GAMES_FILE).exists():
        return tally
    for game in read_games(folder, skip_cut_off=skip_cut_off):
        check_same_rules(game.where, game.rules, setup.rules)
        if game.agent not in tally.outcomes or game.deal not in tally.places:
            raise InputError(f"{game.where} is no game of the evaluation in {SUMMARY_FILE}")
        if tally.has(game.agent, game.deal):
            raise InputError(f"{game.where} repeats the game of {game.agent} on deal {game.deal}")
        with reading(game.where):
            tally.add(game.line)
    return tally


def write_reports(folder: Path, results: Results) -> None:
    from solitaire_agents.evaluation.report import as_html  # Matplotlib is slow to import.

    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / "table.md", results.to_markdown())
    write_atomically(folder / "table.csv", results.to_csv())
    write_atomically(folder / REPORT_FILE, as_html(results))
