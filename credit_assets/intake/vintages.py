"""The settled applications as one Parquet file per vintage, each with a digest of its content."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from credit_assets.errors import setting_error
from credit_assets.intake import limits
from credit_assets.intake.application_file import (
    APPROVED,
    CONTENT,
    DECISIONS,
    OUTCOMES,
    PENDING,
    categories,
)
from credit_assets.intake.applications import Applications
from credit_assets.intake.hashes import hash_texts
from credit_assets.intake.ledger import Remarks
from credit_assets.intake.listing import some_of
from credit_assets.intake.parsed import KEY
from credit_assets.intake.spelling import choose_spellings
from credit_assets.intake.tables import application_schema
from credit_assets.methods.months import first_days
from credit_assets.project import columns as c
from credit_assets.project.folder import replacing
from credit_assets.project.settings import short_hash

_FEWEST_TO_NAME = 10  # a rarer level, such as an employer, may identify an applicant
_DEFAULTS = {
    c.SAMPLING_WEIGHT: 1.0,
    c.RANDOM_APPROVAL: False,
    c.KNOCK_OUT: False,
    c.EXCLUDED: False,
}


class Category(NamedTuple):
    levels: np.ndarray  # as finally spelled, in order; the first is the empty one
    codes: np.ndarray  # for all files' rows
    digests: np.ndarray  # by vintage, of the spellings in it


class Vintages:
    def __init__(self, applications: Applications, remarks: Remarks) -> None:
        self._all, self._remarks = applications, remarks
        settings = applications.settings
        self._schema = application_schema(settings)
        order = np.argsort(applications.vintage, kind="stable")
        edges = np.searchsorted(
            applications.vintage[order], np.arange(len(applications.months) + 1)
        )
        self._rows = np.split(order, edges)[1:-1]
        self._categories = {name: self._category(name) for name in categories(settings)}
        content = applications.column(CONTENT)
        layout = [(field.name, str(field.type)) for field in self._schema]
        filled = applications.files[0].rows.schema.names
        self.digests = [
            # A sum does not depend on the order of the rows.
            short_hash(
                [layout, filled, month, len(rows), int(content[rows].sum())],
                [int(category.digests[place]) for category in self._categories.values()],
            )
            for place, (month, rows) in enumerate(zip(applications.months, self._rows, strict=True))
        ]

    def loans(self, vintage: int) -> tuple[np.ndarray, pa.Array]:
        """The rows and ids of a vintage's approved applications, in the order of the ids."""
        rows = self._rows[vintage]
        rows = rows[self._all.decision[rows] == APPROVED]
        ids = self.take(rows, [c.ID])[c.ID]
        order = pc.sort_indices(ids)
        return rows[order.to_numpy()], ids.take(order)

    def take(self, rows: np.ndarray, names: list[str]) -> pa.RecordBatch:
        """`rows` ascend."""
        files, bounds = self._all.files, self._all.bounds
        parts = np.split(rows, np.searchsorted(rows, bounds[1:-1]))
        batches = [
            _take(file.rows.select(names), part - start)
            for file, part, start in zip(files, parts, bounds, strict=False)
            if len(part) or file is files[0]
        ]
        return pa.concat_batches([batch.replace_schema_metadata() for batch in batches])

    def write(self, vintage: int, path: Path) -> None:
        rows = self._rows[vintage]
        stored = [
            name for name in self._all.files[0].rows.schema.names if name not in self._categories
        ]
        batch = self.take(rows, stored)
        ids, split_key = (batch[c.ID],) * 2 if c.ID in stored else _made_ids(batch)
        order = pc.sort_indices(ids).to_numpy().astype(np.intp)
        batch, rows = _take(batch, order), rows[order]
        made = {
            c.ID: _take(ids, order),
            c.VINTAGE: pa.repeat(self._all.months[vintage], len(rows)),
            c.DECISION: pa.DictionaryArray.from_arrays(batch[c.DECISION], pa.array(DECISIONS)),
            c.DATE: batch[c.DATE].view(pa.date32()),
            c.SPLIT_KEY: _take(split_key, order),
        }
        if c.CUSTOMER in stored:
            made[c.SPLIT_KEY] = pc.coalesce(batch[c.CUSTOMER], made[c.SPLIT_KEY])
        if c.OUTCOME in stored:
            codes = batch[c.OUTCOME].to_numpy()
            labelled = pa.array(OUTCOMES[:PENDING])
            made[c.OUTCOME] = pa.DictionaryArray.from_arrays(
                pa.array(codes, mask=codes == PENDING), labelled
            )
        for name in {c.BOOKED, c.CLOSED}.intersection(stored):
            months = batch[name].to_numpy()
            made[name] = pa.array(first_days(months, "D"), mask=months == 0)
        for name, category in self._categories.items():
            made[name] = _levels_at(category, rows)
        for field in self._schema:
            if field.name in made:
                continue
            if field.name not in stored:
                made[field.name] = pa.repeat(
                    pa.scalar(_DEFAULTS.get(field.name), field.type), len(rows)
                )
            elif field.type == pa.float64():
                made[field.name] = pa.array(batch[field.name].to_numpy(), from_pandas=True)
            else:
                made[field.name] = batch[field.name]
        with replacing(path) as temporary:
            pq.write_table(
                pa.table(made).select(self._schema.names),
                temporary,
                use_dictionary=[c.VINTAGE, c.DECISION, c.OUTCOME, *self._categories],
                write_statistics=[c.VINTAGE],
                store_schema=False,
            )

    def _category(self, name: str) -> Category:
        files = self._all.files
        written = sorted({text for file in files for text in file.notes["levels"][name]})
        if len(written) - 1 > limits.MAX_LEVELS:
            raise setting_error(
                f"features.{name}" if name in self._all.settings.features else "carry",
                f"the files hold {len(written) - 1:,} levels, "
                f"over the limit of {limits.MAX_LEVELS:,}. Ids and free text make no features.",
            )
        place_of = {text: place for place, text in enumerate(written)}

        def places(texts: list[str]) -> np.ndarray:
            return np.array([place_of[text] for text in texts], dtype=np.uint16)

        codes = np.concatenate(
            [places(file.notes["levels"][name]).take(file[name]) for file in files]
        )
        counts = np.array([np.bincount(codes[rows], minlength=len(written)) for rows in self._rows])
        chosen = choose_spellings(written, counts)
        used = counts.sum(axis=0)
        holders = np.bincount(places(chosen), used, len(written))
        merged = list(
            dict.fromkeys(
                f"'{a}' as '{b}'"
                if holders[place_of[b]] >= _FEWEST_TO_NAME
                else "rare levels alike"
                for a, b, seen in zip(written, chosen, used, strict=True)
                if a != b and seen
            )
        )
        if merged:
            codes = places(chosen).take(codes)
        if merged and name in self._all.settings.features:  # a carried column may hold names
            self._remarks.messages.append(
                f"{name}: levels that differ only in case or spacing are one. "
                f"Read {some_of(merged, 3)}."
            )
        return Category(
            np.array(written, dtype=object), codes, counts.astype(np.uint64) @ hash_texts(chosen)
        )


def _take(values: pa.Array | pa.RecordBatch, rows: np.ndarray) -> pa.Array | pa.RecordBatch:
    """Files mostly come in order, and then nothing need be copied."""
    if len(rows) and (np.diff(rows) == 1).all():
        return values.slice(rows[0], len(rows))
    return values.take(rows)


def _levels_at(category: Category, rows: np.ndarray) -> pa.Array:
    """With only this vintage's levels, so that its file does not depend on the others."""
    codes = category.codes[rows]
    present = np.bincount(codes, minlength=len(category.levels)) > 0
    present[0] = False
    places = (np.cumsum(present, dtype=np.int32) - 1).take(codes)
    levels = pa.array(category.levels[present], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(places, mask=codes == 0), levels)


def _made_ids(batch: pa.RecordBatch) -> tuple[pa.Array, pa.Array]:
    """Each row's digest with its occurrence number, and the digest alone."""
    digests = batch[KEY].to_numpy()
    order = np.lexsort((batch[CONTENT].to_numpy(), digests))
    occurrence = np.empty(len(order), dtype=np.int64)
    occurrence[order] = pd.Series(order).groupby(digests[order], sort=False).cumcount() + 1
    hexadecimal = np.frombuffer(digests.astype(">u8").tobytes().hex().encode(), "S16")
    text = pa.array(hexadecimal, pa.binary()).cast(pa.string())
    return pc.binary_join_element_wise(text, pa.array(occurrence).cast(pa.string()), "-"), text
