"""Steps a CPU-second of our default training, against default MaskablePPO on the single env."""

import time

import gymnasium as gym
import torch
import tyro
from sb3_contrib import MaskablePPO
from solitaire_agents.training.model import build_model

from solitaire_agents import TrainOptions

GAMES = {"mount_olympus": "MountOlympus-v0", "castle_mount": "CastleMount-v0"}


def steps_a_second(model: MaskablePPO, seconds: float) -> float:
    model.learn(1)  # One rollout, in which the kernels compile.
    first_step, started = model.num_timesteps, time.process_time()
    while time.process_time() - started < seconds:
        model.learn(1, reset_num_timesteps=False)
    return (model.num_timesteps - first_step) / (time.process_time() - started)


def main(seconds: float = 8.0) -> None:
    torch.set_num_threads(1)  # A second thread only adds CPU time to either side.
    print("| steps a CPU-second | default MaskablePPO | `train` | `train --policy mlp` |")
    print("| --- | --- | --- | --- |")
    for game, env_id in GAMES.items():
        plain = steps_a_second(MaskablePPO("MlpPolicy", gym.make(env_id), device="cpu"), seconds)
        cells = [game, f"{plain:,.0f}"]
        for policy in ("moves", "mlp"):
            model = build_model(TrainOptions(game=game, policy=policy).settled(), 0)
            ours = steps_a_second(model, seconds)
            cells.append(f"{ours:,.0f} ({ours / plain:.1f}x)")
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
