import csv as python_csv
import gzip
import io
import tempfile
from datetime import date
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from credit_assets.errors import InputError
from credit_assets.intake import limits
from credit_assets.intake.formats import delimited
from credit_assets_tests.intake.lender import HEADER, Lender, csv, sound_rows

ROWS = sound_rows(45)
CLEAN = csv(*ROWS)
INCOMES = {f"A{n:03}": n + 0.5 for n in range(45)}


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


# By name: the text, and how many of its lines are not rows.
FORMS = {
    "semicolons": (CLEAN.replace(",", ";"), 1),
    "tabs": (CLEAN.replace(",", "\t"), 1),
    "pipes": (CLEAN.replace(",", "|"), 1),
    "spaces": (CLEAN.replace(",", " "), 1),
    "bom": ("\ufeff" + CLEAN, 1),
    "crlf": (CLEAN.replace("\n", "\r\n"), 1),
    "cr": (CLEAN.replace("\n", "\r"), 1),
    "doubled cr": (CLEAN.replace("\n", "\r\r\n"), 47),
    "no last line end": (CLEAN.rstrip(), 1),
    "sep line": ("sep=^\n" + CLEAN.replace(",", "^"), 2),
    "titles": ("Loans; all branches\nDate,2024-03-01\n\n" + CLEAN, 4),
    "group header": ("Loan,,,Applicant,,\n" + CLEAN, 2),
    "blank rows": (csv(*ROWS[:3], "", "  ", ",,,,,", *ROWS[3:], "", *[",,,,,"] * 50), 55),
    "totals": (csv(*ROWS, "Total,,,1012.5,,"), 2),
    "totals without a label": (csv(*ROWS, ",,,1012.5,,"), 2),
    "notes": (csv(*ROWS, "", "(45 rows affected)", "Exported 2024-03-01, by BI"), 4),
    "note on a sheet": (csv(*ROWS, "Source: core banking,,,,,"), 2),
    "header case": (csv(*ROWS, header=" ID ,Date,DECISION, Income,home ,Status"), 1),
    "reordered": (each_line(lambda line: ",".join(line.split(",")[::-1])), 1),
    "unnamed column": ("," + CLEAN.replace("\nA", "\n7,A"), 1),
    "twice one column": (each_line(lambda line: f"{line},{line.split(',')[1]}"), 1),
    "closing separator": (each_line(lambda line: line + ","), 1),
    "closing separator in rows": (csv(*[row + "," for row in ROWS]), 1),
    "closing separator in header": (csv(*ROWS, header=HEADER + ","), 1),
    "padded": (CLEAN.replace(",", " , "), 1),
    "all quoted": (each_line(lambda line: '"' + line.replace(",", '","') + '"'), 1),
    "quoted after a space": (each_line(lambda line: '"' + line.replace(",", '", "') + '"'), 1),
    "quoted line breaks": (each_line(lambda line: line + ',"one,\r\n""two"""'), 1),
    "inch marks": (each_line(lambda line: line + ',5" disk'), 1),
    "files joined": (csv(*ROWS[:5]) + "\ufeff" + csv(*ROWS[5:]), 2),
}


@pytest.mark.parametrize("stretch", [301, delimited.STRETCH_BYTES])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_result(lender, monkeypatch, form, stretch):
    monkeypatch.setattr(delimited, "STRETCH_BYTES", stretch)
    text, other_lines = FORMS[form]
    rows = lender.put(text).rows()
    assert {row["application_id"]: row["income"] for row in rows} == INCOMES
    assert {(r["home"], r["_date"], r["_outcome"]) for r in rows} == {
        ("OWN", date(2024, 1, 31), "good")
    }
    assert lender.counts() == {"approved": 45, "title_footer": other_lines}


def test_lines_are_those_that_an_editor_shows(lender):
    broken = 'B1,2024-01-02,approved,1,"two\nlines",good'
    bad = "B2,2024-01-02,approved,lots,OWN,good"
    lender.put("Title\n\n" + csv(broken, "", bad, "B3,2024-01-02", *sound_rows(60)))
    assert lender.quarantine() == [(7, "number"), (8, "cells")]


@pytest.mark.parametrize(
    ("last", "rule"),
    [
        ("A999,2024-01-3", "cells"),
        ("A99", "cells"),
        ("A999,soon,approved,,,", "date"),
        ("A999,,,,,", "required"),
        ("A999,2024-01-31,approved,1,234.5,OWN,good", "cells"),
    ],
)
def test_a_faulty_last_row_is_no_footer(lender, last, rule):
    assert lender.put(csv(*ROWS, last)).quarantine() == [(47, rule)]


def test_a_shifted_row_is_not_excused_by_closing_separators(lender):
    shifted = "B1,2024-01-31,approved,1,234.5,OWN,good"
    assert lender.put(csv(shifted, *[row + "," for row in ROWS])).quarantine() == [(2, "cells")]


def test_totals_are_told_from_rows_even_without_dates_in_the_file(lender):
    lender.configure(
        {"set": {"date": "2024-01", "decision": "rejected"}},
        columns={"id": "id", "date": "date", "decision": "decision"},
        labels={"mob": [3], "dpd": [30]},
    )
    lender.put(csv("OWN,1,5", "RENT,2,6", "Total,3,11", header="home,id,income"))
    assert lender.counts() == {"rejected": 2, "title_footer": 2}


def test_a_last_row_that_begins_with_the_word_total_is_still_a_row(lender):
    rows = ["Shell,1,2024-01-05,approved,5,good", "Total,2,2024-01-05,approved,6,good"]
    lender.put(csv(*rows, header="home,id,date,decision,income,status"))
    assert lender.column("home") == {"1": "Shell", "2": "Total"}


@pytest.mark.parametrize("encoding", ["gbk", "cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(lender, encoding):
    home = "自有" if encoding == "gbk" else "Propriété"
    lender.put(csv(*ROWS, f"B1,2024-01-31,approved,1,{home},good").encode(encoding))
    with pytest.raises(
        InputError, match=rf"a.csv, line {1 if '16' in encoding else 47}: .*`encoding`"
    ):
        lender.take()
    assert lender.configure({"encoding": encoding}).column("home")["B1"] == home


def test_a_packed_file_in_another_encoding_is_read_to_its_end(lender, monkeypatch):
    monkeypatch.setattr(delimited, "STRETCH_BYTES", 301)
    lender.put(gzip.compress(CLEAN.replace("\n", "\r\n").encode("utf-16")), "a.csv.gz")
    assert lender.configure({"encoding": "utf-16"}).column("income") == INCOMES


STRAY = 'B1,2024-01-31,approved,1,"OWN,good'


@pytest.mark.parametrize(
    ("text", "source", "message"),
    [
        ("", {}, "a.csv is empty"),
        (csv(), {}, "only a header"),
        (csv(STRAY, *ROWS), {}, "line 2: a quote"),
        (csv(STRAY, *ROWS[:3], STRAY, *ROWS[3:]), {}, "line 2: a quote"),
        (csv(STRAY, ROWS[0], STRAY.replace('"OWN', 'OWN"'), *ROWS[1:]), {}, "line 2: a quote"),
        (
            CLEAN + csv(*ROWS, header="id,date,decision,home,income,status"),
            {},
            "line 47: a second header",
        ),
        (
            csv(ROWS[0] + ",7", header=HEADER + ",Income"),
            {},
            "line 2: two columns are named 'income'",
        ),
        (CLEAN.replace(",", "^"), {}, "set `delimiter`"),
        (CLEAN, {"delimiter": "||"}, "one plain character"),
        (CLEAN + "é", {"encoding": "ascii"}, "a.csv: not ASCII text"),
        (CLEAN, {"encoding": "klingon"}, "not an encoding"),
        (csv(header=HEADER + ",x" * limits.MAX_COLUMNS), {}, "limit of 10,000"),
        (csv(*ROWS, "x" * (limits.MAX_LINE_BYTES + 1)), {}, "line 47: longer than the limit"),
    ],
    ids=range(13),
)
def test_refusals(lender, text, source, message):
    with pytest.raises(InputError, match=message):
        lender.configure(source).put(text).take()


@given(
    table=st.lists(
        st.tuples(
            st.none() | st.floats(allow_nan=False, allow_infinity=False),
            st.text('ab,;|\t"\n é', max_size=6).map(lambda inside: f"x{inside}z") | st.none(),
            st.sampled_from(["row"] * 6 + ["blank after", "twice"]),
        ),
        min_size=1,
        max_size=60,
    ),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([python_csv.QUOTE_MINIMAL, python_csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    order=st.permutations(range(6)),
    frame=st.booleans(),
    stretch=st.sampled_from([400, 10_000]),
)
def test_random_tables_in_random_dialects_read_back_equal(
    table, delimiter, quoting, line_end, order, frame, stretch
):
    text = io.StringIO(newline="")
    writer = python_csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=line_end)
    writer.writerows([["Applications"], []] * frame)
    writer.writerow([HEADER.split(",")[place] for place in order])
    expected = {}
    for number, (income, home, fate) in enumerate(table):
        home = home and f"{home}{number}"  # or two might differ only in their spacing
        expected[f"{number:05}"] = (income, home)
        cells = [f"{number:05}", "2024-02-29", "rejected", income, home, None]
        writer.writerows([[cells[place] for place in order]] * (1 + (fate == "twice")))
        writer.writerows([[]] * (fate == "blank after"))
    writer.writerows([["End of report"]] * frame)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(delimited, "STRETCH_BYTES", stretch),
    ):
        lender = Lender(Path(folder)).configure({"decimal": "."}).put(text.getvalue())
        assert {r["application_id"]: (r["income"], r["home"]) for r in lender.rows()} == expected
        file, fates = lender.inbox.files[0], [fate for *_, fate in table]
        assert (file["rejected"], file["repeated"]) == (len(table), fates.count("twice"))
        assert file["title_footer"] == 1 + 3 * frame + fates.count("blank after")
