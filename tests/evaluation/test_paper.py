from pathlib import Path

import pytest
from matplotlib.colors import to_hex

from evaluation.made_up import results_of, score
from solitaire_agents.evaluation.reports import charts
from solitaire_envs.errors import InputError


def curve(steps):
    return [(steps * check // 8, check / 10) for check in range(9)]


def test_the_latex_table():
    assert results_of(score("a", 4), score("b", 6), mine=["a", "b"]).to_latex().splitlines() == [
        r"\begin{tabular}{lrrrr}",
        r"\toprule",
        r"agent & win rate & 95\% interval & seed s.d. & CPU s/game \\",
        r"\midrule",
        r"mine (2 seeds) & 50.0\% & 0.0\% to 100.0\% & 14.1\% & 0.0000 \\",
        r"\quad a & 40.0\% & 16.8\% to 68.7\% &  & 0.0000 \\",
        r"\quad b & 60.0\% & 31.3\% to 83.2\% &  & 0.0000 \\",
        r"\bottomrule",
        r"\multicolumn{5}{l}{\footnotesize Departs from protocol version 1: "
        r"a game that is not built in;} \\",
        r"\multicolumn{5}{l}{\footnotesize deals other than test.} \\",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("a_b & #1 $5%", r"a\_b \& \#1 \$5\%"),
        ("[1]*", "{[}1{]}{*}"),
        ("~^<>|", r"\textasciitilde{}\textasciicircum{}\textless{}\textgreater{}\textbar{}"),
        ("a---b", "a-{}-{}-b"),
    ],
)
def test_a_name_in_latex_stays_text(name, cell):
    assert f"\n{cell} & 10.0" in results_of(score(name, 1)).to_latex()


def test_the_flags_write_a_table_and_curves_with_no_type_3_font(command, refusal):
    flags = "--latex paper/table.tex --curves paper/curves.pdf"
    command(f"evaluate --agents pretrained --deals 1 {flags}")
    pdf = Path("paper/curves.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf
    assert "\npretrained & " in Path("paper/table.tex").read_text()
    # Bad flags are refused before anything else is looked at.
    assert "already exists: choose another --latex" in refusal(f"evaluate --agents no {flags}")
    assert "--curves must end in .pdf" in refusal("compare nothing --curves curves.doc")


def test_curves_need_a_training_run():
    with pytest.raises(InputError, match="no learning curves"):
        results_of(score("a", 1)).save_curves("curves.pdf")


def test_an_agent_keeps_its_colour_in_every_chart():
    results = results_of(score("rule", 9), score("run", 5, curve(80)), verdicts=["won"] * 10)
    bars = [chart(results).axes[0].patches[:2] for chart in (charts.win_rates, charts.ends)]
    colours, in_ends = ([to_hex(bar.get_facecolor()) for bar in it] for it in bars)
    assert colours == in_ends != colours[::-1]
    for chart, drawn in [(charts.wins_by_difficulty, 2), (charts.learning_curves, 1)]:
        lines = chart(results).axes[0].get_lines()
        assert [to_hex(line.get_color()) for line in lines] == colours[-drawn:]


def test_a_short_run_has_room_beside_a_long_one_and_a_seed_that_never_began():
    seeds = score("a", 1, curve(40_000)), score("b", 1, curve(0)[:1])
    results = results_of(*seeds, score("long", 2, curve(12_000_000)), short=["a", "b"])
    [axes] = charts.learning_curves(results).axes
    points = axes.get_lines()[1].get_xydata()
    across = (axes.transData - axes.transAxes).transform(points)[:, 0]
    assert across[-1] - across[1] > 0.15


def test_a_runs_own_curve_shows_its_sets_of_deals_and_not_its_learners_figures():
    first = {"env_steps": 0, "validation_win_rate": 0.1, "training_win_rate": 0.2}
    checks = [first, first | {"env_steps": 8, "win_rate_1-10": 0.9, "td_loss": 0.5}]
    figure = charts.training_curve("TD", checks, 100)
    assert [line.get_ydata()[-1] for line in figure.axes[0].get_lines()] == [0.1, 0.2, 0.9]
    assert "deals 1-10" in figure.legends[0].get_texts()[-1].get_text()
