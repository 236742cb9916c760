"""Afterstates: the position after each allowed move, before the stock acts."""

from solitaire_envs.engine.actions import read_action
from solitaire_envs.engine.batch import Rewards
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import PLAYING, Episode, Episodes, SettingsArray, idle_after
from solitaire_envs.engine.machine import copy_record, count_bits, scratch
from solitaire_envs.engine.moves import list_moves, move_cards, reveals
from solitaire_envs.engine.observations import write_observation
from solitaire_envs.engine.records import (
    ACTION_WORDS,
    MOVE,
    MOVE_LIST,
    POSITION,
    Actions,
    Flags,
    MoveRecord,
    Observations,
    Position,
    Rows,
    RulesRecord,
)
from solitaire_envs.engine.rewards import score


@kernel
def count_allowed(episodes: Episodes) -> int:
    count = 0
    for row in range(len(episodes)):
        if episodes[row].end == PLAYING:
            for word in range(ACTION_WORDS):
                count += count_bits(episodes[row].allowed[word])
    return count


@kernel
def list_allowed(
    settings: SettingsArray, episodes: Episodes, rows: Rows, actions: Actions, revealing: Flags
) -> None:
    allowed = scratch(MOVE_LIST)
    count = 0
    for row in range(len(episodes)):
        episode = episodes[row]
        if episode.end != PLAYING:
            continue
        list_moves(settings[0].rules, episode.position, episode.allowed, allowed)
        for index in range(allowed.length):
            rows[count] = row
            actions[count] = allowed.moves[index].action
            revealing[count] = reveals(episode.position, allowed.moves[index])
            count += 1


@kernel
def make_afterstate(
    rules: RulesRecord, episode: Episode, action: int, move: MoveRecord, after: Position
) -> None:
    """Fill in an allowed action's move, and its afterstate."""
    read_action(rules, episode.position, action, move)
    copy_record(after, episode.position)
    move_cards(rules, after, move.source, move.target, move.count)


@kernel
def observe_afterstates(
    settings: SettingsArray, episodes: Episodes, rows: Rows, actions: Actions, out: Observations
) -> None:
    move, after = scratch(MOVE), scratch(POSITION)
    for index in range(len(rows)):
        episode = episodes[rows[index]]
        make_afterstate(settings[0].rules, episode, actions[index], move, after)
        write_observation(settings[0], after, idle_after(episode, move), out[index])


@kernel
def reward_afterstates(
    settings: SettingsArray, episodes: Episodes, rows: Rows, actions: Actions, rewards: Rewards
) -> None:
    rules, reward = settings[0].rules, settings[0].reward
    move, after = scratch(MOVE), scratch(POSITION)
    for index in range(len(rows)):
        episode = episodes[rows[index]]
        make_afterstate(rules, episode, actions[index], move, after)
        rewards[index] = score(rules, after, reward) - score(rules, episode.position, reward)
