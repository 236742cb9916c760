"""Writing a position."""

import json

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.games import is_built_in, rules_as_json
from solitaire_envs.rules.record import Rules
from solitaire_envs.rules.view import View
from solitaire_envs.text.sheet import TEXT_VERSION
from solitaire_envs.text.words import MOVED_MARK


def write_position(
    view: View, deal: int | None, stock: list[Card], moved: NDArray[np.bool_]
) -> str:
    """`moved` says, by pile and level, whether a card has left the place where it was dealt."""
    lines = [f"version: {TEXT_VERSION}", *_rule_lines(view.rules)]
    if deal is not None:
        lines.append(f"deal: {deal}")
    lines.append("foundations: " + " ".join(map(str, view.foundations)))
    for pile, cards in enumerate(view.tableau):
        written = [f"{card}{MOVED_MARK * int(moved[pile, at])}" for at, card in enumerate(cards)]
        lines.append(f"{pile + 1}: " + (" ".join(written) or "-"))
    if view.rules.stock:
        lines.append("stock: " + (" ".join(map(str, stock)) or "-"))
    return "\n".join(lines) + "\n"


def _rule_lines(rules: Rules) -> list[str]:
    if not is_built_in(rules):
        return ["rules: " + rules_as_json(rules)]  # No name would bring them back everywhere.
    settings = (f"{option}: {json.dumps(on)}" for option, on in rules.settings.items())
    return [f"game: {rules.name}", *settings]
