"""How figures, agents and games are written."""

from collections.abc import Sequence

from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.protocol import CONFIDENCE
from solitaire_agents.evaluation.scoreboard import Row, Scoreboard, scores_of
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.storage.lineage import PICKED, TRAINED
from solitaire_envs import Rules
from solitaire_envs.errors import one_line
from solitaire_envs.rules.games import BUILT_IN, is_built_in, rules_as_json

INTERVAL = f"{CONFIDENCE:.0%} interval"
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


def labelled(row: Row) -> str:
    return f"{row.name} ({', '.join(remarks(row))})" if remarks(row) else row.name


def game_flags(rules: Rules) -> list[str]:
    """The flags that choose these rules, on any machine."""
    if not is_built_in(rules):
        return ["--game", rules_as_json(rules)]
    changed = rules.settings.items() - BUILT_IN[rules.name].settings.items()
    flags = (f"--{'' if on else 'no-'}{name.replace('_', '-')}" for name, on in sorted(changed))
    return ["--game", rules.name, *flags]
