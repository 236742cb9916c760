"""The native vector env, which must equal Gymnasium's sync env over single envs."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from env_support import assert_same, both_envs
from solitaire_envs import Game, sample_actions
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.errors import InputError

every_mode = pytest.mark.parametrize("mode", AutoresetMode)


def twins(env_id, num_envs, mode, num_threads=1, **options):
    native = gym.make_vec(env_id, num_envs, autoreset_mode=mode, num_threads=num_threads, **options)
    sync = gym.make_vec(env_id, num_envs, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(native, SolitaireVectorEnv)
    return native, sync


def check_steps(native, sync, steps, mistakes=0.0):
    """Return how many episodes ended. A share of the actions ignore the mask."""
    rng = np.random.default_rng(0)
    episodes = 0
    for _ in range(steps):
        masks = native.action_masks()
        assert_same(masks, np.array(sync.call("action_masks")))
        masks[rng.random(len(masks)) < mistakes] = True
        actions = sample_actions(masks, rng)
        result = native.step(actions)
        assert_same(result, sync.step(actions))
        ended = result[2]
        episodes += ended.sum()
        if native.autoreset_mode is AutoresetMode.DISABLED and ended.any():
            resets = [envs.reset(options={"reset_mask": ended}) for envs in (native, sync)]
            assert_same(resets[0][0], resets[1][0])
    return episodes


def play(envs, steps):
    rng = np.random.default_rng(0)
    return tuple(envs.step(sample_actions(envs.action_masks(), rng)) for _ in range(steps))


@both_envs
@every_mode
def test_it_equals_the_sync_env_on_many_envs(env_id, mode):
    native, sync = twins(env_id, 64, mode, max_idle_moves=20)
    assert native.observation_space == sync.observation_space
    assert native.action_space == sync.action_space
    assert_same(native.reset(seed=5), sync.reset(seed=5))
    assert check_steps(native, sync, 100) > 64


@every_mode
@pytest.mark.filterwarnings("ignore:an action that the mask forbids")
@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("MountOlympus-v0", {"reward": "shaped", "open_spaces": True, "mask_repeats": False}),
        ("MountOlympus-v0", {"illegal_action": "ignore", "max_idle_moves": 3, "num_threads": 3}),
        ("CastleMount-v0", {"deals": [860, 1, 2**63 - 1, 10**20 - 1], "num_threads": 20}),
    ],
)
def test_it_equals_the_sync_env_under_options_threads_and_mistakes(env_id, options, mode):
    native, sync = twins(env_id, 7, mode, observation="cards", **options)
    seeds = [9, 0, 2**70, 4, 4, 1, 8]
    assert_same(native.reset(seed=seeds), sync.reset(seed=seeds))
    assert check_steps(native, sync, 80, mistakes=0.05) > 7


@pytest.mark.parametrize("options", [{"deal": 7}, {"game": Game("mount_olympus", 8)}])
def test_reset_options_apply_once(options):
    native, sync = twins("MountOlympus-v0", 3, AutoresetMode.NEXT_STEP)
    assert_same(native.reset(seed=0, options=options), sync.reset(seed=0, options=options))
    assert check_steps(native, sync, 150) > 3


@both_envs
def test_a_reset_keeps_no_counter_or_history(env_id):
    used, new = (gym.make_vec(env_id, 16, observation="cards") for _ in range(2))
    used.reset(seed=3)
    play(used, 50)
    assert_same(used.reset(seed=0), new.reset(seed=0))
    assert_same(play(used, 300), play(new, 300))


def test_a_partial_reset_leaves_the_other_envs_and_the_callers_dict_alone():
    envs = gym.make_vec("CastleMount-v0", 3)
    envs.reset(seed=0)
    seen, *_, info = play(envs, 2)[-1]
    chosen = np.array([False, True, False])
    options = {"reset_mask": chosen, "deal": 1}
    seen_now, info_now = envs.reset(options=options)
    assert_same(options, {"reset_mask": np.array([False, True, False]), "deal": 1})
    assert_same(seen_now[~chosen], seen[~chosen])
    assert_same(info_now["action_mask"][~chosen], info["action_mask"][~chosen])
    assert info_now["deal"].tolist() == [info["deal"][0], 1, info["deal"][2]]


def test_envs_with_different_autoreset_modes_do_not_share_metadata():
    pairs = {mode: twins("CastleMount-v0", 1, mode) for mode in AutoresetMode}
    for mode, pair in pairs.items():
        assert [envs.metadata["autoreset_mode"] for envs in pair] == [mode, mode]
    assert "autoreset_mode" not in gym.make("CastleMount-v0").metadata
    assert gym.make_vec("CastleMount-v0").metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP


def test_unseeded_envs_get_different_deals():
    deals = [gym.make_vec("CastleMount-v0", 50).reset()[1]["deal"] for _ in range(2)]
    assert len(np.unique(deals)) == 100


@pytest.mark.parametrize("actions", [[0], [0, 136], [-1, 0], [0.0, 1.0], [[0], [1]], [True, False]])
def test_bad_actions_are_refused_before_any_env_moves(actions):
    envs, untouched = (gym.make_vec("MountOlympus-v0", 2) for _ in range(2))
    envs.reset(seed=0)
    untouched.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        envs.step(actions)
    assert_same(play(envs, 3), play(untouched, 3))


def test_a_forbidden_action_can_raise_before_any_env_moves():
    envs = gym.make_vec("MountOlympus-v0", 2, illegal_action="raise")
    masks = envs.reset(seed=0)[1]["action_mask"]
    with pytest.raises(InputError, match="env 1 forbids"):
        envs.step([masks[0].argmax(), masks[1].argmin()])
    assert_same(envs.action_masks(), masks.astype(bool))


def test_a_step_needs_a_reset_first_and_after_an_end_with_autoreset_disabled():
    envs = gym.make_vec("CastleMount-v0", 2, autoreset_mode="Disabled", deals=860)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    with pytest.raises(gym.error.ResetNeeded):
        envs.reset(options={"reset_mask": np.array([True, False])})
    envs.reset()
    assert envs.step([0, 0])[2].all()
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])


@pytest.mark.parametrize(
    "options", [{"num_envs": 0}, {"num_envs": 10**9}, {"num_threads": 0}, {"autoreset_mode": "on"}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        SolitaireVectorEnv("castle_mount", **options)


@pytest.mark.parametrize(
    "arguments", [{"seed": [1]}, {"seed": [1, -1]}, {"options": {"reset_mask": [0, 1]}}]
)
def test_a_bad_reset_is_named(arguments):
    with pytest.raises(InputError, match=r"seed|reset_mask"):
        gym.make_vec("CastleMount-v0", 2).reset(**arguments)


def test_the_episodes_and_the_streams_are_all_that_a_checkpoint_needs():
    options = {"autoreset_mode": "SameStep", "max_idle_moves": 2}
    saved, restored = (gym.make_vec("CastleMount-v0", 40, **options) for _ in range(2))
    for seed, envs in enumerate((saved, restored)):
        envs.reset(seed=100 * seed)
        play(envs, 10)
    episodes = saved.dealer.episodes
    restored.dealer.episodes = np.frombuffer(episodes.tobytes(), episodes.dtype)
    restored.dealer.streams = saved.dealer.streams.copy()
    assert_same(play(restored, 30), play(saved, 30))
