"""A role needs values that fit it, and a doubt becomes a question."""

import numpy as np
import pandas as pd
import pytest
import yaml

from credit_assets.intake.draft import init_project
from credit_assets.intake.inbox import take_inbox
from credit_assets.project.folder import Project

ROWS = 500
RANDOM = np.random.default_rng(5)
BAD = (RANDOM.random(ROWS) < 0.2).astype(int)
DAYS = pd.Series(pd.Timestamp("1998-02-13") + pd.to_timedelta(RANDOM.integers(0, 90, ROWS), "D"))
LOANS = pd.DataFrame(
    {
        "app_id": [f"N{number}" for number in range(ROWS)],
        "applied_on": DAYS,
        "salary": RANDOM.integers(10, 90, ROWS) * 100,
        "bad": BAD,
    }
)


def one_of(*levels):
    return RANDOM.choice(levels, ROWS)


@pytest.fixture
def draft(tmp_path):
    def drafted(loans, header=True, **others):
        for name, frame in {"loans": loans, **others}.items():
            frame.to_csv(tmp_path / f"{name}.csv", index=False, header=header)
        drafted.said = init_project(tmp_path / "new", sorted(tmp_path.glob("*.csv")))
        return yaml.safe_load((tmp_path / "new" / "credit.yaml").read_text())

    drafted.counts = lambda: pd.DataFrame(take_inbox(Project.load(tmp_path / "new")).files).sum()
    return drafted


def test_lookalikes_get_no_role(draft):
    lookalikes = {
        "loan_no": RANDOM.integers(1, 24, ROWS),
        "OccupancyStatus": one_of("owner", "tenant"),
        "insurance_accepted": one_of("Y", "N"),
        "prior_default": one_of(0, 1),
    }
    loans = pd.DataFrame(lookalikes).join(LOANS.rename(columns={"app_id": "coreloanid"}))
    settings = draft(loans)
    roles = {"id": "coreloanid", "date": "applied_on", "outcome": "bad", "decision": "decision"}
    assert settings["columns"] == roles
    assert set(settings["features"]) == {"salary", *lookalikes} - {"loan_no"}


def test_what_is_no_feature_is_left_out_and_every_column_is_listed(draft):
    unfit = {
        "X": range(ROWS),
        "contact": RANDOM.integers(7_000_000_000, 7_999_999_999, ROWS),
        "opened": DAYS.dt.strftime("%Y%m%d"),
        "ApprovalFY": one_of(1997, 1998, 1999),
        "honorific": one_of("Mr", "Mrs", "Dr"),
        "v7": one_of("M", "F"),
        **dict.fromkeys(("YOB", "age_at_app", "title", "current_balance"), LOANS.salary // 100),
        **dict.fromkeys(("late_fees_charged", "behaviour_score"), LOANS.salary // 10),
    }
    fit = {f"age_oldest_line_{n}": RANDOM.integers(0, 300, ROWS) for n in range(20)}
    fit["make"] = one_of(*(f"make {n}" for n in range(60)))
    fit["grade"] = one_of(*"ABCDEFM")
    assert set(draft(LOANS.assign(**unfit, **fit))["features"]) == {"salary", *fit}
    assert [name for name in (*unfit, *fit) if name not in draft.said] == []


def test_two_outcomes_are_a_question_and_a_leak_of_either_is_too(draft):
    other = one_of(0, 0, 0, 1)
    settings = draft(LOANS.assign(target=other, calls=other * 3 + RANDOM.random(ROWS)))
    assert settings["columns"]["outcome"] == settings["features"].pop("calls") == "FILL_IN"
    assert "bad or target" in draft.said
    assert list(settings["features"]) == ["salary"]


def test_a_flag_made_from_the_status_is_no_rival_and_no_feature(draft):
    settings = draft(LOANS.assign(loan_status=np.where(BAD, "Charged Off", "Fully Paid")))
    assert (settings["columns"]["outcome"], list(settings["features"])) == ("bad", ["salary"])


def test_a_target_that_is_mostly_one_is_asked_about(draft):
    assert draft(LOANS.drop(columns="bad").assign(target=1 - BAD))["labels"]["bad"] == ["FILL_IN"]


@pytest.mark.parametrize(
    ("change", "options"),
    [
        ({"applied_on": (DAYS - pd.Timestamp("1960")).dt.days}, {"date_format": "sas"}),
        ({"applied_on": DAYS.dt.strftime("%y%m%d")}, {"date_format": "%y%m%d"}),
        ({"salary": LOANS.salary.astype(str).mask(LOANS.index % 7 == 0, "?")}, {"missing": ["?"]}),
        ({"bad": np.where(BAD, "1.00", ".00")}, {}),
    ],
)
def test_a_lenders_own_notation_is_drafted_and_read(draft, change, options):
    settings = draft(LOANS.assign(**change))
    assert options.items() <= settings["applications"][0].items()
    assert settings["vintages"] == {"first": "1998-02", "last": "1998-05"}
    assert (settings["features"], settings["labels"]["good"]) == ({"salary": "number"}, [0])
    assert draft.counts()["approved"] == ROWS


def test_a_first_line_of_data_asks_for_a_header(draft):
    assert draft(LOANS, header=False)["applications"][0]["header"] == ["FILL_IN"]


@pytest.mark.parametrize("dated", [False, True])
def test_a_file_about_the_same_customers_is_a_join(draft, dated):
    bureau = pd.DataFrame({"cust_no": range(1000, 1400), "searches": RANDOM.integers(0, 9, 400)})
    if dated:
        bureau = pd.concat([bureau.assign(pulled_on=day) for day in ("1997-01-31", "1998-01-31")])
    settings = draft(LOANS.assign(customer_id=RANDOM.integers(1000, 1400, ROWS)), bureau=bureau)
    join = {"files": "inbox/bureau.csv", "rename": {"cust_no": "customer_id"}, "key": "customer_id"}
    assert settings["joins"] == [join | ({"dated": "pulled_on"} if dated else {})]
    assert (len(settings["applications"]), list(settings["features"])) == (
        1,
        ["salary", "searches"],
    )


def test_a_panel_joins_on_its_own_loan_number_and_its_bands_get_days(draft):
    loans = LOANS.drop(columns="bad").assign(
        app_id=range(ROWS), account_no=RANDOM.permutation(ROWS)
    )
    panel = loans[["account_no"]].merge(pd.Series(range(1, 4), name="mob"), how="cross")
    panel["arrears"] = RANDOM.choice(["Up to date", "31-60 days", "over 90"], len(panel))
    settings = draft(loans, servicing=panel.rename(columns={"account_no": "loan_ref"}))
    assert (settings["columns"]["id"], settings["columns"]["loan_id"]) == ("app_id", "account_no")
    (source,) = settings["performance"]
    assert source["rename"] == {"loan_ref": "account_no"}
    assert source["values"] == {"arrears": {"Up to date": 0, "31-60 days": 45, "over 90": 91}}


def test_traits_contacts_and_servicing_are_left_out_but_their_lookalikes_stay(draft):
    numbers = RANDOM.integers(0, 60, ROWS)
    names = "custage is_male LanguageCode latitude_gps ID_SHOP months_on_book LP_ServiceFees"
    unfit = dict.fromkeys(names.split(), numbers) | {
        "v1": one_of("male single", "female div/dep/mar"),
        "v2": one_of(*(f"user{n}@example.com" for n in range(30))),
        "LoanOriginationQuarter": one_of("Q1 1998", "Q2 1998"),
        "reminded": np.where(BAD, 1, one_of(0, 0, 1)),  # no bad loan went without
    }
    names = "DAYS_LAST_PHONE_CHANGE mortgage bureau_current_balance num_card_payments"
    fit = dict.fromkeys(names.split(), RANDOM.integers(0, 9000, ROWS))
    fit |= {"job_title": one_of("nurse", "driver"), "LossGivenDefault": one_of(0.58, 0.9)}
    settings = draft(LOANS.assign(**unfit, **fit))
    assert (settings["columns"]["outcome"], set(settings["features"])) == ("bad", {"salary", *fit})


@pytest.mark.parametrize("kinds", [("Chargedoff", "Defaulted"), ("K1", "K2", "K3", "K4", "K5")])
def test_a_leak_is_found_where_several_values_are_bad_and_the_labels_are_open(draft, kinds):
    status = np.where(BAD, one_of(*kinds), "Done")
    loans = LOANS.drop(columns="bad").assign(loan_status=status, calls=BAD * 3 + one_of(0, 1))
    assert draft(loans)["features"] == {"salary": "number", "calls": "FILL_IN"}


def test_an_unnamed_outcome_is_sought_among_statuses_and_flags_but_not_traits(draft):
    others = {"final_result": one_of(*"ABCD"), "foreign_worker": one_of(0, 1), "v1": BAD}
    assert list(draft(LOANS.drop(columns="bad").assign(**others))["features"]) == ["salary"]
    assert "perhaps final_result or v1\n" in draft.said


def test_a_file_without_outcomes_is_not_taken_for_rejects(draft):
    settings = draft(LOANS[:300], more=LOANS[300:].drop(columns="bad"))
    assert [x["set"]["decision"] for x in settings["applications"]] == ["approved", "FILL_IN"]


def test_earlier_applications_do_not_give_the_decision(draft):
    earlier = pd.DataFrame({"app_id": one_of(*LOANS.app_id), "decision": one_of("approved", "no")})
    settings = draft(LOANS, previous=earlier.assign(asked=1, got=2))
    assert settings["applications"] == [
        {"files": "inbox/loans.csv", "set": {"decision": "approved"}}
    ]
    assert settings["joins"][0]["dated"] == "FILL_IN"


def test_the_decisions_and_outcomes_may_be_in_a_file_of_their_own(draft):
    refused = LOANS.index < 100
    ends = LOANS[["app_id"]].assign(
        decision=np.where(refused, "Declined", "Accepted"),
        bad=np.where(refused, "", BAD.astype(str)),
        seen_on="1999-12-31",
    )
    settings = draft(LOANS.drop(columns="bad").assign(rooms=one_of(1, 2, 3)), results=ends)
    assert settings["joins"] == [{"files": "inbox/results.csv", "key": "app_id"}]
    assert [draft.counts()[key] for key in ("approved", "rejected")] == [400, 100]


def test_arrears_in_months_are_not_read_as_days(draft):
    loans = LOANS.drop(columns="bad").rename(columns={"app_id": "Loan Sequence Number"})
    panel = loans.iloc[:, :1].merge(pd.Series(range(4), name="Loan Age"), how="cross")
    panel["Delinquency Status"] = panel["Loan Age"] * np.repeat(BAD, 4)
    settings = draft(loans, servicing=panel)
    assert settings["performance"][0]["values"] == "FILL_IN"
    assert "{Delinquency Status: {1: 45, 2: 75, 3: 105}}" in draft.said
    assert "status" not in settings["columns"]


def test_undated_dpd_columns_get_a_window_that_has_passed(draft):
    loans = LOANS[["salary"]].assign(decision="approved", MOB1=BAD * 20, MOB2=BAD * 50)
    settings = draft(loans)
    months = (pd.Period(month) for month in (settings["as_of"], settings["vintages"]["last"]))
    assert (next(months) - next(months)).n == 2
    assert settings["labels"]["target"] == "mob2_dpd30"


def test_only_loans_with_an_application_count_as_bad(draft):
    ids = pd.DataFrame({"app_id": [f"N{number}" for number in range(2 * ROWS)]})
    panel = ids.assign(dpd=[45, 0, 0, 0, 0] * (2 * ROWS // 5))
    panel = panel.merge(pd.Series(range(1, 4), name="mob"), how="cross")
    draft(LOANS.drop(columns="bad"), servicing=panel)
    assert f"about {ROWS // 5} loans are bad" in draft.said
