import base64
import csv
import dataclasses
import html
import io
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from wcwidth import wcswidth

from solitaire_agents import compare, evaluate
from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.groups import with_seed_groups
from solitaire_agents.evaluation.reports.words import signed_percent
from solitaire_agents.evaluation.solving import solve_deals
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.provenance import Profile
from solitaire_envs.errors import InputError
from solitaire_envs.rules.verdicts import KnownVerdict
from toys import SMALL, SMALL_WITH_STOCK, climber, lines_of, wanderer

FIXTURE = Path(__file__).parents[1] / "fixtures" / "results-v1"
ODD_NAMES = ["<script>alert(1)</script>", "=1+1", r"a|b *c* _d_ $\x$ [e](f) &lt; `g`", '猫, "h"']


def test_the_report_is_whole_and_keeps_names_as_text():
    solve_deals(SMALL_WITH_STOCK, "1-30", out="solved.jsonl")
    agents = dict(zip(ODD_NAMES, [wanderer, climber, "random", "heuristic"], strict=True))
    results = evaluate(SMALL_WITH_STOCK, agents, "1-30", solved="solved.jsonl", out="out")

    page = Path("out/report.html").read_text(encoding="utf-8")
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 3  # Win rates, difficulty and ends.
    assert "<script" not in page
    assert "is best, at" in page
    assert "no fair player can be expected to reach" in page
    differing = results.difference(ODD_NAMES[1], ODD_NAMES[0]).only_first
    assert f"<code>{', '.join(map(str, differing))}</code>" in page
    for source in sources:
        svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        assert set(ODD_NAMES) <= set(ElementTree.fromstring(svg).itertext())

    markdown = MarkdownIt().enable("table").render(Path("out/table.md").read_text("utf-8"))
    for text in (page, markdown):
        assert set(ODD_NAMES) <= set(map(html.unescape, re.findall("<td>([^<]*)</td>", text)))

    rows = {row["agent"]: row for row in csv.DictReader(io.StringIO(results.to_csv()))}
    assert int(rows["'=1+1"]["wins"]) == results["=1+1"].wins
    assert float(rows[ODD_NAMES[3]]["low"]) == results[ODD_NAMES[3]].interval.low
    assert int(rows["ceiling (solver, sees the stock)"]["wins"]) == results.ceiling.won

    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["agents"]["=1+1"]["win_rate"] == results["=1+1"].win_rate
    assert "deals other than test" in summary["protocol"]["departures"]


@pytest.mark.parametrize(
    ("difference", "text"), [(0.1, "+10.0%"), (0, "+0.0%"), (-0.0003, "-0.03%"), (-1, "-100.0%")]
)
def test_a_small_difference_does_not_read_as_none(difference, text):
    assert signed_percent(difference) == text


def test_the_chart_saves_as_png():
    evaluate(SMALL, [wanderer], "1-5").save_chart("chart.png")
    with Image.open("chart.png") as image:
        assert image.format == "PNG"


def test_no_agent_wins_a_deal_under_the_ceiling_that_the_solver_lost():
    solve_deals(SMALL, "1-60", out="solved.jsonl")
    results = evaluate(SMALL, [climber], range(70, 0, -1), solved="solved.jsonl")
    ceiling = results.ceiling
    unknown = 10 - results["climber"].won[:10].sum()
    assert (ceiling.unknown, ceiling.high - ceiling.low) == (unknown, pytest.approx(unknown / 70))
    assert ceiling.lost > 0
    assert f"because the solver has not tried {unknown}:" in str(results)
    assert not (results["climber"].won & ~ceiling.winnable)[10:].any()
    with pytest.raises(InputError, match="other rules"):
        evaluate(SMALL_WITH_STOCK, [climber], "1-5", solved="solved.jsonl")


def test_shipped_verdicts_give_the_ceiling(monkeypatch):
    shipped = {1: KnownVerdict("won", 5), 2: KnownVerdict("lost", 9), 3: KnownVerdict("won", 1)}
    monkeypatch.setattr("solitaire_agents.evaluation.ceiling.known_verdicts", lambda _: shipped)
    assert re.search(
        r"ceiling \(solver\) +1 +50.0%", str(evaluate(SMALL, [lambda _: "deal"], "1-2"))
    )
    assert "No ceiling is known" in str(evaluate(SMALL, [climber], "4-5"))


def test_difficulty_bands_hold_each_winnable_deal_once():
    verdicts = [KnownVerdict("won", n) for n in (9, 1, 1, 1, 1, 1, 5, 7, 3, 8)]
    bands = Ceiling([*verdicts, KnownVerdict("lost", 4)]).bands()
    assert [(band.least, band.most) for band in bands] == [(1, 1), (3, 3), (5, 7), (8, 9)]
    assert sum(band.deals for band in bands).tolist() == [1] * 10 + [0]


def test_a_group_reports_its_mean_and_spread_and_its_members_training():
    class Trained:
        trained_with = {"env_steps": 1_500_000, "teacher": "", "samples_moves": True}  # noqa: RUF012
        act = staticmethod(climber)

    agents = {"a": Trained, "b": wanderer, "random": "random"}
    results = evaluate(SMALL, agents, "1-40", groups={"mine": ["a", "b"]})
    rates = [results["a"].win_rate, results["b"].win_rate]
    assert results.groups["mine"].win_rate == pytest.approx(np.mean(rates))
    assert results.groups["mine"].spread == pytest.approx(np.std(rates, ddof=1))
    assert {row.name for row in results.ranking()} == {"mine", "random"}
    difference = results.difference("mine", "random")
    assert difference.value == pytest.approx(np.mean(rates) - results["random"].win_rate)
    assert re.search(r"a +1,500,000 +(not stated +){3}none +yes", str(results))


def test_runs_that_differ_only_in_seed_are_grouped():
    profiles = [
        Profile(f"runs/ppo-{seed}+search", lineage=Lineage(recipe="a"), training_seed=seed)
        for seed in (0, 1)
    ]
    profiles.append(dataclasses.replace(profiles[0], name="same-seed-again"))
    profiles.append(Profile("runs/mlp", lineage=Lineage(recipe="b"), training_seed=2))
    assert with_seed_groups({}, profiles) == {
        "runs/ppo-*+search": ["runs/ppo-0+search", "runs/ppo-1+search"]
    }


@pytest.mark.usefixtures("without_charts")
class TestCompare:
    def test_it_equals_one_evaluation_of_all_the_agents(self):
        evaluate(SMALL, [wanderer, "heuristic"], "1-20", out="a")
        evaluate(SMALL, [climber, "heuristic"], range(20, 0, -1), out="b")
        together = evaluate(SMALL, [wanderer, "heuristic", climber], "1-20")
        compared = compare(["a", "b/games.jsonl"], out="both")
        assert list(compared) == list(together)
        assert list(compared.differences()) == list(together.differences())
        assert Path("both/table.md").read_text() == compared.to_markdown()
        with pytest.raises(InputError, match="already holds work"):
            compare("a", out="b")

    def test_two_agents_of_one_name_stay_apart(self):
        evaluate(SMALL, {"mine": wanderer}, "1-9", out="a")
        evaluate(SMALL, {"mine": climber}, "1-9", out="b")
        assert list(compare(["a", "b"])) == ["mine (a)", "mine (b)"]

    def test_other_deals_or_rules_are_refused(self, command, refusal):
        command("evaluate --agents random --deals 1-4 --out a")
        command("evaluate --agents heuristic --deals 3-6 --out b")
        command("evaluate --agents heuristic --deals 1-4 --open-spaces --out c")
        assert "b and a hold different deals" in refusal("compare a b")
        assert "b holds no games on deal 2" in refusal("compare a b --deals 2-4")
        assert "2 deals" in command("compare a b --deals 3-4")
        assert "open_spaces=True" in refusal("compare a c")


def test_results_of_version_1_open_however_they_were_saved():
    shutil.copytree(FIXTURE, "copy")
    for file in Path("copy").iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    wins = [line["won"] for line in lines_of(FIXTURE / "games.jsonl")]
    assert any(wins)
    assert compare(FIXTURE)["heuristic"].won.tolist() == wins
    assert str(compare("copy")) == str(compare(FIXTURE))


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("games.jsonl", lambda text: "", "unfinished, at 0 of 3"),
        ("games.jsonl", lambda text: text + text, "line 4 repeats the game"),
        ("games.jsonl", lambda text: "notes\n" + text, "line 1 is damaged"),
        ("games.jsonl", lambda text: text.replace("cards_up", "x"), "has no 'cards_up'"),
        ("games.jsonl", lambda text: text.replace('"version":1', '"version":2'), "upgrade"),
        ("summary.json", lambda text: text.replace('"version": 1', '"version": 9', 1), "upgrade"),
        ("summary.json", lambda text: text[:50], "cannot read"),
        ("summary.json", lambda text: "7", "cannot read"),
    ],
)
def test_damaged_results_get_one_line(file, damage, message, refusal):
    path = Path(shutil.copytree(FIXTURE, "copy"), file)
    path.write_text(damage(path.read_text()))
    assert message in refusal("compare copy")


def test_a_ceiling_never_stands_below_an_agent():
    solve_deals(SMALL, "1-30", positions=1, out="solved.jsonl")
    results = evaluate(SMALL, ["search"], "1-30", solved="solved.jsonl")
    assert results.ceiling.low >= results["search"].win_rate > results.ceiling.solved.mean()
    # Its own wins are nearly all that is known to be winnable, which must not read as 100%.
    low = results["search"].wins / (30 - results.ceiling.lost)
    assert f"{low:.1%} to 100.0%" in str(results).splitlines()[3]


def test_wide_letters_line_up():
    names = ["猫猫", "a\N{NO-BREAK SPACE}b", "\N{CAT FACE}x"]
    rows = str(evaluate(SMALL, dict.fromkeys(names, wanderer), "1-5")).splitlines()[2:5]
    assert len({wcswidth(row[: row.index("%")]) for row in rows}) == 1
