"""What every public estimator promises, and every public function that takes tables."""

import pickle
from copy import deepcopy
from functools import cache
from inspect import isclass

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

import credit_assets as ca
from credit_assets_tests.methods.contract_cases import ESTIMATORS, FUNCTIONS, LOANS, NEW

CASES = ESTIMATORS | FUNCTIONS
every_case = pytest.mark.parametrize("name", CASES)
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)
every_learner = pytest.mark.parametrize("name", [n for n, case in CASES.items() if case.fit])
# scikit-learn's checks that name their classes 1 and 2, or in words, or want its own words on y.
OTHER_LABELS = [
    f"check_{name}"
    for name in (
        *("estimators_dtypes", "fit2d_1feature", "supervised_y_2d", "classifiers_classes"),
        *("classifier_data_not_an_array", "classifier_not_supporting_multiclass"),
        *("classifiers_regression_target", "sample_weights_not_overwritten"),
        *("sample_weights_pandas_series", "sample_weights_not_an_array", "sample_weights_shape"),
    )
]


def as_categories(table):
    text = table.select_dtypes("str")
    return table.astype({n: pd.CategoricalDtype(["unused", *set(text[n])]) for n in text})


FORMS = {
    "Polars": pl.from_pandas,
    "Arrow": lambda table: pa.Table.from_pandas(table, preserve_index=False),
    "object columns": lambda table: table.astype(object),
    "nullable columns, one index value": lambda t: t.convert_dtypes().set_axis([7] * len(t)),
    "Arrow columns, a falling index": lambda table: table.convert_dtypes(
        dtype_backend="pyarrow"
    ).set_axis(table.index[::-1]),
    "categories, an index of two levels": lambda table: as_categories(table).set_index(
        [table.index % 2, table.index.astype(str)]
    ),
}


def result(name, estimator, tables):
    return pd.DataFrame(CASES[name].use(estimator, *tables)).reset_index(drop=True)


def run(name, tables, estimator=None):
    case = CASES[name]
    estimator = estimator or (case.estimator and clone(case.estimator))
    if case.fit:
        assert case.fit(estimator, *tables) is estimator
    return result(name, estimator, tables)


@cache
def usual(name):
    """The estimator after a fit on copies of the tables, its result, and those copies."""
    case = CASES[name]
    estimator, tables = case.estimator and clone(case.estimator), deepcopy(case.tables)
    return estimator, run(name, tables, estimator), tables


def assert_usual(name, found, note=""):
    loosely = {"check_dtype": False, "check_categorical": False, "rtol": 1e-7}
    assert_frame_equal(found.astype(usual(name)[1].dtypes), usual(name)[1], obj=note, **loosely)


def test_no_public_estimator_is_left_out():
    def with_subclasses(kind):
        return {kind}.union(*map(with_subclasses, kind.__subclasses__()))

    public = [kind for name in ca.__all__ if isclass(kind := getattr(ca, name))]
    kinds = {kind for kind in public if hasattr(kind, "fit") or hasattr(kind, "get_params")}
    tested = [type(case.estimator) for case in ESTIMATORS.values()]
    tested += [getattr(ca, name) for name in FUNCTIONS]
    assert [kind for kind in kinds if with_subclasses(kind).isdisjoint(tested)] == []


@every_estimator
def test_parameters_are_kept_as_given(name):
    estimator = clone(CASES[name].estimator)
    marks = {parameter: object() for parameter in estimator.get_params(deep=False)}
    assert type(estimator)(**marks).get_params() == marks
    assert estimator.set_params(**marks).get_params() == marks
    assert repr(estimator).startswith(type(estimator).__name__)
    with pytest.raises(ValueError, match="Invalid parameter 'colour'"):
        estimator.set_params(colour=1)


@every_learner
def test_a_clone_of_a_fitted_one_says_that_it_is_not_fitted(name):
    fresh = clone(usual(name)[0])
    assert fresh.get_params() == CASES[name].estimator.get_params()
    with pytest.raises(NotFittedError):
        result(name, fresh, CASES[name].tables)


@every_estimator
def test_a_pickle_gives_the_same(name):
    restored = pickle.loads(pickle.dumps(usual(name)[0]))
    assert_usual(name, result(name, restored, CASES[name].tables))


@every_case
def test_the_tables_are_left_unchanged(name):
    for used, original in zip(usual(name)[2], CASES[name].tables, strict=True):
        assert_frame_equal(used, original, check_exact=True)


@every_case
def test_the_kind_of_table_its_dtypes_and_its_index_change_nothing(name):
    for form, convert in FORMS.items():
        assert_usual(name, run(name, [*map(convert, CASES[name].tables)]), form)


@every_case
def test_columns_are_matched_by_name(name):
    first, *others = CASES[name].tables
    first = first if CASES[name].draws_by_content else first.iloc[:, ::-1]
    turned = [first, *(table.sample(frac=1, axis=1, random_state=1) for table in others)]
    assert_usual(name, run(name, turned))


@every_estimator
def test_a_second_fit_owes_nothing_to_the_first_and_a_seed_repeats(name):
    estimator, tables = clone(CASES[name].estimator), CASES[name].tables
    earlier = run(name, [table[: len(table) * 2 // 3] for table in tables], estimator)
    assert not earlier.equals(usual(name)[1])
    assert_usual(name, run(name, tables, estimator))


@every_case
def test_a_mistake_is_named_and_leaves_the_earlier_fit(name):
    case, estimator = CASES[name], deepcopy(usual(name)[0])
    *others, last = case.tables
    mistakes = []
    if case.needs:
        mistakes += [(f"'{case.needs}'", [*others, last.drop(columns=case.needs)])]
        mistakes += [("two columns", [*others, pd.concat([last, last[case.needs]], axis=1)])]
    if case.fit:
        mistakes += [("empty|[Nn]o |0 rows", [table[:0] for table in case.tables])]
    if case.fit and last[case.needs].dtype != "str":
        # Where the last table is fitted on too, the fit fails after it has read other rows.
        fewer = others if case.scores_the_last else [table[::2] for table in others]
        mistakes += [("must hold numbers", [*fewer, last.assign(**{case.needs: "high"})])]
    for message, tables in mistakes:
        with pytest.raises(ca.InputError, match=message):
            run(name, tables, estimator)
    for parameter in case.wrong:
        with pytest.raises(ca.InputError, match=parameter):
            run(name, [table[::2] for table in case.tables], estimator.set_params(**case.wrong))
        estimator.set_params(**case.estimator.get_params())
    assert_usual(name, result(name, estimator, case.tables))


@pytest.mark.parametrize("kind", [ca.AutoBinner, ca.AutoGrouper])
def test_set_output_keeps_each_name_on_its_own_column(kind):
    step = kind(encode="woe").set_output(transform="pandas").fit(LOANS[NEW.columns], LOANS["bad"])
    assert_frame_equal(step.transform(NEW.iloc[:, ::-1]), step.transform(NEW))


@pytest.mark.parametrize(
    "estimator",
    [
        ca.AutoBinner(),
        ca.AutoBinner(strategy="optimal", encode="woe"),
        ca.AutoGrouper(),
        ca.Scorecard(),
    ],
    ids=repr,
)
def test_scikit_learns_checks_of_those_that_take_arrays(estimator):
    exempt = dict.fromkeys(OTHER_LABELS * is_classifier(estimator), "y is 1 for bad and 0 for good")
    check_estimator(estimator, expected_failed_checks=exempt, on_skip=None)
