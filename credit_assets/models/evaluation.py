"""How good a trained model is, measured once and kept with it."""

import json
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from credit_assets.methods import metrics
from credit_assets.methods.inputs import Floats, as_floats
from credit_assets.methods.metrics.cutoffs import ODDS_BAND, odds_factors
from credit_assets.models.model import Model
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.keys import positions

SAMPLES = ("ins", "oos", "oot")
OBSERVED, WITH_INFERRED = "observed", "with_inferred"
OLD_SCORE = "old_score"
_COMPARED_WITH_INS = ("oos", "oot", "recent")
_EXTRA_METRICS = (
    *("old_score_auc", "new_customer_rows", "new_customer_auc"),
    *("new_customer_auc_lower", "new_customer_auc_upper"),
)


@dataclass(frozen=True)
class Evaluation:
    """Small tables about one model, some perhaps empty. See docs/develop/reports.md."""

    metrics: pd.DataFrame
    gains: pd.DataFrame
    calibration: pd.DataFrame
    stability: pd.DataFrame
    rivals: pd.DataFrame
    cutoffs: pd.DataFrame
    swaps: pd.DataFrame
    notes: dict[str, Any]

    def to_json(self) -> str:
        frames = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "notes"}
        tables = {
            name: {
                "types": frame.dtypes.astype(str).to_dict(),
                "rows": json.loads(frame.to_json(orient="values", double_precision=15)),
            }
            for name, frame in frames.items()
        }
        return json.dumps({"tables": tables, "notes": self.notes}, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        frames = {name: _frame(**table) for name, table in saved["tables"].items()}
        return cls(**frames, notes=saved["notes"])


def _frame(types: dict[str, str], rows: list[list]) -> pd.DataFrame:
    columns = enumerate(types.items())
    return pd.DataFrame(
        {name: pd.Series([row[at] for row in rows], dtype=kind) for at, (name, kind) in columns}
    )


@dataclass(frozen=True)
class _Outcomes:
    """Labelled rows; `row` is each one's position among the applications."""

    row: NDArray[np.intp]
    bad: Floats
    weight: Floats
    inferred: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.row)

    def where(self, chosen: NDArray[np.bool_]) -> "_Outcomes":
        at = np.flatnonzero(chosen)
        return _Outcomes(self.row[at], self.bad[at], self.weight[at], self.inferred[at])

    def scored(self, score: Floats) -> tuple[Floats, Floats, Floats]:
        """The arguments of a metric, given every application's score."""
        return self.bad, score[self.row], self.weight


@dataclass(frozen=True)
class _Distinct:
    """A column's few distinct values, in order, with each application's code among them."""

    values: pd.Series
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        codes, values = pd.factorize(column, sort=True, use_na_sentinel=False)
        return cls(pd.Series(values), codes)

    def examples(self) -> NDArray[np.intp]:
        """For each value, one application that has it."""
        rows = np.empty(len(self.values), np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return rows

    def weights(self, rows: np.ndarray, weight: Floats) -> np.ndarray:
        return np.bincount(self.codes[rows], weight, len(self.values))

    def psi(self, expected: np.ndarray, actual: np.ndarray) -> float:
        return metrics.stability_index(self.values, self.values, expected, actual)


def evaluate(
    model: Model,
    applications: pd.DataFrame,
    training_set: pd.DataFrame,
    settings: Settings,
    inference: dict[str, Any] | None = None,
) -> Evaluation:
    """Measure `model` on each sample."""
    points = as_floats(model.scorecard.points(applications), "points")
    risk, scores = -points, _Distinct.of(pd.Series(points))
    sample = applications[c.SAMPLE]
    member = {name: (sample == name).to_numpy() for name in (*SAMPLES, "recent")}
    outcomes = _outcomes(applications, training_set)
    labelled = {name: outcomes.where(member[name][outcomes.row]) for name in SAMPLES}
    labelled = {name: rows for name, rows in labelled.items() if len(rows)}
    observed = {name: rows.where(~rows.inferred) for name, rows in labelled.items()}
    observed = {name: rows for name, rows in observed.items() if len(rows)}

    rival_risks = {}
    if settings.columns.old_score:
        rival_risks[OLD_SCORE] = _old_risk(applications, outcomes, settings)
    rivals = _rivals(observed, risk, rival_risks)

    table = _metrics(model, applications, scores, observed, labelled)
    table = table.assign(**dict.fromkeys(_EXTRA_METRICS, np.nan))
    for row in rivals[rivals["rival"] == OLD_SCORE].itertuples():
        table.loc[_headline(table, row.sample), "old_score_auc"] = row.rival_auc
    if settings.columns.customer and "oot" in observed:
        new = _new_customers(observed["oot"], applications, member["ins"] | member["oos"])
        measured = [len(new), *metrics.auc_interval(*new.scored(risk))]
        table.loc[_headline(table, "oot"), list(_EXTRA_METRICS[1:])] = measured

    judged_on = [name for name in observed if name != "ins"] or ["ins"]
    judged = outcomes.where(np.any([member[name] for name in judged_on], axis=0)[outcomes.row])
    knock_out = applications[c.KNOCK_OUT].to_numpy(bool)[judged.row]
    decisions = (*judged.scored(points), judged.inferred)
    band, basis = _odds_band(inference or {})
    swaps, swap = pd.DataFrame(), None
    if judged.inferred.any() and not judged.inferred.all():
        figures = dict(vars(metrics.swap_set(*decisions, knock_out=knock_out, odds_band=band)))
        swaps = figures.pop("table")
        swap = {name: value if np.isfinite(value) else None for name, value in figures.items()}

    return Evaluation(
        metrics=table,
        gains=_stack({name: _gains(rows, risk) for name, rows in observed.items()}),
        calibration=_calibration(model, applications, scores, observed),
        stability=_stability(model, applications, scores, member),
        rivals=rivals,
        cutoffs=metrics.cutoff_table(*decisions, knock_out=knock_out, odds_band=band),
        swaps=swaps,
        notes={
            "judged_on": judged_on,
            "odds_band": list(band),
            "odds_band_basis": basis,
            "swap": swap,
            "messages": [],
            "warnings": _unmeasured(observed),
        },
    )


def _odds_band(inference: dict[str, Any]) -> tuple[tuple[float, float], str]:
    """From the training set's notes: what random approvals measured, or else the assumption."""
    interval = inference.get("reject_bad_rate_interval")
    if not interval or interval["basis"] == "assumption":
        return ODDS_BAND, "assumption"
    ends = interval["lower"], interval["upper"]
    return odds_factors(inference["reject_bad_rate"], *ends), interval["basis"]


def _outcomes(applications: pd.DataFrame, training_set: pd.DataFrame) -> _Outcomes:
    """Observed loans at their sampling weights, whatever weights training gave them."""
    bad = as_floats(applications[c.BAD], c.BAD)
    loans = np.flatnonzero(~np.isnan(bad))
    rejects = training_set.loc[training_set[c.INFERRED], [c.ID, c.BAD, c.WEIGHT]]
    among = np.flatnonzero(np.isnan(bad) & applications[c.SAMPLE].isin(SAMPLES))
    found = positions(rejects[c.ID], applications[c.ID].take(among), "sample_assignment")
    outcomes = _Outcomes(
        np.append(loans, among[found]),
        np.append(bad[loans], rejects[c.BAD]),
        np.append(applications[c.SAMPLING_WEIGHT].to_numpy(float)[loans], rejects[c.WEIGHT]),
        np.arange(len(loans) + len(rejects)) >= len(loans),
    )
    return outcomes if outcomes.weight.all() else outcomes.where(outcomes.weight > 0)


def _metrics(
    model: Model,
    applications: pd.DataFrame,
    scores: _Distinct,
    observed: dict[str, _Outcomes],
    labelled: dict[str, _Outcomes],
) -> pd.DataFrame:
    risk = -scores.values.to_numpy()[scores.codes]
    examples = applications.take(scores.examples())
    probability = model.scorecard.predict_proba(examples)[:, 1][scores.codes]
    with_inferred = {name: rows for name, rows in labelled.items() if rows.inferred.any()}
    records = []
    for population, samples in ((OBSERVED, observed), (WITH_INFERRED, with_inferred)):
        spread = {name: scores.weights(rows.row, rows.weight) for name, rows in samples.items()}
        for name, rows in samples.items():
            ranked = rows.scored(risk)
            area, lower, upper = metrics.auc_interval(*ranked)
            records.append(
                {
                    "model_id": model.id,
                    "sample": name,
                    "population": population,
                    "rows": np.count_nonzero(np.bincount(rows.row)),
                    "weight": rows.weight.sum(),
                    "bads": (rows.weight * rows.bad).sum(),
                    "bad_rate": np.average(rows.bad, weights=rows.weight),
                    "auc": area,
                    "auc_lower": lower,
                    "auc_upper": upper,
                    "gini": 2 * area - 1,
                    "gini_lower": 2 * lower - 1,
                    "gini_upper": 2 * upper - 1,
                    "ks": metrics.ks(*ranked),
                    "brier": metrics.brier(*rows.scored(probability)),
                    "psi": scores.psi(spread["ins"], spread[name]) if "ins" in spread else np.nan,
                }
            )
    return pd.DataFrame(records)


def _headline(table: pd.DataFrame, sample: str) -> pd.Series:
    return (table["sample"] == sample) & (table["population"] == OBSERVED)


def _new_customers(
    loans: _Outcomes, applications: pd.DataFrame, earlier: NDArray[np.bool_]
) -> _Outcomes:
    customers = pa.array(applications[c.CUSTOMER], pa.large_string())
    own = customers.take(loans.row)
    # Look the many earlier customers up among the few of these, not the other way round.
    returning = customers.filter(earlier).drop_null()
    returning = returning.filter(pc.is_in(returning, own))
    return loans.where(~np.asarray(pc.is_in(own, returning)))


def _old_risk(applications: pd.DataFrame, outcomes: _Outcomes, settings: Settings) -> Floats:
    """The old score, turned so that high is bad, and missing where it holds a special code."""
    score = as_floats(applications[c.OLD_SCORE], "old_score")
    for name, codes in settings.special_values.items():
        if c.name_key(name) == c.name_key(settings.columns.old_score):
            score = np.where(np.isin(score, codes), np.nan, score)
    scored = outcomes.where(~outcomes.inferred & ~np.isnan(score[outcomes.row]))
    return -score if metrics.auc(*scored.scored(score)) < 0.5 else score


def _rivals(
    observed: dict[str, _Outcomes], risk: Floats, rival_risks: dict[str, Floats]
) -> pd.DataFrame:
    records = []
    for rival, rival_risk in rival_risks.items():
        for name, rows in observed.items():
            both = rows.where(~np.isnan(rival_risk[rows.row]))
            bad, ours, weight = both.scored(risk)
            area = metrics.auc(bad, ours, weight)
            gain, lower, upper = metrics.auc_difference(bad, ours, rival_risk[both.row], weight)
            records.append((rival, name, len(both), area, area - gain, gain, lower, upper))
    columns = ["rival", "sample", "rows", "auc", "rival_auc", "gain", "gain_lower", "gain_upper"]
    return pd.DataFrame(records, columns=columns)


def _gains(rows: _Outcomes, risk: Floats) -> pd.DataFrame:
    table = metrics.gains_table(*rows.scored(risk))
    table = table.assign(min_risk=-table["max_risk"], max_risk=-table["min_risk"])
    return table.rename(columns={"min_risk": "min_points", "max_risk": "max_points"})


def _calibration(
    model: Model, applications: pd.DataFrame, scores: _Distinct, observed: dict[str, _Outcomes]
) -> pd.DataFrame:
    """The overdue table's rates for the target, since `pd` includes the rejects."""
    feature = model.overdue.feature
    column = scores if feature == "points" else _Distinct.of(applications[feature])
    predicted = model.overdue.predict(column.values, np.zeros(len(column.values), bool)).to_pandas()
    predicted = predicted[predicted["label"] == model.target]
    bin_codes, bins = pd.factorize(predicted["bin"].astype(str))
    rate, band = predicted["predicted_rate"].to_numpy(float)[column.codes], bin_codes[column.codes]

    tables = {}
    for name, rows in observed.items():
        tested = rows.scored(rate)
        by_bin = metrics.calibration_table(*tested, bands=band[rows.row])
        whole = metrics.calibration_table(*tested, bands=np.zeros(len(rows), int))
        named = [by_bin.assign(band=bins[by_bin["band"]]), whole.assign(band="All")]
        tables[name] = pd.concat(named).astype({"band": str})
    return _stack(tables)


def _stability(
    model: Model,
    applications: pd.DataFrame,
    scores: _Distinct,
    member: dict[str, NDArray[np.bool_]],
) -> pd.DataFrame:
    """Each later sample's applications against those of ins: the PSI, then each feature's CSI."""
    weight = applications[c.SAMPLING_WEIGHT].to_numpy(float)
    later = [name for name in _COMPARED_WITH_INS if weight[member[name]].any()]
    side = np.select([member[name] for name in ("ins", *later)], range(1, len(later) + 2), 0)
    sides = len(later) + 2

    def by_side(codes: np.ndarray) -> np.ndarray:
        """The weight at each code: a row for ins, then one for each later sample."""
        sums = np.bincount(codes * sides + side, weight, (codes.max() + 1) * sides)
        return sums.reshape(-1, sides).T[1:]

    expected, *actuals = by_side(scores.codes)
    table = {"points": [scores.psi(expected, actual) for actual in actuals]}
    for feature, codes in model.scorecard.bin_codes(applications).items():
        expected, *actuals = by_side(codes.to_numpy(np.intp) + 1)
        table[feature] = [metrics.psi(expected, actual) for actual in actuals]
    return pd.DataFrame(
        [(feature, *indices) for feature, indices in table.items()], columns=["feature", *later]
    )


def _stack(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["sample"]).reset_index("sample").reset_index(drop=True)


def _unmeasured(observed: dict[str, _Outcomes]) -> list[str]:
    warnings = [
        f"The {name} sample has no {'good' if rows.bad.all() else 'bad'} loan, so its AUC and KS "
        "can't be measured."
        for name, rows in observed.items()
        if rows.bad.all() or not rows.bad.any()
    ]
    if set(observed) == {"ins"}:
        warnings.append(
            "No labelled loan was held out, so every figure comes from the loans that the model "
            "was fitted on, and flatters it."
        )
    return warnings
