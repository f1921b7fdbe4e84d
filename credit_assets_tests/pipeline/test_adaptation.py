import json

import numpy as np
import pandas as pd
import pytest

from credit_assets import InputError
from credit_assets.pipeline.adaptation import adaptation_weights, check_settings, row_factors
from credit_assets_tests.pipeline.sampled_lender import (
    make_applications,
    settings_with,
    training_sample,
)

SETTINGS = settings_with()


@pytest.fixture
def applications():
    return make_applications()


@pytest.fixture(scope="module")
def ins():
    return training_sample(make_applications(), SETTINGS)


def test_each_application_gets_one_factor_that_moves_ins_towards_recent(ins, applications):
    staged = adaptation_weights(ins, applications, SETTINGS)
    table, notes = staged.rows, json.loads(json.dumps(staged.notes, allow_nan=False))
    assert table["application_id"].tolist() == ins["application_id"].unique().tolist()
    assert table["weight"].mean() == pytest.approx(1)
    assert notes["target"] == "recent" and notes["effective_share"] >= 0.8
    assert notes["shift"][0]["after"] < notes["shift"][0]["before"] / 2
    joined = ins[["application_id"]].merge(table, on="application_id")["weight"]
    np.testing.assert_array_equal(row_factors(ins, table), joined)


@pytest.mark.parametrize("target", ["recent", "oot"])
def test_no_label_is_read(ins, applications, target):
    settings = settings_with(adaptation={"method": "covariate_shift", "target": target})
    blind = adaptation_weights(ins[["application_id"]], applications.drop(columns="bad"), settings)
    pd.testing.assert_frame_equal(blind.rows, adaptation_weights(ins, applications, settings).rows)
    assert blind.notes["target"] == target


def test_without_recent_it_takes_oot_and_then_ones_saying_so(ins, applications):
    applications.loc[applications["sample"] == "recent", "sample"] = "excluded"
    notes = adaptation_weights(ins, applications, SETTINGS).notes
    assert notes["target"] == "oot" and "features of `oot`" in notes["messages"][0]
    applications.loc[applications["sample"] == "oot", "sample"] = "excluded"
    staged = adaptation_weights(ins, applications, SETTINGS)
    assert (staged.rows["weight"] == 1).all() and "skipped" in staged.notes["messages"][0]


def test_rejects_on_one_side_only_are_left_out(ins, applications):
    approved_only = adaptation_weights(ins[~ins["inferred"]], applications, SETTINGS).rows
    late_rejects = (applications["sample"] == "recent") & (applications["decision"] == "rejected")
    applications.loc[late_rejects, "sample"] = "excluded"
    factors = row_factors(ins, adaptation_weights(ins, applications, SETTINGS).rows)
    assert (factors[ins["inferred"]] == 1).all() and factors.std() > 0
    np.testing.assert_array_equal(factors[~ins["inferred"]], approved_only["weight"])


@pytest.mark.parametrize(("sample", "direction"), [("recent", 1), ("ins", -1)])
def test_sampling_weights_count_on_both_sides(ins, applications, sample, direction):
    settings = settings_with(adaptation={"method": "covariate_shift", "clip": [0, 1000]})
    renting = applications["housing"] == applications["housing"].mode()[0]

    def odds_of_renting():
        table = adaptation_weights(ins, applications, settings).rows
        means = (
            table["weight"]
            .groupby(
                renting.set_axis(applications["application_id"])[table["application_id"]].to_numpy()
            )
            .mean()
        )
        return means[True] / means[False]

    before = odds_of_renting()
    applications.loc[renting & (applications["sample"] == sample), "_weight"] = 2.0
    assert odds_of_renting() / before == pytest.approx(2.0**direction, rel=0.05)


def test_none_gives_ones(ins, applications):
    staged = adaptation_weights(ins, applications, settings_with(adaptation="none"))
    assert (staged.rows["weight"] == 1).all() and staged.notes["domain_auc"] is None


def test_a_feature_in_new_units_is_named(ins, applications):
    applications.loc[applications["sample"] == "recent", "annual_income"] //= 1000
    assert "'annual_income'" in adaptation_weights(ins, applications, SETTINGS).notes["warnings"][0]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"min_es": 0.5}, "credit.yaml, adaptation.min_es: unknown key. Did you mean 'min_ess'"),
        ({"method": "kde"}, "credit.yaml, adaptation: method can't be 'kde'"),
        ({"clip": 10}, "credit.yaml, adaptation: clip must be"),
    ],
)
def test_wrong_settings_are_named(section, message):
    with pytest.raises(InputError, match=message):
        check_settings(settings_with(adaptation=section))
