"""A model for another engine: SQL in its dialect, or PMML, and the cases to check it with."""

from pathlib import Path

from credit_assets.errors import InputError
from credit_assets.methods.inputs import one_of
from credit_assets.models.export.cases import boundary_cases
from credit_assets.models.export.sql import portable_sql
from credit_assets.models.model import MODEL_FILE, Model
from credit_assets.project.folder import write_text


def exported(model: Model, kind: str, table: str = "applications") -> str:
    """`kind` is `pmml` or a database, and `table` is what the SQL reads."""
    from credit_assets.models.export.dialects import DIALECTS, translated
    from credit_assets.models.export.pmml import to_pmml

    kind = one_of(kind, [*DIALECTS, "pmml"], "--to")
    if kind == "pmml":
        return to_pmml(model)
    return f"/* credit-assets model {model.id} */\n{translated(portable_sql(model, table), kind)}\n"


def export_file(model_path: Path, kind: str, output: Path, table: str) -> str:
    """Write the export; return a line that says how to check it."""
    model = Model.read(model_path)
    if output.is_dir() or output.name == MODEL_FILE or output.resolve() == model_path.resolve():
        raise InputError(f"{output} is a folder or a model. Give the output another name.")
    write_text(output, exported(model, kind, table))
    return (
        f"Wrote model {model.id} for {kind} to {output}. Before it goes live, run the inputs in "
        "the model's boundary_cases.csv through it, and check them with `score --against`."
    )


def deployment_files(model: Model) -> dict[str, str]:
    """What is kept beside model.json, by file name."""
    return {
        "scorecard.sql": portable_sql(model, "applications"),
        "boundary_cases.csv": boundary_cases(model).to_csv(index=False, lineterminator="\n"),
    }
