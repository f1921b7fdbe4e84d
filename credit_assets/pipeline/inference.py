"""The training set: the labelled loans, and the rejects as the configured method infers them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from credit_assets.errors import InputError, in_setting, setting_error, suggestion
from credit_assets.methods.inference import (
    METHODS,
    RejectInferrer,
    compare_inferrers,
    reject_inferrer,
)
from credit_assets.methods.inference.applicants import Applicants, concatenate
from credit_assets.methods.inference.base import TrainingRows
from credit_assets.methods.inference.catalogue import method_name, parameter_names
from credit_assets.methods.inference.reading import refuse_features_of_approved_only
from credit_assets.methods.inputs import Floats, Positions
from credit_assets.methods.metrics.cutoffs import MIN_RANDOM_APPROVALS
from credit_assets.pipeline.scorecard import configured_scorecard
from credit_assets.pipeline.yardstick import measure_yardstick, yardstick_sentence
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings
from credit_assets.warehouse.table import Staged

_SAMPLES = ("ins", "oos", "oot")
_SECTION = "reject_inference"
_MANY_OUTSIDE = 0.1
_HIDDEN_SHARE, _REPEATS = 0.3, 5


def check_settings(settings: Settings) -> None:
    configured_inferrer(settings)


def configured_inferrer(settings: Settings) -> RejectInferrer:
    with in_setting(_SECTION):
        method = method_name(settings.reject_inference.method)
    roles, parameters = _roles(settings), settings.reject_inference.parameters
    known = [name for name in parameter_names(method) if name not in roles]
    for key in parameters:
        if key in roles:
            mend = "a project takes this from `columns`, `features` and `scorecard`. Remove it."
            raise setting_error(f"{_SECTION}.{key}", mend)
    settings.reject_inference.refuse_other_parameters(_SECTION, known)
    parameters = {key: value for key, value in parameters.items() if value is not None}

    scores = {name: name for name in settings.features_of("number")}
    if settings.columns.old_score:
        scores[settings.columns.old_score] = c.OLD_SCORE
    for key in sorted(parameters.keys() & {"score_col", "accept_score_col"}):
        parameters[key] = _column(key, parameters[key], scores)
    features = {name: name for name in settings.features}
    chosen = parameters.get("features", list(features))
    chosen = chosen if isinstance(chosen, list) else [chosen]
    parameters["features"] = [_column("features", name, features) for name in chosen]
    with in_setting(_SECTION):
        return reject_inferrer(method, **roles, **parameters)


def infer_training_set(applications: pd.DataFrame, settings: Settings) -> Staged:
    """Fit the method on `ins`, and apply it to the rejects of `ins`, `oos` and `oot`."""
    inferrer = _with_scorecard(configured_inferrer(settings), applications, settings)
    method = method_name(settings.reject_inference.method)
    loans, rejects, unlabelled = _positions(applications)
    _check_outcomes(applications, loans[0], settings)
    if not any(map(len, rejects)):
        inferrer = reject_inferrer("none", **_roles(settings), features=[])
    elif method != "none":
        _check_features(applications, np.concatenate(loans), np.concatenate(rejects), settings)

    inputs = _inputs(applications, settings)
    parts, shares, approved, rejected = [], [], [], []
    for sample, *positions in zip(_SAMPLES, loans, rejects, strict=True):
        tables = [inputs.take(rows) for rows in positions]
        if sample == "ins":
            read = inferrer.fit_tables(tables[0], tables[1], inputs.take(unlabelled))
        else:
            reader = inferrer.reader_
            read = reader.read(tables[0], "approved"), reader.read(tables[1], "rejected")
        shares.append(inferrer.bad_shares(read[1]))
        part = inferrer.training_rows(*read, shares[-1])
        parts.append(part._replace(source=np.concatenate(positions)[part.source]))
        approved.append(read[0])
        rejected.append(read[1])
    columns: list[Any] = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    rows = TrainingRows(*(column[order] for column in columns))

    del tables, read, parts, columns, part, order
    notes = _notes(
        inferrer, method, rows, _drain(approved), _drain(rejected), np.concatenate(shares)
    )
    return Staged(_table(applications, rows, settings), notes)


def compare_methods(
    applications: pd.DataFrame, settings: Settings, progress: Callable[[str], None] | None = None
) -> Staged:
    """Try every method on the labelled loans of `ins` and `oos`; `oot` stays unseen."""
    configured = method_name(settings.reject_inference.method)
    loans, rejects, _ = _positions(applications)
    _check_outcomes(applications, loans[0], settings)
    rows = _inputs(applications, settings).take(np.concatenate(loans[:2]))
    # As large a share of the hidden loans is revealed as the lender approves at random.
    at_random = int(rows[c.RANDOM_APPROVAL].sum()) if settings.columns.random_approval else 0
    refused = at_random + len(rejects[0]) + len(rejects[1])
    inferrers = {
        name: configured_inferrer(settings)
        if name == configured
        else reject_inferrer(name, **_roles(settings), features=list(settings.features))
        for name in METHODS
    }
    table = compare_inferrers(
        rows,
        features=list(settings.features),
        methods={n: _with_scorecard(m, applications, settings) for n, m in inferrers.items()},
        hidden_share=_HIDDEN_SHARE,
        random_approvals=min(at_random / max(refused, 1), 0.5),
        repeats=_REPEATS,
        random_state=settings.split.seed,
        progress=progress,
        **_roles(settings) | {"scorecard": configured_scorecard(settings, applications)},
    )
    yardstick = measure_yardstick(rows[: len(loans[0])], rows[len(loans[0]) :], settings)
    messages = [
        f"Each of {_REPEATS} trials hid the outcomes of the riskiest {_HIDDEN_SHARE:.0%} of the "
        "approved loans. Real rejects lie further out, so take this as a guide, not a proof.",
        yardstick_sentence(yardstick),
    ]
    warnings = []
    if table["gap_recovered"].isna().all():
        warnings.append(
            "Hiding those outcomes did the scorecard no clear harm: there is no gap to recover."
        )
    notes: dict[str, Any] = {
        "configured": configured,
        "repeats": _REPEATS,
        "hidden_share": _HIDDEN_SHARE,
    }
    notes["yardstick"] = yardstick
    return Staged(table, notes | {"loans": len(rows), "messages": messages, "warnings": warnings})


def _with_scorecard(
    inferrer: RejectInferrer, applications: pd.DataFrame, settings: Settings
) -> RejectInferrer:
    """The pre-score is the project's own scorecard, unless the method has features of its own."""
    if inferrer.features == list(settings.features):
        inferrer.scorecard = configured_scorecard(settings, applications)
    return inferrer


def _roles(settings: Settings) -> dict[str, Any]:
    """The parameters that a project's other settings decide."""
    return {
        "target_col": c.BAD,
        "weight_col": c.SAMPLING_WEIGHT,
        "id_col": c.ID,
        "old_score_col": c.OLD_SCORE if settings.columns.old_score else None,
        "random_approval_col": c.RANDOM_APPROVAL if settings.columns.random_approval else None,
        "knock_out_col": c.KNOCK_OUT if settings.columns.knock_out else None,
        "special_values": settings.special_values,
        "categorical": settings.features_of("category"),
        "scorecard": None,
    }


def _inputs(applications: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    roles = [name for key, name in _roles(settings).items() if key.endswith("_col") and name]
    return applications[[*roles, *settings.features]]


def _column(key: str, name: object, columns: dict[str, str]) -> str:
    for spelling, column in columns.items():
        if c.name_key(spelling) == c.name_key(name):
            return column
    kind = "a feature" if key == "features" else "a number feature or `columns.old_score`"
    raise setting_error(f"{_SECTION}.{key}", f"'{name}' is not {kind}. {suggestion(name, columns)}")


def _positions(applications: pd.DataFrame) -> tuple[list[Positions], list[Positions], Positions]:
    """Each sample's labelled loans and its rejects, then the approved of `ins` with no label."""
    approved, rejected = (
        (applications[c.DECISION] == decision).to_numpy(bool)
        for decision in ("approved", "rejected")
    )
    labelled = approved & applications[c.BAD].notna().to_numpy()
    weighty = applications[c.SAMPLING_WEIGHT].to_numpy() > 0  # a sold loan has passed its own on
    samples = [(applications[c.SAMPLE] == name).to_numpy(bool) for name in _SAMPLES]
    return (
        [np.flatnonzero(sample & labelled) for sample in samples],
        [np.flatnonzero(sample & rejected) for sample in samples],
        np.flatnonzero(samples[0] & approved & ~labelled & weighty),
    )


def _check_outcomes(applications: pd.DataFrame, loans: Positions, settings: Settings) -> None:
    counted = loans[applications[c.SAMPLING_WEIGHT].to_numpy()[loans] > 0]
    bads, label = applications[c.BAD].to_numpy()[counted].sum(), settings.labels.target_label.name
    if 0 < bads < len(counted):
        return
    found = f"all {len(counted):,} labelled loans are {'bad' if bads else 'good'} at `{label}`"
    raise InputError(
        f"In the training sample (ins), {found if len(counted) else f'no loan has `{label}`'}. "
        "A model needs both good and bad loans. Add data, or check `labels`, `split` and "
        "`exclude` in credit.yaml."
    )


def _check_features(
    applications: pd.DataFrame, loans: Positions, rejects: Positions, settings: Settings
) -> None:
    refuse_features_of_approved_only(
        (name, missing[loans].mean(), missing[rejects].mean())
        for name in settings.features
        if (missing := applications[name].isna().to_numpy()).any()
    )


def _drain(parts: list[Applicants]) -> Applicants:
    """Join the parts and let them go, as each holds a copy of its rows' features."""
    joined = concatenate(parts)
    parts.clear()
    return joined


def _table(applications: pd.DataFrame, rows: TrainingRows, settings: Settings) -> pd.DataFrame:
    def taken(names: list[str]) -> dict[str, Any]:
        return {name: applications[name].array.take(rows.source) for name in names}

    columns = {
        **taken([c.ID, c.VINTAGE, c.SAMPLE]),
        c.BAD: rows.bad,
        c.WEIGHT: rows.weight,
        c.INFERRED: rows.inferred,
        **taken(list(settings.features)),
    }
    return pd.DataFrame(columns, copy=False)


def _notes(
    inferrer: RejectInferrer,
    method: str,
    rows: TrainingRows,
    approved: Applicants,
    rejected: Applicants,
    shares: Floats,
) -> dict[str, Any]:
    rate, interval, outside = inferrer.summarise(approved, rejected, shares)
    random_approvals = int(approved.random_approval.sum())
    messages, warnings = [], []
    if not len(rejected):
        messages.append("There are no rejects to infer, so reject inference is skipped.")
    elif method == "none":
        messages.append(
            "Reject inference is off, so the model describes approved loans only, and its `pd` "
            "is likely too low for rejects."
        )
    elif inferrer.labels_rejects and (left_out := int(np.isnan(shares).sum())):
        messages.append(f"{left_out:,} of {len(shares):,} rejects got no label and are left out.")
    if interval and interval.basis == "assumption":
        messages.append(
            "The rejects' bad rate is an assumption: measuring it takes at least "
            f"{MIN_RANDOM_APPROVALS} rejects approved at random (`columns.random_approval`)."
        )
    elif interval and rate is not None and not interval.lower <= rate <= interval.upper:
        warnings.append(
            f"The rejects are inferred at {rate:.1%} bad, but the random approvals put them at "
            f"{interval.lower:.1%} to {interval.upper:.1%}."
        )
    far = [f"{name} ({share:.0%})" for name, share in outside.items() if share > _MANY_OUTSIDE]
    if far:
        warnings.append(
            f"Many rejects lie outside the approved loans' range of {', '.join(far)}. Their risk "
            "is extrapolated."
        )
    through_the_door = None
    if rate is not None or (len(rejected) and method == "reweighting"):
        through_the_door = float(np.average(rows.bad, weights=rows.weight))
    return {
        "method": method,
        "observed_bad_rate": float(np.average(approved.bad, weights=approved.weight)),
        "reject_bad_rate": rate,
        "through_the_door_bad_rate": through_the_door,
        "reject_bad_rate_interval": interval and interval._asdict(),
        "random_approvals": random_approvals,
        "outside_approved_range": outside,
        "messages": messages,
        "warnings": warnings,
    }
