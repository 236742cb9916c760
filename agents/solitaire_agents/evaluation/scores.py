"""What is kept of an agent's games: a few numbers a deal, and no moves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.evaluation.statistics import Interval, Wins, wilson_interval
from solitaire_agents.storage.provenance import Profile
from solitaire_envs.text.saved_games import GAME_ENDS, Fields

OUTCOME = np.dtype(
    [
        ("played", np.bool_),
        ("end", np.int8),
        ("cards_up", np.int16),
        ("moves", np.int32),
        ("seconds", np.float64),
        ("replies", np.int32),  # Of an agent that plays in words.
    ]
)


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """One agent's results. Arrays follow the order of the deals."""

    profile: Profile
    seed: int
    """The seed of the evaluation, not of any training."""
    outcomes: NDArray[np.void]
    deals_seen: Mapping[str, int] = field(default_factory=dict)
    """How many of the deals its weights were trained on, and how many picked them."""

    def __repr__(self) -> str:
        return f"<Score of {self.name}: {self.wins} wins in {self.games} games>"

    @property
    def name(self) -> str:
        return self.profile.name

    def renamed(self, name: str, **of_its_lineage: Any) -> "Score":
        lineage = self.profile.lineage and replace(self.profile.lineage, **of_its_lineage)
        return replace(self, profile=replace(self.profile, name=name, lineage=lineage))

    @property
    def won(self) -> Wins:
        return np.asarray(self.outcomes["end"] == GAME_ENDS.index("won"))

    @property
    def games(self) -> int:
        return len(self.outcomes)

    @property
    def wins(self) -> int:
        return int(self.won.sum())

    @property
    def win_rate(self) -> float:
        return self.wins / self.games

    @property
    def interval(self) -> Interval:
        return wilson_interval(self.wins, self.games)

    @property
    def ends(self) -> dict[str, int]:
        counts = np.bincount(self.outcomes["end"], minlength=len(GAME_ENDS))
        return dict(zip(GAME_ENDS, counts.tolist(), strict=True))

    @property
    def mean_cards_up(self) -> float:
        return float(self.outcomes["cards_up"].mean())

    @property
    def mean_moves(self) -> float:
        return float(self.outcomes["moves"].mean())

    @property
    def share_refused(self) -> float | None:
        """Of its replies, if it plays in words. Each of the others made a move."""
        replies = int(self.outcomes["replies"].sum())
        return 1 - int(self.outcomes["moves"].sum()) / replies if replies else None

    @property
    def mean_seconds(self) -> float:
        """CPU time a game, the env's included."""
        return float(self.outcomes["seconds"].mean())


class Tally:
    """The outcomes so far of some agents on some deals."""

    def __init__(self, names: Sequence[str], deals: Sequence[int]) -> None:
        self.outcomes = {name: np.zeros(len(deals), OUTCOME) for name in names}
        self.places = {deal: place for place, deal in enumerate(deals)}
        self.expected = len(names) * len(deals)
        self._games: Counter[str] = Counter()
        self._seconds = dict.fromkeys(names, 0.0)

    @property
    def games(self) -> int:
        return self._games.total()

    def pace(self, name: str) -> tuple[int, float]:
        """An agent's games so far, and the seconds that they took."""
        return self._games[name], self._seconds[name]

    def has(self, name: str, deal: int) -> bool:
        return bool(self.outcomes[name]["played"][self.places[deal]])

    def add(self, line: Fields) -> None:
        end = GAME_ENDS.index(line["end"])
        replies = sum(map(len, line.get("replies", ())))
        outcome = (True, end, line["cards_up"], len(line["moves"]), line["seconds"], replies)
        self.outcomes[line["agent"]][self.places[line["deal"]]] = outcome
        self._games[line["agent"]] += 1
        self._seconds[line["agent"]] += line["seconds"]
