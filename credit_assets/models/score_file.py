"""Scores one file with a saved model, outside any project."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from credit_assets.errors import InputError
from credit_assets.intake.scoring_file import AGAINST, UNMATCHED, read_for_scoring
from credit_assets.methods.inputs import one_of
from credit_assets.models.model import Model
from credit_assets.project.columns import KNOCK_OUT
from credit_assets.project.folder import SETTINGS_FILE, Project, replacing
from credit_assets.project.settings import Source

DIFFERENCE = "points_difference"
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"(?i)^ *[+-]([\d.,%$€£¥ ]*(e[+-]?\d+)?|inf)$"


def score_file(
    model_path: Path, file: Path, output: Path, reading: dict[str, str], against: str | None = None
) -> tuple[str, bool]:
    """Write the file's own columns, then the scores. Return what to tell the user, and whether
    the points in the column `against` are ours in every row."""
    write = _WRITERS[one_of(output.suffix, _WRITERS, "The output's extension")]
    if not file.is_file():
        raise InputError(f"{file} does not exist. Give the file of applications to score.")
    if output.exists() and output.samefile(file):
        raise InputError(f"{output} is the file to be scored. Give the output another name.")
    if "decimal" in reading:
        one_of(reading["decimal"], ".,", "--decimal")

    model = Model.read(model_path)
    source = _source_for(file, model_path).model_copy(update=reading)
    own, features = read_for_scoring(
        file,
        model.needed_features | dict.fromkeys(model.input_limits, "number"),
        source,
        model.levels,
        model.formulas,
        model.knock_out and model.knock_out.column,
        against,
        _project_around(model_path),
    )
    scored = model.score_frame(features)
    values = (
        scored["points"] if model.overdue.feature == "points" else features[model.overdue.feature]
    )
    rates = {f"{label}_rate": model.overdue.rates(values, label) for label in model.overdue.labels}
    scored = scored.assign(**rates, model_id=model.id)
    if against:
        scored[DIFFERENCE] = features[AGAINST] - scored["points"]

    columns = [pa.array(column) for _, column in (*own.items(), *scored.items())]
    with replacing(output) as temporary:
        write(pa.table(columns, [*_own_names(own, scored), *scored.columns]), temporary)
    said = [f"Scored {len(scored):,} rows with model {model.id}, into {output}."]
    if UNMATCHED in features:
        lost = int(features[UNMATCHED].sum())
        said.append(
            f"What the file lacks came from the project's joins; {lost:,} have no row there."
        )
    if unseen := int(np.sum(scored["unseen"])):
        said.append(f"{unseen:,} hold values that it never saw: see `unseen`.")
    if model.knock_out and KNOCK_OUT not in features:
        said.append(f"There is no column '{model.knock_out.column}', so no reason is a knock-out.")
    if not against:
        return " ".join(said), True
    verdict, agrees = _reconciled(features[AGAINST], scored["points"], against)
    return f"{' '.join(said)}\n{verdict}", agrees


def _reconciled(theirs: pd.Series, ours: pd.Series, column: str) -> tuple[str, bool]:
    rows = np.flatnonzero(theirs != ours)
    if not len(ours):
        return "There are no rows, so nothing was reconciled.", False
    if not len(rows):
        return f"'{column}' has the same points in all {len(ours):,} rows.", True
    examples = "".join(
        f"\n  row {row + 1}: {'empty' if np.isnan(theirs[row]) else f'{theirs[row]:.12g}'} there, "
        f"{ours[row]} here"
        for row in rows[:5]
    )
    counted = f"{len(rows):,} of {len(ours):,} rows"
    return f"'{column}' differs in {counted}: see `{DIFFERENCE}`.{examples}", False


def _write_csv(table: pa.Table, path: Path) -> None:
    names = _kept_as_text(pa.array(table.column_names)).to_pylist()
    pyarrow.csv.write_csv(pa.table([_kept_as_text(each) for each in table.columns], names), path)


def _kept_as_text(cells: pa.Array) -> pa.Array:
    """An apostrophe goes before what a spreadsheet would run as a formula."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if kind not in (pa.string(), pa.large_string()):
        return cells
    cells = cells.cast(pa.string())
    risky = pc.match_substring_regex(cells, _FORMULA_START)
    if not pc.any(risky).as_py():
        return cells
    risky = pc.and_not(risky, pc.match_substring_regex(cells, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)


_WRITERS = {".csv": _write_csv, ".parquet": pyarrow.parquet.write_table}


def _source_for(file: Path, model_path: Path) -> Source:
    """How the model's project read a file of this name; else just its renames."""
    folder = model_path if model_path.is_dir() else model_path.parent
    has_settings = (folder / SETTINGS_FILE).exists()
    sources = Project.load(folder).settings.applications if has_settings else []
    for source in sources:
        if any(file.match(Path(pattern).name) for pattern in source.files):
            return source
    renames = {old: new for source in sources for old, new in source.rename.items()}
    return Source(files=[str(file)], rename=renames)


def _project_around(model_path: Path) -> Project | None:
    """The project that the model still lies in, if it was trained with joins."""
    folder = (model_path if model_path.is_dir() else model_path.parent).resolve()
    root = folder.parent.parent
    has_settings = all((each / SETTINGS_FILE).exists() for each in (folder, root))
    return Project.load(root) if has_settings and Project.load(folder).settings.joins else None


def _own_names(own: pd.DataFrame, scored: pd.DataFrame) -> list[str]:
    """A column of the file that is named like a result, as an old `points`, gets a suffix."""
    taken, names = set(scored.columns), []
    for name in own.columns:
        while name.casefold() in taken:
            name += "_input"
        taken.add(name.casefold())
        names.append(name)
    return names
