"""Programs written against release 0.1 see just what they saw then."""

import json
from pathlib import Path

import pytest

from released import behaviour

RELEASED = json.loads((Path(__file__).parents[1] / "fixtures" / "behaviour-0.1.json").read_text())

pytestmark = pytest.mark.usefixtures("without_charts")


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_public_name_takes_what_it_took_and_any_more_is_optional(name):
    then, now = RELEASED["names"][name], behaviour.describe(name)
    assert set(then["members"]) <= set(now["members"])
    for place, (parameter, kind, default) in enumerate(then["parameters"]):
        [same] = [it for it in now["parameters"] if it[0] == parameter]
        assert same[1] == kind
        assert default in (None, same[2])
        assert kind != "POSITIONAL_OR_KEYWORD" or now["parameters"][place] == same
    added = [it for it in now["parameters"] if it[0] not in [old[0] for old in then["parameters"]]]
    assert all(default is not None or kind.startswith("VAR") for _, kind, default in added)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_a_command_keeps_its_flags_and_their_defaults(command):
    assert RELEASED["flags"][command].items() <= behaviour.flags(command).items()


@pytest.mark.parametrize("observation", ["features", "cards"])
@pytest.mark.parametrize("name", RELEASED["envs"])
def test_an_env_gives_the_same_deals_observations_masks_and_rewards(name, observation):
    assert behaviour.env_trace(name, observation) == RELEASED["envs"][name][observation]


@pytest.mark.parametrize("game", RELEASED["texts"])
def test_a_game_lists_shuffles_and_prints_as_it_did(game):
    assert behaviour.text_after_some_moves(game) == RELEASED["texts"][game]


@pytest.mark.parametrize("then", RELEASED["games"], ids=lambda it: f"{it['game']}-{it['agent']}")
def test_an_agent_plays_the_same_games(then, tmp_path):
    agent = then["agent"].replace("-search", "+search").replace("pretrained", "pretrained-v1")
    assert behaviour.games(then["game"], agent, then["deals"], tmp_path) == then["played"]
