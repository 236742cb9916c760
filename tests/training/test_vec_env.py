import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from solitaire_agents.training.vec_env import SB3VecEnv
from solitaire_envs import sample_actions
from solitaire_envs.adapters.env import SolitaireEnv


def test_it_equals_sb3s_own_vec_env_over_single_envs():
    native = SB3VecEnv("mount_olympus", 8)
    plain = DummyVecEnv([lambda: SolitaireEnv("mount_olympus")] * 8)
    native.seed(5)
    plain.seed(5)
    assert np.array_equal(native.reset(), plain.reset())
    rng = np.random.default_rng(0)
    games = 0
    for _ in range(200):
        masks = native.env_method("action_masks")
        assert np.array_equal(masks, plain.env_method("action_masks"))
        actions = sample_actions(masks, rng)
        (*ours, our_infos), (*theirs, their_infos) = native.step(actions), plain.step(actions)
        assert all(map(np.array_equal, ours, theirs))
        for env in np.flatnonzero(ours[-1]):
            games += 1
            for key in ("end", "is_success", "deal", "terminal_observation", "TimeLimit.truncated"):
                assert np.array_equal(our_infos[env][key], their_infos[env][key])
    assert games > 8
