"""The env's contract again, on top of the plain model of the rules."""

import plain_model

RECENT_POSITIONS = 16


def action_of(rules, table, move):
    piles = rules.piles
    if move == "deal":
        return piles * piles
    source, target, count = plain_model.read_move(move)
    if target is None:
        return source * piles + source
    if table.piles[target]:
        return source * piles + target
    return piles * piles + (rules.stock > 0) + source * rules.longest_run + count - 1


class PlainEpisode:
    def __init__(self, rules, table, mask_repeats=True, max_idle_moves=100):
        self.rules = rules
        self.table = table
        self.mask_repeats = mask_repeats
        self.max_idle_moves = max_idle_moves
        self.idle = 0
        self.moved = set()  # The (pile, level) of each card that is not where it was dealt.
        self.history = [table.key]
        self._review()

    def step(self, action):
        move = self.allowed[action]
        before, self.table = self.table, plain_model.play(self.rules, self.table, move)
        progress = before.stock != self.table.stock
        if move != "deal":
            source, target, count = plain_model.read_move(move)
            left = {(source, len(before.piles[source]) - 1 - depth) for depth in range(count)}
            progress |= target is None or not left <= self.moved
            self.moved -= left
            if target is not None:
                self.moved |= {(target, len(before.piles[target]) + n) for n in range(count)}
        self.idle = 0 if progress else self.idle + 1
        self.history.append(self.table.key)
        self._review()

    def _review(self):
        useful = [
            move
            for move in plain_model.legal_moves(self.rules, self.table)
            if self._is_useful(move)
        ]
        self.allowed = {
            action_of(self.rules, self.table, move): move
            for move in useful
            if not (self.mask_repeats and self._repeats(move))
        }
        ends = {
            "won": self.table.won,
            "stuck": not useful,
            "repeat": not self.allowed,
            "idle": self.idle >= self.max_idle_moves,
        }
        self.end = next((end for end, applies in ends.items() if applies), "")

    def _is_useful(self, move):
        """False for a whole pile to an empty one, and for any empty pile but the leftmost."""
        if move == "deal":
            return True
        piles = self.table.piles
        source, target, count = plain_model.read_move(move)
        if target is None or piles[target]:
            return True
        return count < len(piles[source]) and target == piles.index(())

    def _repeats(self, move):
        after = plain_model.play(self.rules, self.table, move)
        return after.key in self.history[-RECENT_POSITIONS:]
