"""How the contract suite calls each public estimator, and each function that takes tables."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

import credit_assets as ca
from credit_assets.methods.inference.catalogue import METHODS
from credit_assets_tests.methods.forecast.books import random_book
from credit_assets_tests.methods.inference.lenders import FEATURES, as_points, small_lender

APPROVED, REJECTED = (
    rows.filter(["key", *FEATURES, "pd", "w", "bad"]).reset_index(drop=True)
    for rows in small_lender(500)
)
LOANS, NEW = APPROVED[[*FEATURES, "bad"]], REJECTED[FEATURES]
BOOK, PERFORMANCE = random_book(0, loans=30, vintages=5)
BOOK = BOOK.assign(term=12)
PERFORMANCE = PERFORMANCE.query("mob <= 4").assign(lost=lambda rows: rows["dpd"] > 30)
SCORED = APPROVED.assign(points=as_points(APPROVED["pd"]).round())
ENDED = SCORED.assign(
    term=12, age=20, ended=8 + 4 * (SCORED["bad"] == 0), written_off=SCORED["bad"]
)
LOSSES = pd.DataFrame(
    {"vintage": ["2025-05", "2025-06"], "scenario": "base", "lent": [900, 600], "forecast": 50.0}
).assign(lost_so_far=[4.0, 0])


class Case(NamedTuple):
    """`fit` and `use` each take the estimator and all the tables. `use` gives the result."""

    estimator: object
    tables: tuple[pd.DataFrame, ...]
    fit: Callable | None  # None where nothing is kept from call to call
    use: Callable
    needs: str  # a column that the last table must have
    wrong: dict  # a parameter, with a value that it can't take
    # Without an id, a row's draw is a hash of its cells in the first table's order of columns.
    draws_by_content: bool = False
    scores_the_last: bool = False


def features_of(table):
    return table.drop(columns="bad") if isinstance(table, pd.DataFrame) else table.drop("bad")


def supervised(estimator, use, needs, wrong):
    def fit(estimator, loans, _):
        return estimator.fit(features_of(loans), loans["bad"])

    case = Case(estimator, (LOANS, NEW), fit, lambda it, _, new: use(it, new), needs, wrong)
    return case._replace(scores_the_last=True)


def inferrer(method):
    return Case(
        ca.reject_inferrer(
            method.upper(),
            features=FEATURES,
            score_col="pd",
            weight_col="w",
            id_col="key",
            random_state=1,
        ),
        (APPROVED, REJECTED),
        lambda it, *tables: it.fit(*tables),
        lambda it, *tables: it.apply(*tables)[["key", "bad", "weight", "inferred"]],
        "income",
        {"reject_rate": 2},
    )


def forecaster(estimator):
    def fit(estimator, *tables):
        return estimator.fit(*tables, as_of="2020-05")

    tables = (BOOK, PERFORMANCE)
    return Case(estimator, tables, fit, lambda it, *_: it.predict(), "dpd", {"confidence": 90})


def transformed(column):
    return lambda it, new: it.transform(new)[column]


ESTIMATORS = {
    "AutoBinner": supervised(
        ca.AutoBinner(strategy="tree"), transformed("debt"), "debt", {"max_bins": 0}
    ),
    "AutoGrouper": supervised(
        ca.AutoGrouper(encode="woe"), transformed("region"), "region", {"max_groups": 0}
    ),
    "Scorecard": supervised(ca.Scorecard(), ca.Scorecard.score_frame, "income", {"pdo": 0}),
    "OverduePredictor": supervised(
        ca.OverduePredictor("debt", method="quantile"),
        ca.OverduePredictor.predict,
        "debt",
        {"max_n_bins": 0},
    ),
    "DistributionAdaptation": Case(
        ca.DistributionAdaptation("covariate_shift"),
        (LOANS[FEATURES], NEW),
        lambda it, *tables: it.fit(*tables),
        lambda it, *_: check_is_fitted(it) or it.weights_,
        "income",
        {"min_ess": 80},
        draws_by_content=True,
    ),
    "SampleSplitter": Case(
        ca.SampleSplitter(random_state=1),
        (APPROVED,),
        None,
        lambda it, loans: it.split_df(loans, "bad", id_col="key")[1]["key"],
        "key",
        {"test_size": 1.5},
    ),
    "SampleBalancer": Case(
        ca.SampleBalancer("smote", random_state=1, special_values={"debt": [-1]}),
        (LOANS,),
        None,
        lambda it, loans: it.fit_resample(features_of(loans), loans["bad"])[0]["income"],
        "debt",
        {"target_rate": 1},
    ),
    "VintageForecaster": forecaster(ca.VintageForecaster(3, 30, score_col="score")),
    "LossForecaster": forecaster(ca.LossForecaster(0.6, written_off_col="lost")),
    **{method: inferrer(method) for method in METHODS},
}


def function(call, needs, *tables):
    return Case(None, tables, None, lambda _, *tables: call(*tables), needs, {})


FUNCTIONS = {
    "bin_table": function(lambda t: ca.bin_table(t, FEATURES, "bad"), "debt", LOANS),
    "csi": function(lambda *tables: ca.csi(*tables)[FEATURES], "debt", LOANS[FEATURES], NEW),
    "stratified_sample": function(
        lambda t: ca.stratified_sample(t, "bad", 40, None, 1, "key")["key"], "key", APPROVED
    ),
    "scan_seeds": function(
        lambda t: ca.scan_seeds(t, "bad", "pd", seeds=[1], id_col="key"), "pd", APPROVED
    ),
    "overdue_prediction_report": function(
        lambda loans, new: ca.overdue_prediction_report(loans, "debt", new, target="bad"),
        "debt",
        LOANS,
        NEW,
    ),
    "CutoffOutlook": function(
        lambda *tables: ca.CutoffOutlook(*tables).table([540]), "points", SCORED, SCORED
    ),
    "LoanEconomics": function(
        lambda t: ca.LoanEconomics.fit(t, np.zeros(len(t)), 0.6).stops.by_month, "age", ENDED
    ),
    "grade_table": function(
        lambda *tables: ca.grade_table({"A": 560}, *tables), "pd", SCORED, SCORED
    ),
    "proxy_table": function(
        lambda t: ca.proxy_table(APPROVED["region"], t, 0).set_index("feature").sort_index(),
        "",
        APPROVED[["income", "w"]].round(),
    ),
    "loss_change": function(ca.loss_change, "lent", LOSSES[:1], LOSSES),
}
