"""Rewards. Each is the rise in a score that depends on the position alone."""

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import PILE_LANES
from solitaire_envs.engine.records import Position, RulesRecord

REWARDS = ("cards", "win", "shaped")
CARDS_REWARD, WIN_REWARD, SHAPED_REWARD = range(len(REWARDS))


@kernel
def score(rules: RulesRecord, position: Position, reward: int) -> float:
    if reward == CARDS_REWARD:
        return float(1 - position.cards_left / rules.cards)
    won = 1.0 if position.cards_left == 0 else 0.0
    if reward == WIN_REWARD:
        return won
    disorder = position.stock_size
    for pile in range(PILE_LANES):
        disorder += position.breaks[pile]
    return float(won - disorder / rules.cards)
