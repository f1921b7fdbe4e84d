import numpy as np
import pandas as pd
import pytest

from credit_assets import InputError
from credit_assets.pipeline.scorecard import train_scorecard
from credit_assets.project.settings import Settings


def fitted(*arguments):
    return train_scorecard(*arguments)[0]


def configured(features=None, **sections):
    return Settings.model_validate(
        {
            "vintages": {"first": "2024-01"},
            "applications": "inbox/*.csv",
            "columns": {"date": "date", "decision": "decision", "outcome": "status"},
            "labels": {"bad": "bad", "good": "good"},
            "features": {"dti": "number", "job": "category", "flat": "number"} | (features or {}),
            **sections,
        }
    )


def simulated_ins(seed, rows=3000):
    rng = np.random.default_rng(seed)
    dti, job = rng.normal(size=rows).round(2), rng.integers(0, 4, rows)
    return pd.DataFrame(
        {
            "bad": (rng.random(rows) < 1 / (1 + np.exp(2.5 - dti - job / 2))).astype("int8"),
            "weight": rng.uniform(0.5, 2, rows),
            "inferred": rng.random(rows) < 0.2,
            "dti": dti,
            "job": pd.Categorical.from_codes(job, ["Clerk", "CLERK", "Cook", "7"]),
            "flat": 1.0,
            "application_id": np.arange(rows).astype(str),
        }
    )


@pytest.fixture(scope="module")
def ins():
    return simulated_ins(0)


def mean_error(card, ins, factors=1):
    return np.average(card.predict_proba(ins)[:, 1] - ins["bad"], weights=ins["weight"] * factors)


def test_per_feature_settings_override_the_automatic_choices(ins):
    features = {
        "dti": {"type": "number", "cuts": [-3, 0.5], "special": [0]},
        "job": {"type": "category", "groups": {"desk": [" clerk", 7.0]}, "keep": True},
        "flat": {"type": "number", "keep": True},
    }
    table = fitted(ins, None, configured(features)).table_
    assert table["bin"].tolist() == [
        *["[-inf, -3)", "[-3, 0.5)", "[0.5, inf)", "Special 0", "Missing"],
        *["desk", "Cook", "Missing"],
        *["[-inf, inf)", "Missing"],
    ]
    assert table["rows"][5] == (ins["job"] != "Cook").sum()
    assert table["observed_rows"][:5].sum() == (~ins["inferred"]).sum()


def test_the_scorecard_section_applies_unless_a_feature_has_its_own_trend(ins):
    section = {"points": 300, "odds": 1, "pdo": 40, "max_bins": 3, "monotonic": "decreasing"}
    assert "dti" in fitted(ins, None, configured(scorecard=section)).dropped_
    own = {"dti": {"type": "number", "monotonic": False}}
    card = fitted(ins, None, configured(own, scorecard=section))
    assert len(card.bins_["dti"].cuts) == 2
    risk = 1 / (1 + 2 ** ((card.points(ins) - 300) / 40))
    np.testing.assert_allclose(card.predict_proba(ins)[:, 1], risk)


def test_adaptation_reaches_the_coefficients_only(ins):
    factors = np.exp(ins["dti"] * ins["bad"]).to_numpy()
    plain, adapted = (fitted(ins, f, configured()) for f in (None, factors))
    pd.testing.assert_frame_equal(*(c.table_.drop(columns="points") for c in (plain, adapted)))
    assert abs(mean_error(adapted, ins, factors)) < 0.003 < abs(mean_error(plain, ins, factors))


@pytest.mark.parametrize("method", ["undersample", "oversample"])
def test_pd_returns_to_the_true_rate_after_balancing(ins, method):
    card, messages = train_scorecard(ins, None, configured(balance=method))
    assert abs(mean_error(card, ins)) < 0.003
    assert method in messages[-1]


def test_bins_from_reuses_bins_but_not_their_rates(ins):
    earlier = fitted(simulated_ins(1), None, configured())
    card = fitted(ins, None, configured(), earlier)
    assert card.table_["bin"].tolist() == earlier.table_["bin"].tolist()
    assert card.bins_["dti"] == earlier.bins_["dti"]
    assert card.table_["bads"].sum() == pytest.approx(2 * ins["weight"] @ ins["bad"])
    own = configured({"dti": {"type": "number", "cuts": [0]}})
    assert fitted(ins, None, own, earlier).bins_["dti"].cuts == (0,)
    with pytest.raises(InputError, match="bins_from: 'dti' was not a category"):
        fitted(ins, None, configured({"dti": "category"}), earlier)
