import gzip
import io
import lzma
import pickle
import sqlite3

import pandas as pd
import pytest

from credit_assets.errors import InputError
from credit_assets.intake.scoring_file import read_for_scoring
from credit_assets_tests.intake.lender import csv, sound_rows

TEXT = csv(*sound_rows(200))


def saved(writer):
    content = io.BytesIO()
    getattr(pd.read_csv(io.StringIO(TEXT)), writer)(content)
    return content.getvalue()


def sqlite_file():
    connection = sqlite3.connect(":memory:")
    pd.read_csv(io.StringIO(TEXT)).to_sql("loans", connection)
    return connection.serialize()


@pytest.mark.parametrize("source", [None, {"encoding": "cp1252"}, {"encoding": "utf-16"}])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.dta", lambda: saved("to_stata")),
        ("a.dta.gz", lambda: gzip.compress(saved("to_stata"))),
        ("a.feather", lambda: saved("to_feather")),
        ("a.csv", lambda: saved("to_excel")),
        ("a.csv.xz", lambda: lzma.compress(TEXT.encode())),
        ("a.pkl", lambda: pickle.dumps(pd.read_csv(io.StringIO(TEXT)))),
        ("a.db", sqlite_file),
    ],
)
def test_a_binary_file_is_refused_as_such(lender, name, content, source):
    with pytest.raises(InputError, match="is a binary file") as error:
        lender.configure(source).put(content(), name).take()
    assert "encoding" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "cp1251", "gbk"])
def test_text_in_another_encoding_is_not_called_binary(lender, encoding):
    lender.put(TEXT.replace("OWN", "Собственное").encode(encoding))
    with pytest.raises(InputError, match="Set `encoding`"):
        lender.take()
    assert lender.configure({"encoding": encoding}).counts()["approved"] == 200


def test_a_file_that_is_no_sas_data_set_is_refused(lender):
    with pytest.raises(InputError, match="can't be read as a SAS data set"):
        lender.put(TEXT, "a.sas7bdat").take()


def test_a_header_is_refused_for_a_format_that_has_names(lender):
    lender.configure({"header": ["id", "date"]}).put(saved("to_parquet"), "a.parquet")
    with pytest.raises(InputError, match="names its own columns"):
        lender.take()


def test_a_sas_data_set_reads_as_its_csv_does_and_never_in_part(real_data, tmp_path):
    kinds = {"BAD": "category", "LOAN": "number", "JOB": "category", "DEBTINC": "number"}
    path = real_data / "tables/hmeq.sas7bdat"
    expected = pd.read_csv(path.with_suffix(".csv"), dtype={"BAD": str})[list(kinds)]
    packed = tmp_path / "hmeq.sas7bdat.gz"
    packed.write_bytes(gzip.compress(path.read_bytes(), 1))
    for each in (path, packed):
        typed = read_for_scoring(each, kinds)[1].astype({"BAD": str, "JOB": str})
        pd.testing.assert_frame_equal(typed, expected, check_dtype=False)
    for size in (2000, path.stat().st_size // 2, path.stat().st_size - 65_536):
        (tmp_path / "cut.sas7bdat").write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match="Check that it is whole"):
            read_for_scoring(tmp_path / "cut.sas7bdat", kinds)
