import numpy as np
import pandas as pd
import pytest

from credit_assets.errors import InputError
from credit_assets.intake.draft import init_project
from credit_assets.intake.inbox import take_inbox
from credit_assets.project.folder import Project
from credit_assets.project.simulation import write_project


@pytest.fixture
def loans():
    """Simulated loans, with one column for each reason to leave a column out."""
    random, rows = np.random.default_rng(0), 600
    approved, bad = np.arange(rows) < 400, random.random(rows) < 0.25
    return pd.DataFrame(
        {
            "Application No": [f"{number:06}" for number in range(rows)],
            "Applied On": [f"{day % 28 + 1:02}.03.2021" for day in range(rows)],
            "Result": np.where(approved, "Accepted", "Declined"),
            "Loan Status": np.where(approved, np.where(bad, "Charged Off", "Fully Paid"), ""),
            "income": np.where(
                random.random(rows) < 0.1, 999999, random.normal(3000, 500, rows).round(2)
            ),
            "no: 'odd' #name": random.choice(["yes", "no"], rows),
            "Gender": random.choice(["F", "M"], rows),
            "remark": [f"called on day {number}" for number in range(rows)],
            "rate": np.where(approved, random.random(rows), np.nan),
            "fees": np.where(bad & (random.random(rows) < 0.6), random.random(rows), 0),
        }
    )


def init(tmp_path, frame, name="export_2021-03.csv", **options):
    frame.to_csv(tmp_path / name, index=False, **options)
    return init_project(tmp_path / "new", [tmp_path / name])


def test_the_draft_runs_and_says_why_columns_are_left_out(tmp_path, loans):
    init(tmp_path, loans, sep=";", decimal=",")
    project = Project.load(tmp_path / "new")
    settings, text = project.settings, (tmp_path / "new/credit.yaml").read_text()
    assert {name: (f.type, f.special) for name, f in settings.features.items()} == {
        "income": ("number", [999999]),
        "no: 'odd' #name": ("category", []),
    }
    assert (settings.labels.bad, settings.decisions.rejected) == (["Charged Off"], ["Declined"])
    assert settings.applications[0].files == ["inbox/export_*.csv"]
    reasons = {
        "Gender": "protected",
        "remark": "free text",
        "rate": "only approved",
        "fees": "gives away",
    }
    for name, reason in reasons.items():
        assert reason in next(line for line in text.split("\n") if line.startswith(f"  # {name}:"))
    assert [take_inbox(project).files[0][each] for each in ("approved", "rejected")] == [400, 200]


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (lambda frame: frame.assign(**{"Applied On": "01/03/2021"}), "date_format"),
        (lambda frame: frame.drop(columns="Applied On").assign(date="Q1"), "first"),
        (lambda frame: frame.replace("Charged Off", "X9"), "bad"),
        (lambda frame: frame.drop(columns="Loan Status"), "(outcome|bad|good)"),
    ],
)
def test_what_it_cannot_tell_is_asked_by_name(tmp_path, loans, change, key):
    assert "Replace FILL_IN" in init(tmp_path, change(loans))
    with pytest.raises(InputError, match=rf"line \d+, {key}: .*FILL_IN"):
        Project.load(tmp_path / "new")


def test_roles_are_renamed_across_layouts_and_dpd_columns_found(tmp_path, loans):
    shared = loans[["Application No", "Applied On", "income"]]
    shared[:400].assign(MOB3=0, MOB6=45).to_csv(tmp_path / "funded.csv", index=False)
    other = shared[400:].set_axis(["app_id", "request_date", "income"], axis=1)
    other.to_csv(tmp_path / "declined.csv", index=False, encoding="utf-16")
    other.to_csv(tmp_path / "declines.csv", index=False)
    with pytest.raises(InputError, match="--encoding"):
        init_project(tmp_path / "new", [tmp_path / "declined.csv"])
    init_project(tmp_path / "new", [tmp_path / "funded.csv", tmp_path / "declines.csv"])
    project = Project.load(tmp_path / "new")
    assert project.settings.labels.dpd_columns == {"MOB3": 3, "MOB6": 6}
    assert [(f["approved"], f["rejected"]) for f in take_inbox(project).files] == [
        (0, 200),
        (400, 0),
    ]


def test_a_simulated_lender_is_drafted_as_it_describes_itself(tmp_path):
    write_project(tmp_path / "own", 2000, lifetime=False)
    init_project(tmp_path / "new", sorted((tmp_path / "own/inbox").glob("*2023*")))
    own, drafted = (Project.load(tmp_path / name).settings for name in ("own", "new"))
    assert drafted.columns == own.columns
    assert drafted.labels.written_off == own.labels.written_off
    assert set(own.features) <= set(drafted.features)


def test_nothing_is_overwritten(tmp_path, loans):
    init(tmp_path, loans)
    with pytest.raises(InputError, match="exists already"):
        init(tmp_path, loans)
    (tmp_path / "new/credit.yaml").unlink()
    with pytest.raises(InputError, match="one name, but differ"):
        init(tmp_path, loans[:100])
    assert len(pd.read_csv(tmp_path / "new/inbox/export_2021-03.csv")) == 600


@pytest.mark.parametrize(
    ("name", "approved", "rejected", "left_out"),
    [
        ("auto-loans", 5837, 4233, {"weight", "loan_amt", "loan_term", "app_id"}),
        ("lendingclub-2016", 5000, 5000, {"recoveries", "int_rate", "zip_code"}),
        ("lendingclub-2007", 39786, 2749, {"loan_id", "earliest_cr_line"}),
        ("card-accounts", 36457, 0, {"NAME_FAMILY_STATUS", "DAYS_BIRTH", "customer"}),
    ],
)
def test_real_files_need_no_edit(tmp_path, real_data, name, approved, rejected, left_out):
    init_project(tmp_path, [real_data / name / "inbox"])
    project = Project.load(tmp_path)
    files = pd.DataFrame(take_inbox(project).files)
    assert (files["approved"].sum(), files["rejected"].sum()) == (approved, rejected)
    assert not left_out & set(project.settings.features)
