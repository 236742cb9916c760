"""The solver's verdicts on `test` and `validation:1000`, which ship with the package.

The solver sees the stock, so in Mount Olympus these are more than a fair player can reach.
"""

import functools
import json
from importlib.resources import files
from typing import NamedTuple

from solitaire_envs.rules.record import Rules

VERDICTS_VERSION = 1


class KnownVerdict(NamedTuple):
    verdict: str
    """"won", "lost" or "unknown"."""
    positions: int
    """How many positions the solver looked at: the measure of a deal's difficulty."""


def verdicts_file_name(rules: Rules) -> str:
    options_on = [option for option in rules.options if getattr(rules, option)]
    return "-".join([rules.name, *options_on]) + ".json"


@functools.cache
def known_verdicts(rules: Rules) -> dict[int, KnownVerdict]:
    """The verdict on each deal that was solved under exactly these rules. It may be empty."""
    file = files("solitaire_envs") / "verdicts" / verdicts_file_name(rules)
    if not file.is_file():
        return {}
    stored = json.loads(file.read_text(encoding="utf-8"))
    if Rules(**stored["rules"]) != rules:
        return {}
    return {deal: KnownVerdict(verdict, positions) for deal, verdict, positions in stored["deals"]}
