"""Copies into a model's folder what its document will need, after the warehouse has moved on."""

from collections.abc import Mapping
from datetime import date

import pandas as pd

from credit_assets.models.alerts import RULES
from credit_assets.models.evidence import evidence_folder, stored_evidence
from credit_assets.models.registry import Registry
from credit_assets.pipeline.fairness import measure_fairness
from credit_assets.pipeline.scored_book import ScoredBook
from credit_assets.project.settings import Settings
from credit_assets.warehouse.table import Content, Table

_OF_THE_DATA = ("inbox_files", "approval_rates", "label_coverage", "vintage_curves", "roll_rates")
_EXPERIMENTS = ("seed_summary", "inference_comparison")
_WITHOUT_VALUES = ["file", "column", "rule", "line"]  # of the quarantine


def keep_evidence(
    tables: Mapping[str, Table], settings: Settings, as_of: date, registry: Registry
) -> pd.DataFrame:
    """`saved_model` is among the tables only while they are those that it was trained from."""
    saved = tables["saved_model"].frame()["model_id"].tolist() if "saved_model" in tables else []
    kept = []
    for model_id in set(saved) & set(registry.ids()):
        stored = stored_evidence(registry, model_id)
        wanted: dict[str, Content] = {n: tables[n].path() for n in _EXPERIMENTS if n in tables}
        # Later files may give the very same model, whose record names the first ones.
        files = tables["inbox_files"].frame().set_index("file")["sha256"].to_dict()
        if files == registry.provenance(model_id)["files"]:
            wanted |= {name: tables[name].path() for name in _OF_THE_DATA}
            wanted["quarantine"] = tables["quarantine"].frame(_WITHOUT_VALUES)
        wanted["monitoring_rules"] = pd.DataFrame(RULES.items(), columns=["rule", "raised_when"])
        if settings.fairness.groups and "fairness" not in stored:
            wanted["fairness"] = _fairness(tables, model_id, settings, as_of, registry)
        for name in wanted.keys() - stored.keys():
            Table(evidence_folder(registry, model_id) / name).write(wanted[name])
        kept += [(model_id, name) for name in sorted({*stored, *wanted})]
    return pd.DataFrame(kept, columns=["model_id", "table"], dtype="str")


def _fairness(
    tables: Mapping[str, Table], model_id: str, settings: Settings, as_of: date, registry: Registry
) -> Content:
    if tables["fairness"].notes()["model_id"] == model_id:
        return tables["fairness"].path()
    approved, rejected = tables["approved_applications"], tables["rejected_applications"]
    context = (registry.load(model_id), registry, settings, as_of)
    return measure_fairness(ScoredBook(approved, rejected, tables["loan_outcomes"], None, *context))
