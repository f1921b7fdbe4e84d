"""Scores one file with a saved model, outside any project."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from credit_assets.errors import InputError
from credit_assets.intake.scoring_file import read_for_scoring
from credit_assets.methods.inputs import one_of
from credit_assets.models.model import Model
from credit_assets.project.folder import SETTINGS_FILE, Project, replacing
from credit_assets.project.settings import Source

_WRITERS = {".csv": pyarrow.csv.write_csv, ".parquet": pyarrow.parquet.write_table}


def score_file(model_path: Path, file: Path, output: Path, reading: dict[str, str]) -> str:
    """Write the file's own columns, then the scores; return a line that says how it went."""
    write = _WRITERS[one_of(output.suffix, _WRITERS, "The output's extension")]
    if not file.is_file():
        raise InputError(f"{file} does not exist. Give the file of applications to score.")
    if output.exists() and output.samefile(file):
        raise InputError(f"{output} is the file to be scored. Give the output another name.")
    if "decimal" in reading:
        one_of(reading["decimal"], ".,", "--decimal")

    model = Model.read(model_path)
    source = _source_for(file, model_path).model_copy(update=reading)
    own, features = read_for_scoring(file, model.needed_features, source, model.levels)
    scored = model.scorecard.score_frame(features)
    values = (
        scored["points"] if model.overdue.feature == "points" else features[model.overdue.feature]
    )
    rates = {f"{label}_rate": model.overdue.rates(values, label) for label in model.overdue.labels}
    scored = scored.assign(**rates, model_id=model.id)

    columns = [pa.array(column) for _, column in (*own.items(), *scored.items())]
    with replacing(output) as temporary:
        write(pa.table(columns, [*_own_names(own, scored), *scored.columns]), temporary)
    unseen = int(np.sum(scored["unseen"]))
    flagged = f" {unseen:,} hold values that it never saw: see `unseen`." if unseen else ""
    return f"Scored {len(scored):,} rows with model {model.id}, into {output}.{flagged}"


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


def _own_names(own: pd.DataFrame, scored: pd.DataFrame) -> list[str]:
    """A column of the file that is named like a result, as an old `points`, gets a suffix."""
    taken, names = set(scored.columns), []
    for name in own.columns:
        while name.casefold() in taken:
            name += "_input"
        taken.add(name.casefold())
        names.append(name)
    return names
