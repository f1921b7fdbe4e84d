import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from credit_assets import AutoBinner, AutoGrouper, DatasetSpec, InputError, bin_table
from credit_assets.methods.binning.rules import STRATEGIES

CLAIMS = {"exposure_col": "exposure", "claim_count_col": "nclaims"}


@pytest.fixture
def policies():
    return pd.DataFrame(
        {
            "age": [20, 30, 40, 50, 60, 70],
            "region": ["N", "N", "S", "S, E", None, "O'W"],
            "exposure": [1, 1, 1, 1, 0.5, 0.5],
            "nclaims": [2, 1, 0, 0, 0, 1],
        },
        index=[7] * 6,
    )


def test_special_and_other_columns_pass_through(policies):
    for binner in (
        AutoBinner(max_bins=2, **CLAIMS),
        AutoBinner(max_bins=2, spec=DatasetSpec("nclaims", exposure="exposure")),
    ):
        binned = binner.fit_transform(policies)
        assert binner.mapping_ == {"age": [50]}  # 3 of the 5 years lie below it
        assert binned["age"].dtype == binner.category_dtypes_["age"]
        assert binned["age"].cat.ordered
        pd.testing.assert_frame_equal(binned.drop(columns="age"), policies.drop(columns="age"))


def test_the_target_is_not_binned(policies):
    for y in (policies["nclaims"], "nclaims"):
        assert list(AutoBinner().fit(policies, y).mapping_) == ["age", "exposure"]


def test_transform_needs_only_the_binned_columns_and_keeps_its_vocabulary(policies):
    binner = AutoBinner(cuts=[35], **CLAIMS).fit(policies)
    alone = binner.transform(pd.DataFrame({"age": [None]}))["age"]
    assert alone.tolist() == ["Missing"]
    assert alone.cat.categories.tolist() == ["[-inf, 35)", "[35, inf)", "Missing"]


def test_an_array_gives_codes():
    X = np.array([[1, 4], [2, 0.25], [np.nan, 4]])
    binner = AutoBinner(max_bins=2)
    assert binner.fit_transform(X).tolist() == [[0, 1], [1, 0], [2, 1]]
    assert binner.transform(X).dtype == np.int64
    assert binner.get_feature_names_out().tolist() == list(binner.mapping_) == ["x0", "x1"]
    assert AutoBinner(cols=[0], max_bins=2).fit_transform(X)[:, 1].tolist() == [4, 0.25, 4]


@pytest.mark.parametrize("dtype", ["float32", "Int64", "object", "int64[pyarrow]"])
def test_every_numeric_dtype_gives_the_same_bins(dtype):
    X = pd.DataFrame({"x": pd.array([1, 2, None, 3, 4], "Int64").astype(dtype)})
    assert AutoBinner(max_bins=2).fit_transform(X)["x"].cat.codes.tolist() == [0, 0, 2, 1, 1]


def test_manual_cuts_are_never_merged_away(policies):
    cuts = [0.1 + 0.2, 25, 26, 1000]
    binner = AutoBinner("age", "optimal", 2, 0.4, True, cuts={"age": cuts})
    assert binner.fit(policies, "nclaims").mapping_ == {"age": cuts}
    assert binner.category_dtypes_["age"].categories[1] == "[0.30000000000000004, 25)"


def test_many_cuts_are_closed_on_the_left_too():
    X = np.arange(300.0)[:, None]
    assert (AutoBinner(max_bins=300).fit_transform(X) == X).all()


def test_set_mapping_overrides_the_cuts(policies):
    binner = AutoBinner(special_values=[70]).fit(policies).set_mapping({"age": [30]})
    assert binner.transform(policies)["age"].cat.codes.tolist() == [0, 1, 1, 1, 1, 2]
    assert "exposure" in binner.mapping_
    with pytest.raises(InputError, match="must increase"):
        binner.set_mapping({"age": [3, 2]})
    with pytest.raises(InputError, match="Did you mean 'age'"):
        binner.set_mapping({"aeg": [3]})
    stale = AutoBinner(encode="woe").fit(policies, "nclaims").set_mapping({"age": [30]})
    with pytest.raises(InputError, match="no WoE yet"):
        stale.transform(policies)


def test_woe_output_is_the_tables_and_feeds_a_pipeline(policies):
    X, y = policies[["age", "region"]], np.array([1, 1, 0, 1, 0, 0])
    binner = AutoBinner(cuts=[45], encode="woe")
    model = make_pipeline(binner, AutoGrouper(encode="woe"), LogisticRegression()).fit(X, y)
    assert model.predict(X).tolist() == y.tolist()
    assert binner.transform(X)["age"].tolist() == pytest.approx(np.log([0.5] * 3 + [2] * 3))
    assert bin_table(X, "age", y, bins=binner)["woe"][:2].tolist() == [*binner.woe_["age"][:2]]


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"min_exposure": 1}, {}, "needs exposure_col"),
        ({"min_claims": 1}, {}, "needs claim_count_col"),
        ({"strategy": "tree"}, {}, "requires y"),
        ({"encode": "onehot"}, {}, "Allowed: bins"),
        ({"cols": ["region"]}, {}, "'region' must hold numbers"),
        ({"cols": ["nclaims"], **CLAIMS}, {}, "special column"),
        ({"special_values": {"agee": [1]}}, {}, "Did you mean 'age'"),
        (CLAIMS, {"exposure": 0.002}, "'exposure' must be at least 0.0027"),
        (CLAIMS, {"exposure": np.inf}, "'exposure' is missing or infinite"),
        (CLAIMS, {"nclaims": -1}, "'nclaims' must be at least 0"),
        ({"target_col": "nclaims"}, {"nclaims": np.nan}, "'nclaims' is missing"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_earlier_fit(policies, options, change, message):
    binner = AutoBinner().fit(policies)
    before = binner.mapping_
    with pytest.raises(InputError, match=message):
        binner.set_params(**options).fit(policies.assign(**change))
    assert binner.mapping_ == before


def test_rare_levels_are_pooled_and_unseen_ones_join_them(policies):
    grouper = AutoGrouper(min_exposure=1, other_label="rest", **CLAIMS).fit(policies)
    assert grouper.mapping_ == {"region": {"N": "N", "S": "S", "S, E": "S, E", "O'W": "rest"}}
    new = pd.DataFrame({"region": ["S, E", "O'W", "Mars", None]})
    assert grouper.transform(new)["region"].tolist() == ["S, E", "rest", "rest", "Missing"]
    fewest = AutoGrouper(max_groups=2, **CLAIMS).fit_transform(policies)["region"]
    assert fewest.tolist() == ["N", "N", "Other", "Other", "Missing", "Other"]


def test_levels_named_like_the_special_groups_stay_apart_from_missing_values():
    X = pd.DataFrame({"x": ["Missing", "Missing", "Other", "Other", "z", None]})
    grouped = AutoGrouper(min_bin_size=0.3).fit_transform(X)["x"]
    assert grouped.tolist() == ['"Missing"'] * 2 + ["Other"] * 3 + ["Missing"]


def similar(risks, exposure, levels="abcde", **options):
    X = pd.DataFrame({"x": list(levels)[: len(risks)] if isinstance(levels, str) else levels})
    X = X.assign(years=exposure, cost=np.multiply(risks, exposure))
    grouper = AutoGrouper("x", "similarity", exposure_col="years", **options)
    by_rates = grouper.fit(X, risks).bins_["x"].groups
    assert grouper.set_params(target_col="cost").fit(X).bins_["x"].groups == by_rates
    return ["".join(group) for group in by_rates]


def test_similarity_merges_the_closest_and_recomputes_risk():
    # b and c merge first. Weighted 9 to 1 their risk is 4.1, nearer a; evenly it is 4.5, nearer d.
    assert similar([1, 4, 5, 7.5], [1, 9, 1, 1], max_groups=2) == ["abc", "d"]
    assert similar([1, 4, 5, 7.5], [1, 1, 1, 1], max_groups=2) == ["a", "bcd"]


def test_similarity_ties_go_left():
    assert similar([0.3, 0.2, 0.1], [1, 1, 1], max_groups=2) == ["cb", "a"]
    assert similar([0.1, 0.2, 0.3], [5, 1, 5], min_exposure=2) == ["ab", "c"]


def test_a_small_group_joins_its_nearest_neighbour_in_risk():
    assert similar([1, 8, 9, 20], [5, 1, 5, 1], min_exposure=2) == ["a", "bcd"]


def test_an_ordered_categorical_keeps_its_order():
    levels = pd.Categorical(list("cab"), categories=list("cab"), ordered=True)
    assert similar([1, 9, 2], [1, 1, 1], levels, max_groups=2) == ["c", "ab"]
    assert similar([1, 9, 2], [1, 1, 1], levels.as_unordered(), max_groups=2) == ["cb", "a"]


def test_a_groupers_mapping_keeps_the_levels_type_and_can_be_set():
    X = pd.DataFrame({"zip": [1, 2, 3]})
    grouper = AutoGrouper(cols=["zip"]).fit(X)
    assert grouper.mapping_ == {"zip": {1: "1", 2: "2", 3: "3"}}
    mapping = {"zip": {1: "city", 2: "city"}}
    assert grouper.set_mapping(mapping).mapping_ == mapping
    assert grouper.transform(X * 1.0)["zip"].tolist() == ["city", "city", "Other"]


@pytest.fixture(scope="module")
def motor(real_data):
    return pd.read_csv(real_data / "tables" / "motor-claims.csv.gz")


@pytest.mark.parametrize("target", ["nclaims", "amount"])
@pytest.mark.parametrize(
    ("kind", "strategy"),
    [*((AutoBinner, s) for s in STRATEGIES), (AutoGrouper, "similarity"), (AutoGrouper, "optimal")],
)
def test_motor_tariffs_respect_their_floors_and_keep_the_totals(motor, kind, strategy, target):
    columns = ["age_policyholder", "power", "bm", "zip"]
    tariff = kind(columns, strategy, target_col=target, min_exposure=1500, min_claims=250, **CLAIMS)
    binned = tariff.fit_transform(motor)
    for name in columns:
        sums = binned.groupby(name)[["exposure", "nclaims"]].sum()
        assert (sums >= [1500, 250]).all(axis=None)
        table = bin_table(motor, name, "nclaims", bins=tariff, exposure="exposure").set_index("bin")
        assert table.loc[sums.index, "exposure"].tolist() == pytest.approx(
            sums["exposure"].tolist()
        )
        assert table.loc["Total", ["exposure", "claims"]].round().tolist() == [26_658, 3668]
    if target == "nclaims":
        assert binned["age_policyholder"].nunique() > 1
