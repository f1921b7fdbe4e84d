"""Where each line of each file went, and what there is to say about it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from credit_assets.errors import counted, listed
from credit_assets.intake import quarantine
from credit_assets.intake.parsed import Parsed

FATES = (
    *("approved", "rejected", "other", "performance", "for_joins", "repeated", "superseded"),
    *("out_of_scope", "quarantined", "title_footer"),
)


@dataclass
class Account:
    """One file's lines."""

    name: str
    counts: Counter[str]
    quarantined: pa.Table

    @classmethod
    def open(cls, name: str, parsed: Parsed) -> "Account":
        # A copy, so that the parsed file need not stay mapped.
        quarantined = quarantine.in_line_order([parsed.quarantined])
        return cls(name, Counter(parsed.notes["counts"], quarantined=len(quarantined)), quarantined)

    def set_aside(self, entries: pa.Table) -> None:
        self.quarantined = quarantine.in_line_order([self.quarantined, entries])
        self.counts["quarantined"] += len(entries)

    def check_share(self) -> None:
        rows = self.counts["lines"] - self.counts["title_footer"]
        quarantine.check_share(self.name, self.quarantined, rows)


@dataclass
class Superseding:
    """What one file replaced."""

    rows: Counter[str] = field(default_factory=Counter)  # by the file that lost them
    changed: int = 0
    columns: Counter[str] = field(default_factory=Counter)


@dataclass
class Remarks:
    messages: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def tell_superseded(self, by_winner: Mapping[str, Superseding], most: int = 10) -> None:
        ranked = sorted(by_winner.items(), key=lambda item: (not item[1].changed, item[0]))
        for winner, lost in ranked[:most]:
            columns = [f"{name} in {n:,}" for name, n in lost.columns.most_common() if n]
            change = (
                f"{lost.changed:,} changed ({listed(columns)})" if lost.changed else "none changed"
            )
            self.messages.append(
                f"{winner} supersedes {counted(lost.rows.total(), 'row')} of "
                f"{listed(sorted(lost.rows), 3)}: {change}."
            )
        if ranked[most:]:
            others = listed([winner for winner, _ in ranked[most:]], 3)
            self.messages.append(f"Rows are also superseded by {others}.")
