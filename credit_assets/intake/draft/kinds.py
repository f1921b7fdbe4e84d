"""Which files hold applications, which performance, and which more columns to join on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from credit_assets.intake.draft.fits import candidates
from credit_assets.intake.draft.samples import Layout, Sampled
from credit_assets.intake.draft.vocabulary import EARLIER, NAMES, says
from credit_assets.intake.formats.grid import header_key
from credit_assets.project.loading import FILL_IN


def by_kind(layouts: Sequence[Layout]) -> tuple[list[Layout], list[Layout], list[Layout]]:
    """The applications, the performance, and the joins, whose options get their `key`."""
    performance = [layout for layout in layouts if _is_performance(layout)]
    others = [layout for layout in layouts if layout not in performance]
    main = max(others, key=_signs_of_applications, default=None)
    joins = [x for x in others if main and x is not main and _settle_join(x, main)]
    return [layout for layout in others if layout not in joins], performance, joins


def share_found(keys: np.ndarray, among: np.ndarray) -> float:
    return float(np.isin(keys, among).sum() / max(len(keys), 1))


def add_joined_columns(layout: Layout, join: Layout) -> None:
    """Roughly, from the samples: enough to tell what the columns hold and what they give away."""
    ours, theirs = (each.get(join.options["key"]) for each in (layout, join))
    if ours and theirs:
        rows = pd.Series(range(len(join))).groupby(theirs.cells.to_pandas()).first()
        found = pa.array(rows.reindex(ours.cells.to_pandas()).astype("Int64"))
        for key, column in join.columns.items():
            # A dated row is older than the application, so its decision is another's.
            if key not in layout.columns and not (key == "decision" and "dated" in join.options):
                layout.columns[key] = Sampled(column.name, column.cells.take(found), column.decimal)
                layout.joined.add(key)


def _is_performance(layout: Layout) -> bool:
    """Features such as `max_dpd_12m` and `months_on_book` don't make an application file one."""
    keys, dpds = candidates("link", layout), candidates("dpd", layout)
    if not (keys and dpds and (candidates("mob", layout) or candidates("snapshot", layout))):
        return False
    named = says(NAMES["dpd"][0], dpds[0].name) and not candidates("decision", layout)
    return named or not any(key.is_unique for key in keys)


def _signs_of_applications(layout: Layout) -> tuple[bool, ...]:
    """Earlier applications have decisions too, and a list of outcomes has little else."""
    earlier = all(says(EARLIER, path.stem) for path in layout.paths) and not (
        layout.named_for or candidates("outcome", layout)
    )
    roles = (bool(candidates(role, layout)) for role in ("decision", "outcome", "id", "date"))
    return not earlier, bool(layout.named_for), _has_features(layout), *roles


def _has_features(layout: Layout) -> bool:
    roles = [c for role in ("link", "decision", "outcome") for c in candidates(role, layout)]
    return any(column not in roles and not column.is_date for column in layout.columns.values())


def _tells_the_end(layout: Layout, main: Layout) -> bool:
    """A list of the applications' outcomes, whose dates are later than theirs."""
    earlier = any(says(EARLIER, path.stem) for path in layout.paths)
    return bool(candidates("outcome", layout)) and not (earlier or candidates("outcome", main))


def _settle_join(layout: Layout, main: Layout) -> bool:
    """A file of other columns, about the same applications or customers."""
    if (
        layout.named_for
        or len(layout.columns.keys() & main.columns) > (len(layout.columns) + 1) / 2
    ):
        return False
    pairs = [(theirs, main.get(theirs.name)) for theirs in layout.columns.values()]
    pairs = [pair for pair in pairs if says(r".*(id|no|nr|num|number|key|ref|号)", pair[0].name)]
    for role in ("customer", "link"):
        pairs += [(a, b) for a in candidates(role, layout) for b in candidates(role, main)]
    for theirs, ours in pairs:
        if ours and ours.distinct > 1 and share_found(main.keys(ours), layout.keys(theirs)) > 0.3:
            dates = [
                c.name for c in candidates("date", layout) if header_key(c.name) not in main.columns
            ]
            layout.options["key"] = ours.name
            repeats = theirs.distinct < theirs.filled.sum()
            if repeats or (dates and not _tells_the_end(layout, main)):
                layout.options["dated"] = dates[0] if len(dates) == 1 else FILL_IN
            layout.call(theirs, ours.name)
            return True
    return False
