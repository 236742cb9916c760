"""Reading the games of a results folder back."""

from pathlib import Path

from solitaire_agents.evaluation.scores import Tally
from solitaire_agents.storage.results import SUMMARY_FILE, Summary
from solitaire_envs.errors import InputError
from solitaire_envs.text.saved_games import GAMES_FILE, check_same_rules, read_games, reading


def results_folder(path: Path) -> Path:
    return path.parent if path.name in (SUMMARY_FILE, GAMES_FILE) else path


def check_comparable(folder: Path, summary: Summary, other: Summary) -> None:
    check_same_rules(folder, summary.rules, other.rules)
    if summary.protocol_version != other.protocol_version:
        raise InputError(
            f"{folder} was made under protocol version {summary.protocol_version}, "
            f"not {other.protocol_version}"
        )


def read_tally(folder: Path, summary: Summary) -> Tally:
    """A game whose line a crash has torn counts as not yet played."""
    tally = Tally(summary.names, summary.deals)
    for game in read_games(folder, skip_torn=True) if (folder / GAMES_FILE).exists() else ():
        check_same_rules(game.where, game.rules, summary.rules)
        if game.agent not in tally.outcomes or game.deal not in tally.places:
            raise InputError(f"{game.where} is no game of the evaluation in {SUMMARY_FILE}")
        if tally.has(game.agent, game.deal):
            raise InputError(f"{game.where} repeats the game of {game.agent} on deal {game.deal}")
        with reading(game.where):
            tally.add(game.fields)
    return tally
