"""What `benchmark` returns: one table across the tasks, and each task's `Results`."""

import itertools
import math
import os
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from solitaire_agents.benchmarking.entries import Entry, ceiling_of
from solitaire_agents.benchmarking.references import reference_names
from solitaire_agents.benchmarking.tasks import TASKS, TASKS_VERSION, TEST, Task
from solitaire_agents.evaluation.ceiling import find_ceiling
from solitaire_agents.evaluation.reports.layout import Table, csv_text, escape_markdown
from solitaire_agents.evaluation.reports.results import Results
from solitaire_agents.evaluation.reports.words import INTERVAL, percent
from solitaire_agents.evaluation.scoreboard import Difference
from solitaire_agents.evaluation.statistics import Interval
from solitaire_agents.storage.files import write_unless_open
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.provenance import in_words
from solitaire_envs.errors import check_choice, one_line
from solitaire_envs.text.deals import list_deals

CURVES_FILE = "curves.pdf"
_LEGEND = (
    f"A cell is the last agent's win rate in percent, with its {INTERVAL} over seeds and deals.",
    "The ceiling counts every deal that the solver, which sees the stock, has not proved lost.",
)
_OVERALL_LEGEND = (
    "Overall is the mean share of the ceiling. A rank is among the methods that had the same help.",
    "Methods share a rank if chance could explain the paired difference of their overall scores.",
)
_SHORT = "*"


class Place(NamedTuple):
    entry: Entry
    rank: int | None
    overall: tuple[float, Interval] | None


class Standings(Mapping[str, Results]):
    """Each task's `Results`, by its game. Printing it gives the table."""

    def __init__(
        self,
        entries: Sequence[Entry],
        folder: Path | None = None,
        tasks: Iterable[Task] = TASKS.values(),
        caveats: Iterable[str] = (),
    ) -> None:
        self.places, self.folder = _ranked(entries), folder
        self._tasks, self._caveats = {task.game: task for task in tasks}, list(caveats)
        first = next(iter(self._tasks.values()))
        self._split = first.split
        self._title = f"Benchmark version {TASKS_VERSION}, on {first.deals}"
        if first.split != TEST:
            self._title += ": for tuning, and not to be published as its result"

    def __getitem__(self, game: str) -> Results:
        if game not in self:
            raise KeyError(f"{game!r} is not in this table, whose games are {', '.join(self)}")
        task = self._tasks[game]
        rules, scores, groups = task.rules, [], {}
        deals = list_deals(task.deals, rules)
        caveats = []
        for entry in (place.entry for place in self.places if game in place.entry.scores):
            seeds = sorted(entry.scores[game].items())
            names = [f"{entry.name}/seed-{seed}" for seed, _ in seeds]
            if len(seeds) > 1:
                groups[entry.name] = names
            for name, (_, score) in zip(names, seeds, strict=True):
                # `Results` groups runs by their recipe, so each entry gets its own.
                recipe = score.profile.recipe and entry.name
                scores.append(score.renamed(name if len(seeds) > 1 else entry.name, recipe=recipe))
            caveats += [
                f"{entry.name} falls short: {reason}." for reason in entry.shortfalls_in(game)
            ]
            caveats += _assumed_same(entry)
        return Results(
            rules, deals, scores, groups, find_ceiling(rules, deals, {}), caveats=caveats
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._tasks)

    def __contains__(self, game: object) -> bool:
        return game in self._tasks

    def __len__(self) -> int:
        return len(self._tasks)

    def difference(self, first: str, second: str) -> Difference:
        """The paired difference between two methods' overall scores."""
        entries = {place.entry.name: place.entry for place in self.places}
        for name in (first, second):
            check_choice("method", name, entries)
        return entries[first].difference(entries[second])

    def __repr__(self) -> str:
        return "\n".join([self._title, self._table().text(), "", *self._notes()])

    def to_markdown(self) -> str:
        notes = (f"{escape_markdown(note)}\n" for note in self._notes())
        return "\n".join([f"**{self._title}**\n", self._table().markdown(), *notes])

    def to_latex(self) -> str:
        """A tabular for the booktabs package."""
        return self._table().latex([f"{self._title}.", *self._notes()])

    def to_csv(self) -> str:
        """A row for each method and task, and for each overall score, with unrounded numbers."""
        rows: list[dict[str, object]] = []
        for entry, rank, overall in self.places:
            about: dict[str, object] = {"method": entry.name, "network": entry.networks}
            about |= {"help": _help(entry), "version": TASKS_VERSION, "split": self._split}
            about["assumed_same"] = "; ".join(entry.assumed_same)
            for game, task in self._tasks.items():
                if (row := entry.row(game)) is not None:
                    numbers = {"task": game, "score": row.win_rate, **row.interval._asdict()}
                    numbers |= {"seeds": len(entry.scores[game]), **_cost(entry, game)}
                    numbers["ceiling"] = ceiling_of(task)
                    short = "; ".join(entry.shortfalls_in(game))
                    rows.append(about | numbers | {"falls_short": short})
            numbers = {"score": overall[0], **overall[1]._asdict()} if overall else {}
            short = "; ".join(entry.shortfalls())
            rows.append(about | {"task": "overall", **numbers, "falls_short": short, "rank": rank})
        return csv_text(rows)

    def save_curves(self, path: str | os.PathLike[str]) -> None:
        """Draw a panel for each task, in the format that the file's suffix names."""
        from solitaire_agents.evaluation.reports import charts  # Matplotlib is slow to import.

        panels = {}
        for game, task in self._tasks.items():
            rows = {entry.name: row for entry, *_ in self.places if (row := entry.row(game))}
            panels[task.rules.title] = task.steps, rows
        charts.save_chart(charts.curves_by_game(panels, reference_names()), path)

    def save(self, folder: Path) -> None:
        write_unless_open(folder / "table.md", self.to_markdown())
        write_unless_open(folder / "table.csv", self.to_csv())
        write_unless_open(folder / "table.tex", self.to_latex())
        self.save_curves(folder / CURVES_FILE)

    def _table(self) -> Table:
        columns = {_short_title(task.rules.title): task for task in self._tasks.values()}
        rows = []
        for entry, rank, overall in self.places:
            row = {"method": entry.name, "network": entry.networks, "help": _help(entry)}
            if len(self) == len(TASKS):
                row |= {"rank": str(rank or ""), "overall": _cell(*overall) if overall else ""}
            for title, task in columns.items():
                if (scored := entry.row(task.game)) is not None:
                    mark = _SHORT if any(entry.shortfalls_in(task.game)) else ""
                    row[title] = _cell(scored.win_rate, scored.interval) + mark
                row.setdefault(title, "")
            rows.append(row)
        ceilings = {title: _points(ceiling_of(task)) for title, task in columns.items()}
        budgets = {title: f"{task.steps:,}" for title, task in columns.items()}
        rows += [{"method": "ceiling"} | ceilings, {"method": "env steps"} | budgets]
        pairs = enumerate(itertools.pairwise(row.get("help") for row in rows), start=1)
        return Table(self._title, rows, [place for place, (above, own) in pairs if above != own])

    def _notes(self) -> Iterator[str]:
        yield from _LEGEND
        yield from _OVERALL_LEGEND if len(self) == len(TASKS) else ()
        yield from self._caveats
        for entry in (place.entry for place in self.places):
            if short := "; ".join(entry.shortfalls()):
                yield f"{_SHORT} {entry.name} has no rank: {short}."
            teachers = (name for profile in entry.profiles for name in profile.teachers)
            if told := "; ".join(map(one_line, dict.fromkeys(teachers))):
                yield f"The teacher of {entry.name}: {told}."
            yield from _assumed_same(entry)


def _ranked(entries: Sequence[Entry]) -> list[Place]:
    """Those with the most help come first. Within a kind, the best do."""
    places = []
    by_help: dict[tuple[str, ...], list[Place]] = {}
    for entry in sorted(entries, key=lambda e: (-len(e.assistance), e.assistance, e.name)):
        by_help.setdefault(entry.assistance, []).append(Place(entry, None, entry.overall()))
    for alike in by_help.values():
        alike.sort(key=lambda place: -place.overall[0] if place.overall else math.inf)
        scored = [place.entry for place in alike if place.overall]
        for index, rank in enumerate(_ranks(scored) if len(scored) > 1 else ()):
            alike[index] = alike[index]._replace(rank=rank)
        places += alike
    return places


def _ranks(best_first: Sequence[Entry]) -> Iterator[int]:
    """A new rank begins only where all above are ahead of all below, beyond chance."""
    rank = 1
    for index in range(len(best_first)):
        pairs = itertools.product(best_first[:index], best_first[index:])
        if all(above.difference(below).is_beyond_chance for above, below in pairs):
            rank = index + 1
        yield rank


def _cost(entry: Entry, game: str) -> dict[str, float | None]:
    """A seed's mean env steps and CPU time in training. The time is left out if it is unknown."""
    lineages = [score.profile.lineage or Lineage() for score in entry.scores[game].values()]
    seconds = statistics.fmean(lineage.cpu_seconds for lineage in lineages)
    steps = statistics.fmean(lineage.env_steps for lineage in lineages)
    return {"env_steps": round(steps), "cpu_seconds": seconds or None}


def _assumed_same(entry: Entry) -> list[str]:
    note = f"{entry.name} is assumed to be one method, though it changed"
    return [f"{note}: {in_words(entry.assumed_same)}."] if entry.assumed_same else []


def _help(entry: Entry) -> str:
    return ", ".join(entry.assistance) or "none"


def _cell(value: float, interval: Interval) -> str:
    """The wider side of the interval stands for both."""
    return f"{_points(value)} ±{_points(max(value - interval.low, interval.high - value))}"


def _short_title(title: str) -> str:
    return " ".join(word for word in title.split() if word != "Mount").capitalize()


def _points(share: float) -> str:
    return percent(share).removesuffix("%")
