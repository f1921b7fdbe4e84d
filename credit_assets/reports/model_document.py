"""The development document of one model, from nothing but its own folder and the logs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path

from credit_assets.errors import InputError
from credit_assets.models.evidence import stored_evidence
from credit_assets.models.registry import Registry
from credit_assets.project.folder import Project, replacing
from credit_assets.reports.document import Block, Blocks, Report, ReportTable, Section
from credit_assets.reports.facts import Facts
from credit_assets.reports.sections import (
    development,
    drift,
    experiments,
    rivals,
    scorecard,
    sensitivity,
    validation,
)
from credit_assets.reports.word import render_word

_LONG_TABLE = 24

SECTIONS: dict[str, Callable[[Facts], Blocks]] = {
    "Purpose and summary": development.purpose,
    "Data and exclusions": development.data,
    "The definition of bad": development.bad_definition,
    "Samples": development.samples,
    "Reject inference": development.reject_inference,
    "Adaptation to recent applicants": drift.adaptation,
    "Features and points": scorecard.scorecard,
    "Performance, calibration and stability": validation.validation,
    "Against the old score": rivals.old_score,
    "Cut-offs, and sensitivity to the rejects": sensitivity.sensitivity,
    "Seed scan": experiments.seed_scan,
    "Other methods, and a yardstick": experiments.method_comparison,
    "Fairness": development.fairness,
    "Limits": development.limits,
    "Monitoring": development.monitoring,
    "Promotion log and sign-off": development.sign_off,
    "Settings": development.settings,
}


def write_document(project: Project, model: str | None) -> str:
    """Says what it wrote. A file that differs may hold a person's work, and is never replaced."""
    registry = Registry(project)
    model_id = registry.resolve(model) if model else registry.id_in_force()
    if model_id is None:
        raise InputError("There is no model to document yet. `credit-assets run` trains one.")
    content = document_of(project, model_id)
    first = project.reports / f"model-{model_id}.docx"
    path = next(path for path in _names(first) if not path.exists() or path.read_bytes() == content)
    with replacing(path) as temporary:
        temporary.write_bytes(content)
    kept = "" if path == first else f" {first.name} differs, and is left as it is."
    return f"Wrote {path}. What only you can write is marked in yellow.{kept}"


def document_of(project: Project, model_id: str) -> bytes:
    registry = Registry(project)
    registry.load(model_id)
    then = replace(Project.load(registry.folder(model_id)), root=project.root)
    facts = Facts(then, stored_evidence(registry, model_id), model_id)
    logged = [*registry.trainings(), *registry.promotions()]
    made = datetime.fromisoformat(next(e["at"] for e in logged if e["model_id"] == model_id))
    report = Report(
        f"Model development document: {then.name}",
        f"Model {model_id} · made on {made:%Y-%m-%d} · data as of {facts.provenance['as_of'][:7]}",
        _with_appendix([Section(title, list(blocks(facts))) for title, blocks in SECTIONS.items()]),
    )
    return render_word(report, made)


def _with_appendix(sections: list[Section]) -> list[Section]:
    """A long table that the page folds away goes to the end, and leaves a line in its place."""
    moved: list[Block] = []
    for section in sections:
        for place, block in enumerate(section.blocks):
            if not isinstance(block, ReportTable):
                continue
            if block.shown == "folded" and len(block.rows) > _LONG_TABLE:
                moved.append(block)
                section.blocks[place] = f"The table “{block.title}” is in the appendix."
    return [*sections, Section("Appendix", moved)]


def _names(first: Path) -> Iterator[Path]:
    yield first
    for number in count(2):
        yield first.with_stem(f"{first.stem}-{number}")
