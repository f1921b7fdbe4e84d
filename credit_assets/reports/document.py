"""The report as plain parts, built once for the page, the workbook, the UI and the terminal."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import pandas as pd

from credit_assets.methods.charts import Drawing
from credit_assets.methods.formats import Format
from credit_assets.methods.workbook import Sheet
from credit_assets.reports.vocabulary import format_of, heading_of

# In pixels. A narrow chart fills half a desktop's page, and shrinks little on a phone.
NARROW, WIDE = 420, 880
Shown: TypeAlias = Literal["open", "folded", "workbook"]


@dataclass(frozen=True)
class ReportTable:
    """`rows` keep the warehouse's column names; the vocabulary gives their headings and formats.

    The title also names the sheet, so it has at most 31 letters. `shown` is for the page,
    which highlights the rows that have text in the column `marked`.
    """

    title: str
    rows: pd.DataFrame
    note: str = ""
    bars: Sequence[str] = ()
    shown: Shown = "open"
    formats: Mapping[str, Format] = field(default_factory=dict)
    headings: Mapping[str, str] = field(default_factory=dict)
    marked: str | None = None

    @property
    def columns(self) -> list[str]:
        """Those to show: a column of marks is left out when it has none."""
        return [c for c in self.rows if c != self.marked or (self.rows[c] != "").any()]

    def heading(self, column: str) -> str:
        return self.headings.get(column) or heading_of(column)

    def format(self, column: str) -> Format:
        return self.formats.get(column) or format_of(column, self.rows[column])

    def texts(self, column: str, most: int) -> list[str]:
        return list(map(self.format(column).text, self.rows[column].head(most).tolist()))

    def is_numeric(self, column: str) -> bool:
        return self.rows[column].dtype.kind in "iuf"

    def sheet(self) -> Sheet:
        flags = {c: self.texts(c, len(self.rows)) for c in self.rows.select_dtypes(bool)}
        return Sheet(
            self.title,
            self.rows.assign(**flags)[self.columns].rename(columns=self.heading),
            {self.heading(c): self.format(c).excel for c in self.rows if self.is_numeric(c)},
            [self.heading(column) for column in self.bars],
            self.note.replace("`", ""),
        )


class Chart(NamedTuple):
    """A `wide` one takes the page's whole width, and is drawn a second time for phones."""

    title: str
    drawing: Drawing
    note: str = ""
    wide: bool = False

    def svg(self, narrow: bool = False) -> str:
        from credit_assets.reports.pictures import svg

        return svg(self.drawing, WIDE if self.wide and not narrow else NARROW)

    def png(self) -> bytes:
        """Without the title and the note, at 180 pixels to the inch."""
        from credit_assets.reports.pictures import png

        return png(self.drawing, WIDE if self.wide else NARROW)


@dataclass(frozen=True)
class Charts:
    """Side by side, two to a row."""

    charts: Sequence[Chart]


class Figure(NamedTuple):
    name: str
    value: str
    detail: str


@dataclass(frozen=True)
class Figures:
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Notice:
    title: str
    sentences: Sequence[str]
    tone: Literal["plain", "warning", "fine"] = "plain"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Listing:
    title: str
    text: str


# A string is a paragraph, in which `backticks` mark code.
Block: TypeAlias = str | ReportTable | Charts | Figures | Notice | Heading | Listing
Blocks: TypeAlias = Iterable[Block]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]

    @property
    def on_page(self) -> list[Block]:
        return [
            b for b in self.blocks if not (isinstance(b, ReportTable) and b.shown == "workbook")
        ]

    @property
    def anchor(self) -> str:
        return re.sub(r"\W+", "-", self.title.lower())


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    sections: list[Section]
