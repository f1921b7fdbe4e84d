from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from credit_assets.methods.metrics import psi, stability_index
from credit_assets.methods.scorecard import Scorecard
from credit_assets.models.evaluation import Evaluation, evaluate
from credit_assets.models.model import Model
from credit_assets.models.overdue import OverdueTable
from credit_assets.project.settings import Settings

FEATURES = {"income": "number", "home": "category"}
SETTINGS = Settings(
    vintages={"first": "2024-01", "last": "2024-12"},
    applications="inbox/*.csv",
    columns={name: name for name in ("date", "decision", "outcome", "customer", "old_score")},
    features=FEATURES,
    labels={"bad": "bad", "good": "good"},
)


def make_applications(rows=3000):
    random = np.random.default_rng(0)
    income, home = random.normal(size=rows), random.choice(["own", "rent"], rows)
    bad = random.random(rows) < 1 / (1 + np.exp(1.5 + income - (home == "rent")))
    sample = random.choice(["ins", "oos", "oot", "recent"], rows, p=[0.5, 0.2, 0.2, 0.1])
    approved = np.arange(rows) < rows * 0.7
    return pd.DataFrame(
        {
            "decision": np.where(approved, "approved", "rejected"),
            "sample": sample,
            "bad": np.where(approved & (sample != "recent"), bad, np.nan),
            "income": income + (sample == "recent"),
            "home": home,
            "_weight": random.choice([1, 4.75], rows),
            "_customer": random.integers(0, rows, rows).astype(str),
            "_old_score": np.where(
                random.random(rows) < 0.1, np.nan, income + random.normal(size=rows)
            ),
            "_knock_out": False,
            "application_id": np.arange(rows).astype(str),
        }
    )


def make_training_set(applications):
    """Observed rows at weights that no metric may use, and each reject as 40% bad."""
    rows = applications[applications["sample"] != "recent"].reset_index(names="_row")
    loans = rows.dropna(subset="bad").assign(weight=lambda f: 1 + f["_row"] % 7, inferred=False)
    rejects = rows[rows["decision"] == "rejected"].assign(inferred=True)
    return pd.concat([loans, rejects.assign(bad=1, weight=0.4), rejects.assign(bad=0, weight=0.6)])


def make_model(applications, features=FEATURES, settings=SETTINGS):
    ins = applications[applications["sample"] == "ins"].dropna(subset="bad")
    card = Scorecard().fit(ins[list(features)], ins["bad"], ins["_weight"])
    values = card.points(ins) if settings.overdue_feature == "points" else ins["home"]
    overdue = OverdueTable.fit(values, ins[["bad"]], ins["_weight"], None, None, settings)
    return Model(features, "bad", card, overdue)


@pytest.fixture(scope="module")
def applications():
    return make_applications()


@pytest.fixture(scope="module")
def model(applications):
    return make_model(applications)


@pytest.fixture(scope="module")
def evaluation(model, applications):
    return evaluate(model, applications, make_training_set(applications), SETTINGS)


def loans_of(applications, sample):
    return applications[applications["sample"] == sample].dropna(subset="bad")


def area(loans, score):
    return roc_auc_score(loans["bad"], -score, sample_weight=loans["_weight"])


@pytest.mark.parametrize("sample", ["ins", "oos", "oot"])
def test_headlines_use_observed_outcomes_and_sampling_weights(
    evaluation, model, applications, sample
):
    row = evaluation.metrics.set_index(["sample", "population"]).loc[sample, "observed"]
    loans = loans_of(applications, sample)
    probability = model.scorecard.predict_proba(loans)[:, 1]
    assert row["rows"] == len(loans)
    assert row["auc"] == pytest.approx(area(loans, model.scorecard.points(loans)))
    assert row["brier"] == pytest.approx(
        brier_score_loss(loans["bad"], probability, sample_weight=loans["_weight"])
    )
    scored = loans.dropna(subset="_old_score")
    assert row["old_score_auc"] == pytest.approx(area(scored, scored["_old_score"]))


def test_inferred_rows_join_at_their_training_weights(evaluation, model, applications):
    rows = make_training_set(applications).query("sample == 'oos'")
    rows["_weight"] = rows["weight"].where(rows["inferred"], rows["_weight"])
    row = evaluation.metrics.set_index(["sample", "population"]).loc["oos", "with_inferred"]
    assert row["auc"] == pytest.approx(area(rows, model.scorecard.points(rows)))
    assert row["rows"] == rows["_row"].nunique()


def test_new_customers_have_no_application_in_ins_or_oos(evaluation, model, applications):
    known = set(applications.query("sample in ('ins', 'oos')")["_customer"])
    new = loans_of(applications, "oot").loc[lambda loans: ~loans["_customer"].isin(known)]
    row = evaluation.metrics.dropna(subset="new_customer_auc").squeeze()
    assert (row["sample"], row["new_customer_rows"]) == ("oot", len(new))
    assert row["new_customer_auc"] == pytest.approx(area(new, model.scorecard.points(new)))


@pytest.mark.parametrize("feature", ["points", "home"])
def test_calibration_tests_the_overdue_table(applications, feature):
    overdue = SETTINGS.overdue.model_copy(update={"feature": feature})
    settings = SETTINGS.model_copy(update={"overdue": overdue})
    model = make_model(applications, settings=settings)
    table = evaluate(model, applications, make_training_set(applications), settings).calibration
    fitted_on = table[table["sample"] == "ins"].set_index("band")
    published = model.overdue.table().set_index("bin")["base_rate"].dropna()
    assert list(fitted_on.index) == [*published.index, "All"]
    assert fitted_on["predicted_rate"][:-1].tolist() == pytest.approx(published.tolist())
    assert fitted_on["observed_rate"].tolist() == pytest.approx(
        fitted_on["predicted_rate"].tolist()
    )


def test_stability_finds_the_feature_that_moved(evaluation, applications):
    table = evaluation.stability.set_index("feature")
    assert table.loc["income", "recent"] > 0.25 > table.loc["income", "oos"]
    weights = applications.groupby(["sample", "home"])["_weight"].sum()
    assert table.loc["home", "oot"] == pytest.approx(psi(weights["ins"], weights["oot"]))


def test_score_psi_equals_that_of_the_rows(evaluation, model, applications):
    def index(ins, oot):
        points = map(model.scorecard.points, (ins, oot))
        return pytest.approx(stability_index(*points, ins["_weight"], oot["_weight"]))

    everyone = [applications[applications["sample"] == sample] for sample in ("ins", "oot")]
    assert evaluation.stability.set_index("feature").loc["points", "oot"] == index(*everyone)
    loans = [rows.dropna(subset="bad") for rows in everyone]
    assert evaluation.metrics.set_index(["sample", "population"])["psi"][
        "oot", "observed"
    ] == index(*loans)


def test_cutoffs_and_swaps_use_held_out_applications(evaluation, applications):
    loans = pd.concat([loans_of(applications, sample) for sample in ("oos", "oot")])
    assert evaluation.cutoffs["observed_weight"].iloc[-1] == pytest.approx(loans["_weight"].sum())
    assert evaluation.cutoffs["inferred_bad_rate"].iloc[-1] == pytest.approx(0.4)
    assert evaluation.notes["swap"]["bad_rate_before"] == pytest.approx(
        np.average(loans["bad"], weights=loans["_weight"])
    )


def test_one_class_and_empty_samples(model, applications):
    rows = applications.query("decision == 'approved' and sample in ('ins', 'oos')")
    rows = rows.assign(bad=rows["bad"].where(rows["sample"] == "ins", 0)).reset_index(drop=True)
    evaluation = evaluate(model, rows, make_training_set(rows), SETTINGS)
    assert evaluation.metrics["sample"].tolist() == ["ins", "oos"]
    assert evaluation.metrics["auc"].isna().tolist() == [False, True]
    assert evaluation.notes["swap"] is None
    assert "oos sample has no bad loan" in evaluation.notes["warnings"][0]
    assert Evaluation.from_json(evaluation.to_json()).swaps.empty


def test_json_keeps_every_table(evaluation):
    loaded = Evaluation.from_json(evaluation.to_json())
    assert loaded.notes == evaluation.notes
    for field in fields(Evaluation)[:-1]:
        pd.testing.assert_frame_equal(getattr(loaded, field.name), getattr(evaluation, field.name))
