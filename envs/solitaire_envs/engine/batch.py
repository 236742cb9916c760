"""Loops over many episodes, for the envs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import (
    Episode,
    Settings,
    begin_drawn_deal,
    forbids,
    reported_deal,
    take_action,
    write_mask,
    write_observation,
)
from solitaire_envs.engine.records import Records


@kernel
def begin_all(
    settings: Settings, deals: NDArray[np.int64], episodes: Records, chosen: NDArray[np.bool_]
) -> None:
    for env in range(len(episodes)):
        if chosen[env]:
            begin_drawn_deal(settings, episodes[env], deals)


@kernel
def show_all(
    settings: Settings,
    episodes: Records,
    observations: NDArray[Any],
    masks: NDArray[np.int8],
    ends: NDArray[np.int8],
    deal_numbers: NDArray[np.int64],
) -> None:
    for env in range(len(episodes)):
        shown = _show(settings, episodes[env], observations[env], masks[env])
        ends[env], deal_numbers[env] = shown


@kernel
def step_all(
    settings: Settings,
    deals: NDArray[np.int64],
    episodes: Records,
    actions: NDArray[np.int64],
    rewards: NDArray[np.float64],
    terminated: NDArray[np.bool_],
    observations: NDArray[Any],
    masks: NDArray[np.int8],
    ends: NDArray[np.int8],
    deal_numbers: NDArray[np.int64],
) -> None:
    """Step each episode, or start its next deal if its last step ended it."""
    for env in range(len(episodes)):
        episode = episodes[env]
        if episode.terminated:
            begin_drawn_deal(settings, episode, deals)
            rewards[env] = 0
        else:
            rewards[env] = take_action(settings, episode, actions[env])
        terminated[env] = episode.terminated
        # Shown at once, while the episode is still in the processor's cache.
        ends[env], deal_numbers[env] = _show(settings, episode, observations[env], masks[env])


@kernel
def restart_ended(
    settings: Settings,
    deals: NDArray[np.int64],
    episodes: Records,
    observations: NDArray[Any],
    masks: NDArray[np.int8],
    ends: NDArray[np.int8],
    deal_numbers: NDArray[np.int64],
) -> None:
    """Start and show the next deal of each episode that its last step ended."""
    for env in range(len(episodes)):
        episode = episodes[env]
        if episode.terminated:
            begin_drawn_deal(settings, episode, deals)
            ends[env], deal_numbers[env] = _show(settings, episode, observations[env], masks[env])


@kernel
def _show(
    settings: Settings, episode: Episode, observation: NDArray[Any], mask: NDArray[np.int8]
) -> tuple[int, int]:
    """Write the observation and the mask, and return the end and the deal number."""
    write_observation(settings, episode, observation)
    write_mask(episode, mask)
    return episode.end, reported_deal(episode)


@kernel
def mask_all(episodes: Records, masks: NDArray[np.int8]) -> None:
    for env in range(len(episodes)):
        write_mask(episodes[env], masks[env])


@kernel
def first_forbidden(episodes: Records, actions: NDArray[np.int64]) -> int:
    """The first env whose mask forbids its action, or -1."""
    for env in range(len(episodes)):
        if forbids(episodes[env], actions[env]):
            return env
    return -1
