import base64
import re
import zipfile
from html import escape
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from credit_assets.reports.build import write_reports
from credit_assets.reports.facts import Facts
from credit_assets.reports.previews import preview
from credit_assets_tests.lenders import (
    applications,
    cli,
    model_id,
    query,
    run_lender,
    table,
    write_settings,
)
from credit_assets_tests.reports.conftest import warehouse_of

MARKUP, FORMULA, CHINESE = "<b>x</b>", "=1+1", "月收入"


def page(folder):
    return (folder / "reports" / "report.html").read_text(encoding="utf-8")


def sheet(folder, name, header=2):
    return pd.read_excel(folder / "reports" / "report.xlsx", name, header=header, engine="calamine")


def workbook_xml(folder):
    with zipfile.ZipFile(folder / "reports" / "report.xlsx") as book:
        return {name: book.read(name).decode() for name in book.namelist()}


@pytest.fixture(scope="module")
def oddly_named(tmp_path_factory):
    rows = applications().rename(columns={"bureau": MARKUP, "housing": CHINESE})
    rows[CHINESE] = rows[CHINESE].replace({"rent": FORMULA, "own": "自有", "other": "自有"})
    rows[MARKUP] = rows[MARKUP].astype(object).mask(rows.index == 7, "secret")
    features = {MARKUP: "number", CHINESE: "category"}
    return run_lender(tmp_path_factory.mktemp("odd"), rows, features=features)


def test_the_page_reads_from_forecasts_to_settings_and_fetches_nothing(lender):
    titles = re.findall("<h2>(.*)</h2>", page(lender))
    assert titles[:3] == ["Outlook", "The live model", "Drift"]
    assert titles[titles.index("Scorecard") :] == [
        *("Scorecard", "How well it works", "Reject inference", "Adaptation"),
        *("Against other scores", "Model and settings"),
    ]
    assert {"Forecasts in detail", "Cut-offs", "Where the rows went"} < set(titles)
    assert model_id(lender) in page(lender)
    assert not re.search(r'<script|<link|src=|url\(|@import|href="[^#]', page(lender))
    assert not re.search(r"\b(nan|None|NaT)\b", page(lender))


def test_page_and_workbook_lead_with_the_latest_forecast(lender):
    forecasts = table(lender, "vintage_forecast").query("label == 'mob12_dpd90' & basis == 'count'")
    latest = forecasts.iloc[-1]
    shown = f"{latest.forecast:.1%}</b><span>90% interval {latest.lower:.1%} to {latest.upper:.1%}"
    assert shown in page(lender).partition("<svg")[0]
    first = sheet(lender, "Latest vintages").iloc[0]
    assert (first["Vintage"], first["Forecast"]) == (latest.vintage, pytest.approx(latest.forecast))


def test_past_forecasts_stand_beside_what_happened(lender):
    past = sheet(lender, "Past forecasts and outcomes").set_index("Label").loc["mob12_dpd90"]
    history = table(lender, "forecast_history").query("label == 'mob12_dpd90' & basis == 'count'")
    then, now = history[history.vintage == past["Vintage"]].sort_values("as_of").itertuples()
    assert (then.mature, now.mature) == (False, True)
    assert (past["Forecast"], past["Observed rate"]) == pytest.approx((then.forecast, now.forecast))


def test_roll_rates_pool_the_vintages(lender):
    cured = query(
        lender,
        "SELECT sum(weight) FILTER (to_bucket = 'current') / sum(weight) AS share "
        "FROM roll_rates WHERE from_bucket = '1-30'",
    )
    rolls = sheet(lender, "Roll rates").set_index("From")
    assert rolls.loc["1-30", "To current"] == pytest.approx(cured.share[0])


def test_the_workbook_has_every_table_with_frozen_headers_and_data_bars(lender):
    contents = sheet(lender, "Contents")["Sheet"].tolist()
    parts = workbook_xml(lender)
    assert re.findall('<sheet name="(.*?)"', parts["xl/workbook.xml"])[3:] == contents
    assert set(re.findall('<summary data-rows=".*?">(.*?)<', page(lender))) <= set(contents)
    sheets = [xml for name, xml in parts.items() if name.startswith("xl/worksheets/sheet")]
    assert all('state="frozen"' in xml for xml in sheets)
    assert any("<dataBar" in xml for xml in sheets)


def test_users_text_stays_text_on_the_page(oddly_named):
    html = page(oddly_named)
    assert MARKUP not in html
    assert f">{escape(MARKUP)}</td>" in html
    assert f">{CHINESE}</td>" in html
    drawn = {
        text.text
        for svg in re.findall("<svg.*?</svg>", html)
        for text in ElementTree.fromstring(svg).findall(".//{*}text")
    }
    assert {FORMULA, "自有"} <= drawn


def test_users_text_stays_text_in_the_workbook(oddly_named):
    points = sheet(oddly_named, "Scorecard")
    assert set(points["Feature"]) == {MARKUP, CHINESE}
    assert FORMULA in set(points["Bin"])
    assert not any("<f>" in xml for xml in workbook_xml(oddly_named).values())


def test_users_text_stays_text_in_the_ui(oddly_named):
    warehouse, markdown = warehouse_of(oddly_named), MarkdownIt().enable("table")
    points = markdown.render(preview(warehouse["scorecard"], "bad")["Scorecard"])
    assert all(f">{escape(text)}</td>" in points for text in (MARKUP, FORMULA, CHINESE))
    (chart,) = preview(warehouse["adaptation_weights"], "bad").values()
    svg = ElementTree.fromstring(base64.b64decode(chart.partition("base64,")[2][:-1]))
    assert {MARKUP, CHINESE} <= {text.text for text in svg.findall(".//{*}text")}
    quarantine = markdown.render(preview(warehouse["quarantine"], "bad")["Quarantine"])
    assert escape(MARKUP) in quarantine
    assert "secret" not in quarantine


def test_a_model_that_ranks_no_better_than_chance_is_headlined(tmp_path):
    run_lender(tmp_path, features={"amount": "number"})
    assert "not discriminating" in page(tmp_path).partition('class="figures"')[0]


def test_after_a_rollback_the_report_describes_the_model_in_force(trained, finished):
    write_settings(trained, scorecard={"max_bins": 2})
    assert cli("train", trained, "--name", "coarse") == 0
    assert "scorecard.max_bins 2" in page(trained)
    assert cli("promote", trained, "coarse", "--reason", "Simpler") == 0
    assert cli("promote", trained, model_id(finished)) == 0
    for name in ("Scorecard", "Discrimination"):
        pd.testing.assert_frame_equal(sheet(trained, name), sheet(finished, name))
    assert sheet(trained, "Promotions")["Reason"].tolist() == ["promote", "Simpler", "run"]


def test_a_failure_leaves_both_earlier_files(trained, monkeypatch):
    before = {path: path.read_bytes() for path in (trained / "reports").iterdir()}
    monkeypatch.setattr("credit_assets.reports.build.render_page", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_reports(Facts.of(warehouse_of(trained)), *sorted(before))
    assert {path: path.read_bytes() for path in (trained / "reports").iterdir()} == before
