"""A result's unrounded figures, for programs to read."""

from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.evaluation.standings import Standings
from solitaire_envs.text.saved_games import Fields


def score_fields(score: Score) -> Fields:
    return {
        "games": score.games,
        "wins": score.wins,
        "win_rate": score.win_rate,
        **score.interval._asdict(),
        "mean_cards_up": score.mean_cards_up,
        "mean_moves": score.mean_moves,
        "mean_seconds": score.mean_seconds,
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


def all_figures(results: Standings) -> Fields:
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
