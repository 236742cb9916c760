"""What the tables of a result say, for people and for programs."""

from collections.abc import Iterable

import numpy as np

from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.reports.conclusions import conclusions, notes, standing
from solitaire_agents.evaluation.reports.layout import Table, csv_text, escape_markdown
from solitaire_agents.evaluation.reports.words import (
    INTERVAL,
    ceiling_name,
    heading,
    percent,
    remarks,
    signed_percent,
    span,
)
from solitaire_agents.evaluation.scoreboard import Difference, Row, Scoreboard, scores_of
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.storage.budget import SECONDS_A_MINUTE
from solitaire_agents.storage.provenance import Profile
from solitaire_envs.errors import one_line
from solitaire_envs.text.saved_games import GAME_ENDS, Fields

_MOST_ROWS_FOR_ALL_PAIRS = 4
_TRAINING_COLUMNS = {
    "env_steps": "env steps",
    "observation": "observation",
    "reward": "reward",
    "policy": "policy",
    "teacher": "curriculum or solver data",
    "samples_moves": "samples moves",
}
# Any other fact has a column only if some agent states it. These are in the notes instead.
_IN_THE_NOTES = ("method", "help", "trained_on", "untrained", "unfinished")
_OUR_OTHER_FACTS = ("learner", "checkpoint", "version", "trained_under", *_IN_THE_NOTES)
_OTHER_TITLES = {
    "run_budget": "run's budget",
    "best_check": "best check at",
    "cpu_minutes": "CPU minutes",
}
_TOO_MUCH_FOR_A_PAPER = ("wins", "cards up", "moves")


def win_rates(results: Scoreboard) -> Table:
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


def _win_rate_row(name: str, row: Row, ceiling: Ceiling | None) -> dict[str, str]:
    scores = scores_of(row)
    refused = [it.share_refused for it in scores if it.share_refused is not None]
    of_winnable = ""
    if ceiling and ceiling.won:
        of_winnable = span(*ceiling.share_won(row.won))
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
        "replies refused": percent(float(np.mean(refused))) if refused else "",
        "note": ", ".join(remarks(row)),
    }


def ends(results: Scoreboard) -> Table:
    seen = [end for end in GAME_ENDS if any(score.ends[end] for score in results.values())]
    rows = [
        {"agent": score.name} | {end: f"{score.ends[end]:,}" for end in seen}
        for score in results.ranked_scores()
    ]
    return Table("How games ended", rows)


def differences(pairs: Iterable[Difference]) -> Table:
    rows = [
        {
            "agent": pair.first,
            "against": pair.second,
            "difference": signed_percent(pair.value),
            INTERVAL: " to ".join(map(signed_percent, pair.interval)),
            "beyond chance": "yes" if pair.is_beyond_chance else "no",
            "deals better": f"{len(pair.only_first):,}",
            "deals worse": f"{len(pair.only_second):,}",
        }
        for pair in pairs
    ]
    return Table("Paired differences in win rate", rows)


def methods(results: Scoreboard) -> Table:
    rows = []
    for score in results.ranked_scores():
        profile, lineage = score.profile, score.profile.lineage
        known = {key: fact for key, fact in _known(profile).items() if key not in _IN_THE_NOTES}
        if lineage and not lineage.is_whole:
            known["env_steps"] = (
                f"at least {lineage.env_steps:,}" if lineage.env_steps else "unknown"
            )
        facts = profile.with_stated(known)
        row = {"agent": score.name, "search positions": _fact(profile.budget, "")}
        if facts:
            row |= {title: _fact(facts.pop(key, None)) for key, title in _TRAINING_COLUMNS.items()}
        for key, fact in facts.items():
            title = _OTHER_TITLES.get(key, one_line(key).replace("_", " "))
            row[f"stated {title}" if title in row else title] = _fact(fact, "")
        if any(row[title] for title in row if title != "agent"):
            rows.append(row)
    return Table("Training and search", rows)


def _known(profile: Profile) -> Fields:
    known, lineage = profile.known, profile.lineage
    if lineage and lineage.recipe:  # It is a run.
        minutes = round(lineage.cpu_seconds / SECONDS_A_MINUTE, 1)
        known["cpu_minutes"] = minutes if lineage.is_whole else "unknown"
    return known


def _fact(value: object, missing: str = "not stated") -> str:
    if value is None:
        return missing
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return f"{value:,}" if isinstance(value, int) else one_line(value) or "none"


def _short_tables(results: Scoreboard) -> list[Table]:
    is_short = len(results.ranking()) <= _MOST_ROWS_FOR_ALL_PAIRS
    pairs = results.differences() if is_short else results.neighbours()
    tables = [differences(pairs), ends(results), methods(results)]
    return [table for table in tables if table.rows]


def _closing_words(results: Scoreboard) -> list[str]:
    return [*conclusions(results, most_pairs=1), *notes(results)]


def as_text(results: Scoreboard) -> str:
    parts = [f"{heading(results)}\n{win_rates(results).text()}"]
    parts += [f"{table.title}\n{table.text()}" for table in _short_tables(results)]
    return "\n\n".join([*parts, "\n".join(_closing_words(results))])


def as_markdown(results: Scoreboard) -> str:
    parts = [f"**{escape_markdown(heading(results))}**\n", win_rates(results).markdown()]
    parts += [f"**{table.title}**\n\n{table.markdown()}" for table in _short_tables(results)]
    return "\n".join([*parts, *(f"{escape_markdown(note)}\n" for note in _closing_words(results))])


def as_latex(results: Scoreboard) -> str:
    return win_rates(results).without(_TOO_MUCH_FOR_A_PAPER).latex(standing(results))


def as_csv(results: Scoreboard) -> str:
    """A row for each agent and group, and for the ceiling, with unrounded numbers."""
    rows: list[dict[str, object]] = []
    for score in results.ranked_scores():
        row = {"agent": score.name, "kind": "agent", **score_fields(score)}
        del row["ends"]
        row |= {f"ended_{end}": count for end, count in score.ends.items()}
        profile, lineage = score.profile, score.profile.lineage
        row |= dict.fromkeys(_TRAINING_COLUMNS) | {"search_positions": profile.budget}
        row |= dict.fromkeys(_OUR_OTHER_FACTS) | {"note": ", ".join(remarks(score))}
        row |= _known(profile)
        row["unrecorded_training"] = "unknown" if lineage and not lineage.is_whole else None
        row["assumed_same"] = "; ".join(profile.assumed_same)
        rows.append(profile.with_stated(row))
    for name, group in results.groups.items():
        fields = group_fields(group)
        members = "; ".join(fields.pop("members"))
        rows.append({"agent": name, "kind": "group", "members": members} | fields)
    if ceiling := results.ceiling:
        rows.append({"agent": ceiling_name(results), "kind": "ceiling"} | ceiling_fields(ceiling))
    protocol = {"protocol": results.protocol_version, "departures": "; ".join(results.departures)}
    return csv_text([row | protocol for row in rows])


def score_fields(score: Score) -> Fields:
    return {
        "games": score.games,
        "wins": score.wins,
        "win_rate": score.win_rate,
        **score.interval._asdict(),
        "mean_cards_up": score.mean_cards_up,
        "mean_moves": score.mean_moves,
        "mean_seconds": score.mean_seconds,
        "share_refused": score.share_refused,
        "ends": score.ends,
    }


def group_fields(group: Group) -> Fields:
    return {
        "members": [member.name for member in group.members],
        "win_rate": group.win_rate,
        **group.interval._asdict(),
        "spread": group.spread,
    }


def ceiling_fields(ceiling: Ceiling) -> Fields:
    return {
        "games": ceiling.deals,
        "wins": ceiling.won,
        "unknown": ceiling.unknown,
        "win_rate": ceiling.low,
        **ceiling.interval._asdict(),
        "not_tried": ceiling.not_tried,
    }


def all_figures(results: Scoreboard) -> Fields:
    ceiling = None
    if results.ceiling:
        ceiling = ceiling_fields(results.ceiling) | {"sees_stock": results.rules.stock > 0}
    return {
        "agents": {name: score_fields(score) for name, score in results.items()},
        "groups": {name: group_fields(group) for name, group in results.groups.items()},
        "ceiling": ceiling,
        "differences": [
            {"first": it.first, "second": it.second, "value": it.value, **it.interval._asdict()}
            for it in results.differences()
        ],
    }
