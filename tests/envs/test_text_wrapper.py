import contextlib
import copy
import dataclasses
import random
import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from small_games import SMALL_GAMES
from solitaire_envs import CASTLE_MOUNT, ENDS, MOUNT_OLYMPUS, Game, Move, Rules, TextWrapper
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.errors import InputError
from solitaire_envs.text.replies import read_reply


def tiny(retries=2, **options):
    """At deal 1, whose allowed moves are 1>6, 2>6 and 6>5."""
    env = TextWrapper(gym.make("CastleMountTiny-v0", **options), retries)
    return env, *env.reset(options={"deal": 1})


def line_of(prompt, start):
    return re.search(f"^{start}: (.*)", prompt, re.MULTILINE)[1]


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("1->6", "1>6"),
        ("Not 2>6.\nI play **12 > F**.\n \n", "12>f"),
        ("\\boxed{2>6} or rather \\boxed{1>6X2}\nbut not 3>4", "1>6x2"),
        ("\\boxed{\\text{Pile} \\text{1 -> 6 x 2}}", "1>6x2"),
        ("} \\boxed{1>6} and {2>6}", "1>6"),
        ("1>6 frees the 2S and the 10♥.", "1>6"),
        ("\\boxed{1>6} frees the two, in pile 1.", "1>6"),
        ("$\\boxed{3 \\to 7}\\,\\times\\,2$", "3>7x2"),
        ("<answer>1>6</answer>", "1>6"),
        ("1>6, yes, 1->6", "1>6"),
        ("我走1>6吧\ud800", "1>6"),
        ("The ideal move: Deal.", "deal"),
    ],
)
def test_a_reply_is_read_from_its_last_box_or_else_its_last_line(reply, move):
    assert str(read_reply(reply)) == move


@pytest.mark.parametrize(
    ("why", "replies"),
    [
        ("holds no move", ["", "1>6\nGood luck!", "\\boxed{} 1>6", "101>6", "1>6x0", "3->7S"]),
        ("holds no move", ["<think>\\boxed{1>6}</think>\n"]),
        ("more than one move", ["1>6 or 2>6", "```\n1>6\n2>6\n```"]),
        ("a number that is not part", ["1>6>3", "1>6>f", "Not 2>6, but 1 to 6", "3>1²"]),
        ("still thinking", ["<think>\\boxed{1>6}", "<think></think>1>6<think>Or"]),
        ("not closed", ["\\boxed{1>6}, or rather \\boxed{2>"]),
    ],
)
def test_anything_but_one_clear_move_is_refused(why, replies):
    for reply in replies:
        with pytest.raises(InputError, match=why):
            read_reply(reply)


TIMES = "\N{MULTIPLICATION SIGN}"
ARROWS = [">", "->", " --> ", "=>", " → ", "➡\ufe0f", "&gt;", " \\to ", "\\Rightarrow ", "{>}"]
COUNTS = ["x#", " X #", f"{TIMES}#", f" {TIMES} #", "*#", " (x#)", "\\,\\times #", "\\text{x}#"]
ODD_ARROWS = [" to ", "-", " ↝ ", "\\xrightarrow{}"]
ODD_COUNTS = [" (# cards)", ", # cards", "^{#}", "_#", ":#", " #x", "·#", "\\cdot #", " [#]"]
ODD_COUNTS += ["\N{CYRILLIC SMALL LETTER HA}#", " (both cards)", " times three", "²"]
THOUGHTS = ["", "Maybe #.\n", "<think>\\boxed{#}</think>", "\\boxed{#}?\n</think>\n\n"]
THOUGHTS += ["[THINK]\\boxed{#}[/THINK]", "<thinking>\n```\n#\n```</thinking>\n"]
FRAMES = ["#", "I play **#**.", "`#`", "$\\boxed{#}$\nDone.", "\\boxed{\\text{#}}", "```\n#\n```\n"]


@pytest.mark.parametrize("is_usual", [True, False])
def test_a_reply_is_read_as_the_move_that_it_means_or_if_oddly_written_refused(is_usual):
    rng = random.Random(0)
    arrows, counts = (ARROWS, COUNTS) if is_usual else (ARROWS + ODD_ARROWS, ODD_COUNTS)
    for _ in range(3000):
        meant, other = (Move(*rng.sample(range(12), 2), rng.choice([1, 2, 3, 11])) for _ in "12")
        written = f"{meant.source + 1}{rng.choice(arrows)}{meant.target + 1}"
        if meant.count > 1:
            written += rng.choice(counts).replace("#", str(meant.count))
        reply = rng.choice(THOUGHTS).replace("#", str(other))
        reply += rng.choice(FRAMES).replace("#", written)
        try:
            assert read_reply(reply) == meant, reply
        except InputError:
            assert not is_usual, reply


@pytest.mark.parametrize("unit", ["\\boxed{", " ", "1", "-", "(", "\\a", "</think>"])
def test_a_megabyte_that_would_stall_a_quadratic_reader_is_judged(unit):
    filler = unit * (1_000_000 // len(unit))
    for reply in (f"1>6{filler} 1>6 2>6", f"\\boxed{{1>6 2>6}}{filler}"):
        with pytest.raises(InputError):
            read_reply(reply)


@pytest.mark.parametrize("rules", [MOUNT_OLYMPUS, CASTLE_MOUNT, SMALL_GAMES["castle"]])
def test_the_prompt_shows_the_table_and_the_mask_and_a_reply_steps_as_its_action(rules):
    env, plain = TextWrapper(SolitaireEnv(rules), retries=100), SolitaireEnv(rules)
    (prompt, info), _ = env.reset(seed=1), plain.reset(seed=1)
    rng = random.Random(0)
    while not info["end"]:
        game, actions = plain.game, info["action_mask"].nonzero()[0]
        assert prompt in env.observation_space
        for number, pile in enumerate(game.tableau, 1):
            assert line_of(prompt, number) == (" ".join(map(str, pile)) or "empty")
        assert line_of(prompt, ".*foundations").split() == list(map(str, game.foundations))
        assert not rules.stock or line_of(prompt, ".*stock") == str(len(game.stock))
        moves = line_of(prompt, "Allowed moves").split(", ")
        assert moves == [str(game.action_to_move(action)) for action in actions]
        for move in game.legal_moves():
            if game.move_to_action(move) not in actions:
                assert f"{move} is not allowed" in env.step(str(move))[0]
        choice = rng.randrange(len(moves))
        prompt, *outcome, info = env.step(moves[choice])
        assert info.pop("refused") is False
        np.testing.assert_equal((*outcome, info), plain.step(actions[choice])[1:])
    assert prompt.endswith(f"The game is over: {info['end']}.")


def test_a_prompt_holds_neither_the_stock_order_nor_the_deal():
    env, game = TextWrapper(gym.make("MountOlympus-v0")), Game("mount_olympus", 123456)

    def prompts(game):
        return env.reset(options={"game": game})[0], env.step("1>1")[0]

    assert prompts(game) == prompts(game.determinize(np.random.default_rng(0)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [{}, {"illegal_action": "raise"}, {"illegal_action": "ignore"}, {"numeric_info": True}],
)
def test_a_refused_reply_changes_nothing_and_the_third_in_a_row_ends_the_game(options):
    env, first, _ = tiny(**options)
    for reply, why in [("1>2", "JS can only go on any Q"), ("héllo", "holds no move")]:
        prompt, reward, terminated, truncated, _ = env.step(reply)
        assert (reward, terminated, truncated) == (0, False, False)
        assert why in prompt
        assert prompt.endswith(first)
        assert prompt in env.observation_space
    env.step("1>6")
    position = env.unwrapped.game.key()
    assert [env.step("?")[2] for _ in range(3)] == [False, False, True]
    prompt, reward, terminated, _, info = env.step("2>f")
    assert (reward, terminated, env.unwrapped.game.key()) == (0, True, position)
    assert info["end"] == (ENDS.index("illegal") if "numeric_info" in options else "illegal")
    assert info["action_mask"].all()
    assert prompt.endswith("over: illegal.")
    assert env.reset(options={"deal": 1})[0] == first


def test_every_info_has_the_same_keys_and_says_whether_the_reply_was_refused():
    env, _, first = tiny(retries=1)
    infos = [first, *(env.step(reply)[4] for reply in ["?", "1>6", "1>1", "?", "after the end"])]
    assert [info["refused"] for info in infos] == [False, True, False, True, True, False]
    assert all(info.keys() == first.keys() for info in infos)


def test_with_no_retries_the_first_refusal_ends_the_game_and_spoils_no_earlier_info():
    env, _, info = tiny(retries=0)
    assert copy.deepcopy(env).step("1>6")[2] is False
    assert env.step("")[2] is True
    assert (info["end"], info["action_mask"].sum()) == ("", 3)


def test_a_deal_with_no_first_move_stays_stuck_whatever_is_said():
    env = TextWrapper(gym.make("CastleMount-v0"), retries=0)
    env.reset(options={"deal": 860})
    assert env.step("?")[4]["end"] == "stuck"


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="a reply is text, not int"):
        tiny()[0].step(5)
    with pytest.raises(InputError, match="retries must be"):
        tiny(retries=-1)
    with pytest.raises(InputError, match="one solitaire env"):
        TextWrapper(gym.make_vec("CastleMountTiny-v0"))
    with pytest.raises(gym.error.ResetNeeded):
        TextWrapper(gym.make("CastleMountTiny-v0")).step("?")


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_gymnasium_accepts_it_and_makes_it_again_from_its_spec():
    env, first, _ = tiny(retries=5)
    check_env(env, skip_render_check=True)
    envs = gym.vector.SyncVectorEnv([lambda: gym.make(env.spec)] * 2)
    assert envs.reset(options={"deal": 1})[0] == (first, first)
    assert "Tries left: 5" in envs.step(("?", "1>6"))[0][0]


@pytest.mark.parametrize(
    "options", [{}, {"copy": False}, pytest.param({"context": "spawn"}, marks=pytest.mark.slow)]
)
def test_the_async_vector_env_gives_the_prompts_that_the_sync_one_does(options):
    def prompts(mode, **vector_kwargs):
        envs = gym.make_vec("CastleMountTiny-v0", 2, mode, vector_kwargs, [TextWrapper])
        with contextlib.closing(envs):
            yield envs.reset(options={"deal": 1})[0]
            yield envs.step(("?", "1>6"))[0]
            yield envs.step(("2>6", "?"))[0]  # The first prompt gets shorter again.

    shared = prompts("async", **options)
    seen = list(shared if options.get("copy", True) else map(tuple, shared))
    assert seen == list(prompts("sync"))


@pytest.mark.parametrize(
    "change",
    [
        {"decks": 2},
        {"piles": 5},
        {"dealt": 2},
        {"step": 2},
        {"build_in_suit": True},
        {"move_runs": False},
        {"split_runs": False},
        {"open_spaces": False},
        {"suits": 3},
        {"lowest_rank": 7},
    ],
    ids=str,
)
def test_every_rule_changes_the_description(change):
    rules = Rules(name="mine", decks=1, piles=6, dealt=3, lowest_rank=6)
    assert dataclasses.replace(rules, **change).describe() != rules.describe()


def test_a_description_gives_the_games_own_rules_and_only_the_moves_that_it_has():
    olympus, castle = MOUNT_OLYMPUS.describe(), CASTLE_MOUNT.describe()
    for words in ("A 3 5 7 9 J K, or 2 4 6 8 T Q", "own suit that is two ranks", "stays empty"):
        assert words in olympus
    for words in ("any suit that is one rank", "takes any card or run", "any top part", "1>2x3"):
        assert words in castle
    assert not re.search("stock|deal", castle)
    assert not re.search("run|x3", dataclasses.replace(CASTLE_MOUNT, move_runs=False).describe())
