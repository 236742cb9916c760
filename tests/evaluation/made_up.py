"""Results that no game was played for."""

import numpy as np

from solitaire_agents import Results
from solitaire_agents.evaluation.ceiling import find_ceiling
from solitaire_agents.evaluation.scores import OUTCOME, Score
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.provenance import Facts, Profile
from solitaire_envs.rules.verdicts import KnownVerdict
from solitaire_envs.text.saved_games import GAME_ENDS
from toys import SMALL_WITH_STOCK

DEALS = list(range(1, 11))


def score(name, wins, curve=(), untrained=False, **facts):
    """An agent that won the first `wins` deals."""
    outcomes = np.zeros(len(DEALS), OUTCOME)
    outcomes["end"] = [GAME_ENDS.index("won" if deal <= wins else "stuck") for deal in DEALS]
    lineage = Lineage(curve=tuple(curve), is_untrained=untrained) if curve or untrained else None
    return Score(Profile(name, facts=Facts(**facts), lineage=lineage), 0, outcomes)


def results_of(*scores, verdicts=(), **groups):
    """The solver has tried as many of the first deals as there are `verdicts`."""
    solved = {deal: KnownVerdict(verdict, deal) for deal, verdict in enumerate(verdicts, 1)}
    ceiling = find_ceiling(SMALL_WITH_STOCK, DEALS, solved)
    return Results(SMALL_WITH_STOCK, DEALS, scores, groups, ceiling)
