import random
from datetime import date

import pytest

from credit_assets.errors import InputError
from credit_assets.intake import limits
from credit_assets_tests.intake.lender import COLUMNS, HEADER, Lender, csv, sound_rows

NO_ID = {role: name for role, name in COLUMNS.items() if role != "id"}


def test_every_line_is_accounted_for(lender):
    lender.configure(features={"income": {"type": "number", "min": 0, "max": 500, "special": [-1]}})
    rows = [
        "B1,2024-02-01,Rejected,-1,,whatever",
        "B2,2024-02-01,withdrawn,1,,",
        "B3,2023-12-31,approved,1,,good",
        "B4,2024-02-01,approved,1,,open",
        "B4,2024-02-01,approved,1.0,,OPEN",
        "B5,2024-02-01,approved,1,,good",
        "B5,2024-02-01,approved,1,,bad",
        "B6,2024-02-01,approved,lots,,good",
        "B6,2024-02-01,approved,,,good",
        "B7,2024-02-30,approved,1,,good",
        "B8,2024-02-01,approved,-2,,good",
        "B9,2024-02-01,approved,501,,good",
        "NULL,2024-02-01,approved,1,,good",
        "C1,2024-02-01,,1,,good",
        "1.23457E+18,2024-02-01,approved,1,,good",
    ]
    lender.put(csv(*rows, *sound_rows(200)))
    assert lender.counts() == {
        **{"approved": 201, "rejected": 1, "other": 1, "repeated": 1},
        **{"out_of_scope": 1, "quarantined": 10, "title_footer": 1},
    }
    assert lender.quarantine("line", "column", "value", "rule") == [
        (7, "id", "B5", "conflict"),
        (8, "id", "B5", "conflict"),
        (9, "income", "lots", "number"),
        (10, "id", "B6", "conflict"),
        (11, "date", "2024-02-30", "date"),
        (12, "income", "-2", "min"),
        (13, "income", "501", "max"),
        (14, "id", "", "required"),
        (15, "decision", "", "required"),
        (16, "id", "1.23457E+18", "key"),
    ]
    assert lender.quarantine("file", "reason")[2] == (
        "inbox/a.csv",
        "income is not a number",
    )


def test_over_five_percent_quarantined_stops(lender):
    bad = "B1,2024-01-01,approved,lots,,good"
    assert lender.put(csv(bad, *sound_rows(19))).counts()["quarantined"] == 1
    with pytest.raises(InputError, match=r"a.csv: 1 of its 19 rows.*\n  line 2: income is not a"):
        lender.put(csv(bad, *sound_rows(18))).take()


def test_ids_stay_text(lender):
    ids = ["00123", "123", "9223372036854775809", "9223372036854775808", " 7.0 ", '="008"', "1e5"]
    lender.put(csv(*[f"{key},2024-01-01,approved,1,,good" for key in ids]))
    assert list(lender.column("income")) == sorted([*ids[:4], "7", "008", "1e5"])


def test_roles_constants_and_renames(lender):
    roles = {
        "customer": "who",
        "amount": "income",
        "weight": "w",
        "knock_out": "ko",
        "old_score": "s",
    }
    lender.configure(
        applications=[
            {"files": "inbox/a.csv"},
            {
                "files": "inbox/r.csv",
                "rename": {"Net Pay": "income"},
                "set": {"decision": "rejected", "home": ""},
            },
        ],
        columns=COLUMNS | roles,
        labels={"bad": [1], "good": [0]},
        exclude={"fraud flag": [1, "yes"]},
    )
    rows = [
        "1,2024-01-01,approved,5,NA,1.0,C1,4.75,no,600,1.0",
        "2,2024-01-01,approved,6,None,NA,NULL,,Y,,0",
    ]
    lender.put(csv(*rows, header=HEADER + ",who,w,ko,s,FRAUD_FLAG"))
    lender.put("id,date,net_pay,income\n3,2024-01-01,7,999\n", "r.csv")
    names = [
        "decision",
        "home",
        "_outcome",
        "_split_key",
        "_amount",
        "_weight",
        "_knock_out",
        "_old_score",
        "_excluded",
    ]
    assert [[row[name] for name in names] for row in lender.rows()] == [
        ["approved", "NA", "bad", "C1", 5, 4.75, False, 600, True],
        ["approved", "None", None, "2", 6, 1, True, None, False],
        ["rejected", None, None, "3", 7, 1, False, None, False],
    ]


def test_dpd_columns(lender):
    lender.configure(labels={"mob": {"MOB1": 1, "MOB3": 3}, "dpd": [30]})
    rows = [
        "1,2024-01-01,approved,5,,,-3,45",
        "2,2024-01-01,rejected,5,,,-,-",
        "3,2024-02-01,approved,5,,,0,",
    ]
    rows = lender.put(csv(*rows, header=HEADER + ",mob1,mob3")).rows()
    assert [(row["_dpd_mob1"], row["_dpd_mob3"]) for row in rows] == [
        (0, 45),
        (None, None),
        (0, None),
    ]
    assert lender.inbox.as_of == date(2024, 2, 1)


@pytest.mark.parametrize(
    ("text", "sections", "message"),
    [
        (
            csv("1,2024-01-01,Referred,1,,"),
            {},
            "line 2, column 'decision': 'Referred' is not listed.*`decisions.other`",
        ),
        (
            csv("1,2024-01-01,approved,1,,Late"),
            {},
            "line 2, column 'status': 'Late' is not listed.*`labels.pending`",
        ),
        (
            csv(*sound_rows(), header=HEADER.replace("income", "incme")),
            {},
            "a.csv, line 1: there is no column 'income'.*Did you mean 'incme'",
        ),
        (
            csv(*sound_rows(), header=HEADER.replace("status", "x")),
            {},
            "no column 'status'.*`columns.outcome`",
        ),
        (
            csv(*sound_rows()),
            {"columns": COLUMNS | {"weight": "wt"}},
            "columns.weight: there is no column 'wt'",
        ),
        (csv(*sound_rows()), {"exclude": {"fraud": [1]}}, "exclude: there is no column 'fraud'"),
        (csv("1,2019-05-01,approved,1,,"), {}, "every application is outside `vintages`.*2019-05"),
        (
            csv(),
            {"applications": ["inbox/b.csv"]},
            "no file matches 'inbox/b.csv'.*Did you mean 'inbox/a.csv'",
        ),
        (csv(), {"applications": ["inbox/a.csv", "inbox/*"]}, "a.csv matches 2 sources"),
    ],
    ids=range(9),
)
def test_mistakes_are_named(lender, text, sections, message):
    with pytest.raises(InputError, match=message):
        lender.configure(**sections).put(text).take()


def test_too_many_levels(lender, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEVELS", 10)
    with pytest.raises(InputError, match="column 'income' has more than the limit of 10 distinct"):
        lender.configure(features={"income": "category"}).put(csv(*sound_rows())).take()


@pytest.mark.parametrize(
    ("old", "new"), [("a-march.csv", "a-march-fixed.csv"), ("av2.csv", "aV10.csv")]
)
def test_the_name_that_sorts_last_wins(lender, old, new):
    lender.put(csv("A000,2024-02-01,approved,9,own,good", sound_rows()[1]), new)
    rows = lender.put(csv(*sound_rows(3)), old).rows()
    assert [(r["application_id"], r["vintage"].month, r["income"]) for r in rows] == [
        ("A001", 1, 1.5),
        ("A002", 1, 2.5),
        ("A000", 2, 9),
    ]
    assert lender.counts() == {"approved": 1, "superseded": 2, "title_footer": 1}
    assert (
        f"inbox/{new} supersedes 2 rows of inbox/{old}: 1 changed (date in 1 and income in 1)."
        in lender.inbox.messages
    )


def test_without_ids_identical_rows_are_separate_and_outcomes_move_no_id(lender):
    lender.configure(columns=NO_ID)
    rows = lender.put(csv(*sound_rows(2), *sound_rows(1))).rows()
    twins = [row for row in rows if row["income"] == 0.5]
    digest = twins[0]["_split_key"]
    assert [(r["application_id"], r["_split_key"]) for r in twins] == [
        (f"{digest}-{n}", digest) for n in (1, 2)
    ]
    lender.put(csv(*sound_rows(2), *sound_rows(1)).replace("good", "bad").replace(".5", ".50"))
    assert list(lender.column("income")) == [row["application_id"] for row in rows]


def test_without_ids_a_file_that_mostly_repeats_another_stops(lender):
    lender.configure(columns=NO_ID).put(csv(*sound_rows(40)))
    assert len(lender.put(csv(*sound_rows(10, first=37)), "a2.csv").rows()) == 50
    with pytest.raises(InputError, match=r"a2.csv mostly repeats inbox/a.csv: 7 of its 10 rows"):
        lender.put(csv(*sound_rows(10, first=33)), "a2.csv").take()


@pytest.mark.parametrize("columns", [COLUMNS, NO_ID], ids=["ids", "no ids"])
def test_row_order_and_file_split_change_nothing(tmp_path, columns):
    draw = random.Random(0)
    rows = [
        f"{n},2024-0{draw.choice('12')}-01,approved,{draw.choice('123')},"
        f"{draw.choice(['OWN', 'Own', 'RENT', ''])},{draw.choice(['good', 'bad'])}"
        for n in range(600)
    ]
    whole = Lender(tmp_path / "whole").configure(columns=columns).put(csv(*rows))
    draw.shuffle(rows)
    split = Lender(tmp_path / "split").configure(columns=columns)
    split.put(csv(*rows[:250]), "a1.csv").put(csv(*rows[250:]), "a2.csv")
    assert whole.rows() == split.rows()
    assert whole.inbox.vintage_digests == split.inbox.vintage_digests


def test_a_new_spelling_joins_the_established_level(lender):
    before = lender.put(csv(*sound_rows())).take().vintage_digests
    lender.put(csv(*[f"B{n},2024-02-01,approved,1, own ,good" for n in range(99)]), "a2.csv")
    assert set(lender.column("home").values()) == {"OWN"}
    assert lender.inbox.vintage_digests[date(2024, 1, 1)] == before[date(2024, 1, 1)]
    assert "'own' as 'OWN'" in lender.inbox.messages[0]
    (lender.root / "inbox/a.csv").unlink()
    assert set(lender.column("home").values()) == {"own"}


def test_a_missing_group_column_is_laid_at_its_own_key(lender):
    lender.configure(fairness={"groups": ["sex"]}).put(csv(*sound_rows()))
    with pytest.raises(InputError, match=r"fairness\.groups: there is no column 'sex'"):
        lender.take()
