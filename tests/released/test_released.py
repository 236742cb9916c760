"""Programs written against an earlier release see just what they saw then."""

import json
import re
from pathlib import Path

import pytest

from released import behaviour

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASES = {
    release: json.loads((FIXTURES / f"behaviour-{release}.json").read_text())
    for release in ("0.1", "0.2")
}


def pinned(part):
    """Each name and value that a release has in this part of its record."""
    return [
        pytest.param(name, value, id=f"{release}-{name}")
        for release, record in RELEASES.items()
        for name, value in record.get(part, {}).items()
    ]


pytestmark = pytest.mark.usefixtures("without_charts")


@pytest.mark.parametrize(("name", "then"), pinned("names"))
def test_a_public_name_takes_what_it_took_and_any_more_is_optional(name, then):
    now = behaviour.describe(name)
    assert set(then["members"]) <= set(now["members"])
    for place, (parameter, kind, default) in enumerate(then["parameters"]):
        [same] = [it for it in now["parameters"] if it[0] == parameter]
        assert same[1] == kind
        assert default in (None, same[2])
        assert kind != "POSITIONAL_OR_KEYWORD" or now["parameters"][place] == same
    added = [it for it in now["parameters"] if it[0] not in [old[0] for old in then["parameters"]]]
    assert all(default is not None or kind.startswith("VAR") for _, kind, default in added)


@pytest.mark.parametrize(("command", "then"), pinned("flags"))
def test_a_command_keeps_its_flags_and_their_defaults(command, then):
    assert then.items() <= behaviour.flags(command).items()


@pytest.mark.parametrize(("name", "then"), pinned("envs"))
def test_an_env_gives_the_same_deals_observations_masks_and_rewards(name, then):
    assert {observation: behaviour.env_trace(name, observation) for observation in then} == then


@pytest.mark.parametrize(("game", "then"), pinned("texts"))
def test_a_game_lists_shuffles_and_prints_as_it_did(game, then):
    assert behaviour.text_after_some_moves(game) == then


@pytest.mark.parametrize(
    "then",
    [it for record in RELEASES.values() for it in record["games"]],
    ids=lambda it: f"{it['game']}-{it['agent']}",
)
def test_an_agent_plays_the_same_games(then, tmp_path):
    agent = then["agent"].replace("-search", "+search")
    agent = re.sub("pretrained(?!-v)", "pretrained-v1", agent)  # It was then the only one.
    assert behaviour.games(then["game"], agent, then["deals"], tmp_path) == then["played"]
