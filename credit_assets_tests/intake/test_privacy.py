"""A bad cell's value stays in the table `quarantine`."""

import zipfile

import pytest

from credit_assets.errors import InputError
from credit_assets.intake.scoring_file import read_for_scoring
from credit_assets_tests import lenders
from credit_assets_tests.intake.lender import COLUMNS, HEADER, csv, sound_rows

NAME = "Zelda Quimby"
STOPPING = {
    "decision": csv(*sound_rows(), f"B,2024-01-01,{NAME},1,OWN,good"),
    "outcome": csv(*sound_rows(), f"B,2024-01-01,approved,1,OWN,{NAME}"),
    "number": csv(*sound_rows(3), f"B,2024-01-01,approved,{NAME},OWN,good", *sound_rows(3, 3)),
    "date": csv(*sound_rows(3), f"B,{NAME},approved,1,OWN,good", *sound_rows(3, 3)),
    "cells": csv(*sound_rows(3), f"B,2024-01-01,approved,1,{NAME},x,good", *sound_rows(3, 3)),
    "conflict": csv(*(f"{NAME},2024-01-01,approved,{n},OWN,good" for n in (1, 2))),
    "two columns": csv(f"B,2024-01-01,approved,1,OWN,good,{NAME}", header=HEADER + ",home"),
    "no header": csv(*sound_rows(), header=f"B,2024-01-01,approved,1,{NAME},good"),
    "open quote": csv(f'B,2024-01-01,approved,1,"{NAME},good', *sound_rows()),
    "encoding": csv(f"B,2024-01-01,approved,1,{NAME}é,good").encode("cp1252"),
}


@pytest.mark.parametrize("kind", STOPPING)
def test_no_error_quotes_a_cell(lender, kind):
    with pytest.raises(InputError, match=r"a\.csv") as refusal:
        lender.put(STOPPING[kind]).take()
    assert "quimby" not in str(refusal.value).casefold()


@pytest.mark.parametrize("row", [f"{NAME},0,0", f"A001,{NAME},0", f"A001,0,{NAME}"])
def test_nor_one_of_a_performance_file(lender, row):
    columns = COLUMNS | {"mob": "mob", "dpd": "dpd"}
    lender.configure(columns=columns, performance="inbox/p*").put(csv(*sound_rows()))
    with pytest.raises(InputError, match=r"p\.csv") as refusal:
        lender.put(csv(row, header="id,mob,dpd"), "p.csv").take()
    assert "quimby" not in str(refusal.value).casefold()


def test_nor_one_of_a_file_to_score(tmp_path):
    (path := tmp_path / "a.csv").write_text(STOPPING["number"])
    with pytest.raises(InputError, match="line 5, column 'income'") as refusal:
        read_for_scoring(path, {"income": "number"})
    assert NAME not in str(refusal.value)


def test_quarantined_values_reach_no_terminal_report_or_log(tmp_path, capfd):
    rows = lenders.applications(1200).astype(str).assign(knocked="0")
    for row, column in enumerate(["day", "bureau", "amount", "sampling_weight", "knocked"]):
        rows.loc[row, column] = NAME
    rows.loc[[5, 6], "id"] = NAME
    rows.loc[7, "customer"] = NAME * 30
    columns = lenders.SETTINGS["columns"] | {"knock_out": "knocked"}
    folder = lenders.run_lender(tmp_path, rows, columns=columns)
    assert lenders.table(folder, "quarantine")["value"].str.contains(NAME).sum() == 8

    said = ["".join(capfd.readouterr()).encode()]
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        place = path.relative_to(folder).as_posix()
        if path.suffix == ".xlsx":
            said += map((book := zipfile.ZipFile(path)).read, book.namelist())
        elif not place.startswith(("inbox/", "warehouse/", ".state/intake/")):
            said.append(path.read_bytes())
    assert len(said) > 10
    assert not any(b"Quimby" in text for text in said)
