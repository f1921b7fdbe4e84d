"""CSV and its kin.

Arrow reads each stretch of the file in which a line is a row. Python's reader, which counts lines,
takes the stretches with line breaks inside quotes, and the foot of the file.
"""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import IO, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from credit_assets.errors import InputError
from credit_assets.intake import limits
from credit_assets.intake.formats.grid import SAMPLE_ROWS, Block, Record, WrittenGrid, header_rank
from credit_assets.intake.threads import ahead
from credit_assets.intake.values.text import text_bytes
from credit_assets.project.settings import Source

STRETCH_BYTES = 8_000_000
_SAMPLE_BYTES = 65_536
_DELIMITERS = ",;\t|"
_DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
}

csv.field_size_limit(max(csv.field_size_limit(), 4 * STRETCH_BYTES))


class DelimitedGrid(WrittenGrid):
    delimiter: str

    def __init__(
        self, stream: IO[bytes], name: str, source: Source, wanted: Collection[str], room: int
    ) -> None:
        self.name, self._encoding, self._room = name, source.encoding, room
        stream = io.BufferedReader(stream, _SAMPLE_BYTES)  # type: ignore[type-var]
        self._first_bytes = stream.peek()[:_SAMPLE_BYTES]
        try:
            is_utf8 = codecs.lookup(source.encoding).name == "utf-8"
            self._stream = (
                stream
                if is_utf8
                else pa.transcoding_input_stream(
                    pa.PythonFile(stream, "r"), source.encoding, "utf-8"
                )
            )
        except LookupError:
            raise InputError(
                f"credit.yaml: `encoding: {source.encoding}`, set for {name}, is not an encoding. "
                "Try cp1252, gbk or utf-16."
            ) from None
        self._part_line, self._at_end = b"", False
        start = self._read().removeprefix(codecs.BOM_UTF8)
        top = start[: _end_of_lines(start, SAMPLE_ROWS)]
        self._check(top, 1)
        if b"\0" in top.partition(b"\n")[0]:
            self._refuse_encoding(1)
        wanted = () if source.header else wanted
        self.delimiter = self._choose_delimiter(top.decode(), source.delimiter, wanted)
        records = list(_records(top.decode(), self.delimiter))
        super().__init__(name, records, wanted, source.header)
        breaks = "".join(records[self.skipped - 1].cells).count("\n") if self.skipped else 0
        self._line = self.header_line + breaks + 1
        self._start = start[_end_of_lines(start, self._line - 1) + 1 :]

    def blocks(self, columns: Sequence[int], keys: Sequence[int] = ()) -> Iterator[Block]:
        unfinished = ""
        for stretch, is_foot in ahead(self._stretches()):
            data, unfinished = unfinished.encode() + stretch, ""
            self._check(data, self._line)
            block = None if is_foot else self._line_by_line(data, columns, keys)
            if block is None:
                records, unfinished = self._record_by_record(data.decode(), is_foot)
                block = self._block(
                    self._without_footer(records, keys) if is_foot else records, columns
                )
            yield block

    def _choose_delimiter(self, top: str, given: str | None, wanted: Collection[str]) -> str:
        """By the columns that it brings out. Titles mislead csv.Sniffer and DuckDB's sniffer."""
        if given is not None:
            delimiter = _DELIMITER_NAMES.get(given.lower(), given)
            if len(delimiter.encode()) != 1 or delimiter in '"\r\n\0':
                raise InputError(
                    f"credit.yaml: `delimiter`, set for {self.name}, must be one plain character, "
                    f"or `tab`, not {given!r}."
                )
            return delimiter
        if declared := re.match(r'"?sep=([\t -!#-~])', top, re.IGNORECASE):
            return declared[1]

        def fit(delimiter: str) -> tuple[int, int]:
            records = list(islice(_records(top, delimiter), SAMPLE_ROWS))
            (names, _), position = header_rank(records, wanted)
            width = len(records[position].cells)
            alike = sum(0 <= len(record.cells) - width <= 1 for record in records)
            return names if wanted else 0, alike * (width - 1)

        marks = [mark for mark in _DELIMITERS if mark in top] or [",", *" " * (" " in top)]
        return max(marks, key=fit) if len(marks) > 1 else marks[0]

    def _read(self) -> bytes:
        """The next whole lines, with every kind of line end as \\n."""
        try:
            new = self._stream.read(STRETCH_BYTES)
        except UnicodeError:
            self._refuse_encoding(None)
        self._at_end = len(new) < STRETCH_BYTES
        self._room -= len(new)
        if self._room < 0:
            raise InputError(
                f"{self.name} unpacks to over {limits.MAX_PACKING_RATIO} times its size, which is "
                "the limit. If it really is your data, unpack it first."
            )
        cut = len(new)
        if not self._at_end:  # a \r at the very end may be half of a \r\n
            cut = max(new.rfind(b"\n"), new.rfind(b"\r", 0, -1)) + 1 or cut
        data = self._part_line + (new if self._at_end else memoryview(new)[:cut])
        self._part_line = new[cut:]
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data

    def _stretches(self) -> Iterator[tuple[bytes, bool]]:
        """Runs of whole lines. The last, flagged, is short and holds any footer."""
        data, self._start = self._start, b""
        while not self._at_end:
            following = self._read()
            if self._at_end:
                data += following
            else:
                yield data, False
                data = following
        cut, blank = len(data), f'{self.delimiter} "\n'.encode()
        while cut and data[cut - 1] in blank:  # a piece at a time, since stripping copies
            start = max(cut - _SAMPLE_BYTES, 0)
            cut = start + len(data[start:cut].rstrip(blank))
        for _ in range(limits.MAX_FOOTER_LINES):
            cut = max(data.rfind(b"\n", 0, cut), 0)
        if cut:
            yield data[: cut + 1], False
        yield data[cut + 1 if cut else 0 :], True

    def _check(self, data: bytes, line: int) -> None:
        """Refuse overlong lines, and bytes that are no text. `data` starts on `line`."""
        start, most = 0, limits.MAX_LINE_BYTES
        while len(data) - start > most:
            end = data.rfind(b"\n", start, start + most + 1)
            if end < 0:
                line += data.count(b"\n", 0, start)
                raise InputError(
                    f"{self.name}, line {line}: longer than the limit of {most:,} bytes. "
                    "Check that the file is a table with a row on each line."
                )
            start = end + 1
        try:
            if not data.isascii():
                data.decode()
        except UnicodeDecodeError as error:
            self._refuse_encoding(line + data.count(b"\n", 0, error.start))

    def _refuse_encoding(self, line: int | None) -> NoReturn:
        if _is_binary(self._first_bytes):
            raise InputError(
                f"{self.name} is a binary file, and not one that its extension names as Parquet, "
                "a workbook, .sas7bdat, .gz or .zip. Correct the extension, or export it as CSV."
            ) from None
        place = f"{self.name}, line {line}" if line else self.name
        raise InputError(
            f"{place}: not {self._encoding.upper()} text. Set `encoding` for this "
            "file's source in credit.yaml, such as cp1252 (Western Windows), gbk (Chinese Windows) "
            "or utf-16 (Excel's Unicode text), or save the file as UTF-8."
        ) from None

    def _line_by_line(
        self, data: bytes, columns: Sequence[int], keys: Sequence[int]
    ) -> Block | None:
        """None unless each line is a row, and Arrow reads it as Python would."""
        quoted = b'"' in data
        if not data or data.startswith(codecs.BOM_UTF8) or max(columns, default=0) >= self._width:
            return None
        # Arrow would keep the quotes of a cell that opens with a space.
        if quoted and re.search(rb' "(?<![^ \n%s] ")' % re.escape(self.delimiter).encode(), data):
            return None
        odd_rows: list[int] = []

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            odd_rows.append(row.number - 1)
            return "skip"

        probe, overflow = [*keys, *columns, 0][0], range(len(self.header), self._width)
        names = [str(place) for place in dict.fromkeys([probe, *columns, *overflow])]
        table = pyarrow.csv.read_csv(
            # A quote left open swallows the added line, and so shows in the count.
            pa.py_buffer(data + b"\n" if quoted else data),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=len(data) + 2,
                column_names=[str(place) for place in range(self._width)],
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=names,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        count = len(table) + len(odd_rows) - quoted
        if quoted and count != data.count(b"\n"):
            return None
        rows = np.delete(np.arange(count), odd_rows) if odd_rows else np.arange(count)
        table = table.slice(0, len(rows))
        doubtful = self._doubtful(table, probe, overflow)
        extra: list[Record] = []
        if odd_rows or len(doubtful):
            lines = data.decode().split("\n")

            def record(row: int) -> Record:
                return Record(
                    self._line + row, next(_records(lines[row] + "\n", self.delimiter)).cells
                )

            extra = [record(row) for row in odd_rows]
            keep = np.ones(len(rows), dtype=bool)
            keep[doubtful] = [self._is_data(record(row)) for row in rows[doubtful].tolist()]
            table, rows = table.filter(keep), rows[keep]
        whole = table.combine_chunks()  # which, unlike a column's, copies nothing that is whole
        cells = {c: next(whole[str(c)].iterchunks(), pa.array([], pa.string())) for c in columns}
        block = Block(self._line + rows, cells)
        self._line += count
        return _merged(block, self._block(extra, columns)) if extra else block

    def _doubtful(self, table: pa.Table, probe: int, overflow: range) -> np.ndarray:
        """The rows that may be blank, a repeated header, or longer than the header."""
        cells = table[str(probe)]
        if any((text_bytes(part).view(np.int8) <= ord(" ")).any() for part in cells.chunks):
            cells = pc.utf8_trim(cells, " \t\xa0\ufeff")  # a byte beyond ASCII is negative
        marked = pc.is_in(cells, pa.array([None, "", *self.header], pa.string()))
        for place in overflow:
            marked = pc.or_(marked, table[str(place)].is_valid())
        return pc.indices_nonzero(marked.combine_chunks()).to_numpy()

    def _record_by_record(self, text: str, is_foot: bool) -> tuple[list[Record], str]:
        """The finished records, and the text of one whose quote is still open."""
        if text and not text.endswith("\n"):
            text += "\n"
        *records, last = _records(text + "\n", self.delimiter, self._line)
        lines = text.split("\n")
        for record, following in zip(records, chain(records[1:], [last]), strict=False):
            if following.line - record.line > 1:
                self._check_quotes(
                    record, lines[record.line - self._line : following.line - self._line]
                )
        unfinished = "\n".join(lines[last.line - self._line :])
        if unfinished and (is_foot or len(unfinished) > limits.MAX_LINE_BYTES):
            self._refuse_quote(last.line)
        self._line = last.line
        return records, unfinished

    def _check_quotes(self, record: Record, lines: list[str]) -> None:
        """A stray quote would swallow the rows up to the next one, and lose them unseen."""
        mark = re.escape(self.delimiter)
        cell = rf'(?: *+"(?:[^"]|"")*+" *+|(?! *")[^{mark}\n]*+|"[^\n{mark}]*+)'
        whole_rows = all(line.count(self.delimiter) == self._width - 1 > 1 for line in lines)
        if whole_rows or not re.fullmatch(rf"{cell}(?:{mark}{cell})*+", "\n".join(lines)):
            self._refuse_quote(record.line)

    def _refuse_quote(self, line: int) -> NoReturn:
        raise InputError(
            f'{self.name}, line {line}: a quote (") opens here and is not closed, so the rows '
            "below would be read as one value. Close it or remove it."
        )


def _end_of_lines(data: bytes, count: int) -> int:
    """Where the last of the first `count` lines ends; -1 for none."""
    end = -1
    for _ in range(count):
        if (end := data.find(b"\n", end + 1)) < 0:
            return len(data)
    return end


def _is_binary(start: bytes) -> bool:
    """Text has hardly any control codes, read by bytes or else in wider characters."""
    texts = (start.decode(way, "replace") for way in ("latin-1", "utf-16le", "utf-16be", "utf-32"))
    return all(len(re.findall("[\0-\b\x0e-\x1f\ufffd]", t)) > 1 + len(t) / 100 for t in texts)


def _records(text: str, delimiter: str, first_line: int = 1) -> Iterator[Record]:
    padded_quotes = delimiter != " " and ' "' in text
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=padded_quotes)
    line = first_line
    for cells in reader:
        yield Record(line, cells)
        line = first_line + reader.line_num


def _merged(block: Block, other: Block) -> Block:
    if not len(other.lines):
        return block
    lines = np.concatenate([block.lines, other.lines])
    order = np.argsort(lines)
    cells = {c: pa.concat_arrays([v, other.cells[c]]).take(order) for c, v in block.cells.items()}
    return Block(lines[order], cells)
