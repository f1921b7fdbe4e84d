import numpy as np
import pandas as pd
from scipy.special import expit

from credit_assets.models.differences import changed_sections
from credit_assets.pipeline.scorecard import train_scorecard
from credit_assets.pipeline.yardstick import measure_yardstick
from credit_assets.project import columns as c
from credit_assets.project.loading import parse_settings

HEAD = """
vintages: {first: 2020-01}
applications: inbox/*.csv
columns: {date: day, decision: decision, outcome: status}
labels: {bad: [bad], good: [good]}
"""


def loans(rows, log_odds):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    frame["home"] = rng.choice(["Own", "Rent", "Other", None], rows)
    bad = (rng.random(rows) < expit(log_odds(frame))).astype(int)
    roles = {c.BAD: bad, c.WEIGHT: 1.0, c.SAMPLING_WEIGHT: 1.0, c.INFERRED: False}
    return frame.assign(**roles, **{c.ID: frame.index.astype(str)})


def test_credit_yaml_places_missing_values_and_sets_the_fits_defaults():
    ins = loans(2000, lambda f: f["a"] + (f["home"] == "Rent") - 1)
    for home in ("missing: rent", "groups: [[rent, null]]"):
        features = (
            f"features: {{a: {{type: number, missing: worst}}, home: {{type: category, {home}}}}}"
        )
        card, _ = train_scorecard(ins, None, parse_settings(HEAD + features))
        asked = pd.DataFrame({"a": [None, 9], "home": [None, "Rent"]})
        assert len(set(card.points(asked))) == 1
    classic = parse_settings(f"{HEAD}{features}\nscorecard: {{fit: woe, max_bins: 4}}").scorecard
    assert (classic.max_bins, classic.min_bin_size, classic.min_iv) == (4, 0.05, 0.02)


def test_the_yardstick_shows_an_interaction_that_no_table_can_hold():
    settings = parse_settings(HEAD + "features: {a: number, b: number, home: category}")
    rows = loans(3000, lambda f: 3 * f["a"] * f["b"])
    figures = measure_yardstick(rows[:2000], rows[2000:], settings)
    assert figures["scorecard_auc"] < 0.6 and figures["auc_left_behind"] > 0.2
    assert measure_yardstick(rows, rows[:0], settings) is None


def test_the_new_defaults_are_no_change_to_a_released_projects_settings():
    released = {"points": 600, "odds": 50, "pdo": 20, "max_bins": 5, "min_bin_size": 0.05}
    released |= {"monotonic": "auto", "min_iv": 0.02, "max_correlation": None, "bins_from": None}
    for section, changed in {
        "{}": 0,
        "{fit: woe}": 0,
        "{fit: joint}": 1,
        "{max_bins: 8}": 1,
    }.items():
        now = parse_settings(f"{HEAD}features: {{a: number}}\nscorecard: {section}")
        assert changed_sections({"scorecard": released}, now).count("scorecard") == changed
