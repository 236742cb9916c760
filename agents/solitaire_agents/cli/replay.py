"""Show a game from a results or solver file, as text or a GIF."""

import sys
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.cli.flags import Positional
from solitaire_agents.storage.files import claim, write_atomically
from solitaire_agents.storage.games import start_of
from solitaire_agents.viewer.frames import as_gif, as_text, find_game, locate_games, player_of_seed
from solitaire_envs.errors import InputError

_FASTEST, _SLOWEST = 0.02, 60  # Browsers slow down any GIF that is faster.


@dataclass(frozen=True, kw_only=True)
class Options:
    """Show the first game in a file that fits --agent, --deal and --won."""

    path: Positional[Path]
    """What `evaluate --out` or `solve --out` wrote, or a run folder."""
    agent: str | None = None
    """Whose game to show, by the name in the results."""
    deal: int | None = None
    """Which deal to show."""
    won: bool | None = None
    """Show a game that was won or, with --no-won, one that was not."""
    out: Path | None = None
    """A new .gif or .txt file. Without it, the game is printed."""
    seconds_per_move: float = 0.4
    """The pace of a GIF."""


def run(options: Options) -> None:
    out = options.out
    if not _FASTEST <= options.seconds_per_move <= _SLOWEST:
        raise InputError(f"--seconds-per-move must be from {_FASTEST} to {_SLOWEST}")
    if out is not None and out.suffix.lower() not in (".gif", ".txt"):
        raise InputError(f"--out must end in .gif or .txt, not {out.name!r}")
    agent = options.agent or player_of_seed(options.path)
    saved = find_game(locate_games(options.path), agent, options.deal, options.won)
    if out is None:
        print(as_text(saved, colour=sys.stdout.isatty()), end="")
        return
    with claim(out, is_folder=False):
        is_gif = out.suffix.lower() == ".gif"
        content = (
            as_gif(saved, options.seconds_per_move) if is_gif else as_text(saved, colour=False)
        )
        write_atomically(out, content)
    print(f"Wrote {out}: {len(saved.moves)} moves, {saved.outcome}.")
    if caveat := start_of(saved)[1]:
        print(f"Note that {caveat}.")
