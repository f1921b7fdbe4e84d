"""One simulated book, exported with one servicing habit at a time."""

import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from credit_assets.errors import InputError
from credit_assets.intake import completeness
from credit_assets.pipeline.curves import vintage_curves
from credit_assets_tests.lenders import cli, query
from credit_assets_tests.servicer import (
    MONTHS,
    TARGET,
    book,
    month_of,
    read_labels,
    true_labels,
    write_book,
)

TRUTH = true_labels()
STATUS, SNAPSHOT = {"status": "status"}, {"mob": None, "snapshot": "on"}
SEVENTH = (TRUTH.index % 7 == 0).sum()
SALE = 9  # the first month without the sold loans


@pytest.fixture
def read(tmp_path):
    def read(panel, loans=None, **settings):
        loans = book()[0] if loans is None else loans
        return read_labels(write_book(tmp_path, loans, panel, **settings))

    return read


@pytest.fixture
def panel():
    return book()[1]


def assert_true(result):
    assert result.target.to_dict() == TRUTH.to_dict()
    assert (result.labels[f"weight_{TARGET}"] == 1).all()


def as_text(panel, rows, text):
    return panel.assign(dpd=panel["dpd"].astype(str).mask(rows, text))


def test_clean_files_give_the_true_labels(read, panel):
    result = read(panel)
    assert_true(result)
    assert result.reasons == {"labelled": 3000, "too_young": 1000}
    assert result.notes["labels_lost"] == []


@pytest.mark.parametrize("text", ["90+", "> 90"])
def test_a_capped_dpd_is_over_its_cap(read, panel, text):
    assert_true(read(as_text(panel, panel["dpd"] > 90, text)))


def test_a_dpd_that_is_capped_at_the_threshold_stops(read, panel):
    capped = panel.assign(dpd=panel["dpd"].clip(upper=90))
    with pytest.raises(InputError, match=r"exactly 90 days.*values: \{dpd: \{90: 91\}\}"):
        read(capped)
    assert_true(read(capped, source={"values": {"dpd": {90: 91}}}))


def test_words_that_hide_the_bad_loans_stop_until_values_explains_them(read, panel):
    worded = as_text(panel, panel["dpd"] > 90, "Legal")
    with pytest.raises(InputError, match=r"(?s)quarantine would take.*`values:"):
        read(worded)
    assert_true(read(worded, source={"values": {"DPD": {"legal": 91}}}))


def test_scattered_slips_are_only_quarantined(read, panel):
    result = read(as_text(panel, np.random.default_rng(0).random(len(panel)) < 0.02, "?"))
    assert result.rate == pytest.approx(TRUTH.mean(), rel=0.03)


def test_quarantined_applications_that_hold_the_bad_loans_stop(read, panel):
    loans = book()[0]
    loans["risk"] = (
        loans["risk"].astype(str).mask(loans["id"].isin(TRUTH.index[TRUTH == 1][:99]), "x")
    )
    with pytest.raises(InputError, match=r"would take 99 of the \d+ bad loans"):
        read(panel, loans)


@pytest.mark.parametrize("layout", ["one file", "a file a week", "no dates"])
def test_weekly_snapshots_give_each_month_s_worst(read, panel, layout):
    weeks = {
        f"p{day}": panel.assign(
            on=month_of(panel["month"]) + f"-{day}", dpd=np.maximum(panel["dpd"] - less, 0)
        )
        for day, less in (("07", 28), ("14", 21), ("21", 0), ("28", 500))
    }
    files = weeks if layout == "a file a week" else pd.concat(weeks.values())
    result = read(files, columns={} if layout == "no dates" else SNAPSHOT)
    assert_true(result)
    assert sum(file["performance"] for file in result.inbox.files) == len(panel)


def undated_weeks(panel):
    dpd = [np.maximum(panel["dpd"] - less, 0) for less in (28, 14, 0, 500)]
    return pd.concat(panel.assign(week=week, dpd=days) for week, days in enumerate(dpd))


@pytest.mark.parametrize("layout", ["by week of the month", "banded", "across MOBs"])
def test_undated_weeks_in_several_files_give_each_month_s_worst(read, panel, layout):
    weeks = undated_weeks(panel)
    if layout == "banded":
        weeks["dpd"] = np.where(weeks["dpd"] > 90, 91, 0)
    if layout == "across MOBs":  # a month on book ends in the middle of the next file
        file = weeks["month"] + (weeks["week"] == 3)
    else:
        file = weeks["week"] + 4 * weeks["month"] * (layout == "banded")
    result = read({f"p{n}": rows for n, rows in weeks.groupby(file.to_numpy())})
    assert_true(result)
    assert any("further weeks" in message for message in result.inbox.messages)


@pytest.mark.parametrize("layout", ["whole history", "versions", "weeks"])
def test_a_month_that_is_sent_again_still_corrects_it(read, panel, layout):
    wrong = panel.assign(dpd=panel["dpd"].mask((panel["id"] % 99 == 0) & (panel["month"] == 6), 95))
    if layout == "whole history":
        files = {f"p{month}": wrong[wrong["month"] <= month] for month in (6, 7, 8)} | {"p9": panel}
    elif layout == "versions":
        files = {f"p{month}": rows for month, rows in wrong.groupby("month")}
        files |= {"p6-v2": files["p6"], "p6-v3": panel[panel["month"] == 6]}
    else:
        files = {"p1": undated_weeks(wrong), "p2": undated_weeks(panel[panel["month"] == 6])}
    assert_true(read(files))


def test_defaulters_that_vanish_stop_until_they_are_declared(read, panel):
    passed = (panel["dpd"] > 90).groupby(panel["id"]).cummax()
    kept = panel[~(passed & (panel["id"] % 5 > 0))]
    with pytest.raises(InputError, match=r"stop reporting while in arrears.*`vanished: bad`"):
        read(kept)
    assert_true(read(kept, labels={"vanished": "bad"}))
    unknown = read(kept, labels={"vanished": "unknown"})
    assert unknown.reasons["vanished"] == TRUTH[TRUTH.index % 5 > 0].sum()


def test_write_offs_that_reset_dpd_under_an_unlisted_status_stop(read, panel):
    passes = (panel["dpd"] > 90).groupby(panel["id"]).cummax().groupby(panel["id"]).cumsum()
    panel.loc[passes == 1, ["dpd", "status"]] = 0, "CO"
    with pytest.raises(InputError, match=r"`labels\.written_off`"):
        read(panel[passes < 2], columns=STATUS)
    assert_true(read(panel[passes < 2], columns=STATUS, labels={"written_off": ["CO"]}))


def test_a_code_in_the_dpd_of_a_repaid_loan_is_no_arrears(read, panel):
    panel.loc[panel["status"] == "repaid", "dpd"] = 999
    assert_true(read(panel, columns=STATUS))


def test_a_blank_for_up_to_date_stops_until_it_is_declared(read, panel):
    blanked = as_text(panel, panel["dpd"] == 0, "")
    with pytest.raises(InputError, match="`blank_dpd: current`"):
        read(blanked)
    assert_true(read(blanked, labels={"blank_dpd": "current"}))


def test_one_servicer_of_two_leaves_blanks(read, panel):
    blanked = as_text(panel, (panel["dpd"] == 0) & (panel["id"] % 3 == 0), "")
    with pytest.raises(InputError, match="`blank_dpd: current`"):
        read(blanked)
    assert_true(read(blanked, labels={"blank_dpd": "current"}))


@pytest.mark.parametrize("listed", ["whole histories", "from the first arrears", "late months"])
def test_files_of_late_loans_only_stop_until_they_are_declared(read, panel, listed):
    late = panel["dpd"] > 0
    by_loan = late.groupby(panel["id"])
    rows = {"whole histories": by_loan.transform("max"), "late months": late}
    kept = panel[rows.get(listed, by_loan.cummax())]
    with pytest.raises(InputError, match="`no_rows: current`"):
        read(kept)
    assert_true(read(kept, labels={"no_rows": "current"}))


def test_up_to_a_fifth_without_rows_were_not_booked(read, panel):
    assert read(panel[panel["id"] % 7 > 0]).reasons["not_booked"] == SEVENTH
    half = read(panel[panel["id"] % 16 > 7], labels={"no_rows": "not_booked"})
    assert half.reasons["not_booked"] == 1500


def test_cycles_stop_until_values_gives_their_days(read, panel):
    cycles = panel.assign(dpd=(panel["dpd"] + 10) // 30)
    with pytest.raises(InputError, match="No DPD comes near the threshold of 90 days"):
        read(cycles)
    assert_true(read(cycles, source={"values": {"dpd": {n: 30 * n for n in range(1, 7)}}}))


def sell(panel, chosen):
    """The panel without the chosen loans' rows from the month of the sale, and the last before."""
    kept = panel[~(chosen & (panel["month"] >= SALE))]
    return kept, chosen[kept.index] & (kept["month"] == SALE - 1) & (kept["status"] == "open")


def kaplan_meier(panel, leaves):
    """The bad rate by MOB 12 of one vintage, month by month."""
    first_bad = panel[panel["dpd"] > 90].groupby("id")["mob"].min()
    last = panel.groupby("id")["mob"].max()
    left, first_bad = last.index.isin(panel["id"][leaves]), first_bad.reindex(last.index)
    still_open, bad = 1.0, 0.0
    for mob in range(13):
        at_risk = (last >= mob) & ~(first_bad < mob)
        bad += still_open * (first_bad == mob).sum() / at_risk.sum()
        ends = (first_bad == mob) | ((last == mob) & ~left)
        still_open *= 1 - (ends & at_risk).sum() / at_risk.sum()
    return bad


@pytest.mark.parametrize("told_by", ["accept_incomplete", "status"])
def test_the_loans_that_stayed_stand_for_those_sold(read, panel, told_by):
    kept, last_rows = sell(panel, panel["id"] % 5 < 2)
    if told_by == "status":
        result = read(kept.assign(status=kept["status"].mask(last_rows, "Sold")), columns=STATUS)
    else:
        with pytest.raises(InputError, match="accept_incomplete"):
            read(kept, columns=STATUS)
        result = read(kept, columns=STATUS, accept_incomplete=[str(month_of(SALE))])
    assert (result.target == TRUTH[result.target.index]).all()
    assert result.reasons["sold"] == 3000 - len(result.target) > 900
    assert result.labels[f"weight_{TARGET}"].sum() == pytest.approx(4000)
    curves = vintage_curves(result.labelling, [12])
    vintage = kept["month"] - kept["mob"]
    expected = [kaplan_meier(kept[vintage == v], last_rows[vintage == v]) for v in range(6)]
    assert curves["bad_rate"].tolist() == pytest.approx(expected)
    assert result.rate == pytest.approx(np.mean(expected))


def test_after_a_sale_of_late_loans_only_late_ones_stand_in(read, panel):
    late = panel["id"][(panel["month"] == SALE - 1) & (panel["dpd"] > 0)]
    kept, last_rows = sell(panel, panel["id"].isin(late[late % 3 == 0]))
    result = read(kept.assign(status=kept["status"].mask(last_rows, "sold")), columns=STATUS)
    assert set(result.labels.index[result.labels[f"weight_{TARGET}"] > 1]) <= set(late)
    assert result.rate == pytest.approx(TRUTH.mean(), rel=0.04)

    kept, last_rows = sell(panel, panel["id"].isin(late))
    with pytest.raises(InputError, match=r"sold in arrears.*`labels.written_off`"):
        read(kept.assign(status=kept["status"].mask(last_rows, "sold")), columns=STATUS)


def test_a_vintage_that_was_sold_whole_has_no_rate(read, panel):
    kept, last_rows = sell(panel, panel["id"] % 8 == 2)
    result = read(kept.assign(status=kept["status"].mask(last_rows, "sold")), columns=STATUS)
    assert result.target.to_dict() == TRUTH[TRUTH.index % 8 != 2].to_dict()


def test_a_sale_is_allowed_for_in_training_and_forecasts(tmp_path, panel, capsys):
    kept, last_rows = sell(panel, panel["id"] % 5 < 2)
    kept = kept.assign(status=kept["status"].mask(last_rows, "sold"))
    folder = write_book(
        tmp_path, book()[0], kept, columns=STATUS, labels={"mob": [3, 12, 60]} | {"target": TARGET}
    )
    assert cli("run", folder) == 0
    expected = read_labels(folder).rate
    trained = query(folder, "SELECT sum(bad * weight) / sum(weight) AS rate FROM training_set")
    assert trained["rate"][0] == pytest.approx(expected)
    forecast = query(folder, "FROM vintage_forecast WHERE basis = 'count'")
    assert set(forecast["label"]) == {"mob3_dpd90", TARGET}
    rates = forecast[forecast["label"] == TARGET].groupby("mature")["forecast"].mean()
    assert rates[True] == pytest.approx(expected)
    assert rates[False] == pytest.approx(TRUTH.mean(), rel=0.25)
    assert "were sold" in " ".join(capsys.readouterr().out.split())
    assert "were sold" in (folder / "reports" / "report.html").read_text(encoding="utf-8")


def test_a_copy_of_the_first_release_s_loan_outcomes_still_runs(tmp_path, panel):
    late = panel[(panel["id"] % 7 > 0) | (panel["mob"] > 2)]
    loans = book()[0].assign(amount=1000, term=36)
    roles = STATUS | {"amount": "amount", "term": "term"}
    folder = write_book(tmp_path, loans, late, columns=roles, loss={"lgd": 0.5})
    expected = read_labels(folder).rate
    (folder / "dbt_like_sql").mkdir()
    released = Path(__file__).parents[1] / "sql_models" / "loan_outcomes_0_1_0.sql"
    shutil.copy(released, folder / "dbt_like_sql" / "loan_outcomes.sql")
    assert cli("run", folder) == 0
    assert query(folder, "SELECT avg(bad) AS rate FROM training_set")["rate"][0] == pytest.approx(
        expected
    )
    assert len(query(folder, "FROM loss_forecast")) >= 8
    (lost,) = query(folder, "FROM alerts WHERE rule = 'labels_lost'")["message"]
    starters = TRUTH.index[TRUTH.index % 7 == 0].isin(late["id"]).sum()
    assert f"{starters} start to report late" in lost


def test_scheduled_rows_are_no_reports(read, panel):
    last = panel[(panel["month"] == MONTHS - 1) & (panel["status"] == "open")]
    ahead = [last.assign(mob=last["mob"] + step, dpd=0) for step in range(1, 9)]
    result = read(pd.concat([panel, *ahead]))
    assert result.inbox.as_of == date(2024, 6, 1)
    assert_true(result)


def test_as_of_is_never_after_today(read, panel, monkeypatch):
    monkeypatch.setattr(completeness, "current_month", lambda: date(2024, 3, 1))
    assert read(panel).inbox.as_of == date(2024, 3, 1)
    with pytest.raises(InputError, match=r"as_of.*after the current month"):
        read(panel, as_of="2190-01")


def test_no_label_lies_past_the_end_of_the_rows(read, panel):
    labels = {"mob": [12, 15], "target": TARGET}
    result = read(panel, labels=labels)
    assert_true(result)
    assert result.labels["mob15_dpd90"].isna().all()
    assert "end at MOB 12" in result.notes["warnings"][0]

    repaid = read(panel, book()[0].assign(term="1 year"), labels=labels, columns={"term": "term"})
    ends_late = panel["id"][(panel["mob"] == 12) & (panel["dpd"] > 0)]
    known = TRUTH[(TRUTH.index % 8 < 3) & ((TRUTH == 1) | ~TRUTH.index.isin(ends_late))]
    assert repaid.labels["mob15_dpd90"].dropna().to_dict() == known.to_dict()


def test_late_starters_are_counted_and_told(read, panel):
    lag = np.where(panel["id"] % 7 == 0, 2 + panel["id"] % 2, 0)
    result = read(panel.assign(mob=panel["mob"] + lag)[panel["month"] + lag < MONTHS])
    assert result.reasons["starts_late"] == SEVENTH
    assert f"{SEVENTH} start to report late" in result.notes["labels_lost"][0]["message"]


def test_files_older_than_the_applications_are_out_of_scope(read, panel):
    older = panel[:500].assign(id=panel["id"][:500] + 90_000)
    result = read({"p2021": older, "p2023": panel})
    assert_true(result)
    assert result.inbox.files[1]["out_of_scope"] == 500


def test_a_loan_number_joins_in_place_of_the_id(read, panel):
    loans = book()[0].assign(account=lambda rows: 3999 - rows["id"])
    numbered = panel.assign(account=3999 - panel["id"]).drop(columns="id")
    assert_true(read(numbered, loans, columns={"loan_id": "account"}))
    loans.loc[5, "account"] = loans["account"][0]
    with pytest.raises(InputError, match=r"share their loan number.*line 2 and .*line 7"):
        read(numbered, loans, columns={"loan_id": "account"})


def test_a_status_is_believed_over_the_shape_of_the_rows(read, panel):
    ends = panel["status"] == "repaid"
    assert_true(read(panel.assign(dpd=panel["dpd"].mask(ends, 5)), columns=STATUS))
    assert_true(read(as_text(panel, ends, ""), columns=STATUS))
    dropped = panel[~((panel["id"] % 50 == 0) & (panel["mob"] > 0))]
    result = read(dropped, columns=STATUS)
    assert result.reasons["stops_while_open"] == (TRUTH.index % 50 == 0).sum()


def test_a_restructure_that_resets_dpd(read, panel):
    passed = (panel["dpd"] > 90).groupby(panel["id"]).cumsum()
    assert_true(read(panel.assign(dpd=panel["dpd"].mask(passed > 1, 0))))
    sooner = panel.assign(
        dpd=panel["dpd"].mask(passed > 0, 0), status=np.where(passed > 0, "Modified", "open")
    )
    assert_true(read(sooner, columns=STATUS, labels={"written_off": ["modified"]}))


def _charged_off_at_zero(panel):
    passed = (panel["dpd"] > 90).groupby(panel["id"]).cummax()
    return panel.assign(
        dpd=panel["dpd"].mask(passed, 0), status=np.where(passed, "Charged-Off", "")
    )


def _rows_go_on_after_the_end(panel):
    ended = panel[panel["status"] != "open"]
    later = pd.concat(ended.assign(mob=ended["mob"] + n, month=ended["month"] + n) for n in (1, 2))
    return pd.concat([panel, later.query("mob <= 12 and month < @MONTHS")])


HARMLESS = {
    "a charge-off resets DPD": _charged_off_at_zero,
    "rows go on after the end": _rows_go_on_after_the_end,
    "no row at MOB 0": lambda p: p[p["mob"] > 0],
    "paying early is negative": lambda p: p.assign(dpd=p["dpd"].mask(p["dpd"] == 0, -12)),
    "999 for a write-off": lambda p: p.assign(dpd=p["dpd"].mask(p["status"] == "written_off", 999)),
    "every row twice": lambda p: pd.concat([p, p]),
    "each file holds all before": lambda p: {f"p{m}": p[p["month"] <= m] for m in (5, 11, 17)},
    "a file for each branch": lambda p: {f"p{n}": p[p["id"] % 3 == n] for n in range(3)},
    "a quiet month is skipped": lambda p: p[
        (p["id"] % 9 > 0) | (p["mob"] != 5) | (p["dpd"] > 0) | (p["status"] != "open")
    ],
}


@pytest.mark.parametrize("habit", HARMLESS)
def test_other_habits_change_no_label(read, panel, habit):
    assert_true(read(HARMLESS[habit](panel), columns=STATUS))


def test_a_final_status_on_every_row_belongs_to_the_last(read, panel):
    stamped = panel.assign(status=panel.groupby("id")["status"].transform("last"))
    result = read(stamped, columns=STATUS, labels={"mob": [3, 12]})
    assert_true(result)
    assert result.labels["mob3_dpd90"].sum() == 0
