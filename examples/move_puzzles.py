"""One-move puzzles for a language model, as JSON lines: which moves keep this game winnable?

`datasets.load_dataset("json", data_files=...)` loads them, and TRL's GRPO trainer takes
`keeps_winnable` as a reward function.
"""

import argparse
import json
import random
from pathlib import Path

import gymnasium as gym
import numpy as np

from solitaire_agents import load_agent, solve
from solitaire_envs import Game, TextWrapper, register_game

# With a stock, the solver's verdict would rest on cards that the model cannot see.
GAMES = ("castle_mount_tiny", "castle_mount_small", "castle_mount")
FIRST_TRAINING_DEAL = 2**32
TEST_DEALS = range(100_000, 110_000)
WALK_STEPS = 20  # Longer walks find few more puzzles.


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


def allowed_moves(game):
    _, _, info = start_at(game)
    actions = [] if info["end"] else info["action_mask"].nonzero()[0]
    return [str(game.action_to_move(action)) for action in actions]


def verdict(game, positions):
    return solve(game, seconds=None, positions=positions).verdict


def puzzle_at(game, positions, max_chance):
    """None unless the solver decides every allowed move, and few enough of them win."""
    moves = allowed_moves(game)
    verdicts = {move: verdict(after(game, move), positions) for move in moves}
    winning = [move for move in moves if verdicts[move] == "won"]
    chance = len(winning) / len(moves)
    if set(verdicts.values()) != {"won", "lost"} or chance > max_chance:
        return None
    return {
        "prompt": [
            {"role": "system", "content": game.rules.describe()},
            {"role": "user", "content": start_at(game)[1]},
        ],
        "winning_moves": winning,
        "chance": chance,
        "position": game.to_text(),
    }


def puzzle_from(game, positions, max_chance):
    """The first puzzle on a random walk that stays winnable. The solver's own line is too safe."""
    if verdict(game, positions) != "won":
        return None
    rng = random.Random(game.deal)
    for _ in range(WALK_STEPS):
        if not (moves := allowed_moves(game)):
            break
        tried = after(game, rng.choice(moves))
        if verdict(tried, positions) == "won":
            game = tried
        elif puzzle := puzzle_at(game, positions, max_chance):
            return puzzle
    return None


def puzzles_from(deals, args):
    found = (puzzle_from(Game(args.game, deal), args.positions, args.max_chance) for deal in deals)
    return list(filter(None, found))


def unlike(held_out, puzzles):
    """Two deals can come to the same position, and a held-out one must not be trained on."""
    taken = {Game.from_text(puzzle["position"]).key() for puzzle in held_out}
    return [puzzle for puzzle in puzzles if Game.from_text(puzzle["position"]).key() not in taken]


def earned_by(agent, puzzle):
    game = Game.from_text(puzzle["position"])
    states = start_at(game)[0].unwrapped.states
    [action] = agent.act_states(states, np.random.default_rng(0))
    return str(game.action_to_move(action)) in puzzle["winning_moves"]


def save(puzzles, path, heuristic):
    path.write_text("".join(json.dumps(puzzle) + "\n" for puzzle in puzzles))
    print(f"{len(puzzles)} puzzles are in {path}")
    if puzzles:
        print(f"  random earns {np.mean([puzzle['chance'] for puzzle in puzzles]):.2f}")
        print(f"  heuristic earns {np.mean([earned_by(heuristic, it) for it in puzzles]):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", choices=GAMES, default=GAMES[0])
    parser.add_argument("--deals", type=int, default=5000, help="each gives at most one puzzle")
    parser.add_argument("--held-out", type=int, help="how many test deals: --deals, unless given")
    parser.add_argument("--max-chance", type=float, default=1 / 3, help="the most a guess may earn")
    parser.add_argument("--positions", type=int, default=20_000, help="the budget of each verdict")
    parser.add_argument("--out", type=Path, default="puzzles.jsonl")
    args = parser.parse_args()

    test_deals = TEST_DEALS[: args.deals if args.held_out is None else args.held_out]
    held_out = puzzles_from(test_deals, args)
    training = puzzles_from(range(FIRST_TRAINING_DEAL, FIRST_TRAINING_DEAL + args.deals), args)
    heuristic = load_agent("heuristic", args.game)
    save(unlike(held_out, training), args.out, heuristic)
    save(held_out, args.out.with_stem(f"{args.out.stem}-held-out"), heuristic)
