"""What the tables of a result say."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.layout import Table, csv_text, escape_markdown
from solitaire_agents.evaluation.protocol import CONFIDENCE
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.evaluation.summary import ceiling_fields, group_fields, score_fields
from solitaire_agents.jobs.saved import GAME_ENDS, describe_rules

if TYPE_CHECKING:
    from solitaire_agents.evaluation.results import Difference, Results

INTERVAL = f"{CONFIDENCE:.0%} interval"
_MOST_ROWS_FOR_ALL_PAIRS = 4
_TRAINING_COLUMNS = {
    "env_steps": "env steps",
    "observation": "observation",
    "reward": "reward",
    "policy": "policy",
    "teacher": "curriculum or solver data",
    "samples_moves": "samples moves",
}


def heading(results: "Results") -> str:
    deals = len(results.deals)
    return f"{describe_rules(results.rules)}, {deals:,} deal{'s' * (deals != 1)}"


def ceiling_name(results: "Results") -> str:
    return "ceiling (solver, sees the stock)" if results.rules.stock else "ceiling (solver)"


def percent(share: float) -> str:
    text = f"{share:.1%}"
    # One loss in 10,000 must not read as none.
    return f"{share:.2%}" if text in ("0.0%", "100.0%") and 0 < share < 1 else text


def signed_percent(difference: float) -> str:
    return f"{'-' if difference < 0 else '+'}{percent(abs(difference))}"


def span(low: float, high: float) -> str:
    return percent(low) if low == high else f"{percent(low)} to {percent(high)}"


def notes(results: "Results") -> Iterator[str]:
    protocol = f"protocol version {results.protocol_version}"
    if results.departures:
        yield f"Departs from {protocol}: {'; '.join(results.departures)}."
    else:
        yield f"Follows {protocol}."
    if results.ceiling is None:
        yield "No ceiling is known for these deals: solve them, and give that file as --solved."
    elif results.rules.stock:
        yield "The solver sees the stock, so no fair player can be expected to reach the ceiling."
    if results.groups:
        yield "A group's interval counts the luck of its seeds as well as that of the deals."
    for score in results.values():
        if illegal := score.ends["illegal"]:
            yield f"The agent {score.name} lost {illegal:,} by a move that its mask forbids."


def win_rates(results: "Results") -> Table:
    rows = []
    if ceiling := results.ceiling:
        rows.append(
            {
                "agent": ceiling_name(results),
                "wins": f"{ceiling.won:,}",
                "win rate": span(ceiling.low, ceiling.high),
                INTERVAL: span(*ceiling.interval),
            }
        )
    for row in results.ranking():
        rows.append(_win_rate_row(row.name, row, ceiling))
        if isinstance(row, Group):
            rows += [_win_rate_row(f"  {it.name}", it, ceiling) for it in row.members]
    return Table("Win rates", rows)


def _win_rate_row(name: str, row: Score | Group, ceiling: Ceiling | None) -> dict[str, str]:
    scores = row.members if isinstance(row, Group) else (row,)
    of_winnable = ""
    if ceiling and ceiling.won:
        of_winnable = percent(row.won[..., ceiling.winnable].mean())
    return {
        "agent": f"{name} ({len(scores)} seeds)" if isinstance(row, Group) else name,
        "wins": f"{row.wins:,}" if isinstance(row, Score) else "",
        "win rate": percent(row.win_rate),
        INTERVAL: span(*row.interval),
        "seed s.d.": percent(row.spread) if isinstance(row, Group) else "",
        "of winnable": of_winnable,
        "cards up": f"{np.mean([score.mean_cards_up for score in scores]):.1f}",
        "moves": f"{np.mean([score.mean_moves for score in scores]):.1f}",
        "CPU s/game": f"{np.mean([score.mean_seconds for score in scores]):.4f}",
    }


def ranked_scores(results: "Results") -> Iterator[Score]:
    for row in results.ranking():
        yield from row.members if isinstance(row, Group) else [row]


def ends(results: "Results") -> Table:
    seen = [end for end in GAME_ENDS if any(score.ends[end] for score in results.values())]
    rows = [
        {"agent": score.name} | {end: f"{score.ends[end]:,}" for end in seen}
        for score in ranked_scores(results)
    ]
    return Table("How games ended", rows)


def differences(pairs: Iterable["Difference"]) -> Table:
    rows = [
        {
            "agent": pair.first,
            "against": pair.second,
            "difference": signed_percent(pair.value),
            INTERVAL: " to ".join(map(signed_percent, pair.interval)),
            "deals better": f"{len(pair.only_first):,}",
            "deals worse": f"{len(pair.only_second):,}",
        }
        for pair in pairs
    ]
    return Table("Paired differences in win rate", rows)


def methods(results: "Results") -> Table:
    rows = []
    for score in ranked_scores(results):
        facts = score.profile.trained_with
        row = {"agent": score.name, "search positions": _fact(score.profile.budget, "")}
        if facts:
            row |= {title: _fact(facts.get(key)) for key, title in _TRAINING_COLUMNS.items()}
        if facts or score.profile.budget:
            rows.append(row)
    return Table("Training and search", rows)


def _fact(value: object, missing: str = "not stated") -> str:
    if value is None:
        return missing
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else " ".join(str(value).split()) or "none"


def _short_tables(results: "Results") -> list[Table]:
    ranking = results.ranking()
    pairs = results.differences()
    if len(ranking) > _MOST_ROWS_FOR_ALL_PAIRS:
        pairs = (results.difference(a.name, b.name) for a, b in itertools.pairwise(ranking))
    tables = [differences(pairs), ends(results), methods(results)]
    return [table for table in tables if table.rows]


def as_text(results: "Results") -> str:
    parts = [f"{heading(results)}\n{win_rates(results).text()}"]
    parts += [f"{table.title}\n{table.text()}" for table in _short_tables(results)]
    return "\n\n".join([*parts, "\n".join(notes(results))])


def as_markdown(results: "Results") -> str:
    parts = [f"**{escape_markdown(heading(results))}**\n", win_rates(results).markdown()]
    parts += [f"**{table.title}**\n\n{table.markdown()}" for table in _short_tables(results)]
    return "\n".join([*parts, escape_markdown(" ".join(notes(results))) + "\n"])


def as_csv(results: "Results") -> str:
    """A row for each agent and group, and for the ceiling, with unrounded numbers."""
    rows: list[dict[str, object]] = []
    for score in ranked_scores(results):
        row = {"agent": score.name, "kind": "agent", **score_fields(score)}
        del row["ends"]
        row |= {f"ended_{end}": count for end, count in score.ends.items()}
        row |= {key: score.profile.trained_with.get(key) for key in _TRAINING_COLUMNS}
        rows.append(row | {"search_positions": score.profile.budget})
    for name, group in results.groups.items():
        fields = group_fields(group)
        members = "; ".join(fields.pop("members"))
        rows.append({"agent": name, "kind": "group", "members": members} | fields)
    if ceiling := results.ceiling:
        rows.append({"agent": ceiling_name(results), "kind": "ceiling"} | ceiling_fields(ceiling))
    protocol = {"protocol": results.protocol_version, "departures": "; ".join(results.departures)}
    return csv_text([row | protocol for row in rows])
