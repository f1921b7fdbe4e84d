import json

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from credit_assets.methods.hashing import hash_keys
from credit_assets.pipeline.adaptation import adaptation_weights, row_factors
from credit_assets.pipeline.samples import resplit
from credit_assets.pipeline.scorecard import train_scorecard
from credit_assets.pipeline.seeds import scan_seeds_of, summarise_seeds
from credit_assets_tests.pipeline.sampled_lender import (
    make_applications,
    settings_with,
    training_sample,
)


def test_a_seeds_figures_are_those_of_a_training_with_that_seed():
    applications = make_applications()
    applications["_weight"] = 1.0 + applications.index % 3
    scans = scan_seeds_of(applications, iter([7, 8]), settings_with(balance="undersample"))
    seed, scan = next(scans)

    settings = settings_with(balance="undersample", split={"seed": 7})
    redrawn = resplit(applications, hash_keys(applications["_split_key"]), 7, 0.7)
    ins = training_sample(redrawn, settings)
    factors = row_factors(ins, adaptation_weights(ins, redrawn, settings).rows)
    scorecard = train_scorecard(ins, factors, settings)[0]
    assert seed == 7 and scan["sample"].tolist() == ["ins", "oos", "oot"]
    for row in scan.itertuples():
        loans = redrawn[(redrawn["sample"] == row.sample) & redrawn["bad"].notna()]
        expected = roc_auc_score(
            loans["bad"], -scorecard.points(loans), sample_weight=loans["_weight"]
        )
        assert (row.rows, row.auc) == (len(loans), pytest.approx(expected))
    assert next(scans)[1]["auc"][2] != scan["auc"][2]


def scans_with(aucs):
    return pd.DataFrame({"seed": aucs.keys(), "auc": aucs.values()}).assign(
        sample="oos", rows=10, bad_rate=0.1, ks=float("nan"), lift=2.0, psi=0.0
    )


def test_the_summary_places_the_configured_seed():
    staged = summarise_seeds(
        scans_with({3002: 0.8, 3000: 0.7, 3001: 0.6, 3003: 0.9}), settings_with()
    )
    assert staged.rows["configured"].tolist() == [True, False, False, False]
    spread = {entry.pop("metric"): entry for entry in staged.notes["spread"]}
    assert "ks" not in spread
    assert spread["auc"] == pytest.approx(
        {
            "sample": "oos",
            "seeds": 4,
            "mean": 0.75,
            "sd": (0.05 / 3) ** 0.5,
            "min": 0.6,
            "max": 0.9,
            "configured": 0.7,
            "percentile": 37.5,
        }
    )


def test_one_other_seed_or_none_still_gives_json():
    notes = summarise_seeds(scans_with({5: 0.8}), settings_with()).notes
    spread = json.loads(json.dumps(notes, allow_nan=False))["spread"][0]
    assert spread["sd"] is spread["configured"] is spread["percentile"] is None
    empty = summarise_seeds(pd.DataFrame(), settings_with())
    assert empty.rows.empty and "configured" in empty.rows and empty.notes["spread"] == []
