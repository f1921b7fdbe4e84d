import gzip
from pathlib import Path

import pandas as pd
import pytest

from credit_assets.errors import InputError
from credit_assets.project.folder import Project
from credit_assets.project.simulation import Arrears, simulate_lender, write_project

DATA = Path(__file__).resolve().parents[2] / "data"


@pytest.fixture(scope="module")
def lender():
    return simulate_lender(20_000, seed=5)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*.csv*")}


def test_the_panel_agrees_with_the_truth(lender):
    truth = lender.truth.set_index("application_id")
    rows = lender.performance
    assert set(rows["application_id"]) == set(truth.index[truth["booked"]])
    assert not rows.duplicated(["application_id", "mob"]).any()
    mature = truth[truth["booked"] & (truth["vintage"] <= "2024-12-01")]
    for mob, dpd in [(3, 30), (6, 90), (12, 90)]:
        bad_rows = rows.query("mob <= @mob and (dpd > @dpd or status == 'written_off')")
        assert (mature.index.isin(bad_rows["application_id"]) == mature[f"mob{mob}_dpd{dpd}"]).all()


def test_loans_report_monthly_until_they_close_and_never_after_the_last_month(lender):
    last = lender.performance.groupby("application_id").agg(
        mob=("mob", "max"), rows=("mob", "size"), status=("status", "last")
    )
    vintage = lender.truth.set_index("application_id").loc[last.index, "vintage"]
    due = 12 * (2025 - vintage.dt.year) + 12 - vintage.dt.month
    assert (last["rows"] == last["mob"] + 1).all()
    assert (last["mob"] <= due).all()
    assert set(last.loc[last["mob"] < due, "status"]) == {"repaid", "written_off"}


def test_the_policy_turns_down_the_riskier_applicants(lender):
    form, truth = lender.applications, lender.truth
    approved = form["decision"] == "approved"
    bad_rate = truth.groupby("decision")["mob12_dpd90"].mean()
    assert bad_rate["rejected"] > 2 * bad_rate["approved"]
    assert not (approved & (form["knock_out"] == 1)).any()
    assert approved[form["random_approval"] == 1].all()
    assert 0 < form["random_approval"].mean() < 0.02
    assert 0 < (approved & ~truth["booked"]).mean() < 0.03
    assert 0.05 < form["customer_id"].duplicated().mean() < 0.2


def test_the_options_take_effect():
    walk = (
        simulate_lender(1000, vintage_step=0.3).truth.groupby("vintage")["vintage_effect"].first()
    )
    assert walk.diff().std() == pytest.approx(0.3, rel=0.3)
    calm = Arrears(miss=1e-9, insolvency=0)
    still = simulate_lender(1000, vintage_step=0, random_approvals=0, arrears=calm)
    assert not still.truth["vintage_effect"].any()
    assert not still.applications["random_approval"].any()
    assert not still.performance["dpd"].any()


def test_the_files_hold_the_simulated_rows_with_the_last_month_held_back(tmp_path):
    write_project(tmp_path, 2000, seed=4, compress=False)
    lender = simulate_lender(2000, seed=4)
    held_back = sorted(path.name for path in (tmp_path / "held_back").iterdir())
    assert held_back == ["applications_2025-12.csv", "performance_2025-12.csv"]
    for kind in ("applications", "performance"):
        paths = sorted(tmp_path.glob(f"*/{kind}*"), key=lambda path: path.name)
        dates = ["application_date"] if kind == "applications" else None
        rows = pd.concat(
            [pd.read_csv(path, parse_dates=dates) for path in paths], ignore_index=True
        )
        pd.testing.assert_frame_equal(rows, getattr(lender, kind), check_dtype=False)
    settings = Project.load(tmp_path).settings
    assert len(settings.features) == 13
    assert {*settings.features} <= {*lender.applications}
    assert {*settings.labels.names} <= {*lender.truth}


def test_one_seed_gives_the_same_bytes(tmp_path):
    first, again, other = (
        contents(write_project(tmp_path / name, 1000, seed))
        for name, seed in [("first", 2), ("again", 2), ("other", 3)]
    )
    assert first == again != other


def test_the_shipped_project_is_the_default_lender(tmp_path):
    written = contents(write_project(tmp_path))
    assert (tmp_path / "credit.yaml").read_text() == (DATA / "credit.yaml").read_text()
    for name, packed in written.items():
        assert gzip.decompress(packed) == gzip.decompress((DATA / name).read_bytes()), name


def test_a_project_is_never_overwritten(tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / "applications_2023-01.csv").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_project(tmp_path, 1000, compress=False)
    assert (tmp_path / "inbox" / "applications_2023-01.csv").read_text() == "mine"


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="rows must be a whole number"):
        simulate_lender(10)
