"""The simulated lender as an applications frame, without going through files."""

from functools import cache

import numpy as np
import pandas as pd

from credit_assets.methods.hashing import hash_keys
from credit_assets.pipeline.inference import infer_training_set
from credit_assets.pipeline.samples import resplit
from credit_assets.project.settings import Settings
from credit_assets.project.simulation import simulate_lender

FEATURES = {
    "annual_income": "number",
    "debt_to_income": {"type": "number", "special": [-1]},
    "card_utilisation": "number",
    "inquiries_6m": "number",
    "months_since_arrears": {"type": "number", "special": [999]},
    "housing": "category",
    "channel": "category",
}


def settings_with(**sections):
    return Settings.model_validate(
        {
            "vintages": {"first": "2023-01"},
            "applications": ["inbox/*.csv"],
            "columns": {"id": "id", "date": "date", "decision": "decision"},
            "features": FEATURES,
            "labels": {"mob": [12], "dpd": [90]},
            **sections,
        }
    )


@cache
def _applications(rows):
    lender = simulate_lender(rows, seed=1, drift=3.0, lifetime=False)
    given, truth = lender.applications, lender.truth
    month = pd.factorize(truth["vintage"], sort=True)[0]
    frame = given[["application_id", *FEATURES]].assign(
        vintage=truth["vintage"],
        decision=truth["decision"].astype("str"),
        sample=np.select([month >= 24, month >= 20], ["recent", "oot"], "ins"),
        bad=truth["mob12_dpd90"]
        .astype(float)
        .where((truth["decision"] == "approved") & (month < 24)),
        _split_key=given["customer_id"].astype("str"),
        _weight=1.0,
    )
    frame = pd.concat(
        [frame[frame["decision"] == d] for d in ("approved", "rejected")], ignore_index=True
    )
    return resplit(frame, hash_keys(frame["_split_key"]), 3000, 0.7)


def make_applications(rows=12_000):
    return _applications(rows).copy()


def training_sample(applications, settings, sample="ins"):
    rows = infer_training_set(applications, settings).rows
    return rows[rows["sample"] == sample].reset_index(drop=True)
