import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from credit_assets import InputError
from credit_assets.methods.inference import METHODS
from credit_assets.pipeline.inference import check_settings, compare_methods, infer_training_set
from credit_assets.project.loading import parse_settings
from credit_assets_tests.methods.inference.lenders import FEATURES, small_lender

SAMPLES = ["ins", "ins", "ins", "oos", "oot", "recent", "excluded"]


def settings(reject_inference="auto"):
    return parse_settings(f"""
        vintages: {{first: 2024-01, last: 2024-01}}
        applications: inbox/*.csv
        columns: {{date: day, decision: decision, outcome: status, old_score: Bureau Score,
                  random_approval: test_group}}
        features: {{income: number, debt: number, region: category}}
        labels: {{bad: [1], good: [0]}}
        reject_inference: {reject_inference}
    """)


def simulated_applications(rows=2000):
    approved, rejected = small_lender(rows, random_approvals=0.1)
    both = pd.concat([approved.assign(decision="approved"), rejected.assign(decision="rejected")])
    names = {
        "key": "application_id",
        "w": "_weight",
        "pd": "_old_score",
        "at_random": "_random_approval",
    }
    return (
        both.rename(columns=names)
        .reset_index(drop=True)
        .assign(
            vintage=pd.Timestamp("2024-01-01"),
            sample=np.resize(SAMPLES, rows),
            bad=lambda frame: frame["bad"].mask(frame.index % 50 == 0),
            _knock_out=False,
        )
    )


APPLICATIONS = simulated_applications()
IS_REJECT = APPLICATIONS["decision"] == "rejected"


def test_the_table_holds_the_labelled_loans_and_the_rejects_of_three_samples():
    staged = infer_training_set(APPLICATIONS, settings())
    rows, notes = staged.rows, staged.notes
    own = ["application_id", "vintage", "sample", "bad", "weight", "inferred"]
    assert list(rows) == [*own, *FEATURES]
    rows["_row"] = pd.Index(APPLICATIONS["application_id"]).get_indexer(rows["application_id"])
    carried = ["application_id", "sample", *FEATURES]
    assert_frame_equal(
        rows[carried], APPLICATIONS[carried].take(rows["_row"]).reset_index(drop=True)
    )

    wanted = APPLICATIONS["sample"].isin(["ins", "oos", "oot"])
    expected = APPLICATIONS["_weight"][wanted & (IS_REJECT | APPLICATIONS["bad"].notna())]
    assert rows.groupby("_row")["weight"].sum().to_dict() == pytest.approx(expected.to_dict())
    assert rows["inferred"].tolist() == IS_REJECT.take(rows["_row"]).tolist()

    for name, part in {
        "observed": rows.query("not inferred"),
        "reject": rows.query("inferred"),
        "through_the_door": rows,
    }.items():
        rate = np.average(part["bad"], weights=part["weight"])
        assert notes[f"{name}_bad_rate"] == pytest.approx(rate)
    assert notes["reject_bad_rate_interval"]["basis"] == "random approvals"
    assert json.loads(json.dumps(notes, allow_nan=False)) == notes


@pytest.mark.parametrize("method", METHODS)
def test_held_out_labels_reach_no_inferred_row_and_nothing_in_ins(method):
    held_out = APPLICATIONS["sample"] != "ins"
    swapped = APPLICATIONS.assign(bad=APPLICATIONS["bad"].mask(held_out, 1 - APPLICATIONS["bad"]))
    first, second = (
        infer_training_set(frame, settings(method)).rows.query("sample == 'ins' or inferred")
        for frame in (APPLICATIONS, swapped)
    )
    assert_frame_equal(first, second, check_exact=True)


def test_the_reject_rate_holds_in_each_sample():
    chosen = settings("{method: fuzzy, reject_rate: 0.3, score_col: bureau_score}")
    for _, rows in infer_training_set(APPLICATIONS, chosen).rows.groupby("sample"):
        assert np.average(rows["inferred"], weights=rows["weight"]) == pytest.approx(0.3)


def test_approved_loans_without_a_label_count_as_approved():
    half_labelled = APPLICATIONS.assign(bad=APPLICATIONS["bad"].mask(APPLICATIONS.index % 2 == 0))
    full, half = (
        infer_training_set(frame, settings("reweighting")).rows.set_index("application_id")[
            "weight"
        ]
        for frame in (APPLICATIONS, half_labelled)
    )
    assert half.sum() == pytest.approx(full[half.index].sum(), rel=0.02)


def test_a_feature_that_rejects_lack_is_refused_unless_nothing_is_inferred():
    lacking = APPLICATIONS.assign(region=APPLICATIONS["region"].mask(IS_REJECT))
    with pytest.raises(InputError, match="'region' is missing for 100% of the rejects"):
        infer_training_set(lacking, settings("simple"))
    assert not infer_training_set(lacking, settings("none")).rows["inferred"].any()


def test_no_rejects_is_said_and_a_sample_without_any_is_ordinary():
    notes = infer_training_set(APPLICATIONS[~IS_REJECT], settings()).notes
    assert notes["reject_bad_rate"] is None and "no rejects" in notes["messages"][0]
    none_in_ins = APPLICATIONS[~IS_REJECT | (APPLICATIONS["sample"] != "ins")]
    assert infer_training_set(none_in_ins, settings()).notes["reject_bad_rate"] > 0.25


@pytest.mark.parametrize(("bad", "message"), [(np.nan, "no loan has `bad`"), (0.0, "are good")])
def test_ins_needs_both_classes(bad, message):
    with pytest.raises(InputError, match=message):
        infer_training_set(APPLICATIONS.assign(bad=bad), settings())


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("best", "reject_inference: method can't be 'best'"),
        ("{method: parcel, n_parcel: 5}", "n_parcel: unknown key. Did you mean 'n_parcels'"),
        ("{reject_rate: 30}", "reject_inference: reject_rate must be"),
        ("{weight_col: w}", "weight_col: a project takes this from"),
        ("{method: fuzzy, score_col: region}", "'region' is not a number feature"),
        ("{features: [incom]}", "Did you mean 'income'"),
    ],
)
def test_settings_are_checked_by_key(section, message):
    with pytest.raises(InputError, match=message):
        check_settings(settings(section))


def test_the_comparison_has_a_row_per_method():
    said = []
    staged = compare_methods(simulated_applications(3000), settings(), said.append)
    assert staged.rows["method"].tolist() == list(METHODS)
    assert staged.rows["auc"].between(0.5, 0.8).all() and (staged.rows["auc_se"] > 0).all()
    assert len(said) == staged.notes["repeats"]
