"""The settled applications as one Parquet file per vintage, each with a digest of its content."""

from collections import Counter
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from credit_assets.errors import listed, setting_error
from credit_assets.intake import limits
from credit_assets.intake.application_file import CONTENT, DECISIONS, OUTCOMES, PENDING, categories
from credit_assets.intake.applications import Applications
from credit_assets.intake.cache import Cache
from credit_assets.intake.ledger import Remarks
from credit_assets.intake.parsed import KEY, Parsed, take
from credit_assets.intake.spelling import choose_spellings
from credit_assets.intake.tables import application_schema
from credit_assets.intake.threads import in_threads
from credit_assets.methods.months import first_days
from credit_assets.project import columns as c
from credit_assets.project.settings import Settings, short_hash

_FEWEST_TO_NAME = 10  # a rarer level, such as an employer, may identify an applicant
_DEFAULTS = {
    c.SAMPLING_WEIGHT: 1.0,
    c.RANDOM_APPROVAL: False,
    c.KNOCK_OUT: False,
    c.EXCLUDED: False,
}


class Vintage(NamedTuple):
    month: date
    rows: np.ndarray  # of the applications
    digest: str


class Vintages:
    def __init__(self, applications: Applications, cache: Cache, remarks: Remarks) -> None:
        self._all, self._cache = applications, cache
        settings, months = applications.settings, applications.months
        self._schema, self._categories = application_schema(settings), categories(settings)
        order = np.argsort(applications.vintage, kind="stable")
        edges = np.searchsorted(applications.vintage[order], np.arange(len(months) + 1, dtype="i2"))
        rows = np.split(order, edges)[1:-1]
        contents, levels = zip(*in_threads(self._summarise, rows), strict=True)
        self._spellings = {
            name: _spell(name, [counts[name] for counts in levels], settings, remarks)
            for name in self._categories
        }
        filled = applications.files[0].rows.schema.names
        self._stored = [name for name in filled if name not in self._spellings]
        layout = short_hash([(field.name, field.type) for field in self._schema], filled)
        self.each = [
            Vintage(month, own, short_hash(layout, month, content, self._spelled(counts)))
            for month, own, content, counts in zip(months, rows, contents, levels, strict=True)
        ]

    def _summarise(self, rows: np.ndarray) -> tuple[object, dict[str, dict[str, int]]]:
        """What the rows hold, whatever their order; and each category's levels as written."""
        parts = self._all.parts(rows)
        content = len(rows), sum(int(file[CONTENT].take(own).sum()) for file, own in parts) % 2**64

        def count(name: str) -> Counter[str]:
            counts: Counter[str] = Counter()
            for file, own in parts:
                found, texts = np.bincount(file[name].take(own)), file.notes["levels"][name]
                counts.update({texts[code]: int(found[code]) for code in np.flatnonzero(found)})
            return counts

        key = ["levels", content, self._categories, [file.digest for file, _ in parts]]
        return content, self._cache.facts(key, lambda: {n: count(n) for n in self._categories})

    def _spelled(self, levels: dict[str, dict[str, int]]) -> list[list[str]]:
        return [sorted({self._spellings[n][text] for text in levels[n]}) for n in self._categories]

    def write(self, vintage: Vintage, path: Path) -> None:
        stored, count = self._stored, len(vintage.rows)
        batch = self._all.take(vintage.rows, stored)
        ids, split_key = (batch[c.ID],) * 2 if c.ID in stored else _made_ids(batch)
        columns = {name: _as_written(name, batch[name]) for name in stored}
        parts = self._all.parts(vintage.rows)
        columns |= {name: self._levels(name, parts) for name in self._categories}
        if c.CUSTOMER in stored:
            split_key = pc.coalesce(batch[c.CUSTOMER], split_key)
        columns |= {c.ID: ids, c.SPLIT_KEY: split_key, c.VINTAGE: pa.repeat(vintage.month, count)}
        for field in self._schema:
            if field.name not in columns:
                default = pa.scalar(_DEFAULTS.get(field.name), field.type)
                columns[field.name] = pa.repeat(default, count)
        rows = pa.table(columns).select(self._schema.names)
        pq.write_table(
            take(rows, pc.sort_indices(ids).to_numpy().astype(np.intp)),
            path,
            use_dictionary=[name for name in rows.column_names if name not in c.IDENTIFIERS],
            write_statistics=[c.VINTAGE],
            store_schema=False,
        )

    def _levels(self, name: str, parts: list[tuple[Parsed, np.ndarray]]) -> pa.Array:
        """With only this vintage's levels, so that its file does not depend on the others."""
        spelling, used = self._spellings[name], []
        for file, rows in parts:
            codes, texts = file[name].take(rows), file.notes["levels"][name]
            present = np.flatnonzero(np.bincount(codes)).tolist()
            used.append((codes, {code: spelling[texts[code]] for code in present}))
        levels = sorted({text for _, spelled in used for text in spelled.values()} - {""})
        place_of = {"": -1} | {text: place for place, text in enumerate(levels)}
        places = [np.empty(0, dtype=np.int32)]
        for codes, spelled in used:
            by_code = np.zeros(max(spelled) + 1, dtype=np.int32)
            by_code[list(spelled)] = [place_of[text] for text in spelled.values()]
            places.append(by_code.take(codes))
        indices = np.concatenate(places)
        return pa.DictionaryArray.from_arrays(
            pa.array(indices, mask=indices < 0), pa.array(levels, pa.string())
        )


def _spell(
    name: str, vintages: list[dict[str, int]], settings: Settings, remarks: Remarks
) -> dict[str, str]:
    """The spelling that each level takes, from the counts of each vintage's levels."""
    written, is_feature = sorted({""}.union(*vintages)), name in settings.features
    if len(written) - 1 > limits.MAX_LEVELS:
        raise setting_error(
            f"features.{name}" if is_feature else "carry",
            f"the files hold {len(written) - 1:,} levels, "
            f"over the limit of {limits.MAX_LEVELS:,}. Ids and free text make no features.",
        )
    counts = np.array([[vintage.get(text, 0) for text in written] for vintage in vintages])
    chosen = dict(zip(written, choose_spellings(written, counts), strict=True))
    holders: Counter[str] = Counter()
    for text, count in zip(written, counts.sum(axis=0).tolist(), strict=True):
        holders[chosen[text]] += count
    merged = dict.fromkeys(
        f"'{text}' as '{spelled}'" if holders[spelled] >= _FEWEST_TO_NAME else "rare levels alike"
        for text, spelled in chosen.items()
        if text != spelled
    )
    if merged and is_feature:  # a carried column may hold names
        remarks.messages.append(
            f"{name}: levels that differ only in case or spacing are one. Read {listed(merged, 3)}."
        )
    return chosen


def _as_written(name: str, parsed: pa.Array) -> pa.Array:
    """A column as the table holds it."""
    if name == c.DECISION:
        return pa.DictionaryArray.from_arrays(parsed, pa.array(DECISIONS))
    if name == c.OUTCOME:
        known = pc.if_else(pc.equal(parsed, PENDING), None, parsed)
        return pa.DictionaryArray.from_arrays(known, pa.array(OUTCOMES[:PENDING]))
    if name == c.DATE:
        return parsed.view(pa.date32())
    if name in (c.BOOKED, c.CLOSED):
        return pa.array(first_days(parsed.to_numpy(), "D"), mask=parsed.to_numpy() == 0)
    return pa.array(parsed.to_numpy(), from_pandas=True) if parsed.type == pa.float64() else parsed


def _made_ids(batch: pa.RecordBatch) -> tuple[pa.Array, pa.Array]:
    """Each row's digest with its occurrence number, and the digest alone."""
    digests = batch[KEY].to_numpy()
    order = np.lexsort((batch[CONTENT].to_numpy(), digests))
    occurrence = np.empty(len(order), dtype=np.int64)
    occurrence[order] = pd.Series(order).groupby(digests[order], sort=False).cumcount() + 1
    hexadecimal = np.frombuffer(digests.astype(">u8").tobytes().hex().encode(), "S16")
    text = pa.array(hexadecimal, pa.binary()).cast(pa.string())
    return pc.binary_join_element_wise(text, pa.array(occurrence).cast(pa.string()), "-"), text
