import json

import pytest

from solitaire_agents.cli import main
from solitaire_envs.errors import InputError
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS
from solitaire_envs.text.deals import MAX_LIST_BYTES, list_deals


@pytest.fixture
def read(tmp_path):
    def read_deals(text, rules=MOUNT_OLYMPUS):
        path = tmp_path / "deals.csv"
        path.write_bytes(text.encode())
        return list_deals(str(path), rules)

    return read_deals


@pytest.mark.parametrize(
    "text",
    [
        "7\n100250\n31\n",
        "7, 100250,31",
        "7 # hard\n100250 # easy\n31",
        "7\t100250\xa031",
        "\ufeffDeal\r\n7\r\n\r\n100250\r\n31\r\n",
        "My 3 hardest, from 2024\n\nDEALS\n7\n100250\n31",
        "Hard ones\n7,100250,31",
        "Club night\n- 7\n- 100250\n- 31",
        "Club night\ndeal 7\ndeal 100250\ndeal 31",
        "# hard\n7\n100250\n# harder\n31",
        'deal\n"7"\n"100,250"\n"31"',
        "deal\n7.0\n100250.0\n31.0",
        ",,\n,deal,\n,7,\n,100250,\n,,\n,31,",
        ",deal\n0,7\n1,100250\n2,31",
        "Club night;;\nwho;Deal number;moves\nAnn;7;120\nBo;100\xa0250;99\n;;\nCy;31;80",
        'deal,,\ngame,deal,note\ncastle,7,"hard, 2 tries"\ncastle,100250,\ncastle,31,x',
        "who,deal\nAnn,7\nBo,100250\nCy,31\nTotal,100288",
        'note,deal\n"two\nlines",7\n5" tall,100250\n,31',
        "#\tDeal No.\n1\t7\n2\t100250\n3\t31",
        "deal moves\n7 120\n100250 99\n31 80 # hard",
        "Club night\nwho Deal number\nAnn 7\nBo 100250\nCy 31",
        "deal  moves\n7 120\n100250 99\n31 80",
        "first name  deal  note\nAnn  7  5 x\nBo  100250  6 y\nCy  31  8 z",
        "Deal list\n7\n100250\n31",
        "Hard deals\n7 100250 31",
        "     deal\n0       7\n1  100250\n2      31",
        "    deal moves\n1      7   120\n2 100250    99\n3     31    80",
        '"who" "deal"\n"1" "Ann Lee" 7\n"2" "Bo" 100250\n"3" "Cy" 31',
        "deal\tmoves\n1\t7\t120\n2\t100250\t99\n3\t31\t80",
        "[1]      7 100250\n[3]     31",
        "Deals: 7, 100250, 31",
        "deal: 7\ndeal: 100250\ndeal: 31",
        "Deals: 3\nwho,deal\nAnn,7\nBo,100250\nCy,31",
    ],
)
def test_ways_of_saving_a_list_change_nothing(read, text):
    assert read(text) == [7, 100250, 31]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7\n8x\n9", "line 2: '8x' is not a deal number"),
        ("-7\n8", "line 1: '-7' is not a deal number"),
        ("7, 8, nine\n10", "line 1: 'nine' is not a deal number"),
        ("deal\n1.00E+05", r"line 2: '1.00E\+05' is not a deal number"),
        ("deal\n7\n0", "line 3: a deal must be a whole number from 1"),
        ("7\n8\n7", "line 3: deal 7 is already listed on line 1"),
        ("deal\n100,250\n100,251", "line 2: '100,250' could be one deal or several"),
        ("id,score\n1,50\n2,70", "line 1: head the column of deal numbers 'deal'"),
        ("deal,deal\n1,2", "line 1: more than one column"),
        ("who,deal\nAnn,7\nBo,100,250", "line 3: 3 cells, but the header has 2"),
        ("who,number\nAnn,7\nBo,8", "line 2: 'Ann,7' has a number that may or may not be"),
        ("deal\n#N/A\n8", "line 2: '#N/A' is not a deal number"),
        ('deal,note\n7,"hard\n8,easy', "line 2: a quote does not close"),
        ("deal\nNaN\n8", "line 2: 'NaN' is not a deal number"),
        ("who,deal\nAnn,n/a\nBo,8", "line 2: 'n/a' is not a deal number"),
        ("7\n9-5", "line 2: the range '9-5' runs backwards"),
        ("", "no deals"),
        ("  deal\n3  101\n8  205", "line 2: the first column may only number the rows"),
        ('"x"\n"1" 17\n"2" 18', "line 2: the first column may only"),
        ("\tseed\n4\t17\n9\t18", "line 2: the first column may only"),
        ('"deal" "moves"\n"3" 17 5\n"8" 18 6', "line 2: the first column may only"),
        ("1,17\n2,18", "line 1: the first column may only"),
        ("deal\n1 17", "line 2: the first column may only"),
        ("deal\n1 101\n2 205", "line 2: '1 101' could be one deal or several"),
        ("deal moves\n17\n18 99", "line 2: 1 cells, but the header has 2"),
        ("Hard deals\n17 18\n19 20", "line 1: head the column"),
        ("Deals: 2\n\n7\n9", "line 1: 'Deals: 2' has a number that may or may not be a deal"),
        ("Deals: 2\n7 9", "line 1: 'Deals: 2' has a number"),
        ("Deals: 1,250\n7\n9", "line 1: 'Deals: 1,250' has a number"),
        ("7\n9\nDeals: 2", "line 3: 'Deals:' is not a deal number"),
        ("who,deal\nCount,2\nAnn,7\nBo,9", "line 2: 'Count' is no deal"),
        ("who,deal\nAnn,7\nBo,9\nAnzahl,2", "line 4: the last row could be a count"),
        ("deal,who\n7,Ann\n9,Bo\n2,\nTotal,", "line 4: the last row could be a count"),
    ],
)
def test_a_doubtful_list_names_the_line_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text", ["1 2\n3 4", "deals\n1,\n2,\n3,\n4,", "deal\n1  # a\n2  # b\n3  # c\n4  # d"]
)
def test_the_first_deals_are_not_taken_for_row_numbers(read, text):
    assert read(text) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "text", ["who,deal\nAnn,7\nBo,9\nCy,2\nDi,8", "deal,moves\n7,80\n8,90\n9,70\n3,60"]
)
def test_a_deal_that_only_happens_to_equal_the_count_above_it_is_kept(read, text):
    assert len(read(text)) == 4


def test_a_list_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(MAX_LIST_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 50,000,000 bytes"):
        list_deals(tmp_path / "huge.txt", MOUNT_OLYMPUS)


def solver_lines(*verdicts, **changes):
    common = {"version": 1, "game": "mount_olympus", "options": {"open_spaces": False}}
    lines = [common | {"deal": deal, "verdict": verdict} | changes for deal, verdict in verdicts]
    return "".join(json.dumps(line) + "\n" for line in lines)


def test_a_solver_file_gives_its_wins_whatever_order_they_finished_in(read):
    assert read(solver_lines((9, "won"), (2, "lost"), (3, "unknown"), (4, "won"))) == [4, 9]


def test_the_file_that_solve_writes_is_read(tmp_path):
    out = tmp_path / "solved.jsonl"
    assert main(["solve", "--game", "castle_mount", "--deals", "860,1", "--out", str(out)]) == 0
    assert list_deals(out, CASTLE_MOUNT) == [1]  # Deal 860 has no first move.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (solver_lines((1, "won"), game="castle_mount", options={}), "Castle Mount, not Mount Ol"),
        (solver_lines((1, "won"), options={"open_spaces": True}), "other rules.*open_spaces=True"),
        (solver_lines((1, "won"), version=2), "upgrade"),
        (solver_lines((1, "won"), (2, "won"))[:-9], "line 2 is cut off"),
        (solver_lines((None, "won"), position="KS"), "not.* on a numbered deal"),
        ('{"agent": "random", "deal": 1}', "not written by solitaire-rl"),
    ],
)
def test_a_solver_file_for_something_else_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
