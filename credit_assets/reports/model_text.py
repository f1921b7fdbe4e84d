"""What `models` prints, and what `run` and `train` say of the gate."""

import textwrap

from credit_assets.methods.formats import one_line
from credit_assets.models import alerts
from credit_assets.models.registry import Registry
from credit_assets.reports.sections.rivals import gate_table, model_tables
from credit_assets.reports.summary import WIDTH, aligned
from credit_assets.warehouse.table import Staged


def models_text(compared: Staged) -> str:
    listed, measured = model_tables(compared)
    lines = []
    for row in listed.rows.itertuples():
        about = ", ".join(filter(None, [row.name, row.status, f"data as of {row.data_as_of}"]))
        text = one_line(f"{about}: {row.differs}" if row.differs else about)
        indents = f"{row.model_id}  ", " " * 14
        lines += textwrap.TextWrapper(WIDTH, *indents).wrap(text)
    notes = [textwrap.fill(text, WIDTH) for text in (measured.note, *compared.notes["messages"])]
    return "\n".join([*lines, "", *aligned(measured), "", *notes])


def verdict_text(registry: Registry, folder: str) -> str:
    """Of the latest training. Nothing for a sound first model, or for the one in force again."""
    verdict = registry.verdicts()[-1]
    model_id, against = verdict["model_id"], verdict["against"]
    title, in_force = registry.title(model_id), model_id == registry.id_in_force()
    if against in (None, model_id):
        measured = registry.evaluation(model_id).metrics
        weak = alerts.leak(measured) or alerts.not_discriminating(measured)
        said = f"Model {title} is in force only because it is the project's first. "
        return textwrap.fill(said + weak[0], WIDTH) if weak and against is None else ""
    if in_force:
        said = f"Model {title} passed the gate, and replaces {registry.title(against)}."
    else:
        outcome = "passed" if verdict["passes"] else "failed"
        said = f"Challenger {title} {outcome} the gate. {registry.title(against)} stays in force."
    lines = textwrap.wrap(f"{said} {verdict['reason']}", WIDTH)
    if len(verdict["rows"]) > 1:
        lines += aligned(gate_table(verdict))
    if not in_force:
        lines.append(f"To put it in force{'' if verdict['passes'] else ' anyway'}:")
        lines.append(f"  credit-assets promote {folder} {model_id} --reason TEXT")
    return "\n".join(lines)
