"""sb3-contrib's MaskablePPO, as it comes, with our network as its policy."""

import argparse

from sb3_contrib import MaskablePPO

from solitaire_agents import SB3Policy, SB3VecEnv, evaluate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="mount_olympus")
parser.add_argument("--steps", type=int, default=700_000)
parser.add_argument("--deals", default="209000-209999")
args = parser.parse_args()

envs = SB3VecEnv(args.game, 256, observation="cards", reward="shaped", max_idle_moves=12)
# The log's success_rate is the win rate in training.
model = MaskablePPO(SB3Policy, envs, verbose=1, seed=0, **SB3Policy.settings(envs))
model.learn(args.steps, log_interval=10).save("maskable_ppo.zip")

print(evaluate(args.game, ["maskable_ppo.zip", "heuristic"], args.deals))
