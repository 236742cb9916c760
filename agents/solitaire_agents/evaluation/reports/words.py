"""How figures, agents and games are written."""

import re
from collections.abc import Collection, Sequence

from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.protocol import CONFIDENCE
from solitaire_agents.evaluation.scoreboard import Row, Scoreboard, scores_of
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.storage.lineage import PICKED, TRAINED
from solitaire_envs import Rules
from solitaire_envs.errors import one_line
from solitaire_envs.rules.games import BUILT_IN, is_built_in, rules_as_json

INTERVAL = f"{CONFIDENCE:.0%} interval"
# A slash that ends a folder's name, as in run/ or run/@last, begins no part of the path.
_SLASH = re.compile(r"[\\/]+(?=[^\\/+@)\s])")
# It ends with the text, or where a list of paths goes on.
_ABSOLUTE_PATH = re.compile(r"(?<![^\s(])(?:[A-Za-z]:)?[\\/](?:(?!, | & ).)+")
_SEEN = {TRAINED: "trained on {:,} of these deals", PICKED: "picked on {:,} of these deals"}


def heading(results: Scoreboard) -> str:
    deals = len(results.deals)
    return f"{results.rules.full_title}, {deals:,} deal{'s' * (deals != 1)}"


def ceiling_name(results: Scoreboard) -> str:
    return "ceiling (solver, sees the stock)" if results.rules.stock else "ceiling (solver)"


def percent(share: float) -> str:
    text = f"{share:.1%}"
    # One loss in 10,000 must not read as none.
    return f"{share:.2%}" if text in ("0.0%", "100.0%") and 0 < share < 1 else text


def signed_percent(difference: float) -> str:
    return f"{'-' if difference < 0 else '+'}{percent(abs(difference))}"


def span(low: float, high: float) -> str:
    return percent(low) if low == high else f"{percent(low)} to {percent(high)}"


def listed(items: Sequence[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def scores_that_are(state: str, row: Row) -> list[Score]:
    return [score for score in scores_of(row) if score.profile.known.get(state)]


def remarks(row: Row) -> list[str]:
    """What must stand beside a win rate wherever it is shown, the gravest first."""
    found = []
    for state in ("untrained", "unfinished"):
        if count := len(scores_that_are(state, row)):
            found.append(f"{count} {state}" if isinstance(row, Group) else state)
    for role, remark in _SEEN.items():
        if count := max(score.deals_seen.get(role, 0) for score in scores_of(row)):
            found.append(remark.format(count))
    games = (score.profile.facts.trained_on for score in scores_of(row))
    found += dict.fromkeys(f"trained on {one_line(game)}" for game in games if game)
    return found


def remarks_beside_name(row: Row) -> list[str]:
    """Without one that only repeats the name, as for an agent or a group named `untrained`."""
    repeats = row.name, f"{len(scores_of(row))} {row.name}"
    return [remark for remark in remarks(row) if remark not in repeats]


def labelled(row: Row) -> str:
    said = remarks_beside_name(row)
    return f"{row.name} ({', '.join(said)})" if said else row.name


def without_folders(text: str, names: Collection[str]) -> str:
    """Cut each absolute path in a text to its end: as much as tells it from the other names."""

    def end_of(name: str, parts: int) -> str:
        return _ABSOLUTE_PATH.sub(lambda path: "/".join(_SLASH.split(path[0])[-parts:]), name)

    others = [name for name in names if name != text]
    for parts in range(1, len(_SLASH.split(text))):
        if all(end_of(text, parts) != end_of(other, parts) for other in others):
            return end_of(text, parts)
    return text


def game_flags(rules: Rules) -> list[str]:
    """The flags that choose these rules, on any machine."""
    if not is_built_in(rules):
        return ["--game", rules_as_json(rules)]
    changed = rules.settings.items() - BUILT_IN[rules.name].settings.items()
    flags = (f"--{'' if on else 'no-'}{name.replace('_', '-')}" for name, on in sorted(changed))
    return ["--game", rules.name, *flags]
