"""One-move puzzles for a language model, as JSON lines: which moves keep this game winnable?

`datasets.load_dataset("json", data_files=...)` loads them, and TRL's GRPO trainer takes
`keeps_winnable` as a reward function.
"""

import argparse
import json
import random
from pathlib import Path

import gymnasium as gym

from solitaire_agents import solve
from solitaire_envs import Game, TextWrapper, register_game

# With a stock, the solver's verdict would rest on cards that the model cannot see.
GAMES = ("castle_mount_tiny", "castle_mount_small", "castle_mount")
FIRST_DEAL = 2**32  # Of the training range, so that no puzzle is from a test or validation deal.


def keeps_winnable(completions, position, winning_moves, **other_columns):
    """1 for each completion that makes a winning move, and 0 for any other."""
    rewards = []
    for completion, text, moves in zip(completions, position, winning_moves, strict=True):
        game = Game.from_text(text)
        env, _, _ = start_at(game)
        env.step(completion[-1]["content"])
        winnable = [after(game, move).key() for move in moves]
        rewards.append(float(env.unwrapped.game.key() in winnable))
    return rewards


def start_at(game):
    env = TextWrapper(gym.make(register_game(game.rules)))
    return env, *env.reset(options={"game": game})


def after(game, move):
    game = game.copy()
    game.play(move)
    return game


def puzzle_at(game, positions):
    """None unless the solver decides every allowed move, and some each way."""
    _, prompt, info = start_at(game)
    moves = [str(game.action_to_move(action)) for action in info["action_mask"].nonzero()[0]]
    verdicts = {
        move: solve(after(game, move), seconds=None, positions=positions).verdict for move in moves
    }
    if set(verdicts.values()) != {"won", "lost"}:
        return None
    return {
        "prompt": [
            {"role": "system", "content": game.rules.describe()},
            {"role": "user", "content": prompt},
        ],
        "winning_moves": [move for move in moves if verdicts[move] == "won"],
        "position": game.to_text(),
    }


def puzzle_from(game, positions):
    """A puzzle from anywhere on the solver's winning line, if there is one."""
    line = []
    for move in solve(game, seconds=None, positions=positions).moves:
        line.append(game)
        game = after(game, move)
    random.Random(game.deal).shuffle(line)
    return next(filter(None, (puzzle_at(game, positions) for game in line)), None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=GAMES, default=GAMES[0])
    parser.add_argument("--deals", type=int, default=200, help="each gives at most one puzzle")
    parser.add_argument("--positions", type=int, default=20_000, help="the budget of each verdict")
    parser.add_argument("--out", type=Path, default="puzzles.jsonl")
    args = parser.parse_args()

    games = (Game(args.game, FIRST_DEAL + count) for count in range(args.deals))
    puzzles = list(filter(None, (puzzle_from(game, args.positions) for game in games)))
    args.out.write_text("".join(json.dumps(puzzle) + "\n" for puzzle in puzzles))
    print(f"{len(puzzles)} puzzles from {args.deals} deals are in {args.out}")
