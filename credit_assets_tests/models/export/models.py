"""Scorecards written out by hand, and the checks that every engine must pass with them."""

import json
import sqlite3
from contextlib import closing
from decimal import Decimal
from io import StringIO
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from credit_assets import Scorecard
from credit_assets.methods.binning.bins import CategoryBins, NumberBins
from credit_assets.methods.scorecard.card import REASONS, Card, Characteristic, Scale
from credit_assets.methods.scorecard.storage import write_json
from credit_assets.models.export import deployment_files, exported
from credit_assets.models.model import Model
from credit_assets.models.overdue import OverdueTable
from credit_assets.project.settings import Settings
from credit_assets_tests.lenders import SETTINGS, cli

RELEASED = Path(__file__).parents[2] / "released" / "0.1.0"
HIGH_DEBT = 'Debts are "high", & it\'s 100% <so> \\ 高'
RESULTS = ["points", *REASONS, "unseen"]
FEATURES = {
    "dti": {"type": "number", "min": 0, "max": 1.1, "special": [-1], "reason": HIGH_DEBT},
    "Home Type": {"type": "category", "reason": "Housing"},
    "term": "category",
    "income": {"type": "number", "min": 0},
    "burden": {"type": "number", "sql": "amount / term / income * 100"},
    "age": {"type": "number", "sql": "(day - born) / 365.25"},
}
BINS = {
    "dti": (NumberBins((0.35, 0.7), (-1.0,)), [130, 110, 80, 100, 90, 105]),
    "Home Type": (
        CategoryBins((("RENT", "Straße"), ("Own home", 'O\'Neil "x"'), ("Дом", "a\\"), ("rént",))),
        [80, 120, 101, 99, 95, 98],
    ),
    "term": (CategoryBins((("36", "1.5"), ("360",))), [110, 90, 100, 97]),
    "burden": (NumberBins((5.0, 20.0)), [120, 110, 90, 80, 100]),
    "age": (NumberBins((25.0, 40.0)), [90, 100, 110, 100, 100]),
}
APPLICANT = {
    **{"dti": 0.1, "Home Type": "Own home", "term": "36", "income": 1000.0, "amount": 360.0},
    **{"day": "2024-03-01", "born": "1970-01-01", "refused": "no"},
}


def settings_with(features, **columns):
    columns = SETTINGS["columns"] | columns
    return Settings.model_validate(SETTINGS | {"features": features, "columns": columns})


def model_with(features=FEATURES, bins=BINS, knock_out="refused"):
    """Every bin has the same weight, so a feature's mean is the plain mean of its bins' points."""
    priced = [
        Characteristic(name, own, *[[50] * len(own)] * 4, 0.1, points=points)
        for name, (own, points) in bins.items()
    ]
    about = {"parameters": {}, "columns": list(bins), "dropped": {}}
    text = write_json(Card(Scale(600, 50, 20), 0.0, tuple(priced)), about)
    overdue = OverdueTable.from_dict(json.loads((RELEASED / "model.json").read_text())["overdue"])
    settings = settings_with(features, knock_out=knock_out)
    return Model.trained(settings, Scorecard.from_json(text), overdue)


def applicants(column, values, kind=None):
    rows = pa.Table.from_pylist([APPLICANT] * len(values))
    return rows.drop_columns(column).append_column(column, pa.array(values, kind))


def scored(model, rows, folder):
    """What `credit-assets score` gives."""
    (folder / "model.json").write_text(model.to_json(), encoding="utf-8")
    pq.write_table(rows, folder / "rows.parquet")
    assert cli("score", folder, folder / "rows.parquet", "-o", folder / "scored.parquet") == 0
    return pd.read_parquet(folder / "scored.parquet")


def numbered(rows):
    return rows.append_column("place", pa.array(range(len(rows)), pa.int32()))


def in_duckdb(model, rows, sql=None):
    with duckdb.connect() as database:
        database.register("applications", numbered(rows))
        return database.sql(sql or exported(model, "duckdb")).df().sort_values("place")


def in_sqlite(model, rows, sql=None):
    """It has no float32 and no DECIMAL: a loader stores both by way of their text."""
    frame = numbered(rows).to_pandas()
    for each in rows.schema:
        if pa.types.is_decimal(each.type) or each.type == pa.float32():
            frame[each.name] = rows[each.name].cast(pa.string()).cast(pa.float64()).to_pandas()
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("applications", database, index=False)
        return pd.read_sql(sql or exported(model, "sqlite"), database).sort_values("place")


def results(frame):
    rows = frame[RESULTS].astype(object).where(frame[RESULTS].notna(), None).to_numpy()
    return [(int(points), *reasons, bool(unseen)) for points, *reasons, unseen in rows]


def assert_same(found, expected):
    pairs = enumerate(zip(results(found), results(expected), strict=True))
    differing = [(row, *pair) for row, pair in pairs if pair[0] != pair[1]]
    assert not differing, (differing[:3], expected.iloc[differing[0][0]].to_dict())
    np.testing.assert_allclose(found["pd"].astype(float), expected["pd"], rtol=1e-12)


def check_boundary_cases(engine, model, folder):
    text = deployment_files(model)["boundary_cases.csv"]
    types = dict.fromkeys(model.levels, "str")
    cases = pd.read_csv(StringIO(text), dtype=types)
    rows = pa.Table.from_pandas(cases.iloc[:, 1 : cases.columns.get_loc("points")])
    assert_same(scored(model, rows, folder), cases)
    assert_same(engine(model, rows), cases)


# A column's values and type, and the points that each earns over the usual applicant's 590.
AWKWARD = {
    "spellings": (
        "Home Type",
        {" rent ": -40, "Rent\t": -40, "OWN   HOME\xa0": 0, "ownhome": -22, "STRASSE": -40}
        | {"ДОМ": -19, "дом": -19, "RÉNT": -21, "rènt": -22, 'o\'neil "X"': 0, "A\\": -19}
        | {"": -25, "  ": -25, None: -25, "own xhome": -22},
        pa.string(),
    ),
    "float32": ("dti", {0.35: -20, 0.34: 0, 0.7: -50, 0.69: -20, 1.1: -50}, pa.float32()),
    "doubles beside a float32": (
        "dti",
        {float(np.float32(0.35)): 0, float(np.float32(0.7)): -20, float(np.float32(1.1)): -25},
        pa.float64(),
    ),
    "limits": ("dti", {-999: -25, -1: -30, 0: 0, 1.1: -50, 1.2: -25, None: -40}, pa.float64()),
    "decimals": (
        "term",
        {Decimal(36): 0, Decimal(360): -20, Decimal("1.5"): -30, Decimal("3.6"): -23},
        pa.decimal128(7, 3),
    ),
    "a formula's input": ("income", {0: -40, -5: 0, None: -40, 200: -10, 50: -30}, pa.float64()),
    "a float32 input": ("amount", {1800.0: -10, 1799.9: 0}, pa.float32()),
    "flags": ("refused", {"1": 0, " Yes": 0, "TRUE": 0, "1.0": 0, "0": 0, None: 0}, pa.string()),
    "booleans": ("refused", {True: 0, False: 0, None: 0}, pa.bool_()),
}


def check_awkward_values(engine, case, folder):
    model, (column, gains, kind) = model_with(), AWKWARD[case]
    rows = applicants(column, list(gains), kind)
    expected = scored(model, rows, folder)
    assert (expected["points"] - 590).tolist() == list(gains.values())
    assert_same(engine(model, rows), expected)


INPUTS = pa.table(
    {
        "a": [7, -5, 0, None],
        "b": [2, 2, 0, 3],
        "job": [" Nurse", "CHEF  de partie", "", None],
        "born": ["2000-03-02", "2000-03-01", "1999-12-31", None],
        "day": ["2024-03-01"] * 4,
    }
)
FORMULAS = {
    "a / b": [3.5, -2.5, None, None],
    "1 / 2 * a + -b": [1.5, -4.5, 0, None],
    "a // b + a % b": [4, -3, None, None],
    "round(a / b) + ceil(a / b) + floor(a / b)": [11, -8, None, None],
    "round(a / 8, 2) + round(a * 10, -2)": [100.88, -100.63, 0, None],
    "cast(a / b as integer)": [4, -3, None, None],
    "least(a, b, 5) + greatest(a, b)": [9, -3, 0, 6],
    "coalesce(nullif(a, 7), b)": [2, -5, 0, 3],
    "sqrt(a + 2) + exp(ln(a)) + log10(a + 93)": [12, None, None, None],
    "power(a, b) + abs(a)": [56, 30, 1, None],
    "power(a + 2, 0.5)": [3, None, 2**0.5, None],
    "not (a > 0 or b between 1 and 2)": [0, 0, 1, None],
    "case when a is null then 9 when a not in (0, 7) then 1 end": [None, 1, None, 9],
    "case job when 'NURSE' then 1 when 'chef de partie' then 2 else 3 end": [1, 2, 3, 3],
    "if(born is null or born < date '2000-01-01', 0, day - born)": [8765, 8766, 0, 0],
}
BEYOND_PMML = {
    "year(age(day, born))": [23, 24, 24, None],
    "date_diff('year', born, day)": [24, 24, 25, None],
    "date_sub('month', born, day) + month(born)": [290, 291, 302, None],
    "length(left(job, 6)) + (job like 'CHEF%')": [5, 7, None, None],
}


def check_formulas(engine, formulas, folder):
    """Each expected value has a narrow bin of its own, so the points show what was computed."""
    features, bins, total = {}, {}, np.zeros(4)
    for place, (sql, values) in enumerate(formulas.items()):
        cuts = sorted({v + side for v in values if v is not None for side in (-1e-9, 1e-9)})
        own = NumberBins(tuple(cuts))
        points = [(place + 1) * code**2 for code in range(len(own) + 1)]
        features[f"f{place}"], bins[f"f{place}"] = {"type": "number", "sql": sql}, (own, points)
        total += np.take(points, own.codes(pd.Series(values, dtype=float)))
    features["band"] = {"type": "category", "sql": "case when a > 0 then 'High ' || job end"}
    features["sign"] = {"type": "category", "sql": "a > 0"}
    bins["band"] = CategoryBins((("High nurse",),)), [1, 2, 3]
    bins["sign"] = CategoryBins((("1",), ("0",))), [10, 20, 30, 40]
    model = model_with(features, bins, None)
    expected = scored(model, INPUTS, folder)
    assert (expected["points"] - total).tolist() == [11, 22, 22, 32]
    assert_same(engine(model, INPUTS), expected)
    check_boundary_cases(engine, model, folder)
