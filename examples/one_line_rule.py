"""A baseline that any learner should beat: go up, else move, else deal."""

from solitaire_agents import evaluate


def rule(turn):
    return min(turn.moves, key=lambda move: (not move.goes_up, move.is_deal))


if __name__ == "__main__":
    for game in ("mount_olympus", "castle_mount"):
        print(evaluate(game, [rule, "heuristic"], "209000-209999"))
