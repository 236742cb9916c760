"""What a result comes to, in words."""

import os
import shlex
import subprocess
from collections.abc import Iterator

from solitaire_agents.evaluation.protocol import CONFIDENCE
from solitaire_agents.evaluation.standings import Difference, Standings
from solitaire_envs import Rules
from solitaire_envs.rules.games import BUILT_IN, is_built_in, rules_as_json
from solitaire_envs.text.deals import as_ranges

INTERVAL = f"{CONFIDENCE:.0%} interval"
_LONGEST_DEALS = 200  # In a command that is shown.


def heading(results: Standings) -> str:
    deals = len(results.deals)
    return f"{results.rules.full_title}, {deals:,} deal{'s' * (deals != 1)}"


def ceiling_name(results: Standings) -> str:
    return "ceiling (solver, sees the stock)" if results.rules.stock else "ceiling (solver)"


def percent(share: float) -> str:
    text = f"{share:.1%}"
    # One loss in 10,000 must not read as none.
    return f"{share:.2%}" if text in ("0.0%", "100.0%") and 0 < share < 1 else text


def signed_percent(difference: float) -> str:
    return f"{'-' if difference < 0 else '+'}{percent(abs(difference))}"


def span(low: float, high: float) -> str:
    return percent(low) if low == high else f"{percent(low)} to {percent(high)}"


def conclusions(results: Standings) -> list[str]:
    """Who is best, and then how each other agent stands to the next."""
    pairs = [_in_words(pair) for pair in results.neighbours()]
    if not pairs:
        return []
    best, second, *_ = results.ranking()
    leads = "is best" if best.win_rate > second.win_rate else "shares the lead"
    return [f"The agent {best.name} {leads}, at {percent(best.win_rate)}.", *pairs]


def _in_words(pair: Difference) -> str:
    if pair.value == 0:
        return f"{pair.first} and {pair.second} are level."
    chance = "which is beyond chance" if pair.is_beyond_chance else "which could be chance"
    points = percent(pair.value).removesuffix("%")
    return f"{pair.first} is {points} points ahead of {pair.second}, {chance}."


def notes(results: Standings) -> Iterator[str]:
    yield from results.caveats
    protocol = f"protocol version {results.protocol_version}"
    if results.departures:
        yield f"Departs from {protocol}: {'; '.join(results.departures)}."
    else:
        yield f"Follows {protocol}."
    yield from _ceiling_notes(results)
    facts = (score.profile.trained_with for score in results.values())
    methods = {it.get("policy"): it["method"] for it in facts if "method" in it}
    yield from (f"The {policy!r} policy {method}." for policy, method in methods.items())
    if results.groups:
        yield "A group's interval counts the luck of its seeds as well as that of the deals."
    for score in results.values():
        if illegal := score.ends["illegal"]:
            yield f"The agent {score.name} lost {illegal:,} by a move that its mask forbids."
        if options := score.profile.trained_with.get("trained_under"):
            yield f"The agent {score.name} was trained under other rule options: {options}."


def _ceiling_notes(results: Standings) -> Iterator[str]:
    ceiling = results.ceiling
    if ceiling is None:
        deals = as_ranges(results.deals)
        flags = [
            *game_flags(results.rules),
            "--deals",
            deals if len(deals) < _LONGEST_DEALS else "DEALS",
        ]
        yield "No ceiling is known for these deals. For one, add --solved solved.jsonl after this:"
        yield command("solve", *flags, "--out", "solved.jsonl")
        return
    if ceiling.unknown:
        yield (
            f"The ceiling is a range because the solver left {ceiling.unknown:,} undecided: "
            "its low end counts those deals as lost, and its high end as winnable."
        )
    if more := ceiling.won - int(ceiling.solved.sum()):
        yield f"The ceiling counts {more:,} that an agent here won and the solver did not."
    if results.rules.stock:
        yield "The solver sees the stock, so no fair player can be expected to reach the ceiling."


def game_flags(rules: Rules) -> list[str]:
    """The flags that choose these rules, on any machine."""
    if not is_built_in(rules):
        return ["--game", rules_as_json(rules)]
    changed = rules.settings.items() - BUILT_IN[rules.name].settings.items()
    flags = (f"--{'' if on else 'no-'}{name.replace('_', '-')}" for name, on in sorted(changed))
    return ["--game", rules.name, *flags]


def command(*arguments: object, program: tuple[str, ...] = ("solitaire-rl",)) -> str:
    words = [*program, *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
