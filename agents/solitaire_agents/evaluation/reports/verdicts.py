"""The solver's verdicts in words."""

import textwrap

from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.reports.words import INTERVAL, percent, span
from solitaire_envs import Rules
from solitaire_envs.text.saved_games import Fields

_SEES_THE_STOCK = "The solver sees the stock, which a fair player cannot."
_LINE_WIDTH = 100
_MEANINGS = {
    "won": "won in {moves} moves",
    "lost": "lost: no line of play wins",
    "unknown": "unknown: a limit was reached",
}


def describe_deals(rules: Rules, ceiling: Ceiling) -> str:
    share = f"Winnable: {percent(ceiling.low)}"
    if ceiling.unknown:
        share += f" if no unknown deal is, and {percent(ceiling.high)} if all are"
    lines = [
        f"{rules.full_title}: {ceiling.won:,} won, {ceiling.lost:,} lost "
        f"and {ceiling.unknown:,} unknown, of {ceiling.deals:,}",
        f"{share} ({INTERVAL} {span(*ceiling.interval)}).",
    ]
    return "\n".join([*lines, _SEES_THE_STOCK] if rules.stock else lines)


def describe_game(rules: Rules, line: Fields) -> str:
    start = "this position" if line["deal"] is None else f"deal {line['deal']}"
    meaning = _MEANINGS[line["verdict"]].format(moves=len(line["moves"]))
    lines = [
        f"{rules.full_title}, {start}: {meaning} ({line['positions']:,} positions searched).",
        *textwrap.wrap(" ".join(line["moves"]), _LINE_WIDTH),
    ]
    return "\n".join([*lines, _SEES_THE_STOCK] if line["sees_stock"] else lines)
