"""The parts of a model's document that the report lacks. `facts.tables` is its stored evidence."""

from datetime import datetime

import pandas as pd

from credit_assets.errors import counted, listed
from credit_assets.models import alerts
from credit_assets.models.protected import protected_features
from credit_assets.project.folder import SETTINGS_FILE
from credit_assets.project.months import month_spans, parse_month
from credit_assets.reports.document import Blocks, Listing, Notice, ReportTable
from credit_assets.reports.facts import Facts
from credit_assets.reports.sections import (
    coverage,
    inference,
    portfolio,
    provenance,
    rivals,
    rows,
    validation,
)
from credit_assets.reports.sections import fairness as groups
from credit_assets.reports.vocabulary import SAMPLE_NAMES, label_meaning
from credit_assets.reports.word import Gap

_NOT_KEPT = "This model's folder holds no record of"


def purpose(facts: Facts) -> Blocks:
    model, judged = facts.model, facts.evaluation.notes["judged_on"]
    yield Gap(
        "the product, the applicants and the decisions that this model is for; what it must not "
        "be used for; who owns it"
    )
    yield (
        f"The model is a points scorecard on {counted(len(model.scorecard.features_), 'feature')}, "
        f"which ranks applicants by the chance of a bad loan. {_bad(facts)}"
    )
    if moved := facts.provenance.get("recalibration"):
        yield (
            f"It is model {moved['of']} with every score moved by {moved['points']:+} points, to "
            f"fit the outcomes of {_months(moved['vintages'])}. The evidence here is that model's, "
            "and the new level has not been tested on later loans."
        )
    measured = alerts.observed_metrics(facts.evaluation.metrics).loc[judged].dropna(subset="auc")
    results = [
        f"{SAMPLE_NAMES[str(row.Index)]}: an AUC of {row.auc:.3f} ({row.auc_lower:.3f} to "
        f"{row.auc_upper:.3f}) on {counted(row.rows, 'observed loan')}, {row.bad_rate:.1%} bad."
        for row in measured.itertuples()
    ]
    results += [said for said in rivals.old_score(facts) if isinstance(said, str)]
    if results:
        yield Notice("How well it ranks", results)
    if predictions := validation.calibration_findings(facts.evaluation):
        yield Notice("How well it predicts", predictions)
    if warnings := _warnings(facts):
        yield Notice("Found at training", warnings, "warning")


def data(facts: Facts) -> Blocks:
    yield Gap("the systems that the files came from, who extracted them, and how they were checked")
    if "inbox_files" in facts.tables:
        yield from rows.lines_and_files(facts)
    else:
        yield f"{_NOT_KEPT} what became of each line."
    files = pd.DataFrame(facts.provenance["files"].items(), columns=["file", "sha256"])
    yield ReportTable(
        "Fingerprints",
        files.assign(sha256=files["sha256"].str[:20]),
        "They identify the files that the model was trained on. `training.json` has them in full.",
        shown="folded",
        headings={"sha256": "SHA-256 begins"},
    )
    settings = facts.settings
    rules = [f"`{name}` is {listed(values, 99)}" for name, values in settings.exclude.items()]
    if settings.split.start:
        rules.append(f"the vintage is before {settings.split.start:%Y-%m}")
    excluded = facts.training_notes["sample_assignment"]["applications"]["excluded"]
    why = "; or ".join([*rules, "an old vintage has no outcomes"])
    left_out = (
        f"{excluded:,} were excluded, as any is where {why}" if excluded else "none was excluded"
    )
    yield f"Only approved and rejected applications are modelled. Of those, {left_out}."
    if rules:
        yield Gap("why each exclusion is right")


def bad_definition(facts: Facts) -> Blocks:
    notes, labels = facts.training_notes["sample_assignment"], facts.settings.labels
    months = labels.target_label.mob
    maturity = f"its loans have had {months} months on book"
    if months is None:
        maturity = "at most a tenth of its loans are pending"
    if labels.mature_through:
        maturity = f"it is no later than {labels.mature_through:%Y-%m}, as the settings declare"
    grey = " Loans that were late, but not that late, are left out." if labels.drop_grey else ""
    yield (
        f"{_bad(facts)}{grey} A vintage is mature when {maturity}. Mature: "
        f"{_months(notes['mature_vintages'])}."
    )
    yield from coverage.coverage(facts)
    if "vintage_curves" not in facts.tables:
        yield f"{_NOT_KEPT} the vintage curves and roll rates."
    else:
        yield from portfolio.arrears(facts)
        if facts.frame("roll_rates").empty:
            yield "The data holds no monthly arrears, so there are no roll rates."
    yield Gap("why this definition suits the product")


def samples(facts: Facts) -> Blocks:
    split = facts.settings.split
    unit = "customer" if facts.settings.columns.customer else "application"
    notes, which = facts.training_notes["sample_assignment"], "mature vintages"
    if notes["oot_vintages"]:
        which = "earlier mature vintages"
        yield f"`oot` holds the latest mature vintages, {_months(notes['oot_vintages'])}."
    yield (
        f"Each {unit} of the {which} was drawn into `ins` with a chance of "
        f"{split.ins_share:.0%}, under seed {split.seed}, and otherwise into `oos`. The draw reads "
        "no outcome, and the scorecard is fitted on `ins` alone."
    )
    if facts.settings.columns.weight:
        yield f"All rates use the sampling weights in `{facts.settings.columns.weight}`."
    yield rows.samples_table(notes)


def reject_inference(facts: Facts) -> Blocks:
    yield from inference.reject_inference(facts)
    if facts.training_notes["training_set"]["through_the_door_bad_rate"] is not None:
        yield (
            "Every method assumes that what was learnt from approved loans carries over to the "
            "rejects. That fails where past decisions used knowledge that the data lacks, and "
            "is least sure for rejects unlike any approved loan. Only random approvals test it."
        )
        yield Gap("how past decisions were made, what they knew beyond the features, and overrides")


def fairness(facts: Facts) -> Blocks:
    if "fairness" in facts.tables:
        if moved := facts.provenance.get("recalibration"):
            yield (
                f"These figures are from before the recalibration. The approvals hold at a "
                f"cut-off of {facts.notes('fairness')['cutoff'] + moved['points']:g} points."
            )
        yield from groups.fairness(facts)
    else:
        yield "Fairness was not measured when this model was trained: that takes `fairness.groups`."
    yield Gap("which rules on discrimination apply, and your judgement of this model under them")


def limits(facts: Facts) -> Blocks:
    trained = facts.training_notes
    found = [
        f"It has seen outcomes of {_months(trained['sample_assignment']['mature_vintages'])} only. "
        "Other times, products and applicants may behave otherwise.",
        *_warnings(facts),
        *(said for notes in _notes(facts) for said in notes.get("messages", [])),
    ]
    for name, command in (("seed_summary", "scan"), ("inference_comparison", "compare")):
        if name not in facts.tables:
            found.append(f"Its folder holds no results of `credit-assets {command}`.")
    yield Notice("What the training found, skipped or assumed", list(dict.fromkeys(found)))
    yield Gap("limits that the data can't show, such as changes of policy, and how each is met")


def monitoring(facts: Facts) -> Blocks:
    if "monitoring_rules" in facts.tables:
        yield "While the model is in force, each refresh applies these rules and lists any alerts."
        rules = facts.frame("monitoring_rules")
        yield ReportTable("Monitoring rules", rules.replace("`", "", regex=True))
    else:
        yield f"{_NOT_KEPT} the monitoring rules."
    yield Gap("who reads the alerts, how often, and what would make you recalibrate or retire it")


def sign_off(facts: Facts) -> Blocks:
    log = pd.DataFrame(facts.registry.promotions(), columns=["at", "model_id", "by", "reason"])
    log["at"] = log["at"].map(lambda at: f"{datetime.fromisoformat(at):%Y-%m-%d %H:%M} UTC")
    own = log["model_id"] == facts.model.id
    if own.any():
        note = "Each time that it was put in force, or another model took its place."
        yield ReportTable("Promotions", log[own | own.shift(fill_value=False)], note)
    else:
        yield "This model has never been in force."
    verdicts = [each for each in facts.registry.verdicts() if each["model_id"] == facts.model.id]
    for first in [each for each in verdicts if each["rows"]][:1]:
        outcome = "passed" if first["passes"] else "failed"
        yield f"It {outcome} the gate against model {first['against']}. {first['reason']}"
        yield rivals.gate_table(first)
    for role in ("developed", "validated independently", "approved for use"):
        yield Gap(f"{role} by whom, on what date, with what findings; signature")


def settings(facts: Facts) -> Blocks:
    yield provenance.settings_table(facts)
    yield Listing(f"{SETTINGS_FILE}, as it stood", facts.project.settings_text)


def _bad(facts: Facts) -> str:
    labels, target = facts.settings.labels, facts.model.target
    meaning = label_meaning(target, labels.operator)
    if labels.from_outcome:
        meaning += f" (`{facts.settings.columns.outcome}` is {listed(labels.bad, 99)})"
    elif labels.written_off:
        meaning += ", or written off by then"
    return f"A bad loan is one {meaning}."


def _notes(facts: Facts) -> list[dict]:
    return [facts.notes("inbox_files"), *facts.training_notes.values(), facts.evaluation.notes]


def _warnings(facts: Facts) -> list[str]:
    found = [alert.message for alert in alerts.training_alerts(facts.evaluation.metrics)]
    found += alerts.auc_drop(facts.evaluation.metrics)
    found += [
        each["message"] for each in protected_features(facts.model, facts.settings.group_columns)
    ]
    return found + [said for notes in _notes(facts) for said in notes.get("warnings", [])]


def _months(vintages: list[str]) -> str:
    return month_spans(list(map(parse_month, vintages)))
