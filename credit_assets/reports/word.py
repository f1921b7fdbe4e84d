"""A report's blocks as a Word file, in Word's own styles, so that a person can go on editing it."""

import io
import re
from copy import deepcopy
from datetime import datetime
from itertools import chain
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor

from credit_assets.methods.charts import BLUE
from credit_assets.methods.formats import one_line, text_width
from credit_assets.reports.document import (
    Block,
    Chart,
    Charts,
    Figures,
    Heading,
    Listing,
    Notice,
    Report,
    ReportTable,
)

_TEXT_CM = 17.0  # A4, less the margins
_LETTERS = 102  # that fit across it in a table
_SHORT_TABLE = 14  # rows that are kept on one page
_LONGEST_WORD, _LONGEST_CELL = 22, 66
_PALE = "E8EEF7"


class Gap(str):
    """What only a person can write."""


def render_word(report: Report, dated: datetime) -> bytes:
    """The same report gives the same bytes."""
    document = _blank(report, dated)
    document.add_heading(one_line(report.title), 0)
    document.add_paragraph(one_line(report.subtitle), "Subtitle")
    sections = [section for section in report.sections if section.on_page]
    titles = [f"{number}. {section.title}" for number, section in enumerate(sections, 1)]
    _contents(document, titles)
    for number, (title, section) in enumerate(zip(titles, sections, strict=True)):
        heading = document.add_heading(title, 1)
        heading.paragraph_format.page_break_before = number == 0
        _child(heading._p, "bookmarkStart", id=number, name=f"_Toc{number}")
        _child(heading._p, "bookmarkEnd", id=number)
        for block in section.on_page:
            _add(document, block)

    saved, fixed = io.BytesIO(), io.BytesIO()
    document.save(saved)
    with ZipFile(saved) as parts, ZipFile(fixed, "w") as undated:
        for name in parts.namelist():
            undated.writestr(ZipInfo(name), parts.read(name), ZIP_DEFLATED)
    return fixed.getvalue()


def _blank(report: Report, dated: datetime) -> Any:
    document: Any = docx.Document()
    about, page, styles = document.core_properties, document.sections[0], document.styles
    about.title, about.author, about.comments = one_line(report.title)[:255], "", ""
    about.last_modified_by, about.created, about.modified = "", dated, dated
    page.page_width, page.page_height = Cm(21), Cm(29.7)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(2)
    for name, size, after in (
        ("Normal", 10, 6),
        ("Caption", 9.5, 2),
        ("Note", 8.5, 4),
        ("Cell", 8.5, 1),
        ("Small cell", 7.5, 1),
        ("Listing", 8, 0),
        ("To write", 10, 8),
        ("toc 1", 11, 4),
    ):
        if name not in styles:
            styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
        style = styles[name]
        style.font.size, style.paragraph_format.space_after = Pt(size), Pt(after)
        style.font.name = "Courier New" if name == "Listing" else "Arial"
        style.paragraph_format.line_spacing = 1.1 if name == "Normal" else 1
        style.paragraph_format.keep_with_next = name in ("Caption", "Note")
        style.paragraph_format.space_before = Pt(
            10 if name == "Caption" else "cell" in name.lower()
        )
    styles.add_style("Code", WD_STYLE_TYPE.CHARACTER).font.name = "Courier New"
    styles["Code"].font.size = Pt(8.5)
    styles["Note"].font.color.rgb = RGBColor(0x55, 0x5F, 0x6D)
    for name in ("Title", "Heading 1", "Heading 2", "Caption"):
        styles[name].font.color.rgb = RGBColor.from_string(BLUE[1:])
    for name in ("Title", "Subtitle", "Heading 1", "Heading 2"):
        styles[name].element.rPr.rFonts.attrib.clear()  # the theme's font would win
        styles[name].font.name = "Arial"
    footer = page.footer.paragraphs[0]
    footer.style = styles["Note"]
    footer.add_run(f"{one_line(report.title)} · page ")
    _child(footer._p, "fldSimple", instr="PAGE").append(footer.add_run("1")._r)
    return document


def _contents(document: Any, titles: list[str]) -> None:
    """A real table of contents. Word adds the page numbers when it is told to update it."""
    for number, title in enumerate(titles):
        line = _paragraph(document, "toc 1")
        if number == 0:
            _child(line.add_run()._r, "fldChar", fldCharType="begin")
            _child(line.add_run()._r, "instrText").text = r'TOC \o "1-1" \h'
            _child(line.add_run()._r, "fldChar", fldCharType="separate")
        _child(line._p, "hyperlink", anchor=f"_Toc{number}").append(line.add_run(title)._r)
    _child(line.add_run()._r, "fldChar", fldCharType="end")


def _add(document: Any, block: Block) -> None:
    match block:
        case Gap():
            gap = _paragraph(document, "To write").add_run(f"[To write: {block}]")
            gap.font.highlight_color = WD_COLOR_INDEX.YELLOW
        case str():
            _prose(document.add_paragraph(), block).paragraph_format.space_before = Pt(6)
        case Heading():
            _paragraph(document, "Heading 2", block.text)
        case Notice():
            _paragraph(document, "Caption", block.title)
            for sentence in block.sentences:
                _prose(_paragraph(document, "List Bullet"), sentence)
        case Figures():
            for figure in block.figures:
                said = f"{figure.name}: {figure.value} ({figure.detail})"
                _prose(_paragraph(document, "List Bullet"), said)
        case Listing():
            _paragraph(document, "Caption", block.title)
            for line in block.text.splitlines():
                _paragraph(document, "Listing", line)
        case Charts():
            _charts(document, block)
        case ReportTable():
            _table(document, block)


def _paragraph(within: Any, style: str, text: str = "") -> Any:
    paragraph = within.add_paragraph(one_line(text))
    paragraph._p.style = style.replace(" ", "")  # its id: a look-up by name reads every style
    return paragraph


def _prose(paragraph: Any, sentence: str) -> Any:
    for place, piece in enumerate(re.split(r"`([^`]+)`", one_line(sentence))):
        paragraph.add_run(piece, "Code" if place % 2 else None)
    return paragraph


def _charts(document: Any, block: Charts) -> None:
    narrow = [chart for chart in block.charts if not chart.wide]
    for chart in block.charts:
        if chart.wide:
            _chart(document, document.add_paragraph(), chart, _TEXT_CM)
    if narrow:
        grid = _grid(document, (len(narrow) + 1) // 2, [Cm(_TEXT_CM / 2)] * 2)
        cells = [cell for row in grid.rows for cell in row.cells]
        for row in grid.rows:
            _child(row._tr.get_or_add_trPr(), "cantSplit")
        for cell, chart in zip(cells, narrow, strict=False):
            _chart(cell, cell.paragraphs[0], chart, _TEXT_CM / 2 - 0.4)
            for paragraph in cell.paragraphs:  # in a table, it would chain the rows together
                paragraph.paragraph_format.keep_with_next = False


def _chart(within: Any, title: Any, chart: Chart, width: float) -> None:
    title.text, title.style = one_line(chart.title), "Caption"
    if chart.note:
        _prose(_paragraph(within, "Note"), chart.note)
    picture = within.add_paragraph().add_run().add_picture(io.BytesIO(chart.png()), Cm(width))
    picture._inline.docPr.set("descr", one_line(f"{chart.title}. {chart.note}"))


def _table(document: Any, block: ReportTable) -> None:
    _paragraph(document, "Caption", block.title)
    if block.note:
        _prose(_paragraph(document, "Note"), block.note)
    names, count = list(block.rows), len(block.rows)
    columns = [[one_line(block.heading(name)), *block.texts(name, count)] for name in names]
    widths, crowded = _widths(columns)
    table = _grid(document, 1, widths, "Table Grid")
    borders = _child(table._tbl.tblPr, "tblBorders")
    table._tbl.tblPr.find(qn("w:tblLayout")).addprevious(borders)
    for side in ("top", "left", "bottom", "right", "insideH", "insideV"):
        drawn = side in ("top", "bottom", "insideH")
        _child(borders, side, val="single" if drawn else "nil", sz=4, color="C9D1DC")

    # One row is formatted and the others are copies, which is many times faster.
    (first,) = table.rows
    _child(first._tr.get_or_add_trPr(), "cantSplit")
    for cell, width, name in zip(first.cells, widths, names, strict=True):
        cell.width, paragraph = width, cell.paragraphs[0]
        paragraph._p.style = "Smallcell" if crowded else "Cell"
        paragraph.add_run(" ")
        paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if block.is_numeric(name) else None
    table._tbl.extend([deepcopy(first._tr) for _ in range(count)])
    texts = chain.from_iterable(zip(*columns, strict=True))
    for holder, text in zip(table._tbl.iter(qn("w:t")), texts, strict=True):
        holder.text = text

    _child(first._tr.trPr, "tblHeader")
    for cell in first.cells:
        cell.paragraphs[0].runs[0].bold = True
        _child(cell._tc.get_or_add_tcPr(), "shd", val="clear", fill=_PALE)
    for row in table.rows[: count if count <= _SHORT_TABLE else 2]:
        row.cells[0].paragraphs[0].paragraph_format.keep_with_next = True
    _paragraph(document, "Cell")  # or Word joins it to a table that follows


def _grid(document: Any, rows: int, widths: list[Cm], style: str | None = None) -> Any:
    table = document.add_table(rows, len(widths), style)
    table.autofit = False
    margins = _child(table._tbl.tblPr, "tblCellMar")
    table._tbl.tblPr.find(qn("w:tblLayout")).addnext(margins)
    for side in ("left", "right"):
        _child(margins, side, w=50, type="dxa")
    for column, width in zip(table.columns, widths, strict=True):
        column.width = width
    return table


def _widths(columns: list[list[str]]) -> tuple[list[Cm], bool]:
    """Room for each column's longest word, then for its longest cell; and whether that is tight."""
    least, wanted = [], []
    for heading, *cells in columns:
        word = max(
            (text_width(word) for text in (heading, *cells) for word in text.split()), default=0
        )
        cell = max(map(text_width, cells), default=0)
        least.append(min(word, _LONGEST_WORD) + 2)
        wanted.append(max(min(cell, _LONGEST_CELL) + 2, least[-1]))
    crowded = sum(least) > 0.85 * _LETTERS
    room = max(_LETTERS * (1.13 if crowded else 1) - sum(least), 0)
    spare = min(room / max(sum(wanted) - sum(least), 1), 1)
    shares = [low + spare * (high - low) for low, high in zip(least, wanted, strict=True)]
    # A few narrow columns, spread over the whole page, are hard to read across.
    across = _TEXT_CM * min(max(1.4 * sum(shares) / _LETTERS, 0.5), 1)
    return [Cm(across * share / sum(shares)) for share in shares], crowded


def _child(parent: Any, tag: str, **attributes: object) -> Any:
    element = OxmlElement(f"w:{tag}", {qn(f"w:{k}"): str(v) for k, v in attributes.items()})
    parent.append(element)
    return element
