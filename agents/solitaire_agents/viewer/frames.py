"""A saved game, move by move."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from solitaire_agents.benchmarking.folders import in_a_benchmark
from solitaire_agents.storage.games import start_of
from solitaire_agents.storage.runs import CONFIG_FILE, EVALUATION_FOLDER, runs_in_group
from solitaire_agents.storage.summary import REPORT_FILE, SUMMARY_FILE, read_summary, results_folder
from solitaire_agents.viewer.gif import encode_gif
from solitaire_envs import Game, Move
from solitaire_envs.drawing.table import as_image
from solitaire_envs.drawing.terminal import as_ansi
from solitaire_envs.errors import InputError, reading
from solitaire_envs.game.game import view_of
from solitaire_envs.text.saved_games import GAMES_FILE, SavedGame, read_games

_PAUSE_SECONDS = 2.0  # On the first position and the last.
_LONGEST_NAME = 24
SEES_THE_STOCK = " (sees the stock)"
ENDINGS = {
    "won": "won",
    "stuck": "lost, as no move changes anything",
    "repeat": "lost, as only repeats are left",
    "idle": "lost, after too many moves without progress",
    "illegal": "lost, as the agent chose a forbidden move",
    "lost": "cannot be won",
    "unknown": "the solver could not tell",
}


class Frame(NamedTuple):
    game: Game
    move: Move | None
    caption: str


def ending_of(outcome: str, replies: Sequence[object]) -> str:
    if outcome == "illegal" and replies:
        return "lost, as the agent's replies were refused"
    return ENDINGS[outcome]


def player_name(saved: SavedGame) -> str:
    if saved.agent is not None:
        return saved.agent
    return "solver" + SEES_THE_STOCK * bool(saved.rules.stock)


def locate_games(path: Path) -> Path:
    """The results folder or file that is meant by itself, its report or the run that holds it."""
    if path.name == REPORT_FILE:
        return path.parent
    if not path.is_dir() or (path / GAMES_FILE).exists():
        return results_folder(path)
    run = path.absolute().parent if player_of_seed(path) else path
    if (run / EVALUATION_FOLDER).is_dir():
        return run / EVALUATION_FOLDER
    if (run / CONFIG_FILE).exists() or runs_in_group(run):
        raise InputError(f"{path} has no saved games: evaluate it with --out, and give that folder")
    if in_a_benchmark(path) and (within := min(path.rglob(GAMES_FILE), default=None)):
        raise InputError(f"{path} is a benchmark: give one seed's games, such as {within.parent}")
    return path


def player_of_seed(path: Path) -> str | None:
    """If this is one run of a group that `train` has evaluated, its name in those results."""
    path = path.absolute()
    results = path.parent / EVALUATION_FOLDER
    if path not in runs_in_group(path.parent) or not (results / SUMMARY_FILE).exists():
        return None
    return next(
        (name for name in read_summary(results).names if name.endswith(f"/{path.name}")), None
    )


def find_game(path: Path, agent: str | None, deal: int | None, won: bool | None) -> SavedGame:
    """The first game in a file that has each of the properties that is not None."""
    agents: dict[str, None] = {}
    for saved in read_games(path, skip_torn=True):
        name = "solver" if saved.agent is None else saved.agent
        agents[name] = None
        if agent in (None, name) and deal in (None, saved.deal) and won in (None, saved.won):
            return saved
    if agents and agent is not None and agent not in agents:
        raise InputError(f"{path} has no games by {agent!r}, only by {', '.join(agents)}")
    kind = {None: "game", True: "won game", False: "game without a win"}[won]
    by = "" if agent is None else f" by {agent!r}"
    on = "" if deal is None else f" on deal {deal}"
    raise InputError(f"{path} has no {kind}{by}{on}")


def frames(saved: SavedGame) -> list[Frame]:
    """The first position, and the one after each move."""
    name = player_name(saved)
    if len(name) > _LONGEST_NAME:
        name = "..." + name[-_LONGEST_NAME:]
    title = name if saved.deal is None else f"{name}, deal {saved.deal}"
    start, caveat = start_of(saved)
    title += " (stock made up)" * bool(caveat)
    with reading(saved.where):
        shown = [Frame(start, None, title)]
        for number, move in enumerate(map(Move.from_text, saved.moves), 1):
            game = shown[-1].game.copy()
            game.play(move)
            shown.append(Frame(game, move, f"{title}, move {number}: {move}"))
    last = shown[-1]
    if not last.game.won:
        ending = ending_of(saved.outcome, saved.replies)
        shown[-1] = last._replace(caption=f"{last.caption} ({ending})")
    return shown


def as_text(saved: SavedGame, *, colour: bool) -> str:
    blocks = [
        f"{frame.caption}\n{as_ansi(view_of(frame.game), colour=colour)}\n"
        for frame in frames(saved)
    ]
    caveat = start_of(saved)[1]
    return "\n".join([f"Note that {caveat}.\n", *blocks] if caveat else blocks)


def as_gif(saved: SavedGame, seconds_per_move: float) -> bytes:
    shown = frames(saved)
    tallest = max(len(pile) for frame in shown for pile in frame.game.tableau)

    def pictures() -> Iterator[tuple[Image.Image, float]]:
        for index, (game, move, caption) in enumerate(shown):
            pause = _PAUSE_SECONDS if index in (0, len(shown) - 1) else 0
            picture = as_image(view_of(game), caption=caption, last_move=move, tallest=tallest)
            yield picture, seconds_per_move + pause

    return encode_gif(pictures())
