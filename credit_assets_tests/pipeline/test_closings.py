"""Outcomes as dates, loan terms and carried columns."""

from datetime import date

import pandas as pd
import pytest

from credit_assets.errors import InputError
from credit_assets.pipeline.curves import vintage_curves
from credit_assets.reports.sections.portfolio import curve_charts
from credit_assets_tests.intake.lender import COLUMNS, HEADER, Lender, csv, sound_rows
from credit_assets_tests.lenders import cli, query
from credit_assets_tests.servicer import read_labels

pytestmark = pytest.mark.slow

NOT_RESULTS = ["sha256", "scored_at"]
ENDS = {  # of loans of 2024-01: the status, its date and the loss
    1: "bad,2024-03-31,900",
    2: "bad,2024-04-01,800",
    3: "bad,2024-09-15,700",
    4: "good,2024-02-10,",
    5: "open,2027-01-01,",
    6: "gone,2024-02-20,",
}


def closings(folder, ends=ENDS, **sections):
    roles = COLUMNS | {role: role for role in ("closed", "loss", "term", "rate")}
    labels = {"bad": "bad", "good": "good", "pending": "open", "sold": "gone", "mob": [2, 4]}
    rows = [f"{n},2024-01-31,approved,1,OWN,{end}, 36 months,13.5%" for n, end in ends.items()]
    lender = Lender(folder).configure(columns=roles, labels=labels, **sections)
    return read_labels(lender.put(csv(*rows, header=HEADER + ",closed,loss,term,rate")).root)


def test_a_loan_is_bad_by_the_month_in_which_it_closed(tmp_path):
    result = closings(tmp_path, as_of="2024-06")
    labels = result.labels.fillna(-1)
    assert labels["mob2_bad"].tolist() == [1, 0, 0, 0, 0, -1]
    assert labels["mob4_bad"].tolist() == [1, 1, 0, 0, 0, -1]
    # The four loans that were open after February share the one that was sold then.
    assert labels["weight_mob4_bad"].tolist() == [1.25, 1.25, 1.25, 1, 1.25, 0]
    assert result.outcomes["loss"].fillna(-1).tolist() == [900, 800, -1, -1, -1, -1]
    assert result.outcomes[["term", "rate"]].drop_duplicates().to_numpy().tolist() == [[36, 13.5]]
    curves = vintage_curves(result.labelling, [])
    assert curves["bad_rate"].tolist() == pytest.approx([0, 0, 1.25 / 6, *[2.5 / 6] * 3])
    assert [chart.title for chart in curve_charts(curves)] == ["Ended badly"]


def test_as_of_is_the_latest_closing(tmp_path):
    assert closings(tmp_path).inbox.as_of == date(2024, 9, 1)


def test_bad_loans_without_a_date_stop(tmp_path):
    ends = dict.fromkeys(range(30), "good,2024-08-01,") | dict.fromkeys(range(30, 36), "bad,,")
    with pytest.raises(InputError, match=r"6 loans .* ended badly on no date"):
        closings(tmp_path, ends)


def test_carried_columns_are_text_beside_the_features(tmp_path):
    lender = Lender(tmp_path).configure(carry="region", segments=["HOME", "Region"])
    lender.put(csv(*(f"{row},07" for row in sound_rows(2)), header=HEADER + ",region"))
    assert lender.column("region") == {"A000": "07", "A001": "07"}
    assert lender.project.settings.segment_columns == ["home", "region"]


def test_lending_club_has_its_published_counts(real_project):
    folder = real_project("lendingclub-lifetime")
    settings = folder / "credit.yaml"
    settings.write_text(settings.read_text().replace("as_of: 2011-12", ""))
    result = read_labels(folder)
    assert result.labels[["mob12_bad", "mob24_bad"]].sum().tolist() == [1440, 3823]
    assert (result.outcomes["outcome"] == "bad").sum() == 6431


def test_no_closing_after_as_of_changes_a_table(real_project, tmp_path):
    folder = real_project("lendingclub-lifetime").rename(tmp_path / "whole")
    assert cli("run", folder) == 0
    book = query(folder, "SELECT count(*) - count(outcome), sum(loss) FROM loan_outcomes")
    assert book.iloc[0].tolist() == pytest.approx([33_627, 14_039_174], abs=1)
    methods = query(folder, "SELECT DISTINCT method FROM vintage_forecast")["method"]
    assert set(methods) == {"observed", "arrears"}

    blanked = real_project("lendingclub-lifetime")
    path = blanked / "inbox" / "loans.csv.gz"
    loans = pd.read_csv(path, dtype=str, keep_default_na=False)
    loans.loc[loans["closed"] > "2011-12", ["loan_status", "closed", "net_loss"]] = ""
    loans.to_csv(path, index=False, compression={"method": "gzip", "compresslevel": 1})
    assert cli("run", blanked) == 0
    names = query(folder, "SHOW TABLES")["name"]
    assert {"scores", "vintage_forecast", "loss_forecast", "alerts", "model_in_force"} <= {*names}
    for name in names:
        one, other = (
            query(each, f"FROM {name} ORDER BY ALL").drop(columns=NOT_RESULTS, errors="ignore")
            for each in (folder, blanked)
        )
        pd.testing.assert_frame_equal(one, other, check_exact=True, obj=name)
