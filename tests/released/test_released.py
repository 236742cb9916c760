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


@pytest.mark.parametrize(
    ("name", "then"), [it for it in pinned("names") if it.values[0].count(".") == 1]
)
def test_an_exported_name_takes_the_arguments_that_it_took(name, then):
    now = behaviour.parameters(name)
    for place, (parameter, kind, _) in enumerate(then["parameters"]):
        assert parameter in (now[place : place + 1] if kind == "POSITIONAL_OR_KEYWORD" else now)


@pytest.mark.parametrize(("command", "then"), pinned("flags"))
def test_a_command_keeps_its_flags(command, then):
    assert then.keys() <= behaviour.flags(command)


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
