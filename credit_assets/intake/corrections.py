"""Rows of a later file that replace those of an earlier one, and whether they correct them."""

import numpy as np
import pandas as pd

from credit_assets.errors import InputError, counted
from credit_assets.intake.application_file import PENDING, application_fields
from credit_assets.intake.hashes import hash_texts
from credit_assets.intake.parsed import LINE, Parsed
from credit_assets.intake.values.text import level_key
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings

_MANY_ROWS = 10


class Rows:
    """Some rows of one file."""

    def __init__(self, name: str, file: Parsed, rows: np.ndarray) -> None:
        self.name, self.file, self.rows = name, file, rows

    def __getitem__(self, column: str) -> pd.Series:
        cells = self.file.rows[column].take(self.rows).to_pandas()
        if (levels := self.file.notes["levels"].get(column)) is not None:
            return pd.Series(hash_texts(list(map(level_key, levels)))[cells])
        return cells

    def first_of(self, marked: pd.Series) -> str:
        return f"{self.name}, line {self[LINE][marked].iloc[0]}"


def changes(new: Rows, old: Rows, settings: Settings) -> dict[str, int]:
    """By the user's column, in how many of the rows it changed. Raises if they correct nothing."""
    columns = {name: field.column for name, field in application_fields(settings).items()}
    columns |= {name: name for name in settings.formulas} | {c.EXCLUDED: "exclude"}
    changed = {}
    for name in columns:
        if name in new.file.rows.schema.names:
            one, other = new[name], old[name]
            changed[name] = (one != other) & (one.notna() | other.notna())
    _refuse_a_clash(new, old, changed, settings)
    _refuse_a_step_back(new, old, settings)
    return {columns[name]: int(rows.sum()) for name, rows in changed.items()}


def _refuse_a_clash(
    new: Rows, old: Rows, changed: dict[str, pd.Series], settings: Settings
) -> None:
    features = settings.features.keys() - settings.kept_features
    someone_else = sum(changed[name] for name in features) > len(features) / 2
    clash = someone_else & changed[c.DATE] & changed[c.DECISION]
    # Two files of one decision, or of one month, clash in most of their rows.
    likely = someone_else & (changed[c.DATE] | changed[c.DECISION])
    if likely.sum() >= max(_MANY_ROWS, len(likely) / 2):
        clash = likely
    if clash.any():
        raise InputError(
            f"{new.name} and {old.name} give one id to different applications, in "
            f"{counted(clash.sum(), 'row')}: most features differ, and the date or the decision. "
            f"The first is {new.first_of(clash)}, against {old.first_of(clash)}. If each file "
            "numbers its own rows, export ids that are unique across them, or remove `columns.id` "
            "from credit.yaml. If it is a correction, take the old row out of its file."
        )


def _refuse_a_step_back(new: Rows, old: Rows, settings: Settings) -> None:
    """An older extract that sorts later would reopen the loans that have ended since."""

    def known(rows: Rows) -> pd.Series:
        if settings.labels.from_outcome:
            return (rows[c.OUTCOME] != PENDING).astype(int)
        days = (rows[c.dpd_at(mob)].notna() for mob in settings.labels.dpd_columns.values())
        return sum(days, pd.Series(0, range(len(rows.rows))))

    gained = (known(new) - known(old))[new[c.DECISION] == old[c.DECISION]]
    if (gained < 0).sum() > (gained > 0).sum():
        reopened = (gained < 0).reindex(range(len(new.rows)), fill_value=False)
        raise InputError(
            f"{new.name} sorts after {old.name}, and would take {counted(reopened.sum(), 'loan')} "
            f"from a final outcome back to pending. The first is {new.first_of(reopened)}. Which "
            "file is the later? Name them so that they sort in that order, such as book_2025-09 "
            "and book_2025-10. If the loans really reopened, take them out of the older file."
        )
