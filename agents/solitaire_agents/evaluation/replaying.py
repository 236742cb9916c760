"""Reading the games of a results folder back. Each is replayed, since anyone may have sent it."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.evaluation.scores import Tally
from solitaire_agents.players.turns import LIMITS
from solitaire_agents.storage.summary import SUMMARY_FILE, Summary
from solitaire_envs import ENDS, Move, Rules, States
from solitaire_envs.engine.batch import read_actions
from solitaire_envs.engine.episode import NO_ACTION, PLAYING
from solitaire_envs.engine.records import MOVE, SPACE, rules_array
from solitaire_envs.errors import InputError, reading
from solitaire_envs.game.game import dealt_games
from solitaire_envs.game.states import episodes_of, setup_of, step_unchecked
from solitaire_envs.text.saved_games import GAMES_FILE, SavedGame, check_same_rules, read_games

_GAMES_AT_ONCE = 1024


def check_comparable(folder: Path, summary: Summary, other: Summary) -> None:
    check_same_rules(folder, summary.rules, other.rules)
    if summary.protocol_version != other.protocol_version:
        raise InputError(
            f"{folder} was made under protocol version {summary.protocol_version}, "
            f"not {other.protocol_version}"
        )


def read_tally(folder: Path, summary: Summary) -> Tally:
    """A game whose line a crash has torn counts as not yet played."""
    tally = Tally(summary.names, summary.deals)
    games = iter(read_games(folder, skip_torn=True) if (folder / GAMES_FILE).exists() else ())
    while batch := list(itertools.islice(games, _GAMES_AT_ONCE)):
        for game in batch:
            check_same_rules(game.where, game.rules, summary.rules)
            if game.agent not in tally.outcomes or game.deal not in tally.places:
                raise InputError(f"{game.where} is no game of the evaluation in {SUMMARY_FILE}")
            if tally.has(game.agent, game.deal):
                raise InputError(
                    f"{game.where} repeats the game of {game.agent} on deal {game.deal}"
                )
            with reading(game.where):
                tally.add(game.fields)
        _replay(batch, summary.rules)
    return tally


def _replay(games: Sequence[SavedGame], rules: Rules) -> None:
    """In lock-step. Refuse any game whose moves do not lead to the end that it states."""
    states = States.from_games(dealt_games(rules, [game.deal or 0 for game in games]), **LIMITS)
    live = list(games)
    for turn in itertools.count():
        goes_on = np.array([turn < len(game.moves) for game in live])
        if not goes_on.all():
            for row in np.flatnonzero(~goes_on):
                _check_end(live[row], episodes_of(states)[row])
            live, states = list(itertools.compress(live, goes_on)), states[goes_on]
        if not live:
            return
        states = _after_moves(states, live, turn)


def _after_moves(states: States, games: Sequence[SavedGame], turn: int) -> States:
    rules, episodes = states.rules, episodes_of(states)
    wanted = np.array([_read_move(rules, game.moves[turn]) for game in games])
    *move, onto_a_card, to_a_space = wanted.T
    heights = episodes["position"]["height"][np.arange(len(games)), move[1].clip(0)]
    actions: Any = np.where((move[1] >= 0) & (heights == 0), to_a_space, onto_a_card)
    made = np.empty(len(games), MOVE)
    read_actions(setup_of(states).settings, episodes, actions, made)
    is_made = (made["action"] != NO_ACTION) & (episodes["end"] == PLAYING)
    for field, part in zip(("source", "target", "count"), move, strict=True):
        is_made &= made[field] == part
    if not is_made.all():
        game = games[int(is_made.argmin())]
        raise InputError(f"{game.where} is no true game: its move {turn + 1} is not allowed")
    return step_unchecked(states, actions)


@functools.lru_cache(2**14)
def _read_move(rules: Rules, text: str) -> tuple[int, ...]:
    """Its source, target and count, and its action if the target has cards and if it has none."""
    meanings = rules_array(rules)["meaning"][0, : rules.actions].tolist()
    actions = {(source, target, count): action for action, source, target, count in meanings}
    try:
        move = Move.from_text(text)
    except InputError:
        return 0, 0, 0, NO_ACTION, NO_ACTION
    onto_a_card = actions.get((move.source, move.target, 1))
    if onto_a_card is None:
        return 0, 0, 0, NO_ACTION, NO_ACTION
    to_a_space = actions.get((move.source, SPACE, move.count), NO_ACTION)
    return move.source, move.target, move.count, onto_a_card, to_a_space


def _check_end(game: SavedGame, episode: np.void) -> None:
    # A forbidden move is not saved, so such a game stops while the env still plays.
    end = ENDS[episode["end"]] or "illegal"
    cards_up = game.rules.cards - episode["position"]["cards_left"]
    if (end, end == "won", cards_up) != (
        game.outcome,
        game.fields.get("won"),
        game.fields["cards_up"],
    ):
        raise InputError(
            f"{game.where} is no true game: its moves end as {end!r}, with {cards_up} cards up"
        )
