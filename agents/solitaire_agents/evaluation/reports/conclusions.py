"""What a result comes to, in sentences."""

import itertools
from collections.abc import Iterator

from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.reports.words import (
    ceiling_name,
    labelled,
    listed,
    percent,
    scores_that_are,
    span,
)
from solitaire_agents.evaluation.scoreboard import Difference, Row, Scoreboard
from solitaire_agents.storage.provenance import in_words

_ENOUGH_SEEDS = 5
_WARNINGS = {
    "untrained": "the weights that play equal new ones",
    "unfinished": "the run has not spent its budget",
}


def conclusions(results: Scoreboard, most_pairs: int | None = None) -> Iterator[str]:
    """Who is best, how far the ceiling is, whom not to trust, and how each stands to the next."""
    if not (ranking := results.ranking()):
        return
    best = ranking[0]
    yield _lead(ranking) if best.win_rate > 0 else "No agent won a game."
    if results.ceiling:
        yield _gap(results, results.ceiling, best)
    for row in ranking:
        yield from _warnings(row)
    if best.win_rate > 0:
        yield from map(_difference_in_words, itertools.islice(results.neighbours(), most_pairs))


def _lead(ranking: list[Row]) -> str:
    win_rate = ranking[0].win_rate
    leaders = [labelled(row) for row in ranking if row.win_rate == win_rate]
    if len(leaders) > 1:
        return f"The agents {listed(leaders)} share the lead, at {percent(win_rate)}."
    verb = "is best, at" if len(ranking) > 1 else "wins"
    return f"The agent {leaders[0]} {verb} {percent(win_rate)}."


def _difference_in_words(pair: Difference) -> str:
    if pair.value == 0:
        return f"{pair.first} and {pair.second} are level."
    chance = "which is beyond chance" if pair.is_beyond_chance else "which could be chance"
    points = percent(pair.value).removesuffix("%")
    return f"{pair.first} is {points} points ahead of {pair.second}, {chance}."


def _gap(results: Scoreboard, ceiling: Ceiling, best: Row) -> str:
    points = span(ceiling.low - best.win_rate, ceiling.high - best.win_rate).replace("%", "")
    gap = "reaches it" if best.win_rate == ceiling.high else f"is {points} points below it"
    height = span(ceiling.low, ceiling.high)
    return f"The {ceiling_name(results)} is {height}, and {best.name} {gap}."


def _warnings(row: Row) -> Iterator[str]:
    for state, meaning in _WARNINGS.items():
        names = [score.name for score in scores_that_are(state, row)]
        if names and isinstance(row, Group):
            yield f"The mean of {row.name} counts {state} seeds. In {listed(names)}, {meaning}."
        elif names:
            yield f"The agent {row.name} is {state}: {meaning}."


def standing(results: Scoreboard) -> Iterator[str]:
    """How the figures stand to the protocol. No table goes without this."""
    yield from results.caveats
    protocol = f"protocol version {results.protocol_version}"
    if results.departures:
        yield f"Departs from {protocol}: {'; '.join(results.departures)}."
    else:
        yield f"Follows {protocol}."
    lineages = {name: score.profile.lineage for name, score in results.items()}
    if unknown := [name for name, lineage in lineages.items() if lineage and not lineage.is_whole]:
        names = listed(unknown)
        yield f"Some training of {names} was not recorded: its steps are a lower bound."
    for name, score in results.items():
        if changes := score.profile.assumed_same:
            yield f"{name} is assumed to be one agent, though it changed: {in_words(changes)}."


def notes(results: Scoreboard) -> Iterator[str]:
    """What a reader must know to read the figures rightly."""
    yield from standing(results)
    yield from _ceiling_notes(results)
    yield from _group_notes(results)
    all_facts = [score.profile.facts for score in results.values()]
    yield from dict.fromkeys(
        f"The {facts.policy!r} policy {facts.method}." for facts in all_facts if facts.method
    )
    for score, facts in zip(results.values(), all_facts, strict=True):
        if illegal := score.ends["illegal"]:
            in_text = score.share_refused is not None
            cause = "replies with no allowed move" if in_text else "a move that its mask forbids"
            yield f"The agent {score.name} lost {illegal:,} by {cause}."
        if options := facts.trained_under:
            yield f"The agent {score.name} was trained under other rule options: {options}."


def _ceiling_notes(results: Scoreboard) -> Iterator[str]:
    ceiling = results.ceiling
    if ceiling is None:
        tried = f"only {results.solver_tried:,}" if results.solver_tried else "none"
        yield f"No ceiling is known for these deals: the solver has tried {tried} of them."
        return
    if ceiling.unknown:
        undecided = ceiling.unknown - ceiling.not_tried
        causes = [f"left {undecided:,} undecided"] if undecided else []
        causes += [f"has not tried {ceiling.not_tried:,}"] if ceiling.not_tried else []
        yield (
            f"The ceiling is a range because the solver {listed(causes)}: "
            "its low end counts those deals as lost, and its high end as winnable."
        )
    if more := ceiling.won - int(ceiling.solved.sum()):
        yield f"The ceiling counts {more:,} that an agent here won and the solver did not."
    if results.rules.stock:
        yield "The solver sees the stock, so no fair player can be expected to reach the ceiling."


def _group_notes(results: Scoreboard) -> Iterator[str]:
    if results.groups:
        yield (
            "A group's interval is for the mean over seeds, not for one new seed. "
            "Do not trust it if some seeds can fail to learn."
        )
    yield from map(_seeds_in_words, results.groups.values())


def _seeds_in_words(group: Group) -> str:
    rates = [percent(member.win_rate) for member in group.members]
    said = f"The {len(rates)} seeds of {group.name} win {listed(rates)}."
    if len(rates) >= _ENOUGH_SEEDS:
        return said
    return f"{said} So few say little of the mean: train more seeds, {_ENOUGH_SEEDS} at least."
