"""The ways in which Gymnasium's users check, wrap, draw and copy an env."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env

from env_support import assert_same, both_envs, both_observations, random_action
from solitaire_envs import MaskInObservation, sample_actions
from solitaire_envs.errors import InputError

either_copy = pytest.mark.parametrize(
    "clone",
    [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))],
    ids=["deepcopy", "pickle"],
)


def play_episode(env):
    rng = np.random.default_rng(0)
    _, info = env.reset(seed=0)
    steps = []
    while not steps or not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(random_action(info, rng)))
        info = steps[-1][-1]
    return steps


@both_envs
@both_observations
@pytest.mark.filterwarnings("ignore:an action that the mask forbids", "error:.*WARN")
def test_the_env_checker_passes(env_id, observation):
    check_env(gym.make(env_id, observation=observation).unwrapped)


@pytest.mark.parametrize("context", ["spawn", None])
def test_async_envs_equal_the_native_one(context):
    native = gym.make_vec("solitaire_envs:MountOlympus-v0", 2)
    remote = gym.make_vec("solitaire_envs:MountOlympus-v0", 2, "async", {"context": context})
    rng = np.random.default_rng(0)
    try:
        assert_same(native.reset(seed=0), remote.reset(seed=0))
        for _ in range(120):
            actions = sample_actions(remote.call("action_masks"), rng)
            assert_same(native.step(actions), remote.step(actions))
    finally:
        remote.close()


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.FlattenObservation,
        wrappers.NormalizeObservation,
        wrappers.NormalizeReward,
        wrappers.Autoreset,
        lambda env: wrappers.FrameStackObservation(env, 2),
        lambda env: wrappers.TimeAwareObservation(wrappers.TimeLimit(env, 1000)),
        lambda env: wrappers.RescaleObservation(env, np.float32(-1), np.float32(1)),
    ],
)
def test_common_wrappers_leave_the_game_and_its_mask_alone(wrap):
    env = wrap(gym.make("MountOlympus-v0"))
    steps, bare_steps = play_episode(env), play_episode(gym.make("MountOlympus-v0"))
    assert_same(tuple(step[-1] for step in steps), tuple(step[-1] for step in bare_steps))
    assert steps[-1][0] in env.observation_space
    assert env.get_wrapper_attr("action_masks")().all()


def test_a_time_limit_truncates_and_statistics_count():
    env = wrappers.RecordEpisodeStatistics(gym.make("MountOlympus-v0", max_episode_steps=9))
    *_, terminated, truncated, info = play_episode(env)[-1]
    assert (terminated, truncated, info["episode"]["l"]) == (False, True, 9)
    assert info["episode"]["r"] == pytest.approx(env.unwrapped.game.cards_up / 88)


def test_vector_wrappers_report_as_they_do_on_the_sync_env():
    def steps(mode):
        envs = wrappers.vector.RecordEpisodeStatistics(gym.make_vec("MountOlympus-v0", 4, mode))
        envs = wrappers.vector.NormalizeReward(wrappers.vector.NormalizeObservation(envs))
        rng = np.random.default_rng(0)
        _, info = envs.reset(seed=0)
        for _ in range(120):
            seen, rewards, _, _, info = envs.step(sample_actions(info["action_mask"], rng))
            yield seen, rewards, info.get("episode", {}).get("l")

    native = tuple(steps("vector_entry_point"))
    assert_same(native, tuple(steps("sync")))
    assert any(lengths is not None for *_, lengths in native)


def test_vector_info_splits_into_each_single_envs_info():
    _, infos = wrappers.vector.DictInfoToList(gym.make_vec("CastleMount-v0", 2)).reset(seed=0)
    _, single = gym.make("CastleMount-v0").reset(seed=1)
    assert infos[1].keys() == single.keys()
    assert all(np.array_equal(infos[1][key], value) for key, value in single.items())


@pytest.mark.parametrize(
    ("library", "observation_key", "mask_key", "mask_type"),
    [
        ("torchrl", "observation", "action_mask", bool),
        ("rllib", "observations", "action_mask", np.float32),
        ("tianshou", "obs", "mask", bool),
    ],
)
def test_the_dict_wrapper_uses_each_librarys_names(library, observation_key, mask_key, mask_type):
    wrapped = MaskInObservation(gym.make("CastleMount-v0"), library)
    env = gym.make(wrapped.spec)
    bare_steps = play_episode(gym.make("CastleMount-v0"))
    for (seen, *_), (bare, *_, info) in zip(play_episode(env), bare_steps, strict=True):
        assert_same(seen, {observation_key: bare, mask_key: info["action_mask"].astype(mask_type)})
        assert seen in env.observation_space


def test_the_dict_wrapper_names_the_libraries_that_it_knows():
    with pytest.raises(InputError, match="torchrl, rllib, tianshou"):
        MaskInObservation(gym.make("CastleMount-v0"), "keras")


@both_envs
@either_copy
def test_a_copy_made_at_any_step_gives_the_same_masks_end_and_next_deal(env_id, clone):
    env = gym.make(env_id, observation="cards", max_idle_moves=15)
    rng = np.random.default_rng(0)
    _, info = env.reset(seed=1)
    copies = []
    while not info["end"]:
        copies.append(clone(env))
        action = random_action(info, rng)
        result = env.step(action)
        info = result[-1]
        for other in copies:
            assert_same(other.step(action), result)
    assert len(copies) > 16
    next_start = env.reset()
    for other in copies:
        assert_same(other.reset(), next_start)


@either_copy
def test_a_copy_of_a_vector_env_goes_on_alike(clone):
    envs = gym.make_vec("CastleMount-v0", 8, num_threads=2, max_idle_moves=15)
    rng = np.random.default_rng(0)
    envs.reset(seed=0)
    other = clone(envs)
    for step in range(100):
        other = clone(envs) if step % 30 == 29 else other
        actions = sample_actions(envs.action_masks(), rng)
        assert_same(envs.step(actions), other.step(actions))


@both_envs
@pytest.mark.parametrize("render_mode", ["ansi", "rgb_array"])
def test_both_kinds_of_env_draw_the_position(env_id, render_mode):
    env = gym.make(env_id, render_mode=render_mode)
    envs = gym.make_vec(env_id, 2, render_mode=render_mode)
    frames = []
    for seed in range(2):
        env.reset(seed=seed)
        frames.append(env.render())
    envs.reset(seed=0)
    assert_same(envs.render(), tuple(frames))
    assert not np.array_equal(*frames)


@pytest.mark.slow
def test_record_video_writes_a_frame_for_each_position(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    env = gym.make("MountOlympus-v0", render_mode="rgb_array", max_episode_steps=3)
    env = wrappers.RecordVideo(env, str(tmp_path / "videos"))
    play_episode(env)
    env.close()
    with moviepy.VideoFileClip(next(tmp_path.rglob("*.mp4"))) as video:
        assert video.n_frames == 4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*HumanRendering")
def test_human_mode_shows_the_table_in_a_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame = pytest.importorskip("pygame")
    env = gym.make("CastleMount-v0", render_mode="human")
    env.reset(seed=0)
    window = pygame.surfarray.array3d(pygame.display.get_surface())
    assert_same(window.swapaxes(0, 1), env.unwrapped.render())
    env.close()
