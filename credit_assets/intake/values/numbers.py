"""Numbers as people write them, and whether a comma marks thousands or decimals."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from credit_assets.errors import InputError
from credit_assets.intake.values.text import flags, holds, is_missing, text_bytes, trimmed

_GLANCE = 64  # cells
_CURRENCIES = "$€£¥₹₩₽"


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}|([ ']\d{{3}})+))"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    before, after = f"([{_CURRENCIES}] *)?", f"( *[{_CURRENCIES}%])?"
    plain = before + digits + after
    return rf"^([-+]?{plain}|{before}[-+]{digits}{after}|{plain}-|{before}\({plain}\){after})$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_PLAIN = r"^-?\d+(\.\d+)?$"
_GROUPED = r"^[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*$"  # 1,234 and 1.234 read either way


def in_months(cell: str) -> str:
    """A term without its unit.

    >>> [in_months(cell) for cell in (" 36 months", "60M", "5 years", "48")]
    ['36', '60', '60', '48']
    """
    term = re.fullmatch(r"(\d+)[ -]*(?:m|mos?|mths?|months?|(y|yrs?|years?))", cell.strip().lower())
    return str(int(term[1]) * (12 if term[2] else 1)) if term else cell


def past_the_cap(cell: str) -> str:
    """A count that is capped, as the least that it can be.

    >>> [past_the_cap(cell) for cell in ("90+", "> 90", ">=90", "90")]
    ['91', '91', '90', '90']
    """
    capped = re.fullmatch(r"(\d+) *\+|> *(\d+)|(?:>=|≥) *(\d+)", cell.strip())
    return (capped[3] or str(int(capped[1] or capped[2]) + 1)) if capped else cell


class NumberReader:
    """Reads all of one file's number columns, since any of them may show its decimal mark."""

    def __init__(self, decimal: str | None, delimiter: str | None) -> None:
        self._decimal = decimal or "."
        self._is_set = decimal is not None
        self._delimiter = delimiter
        self._has_points = False
        self._doubt: str | None = None
        self._commas: dict[str, str] = {}  # by column, the first decimal comma
        self._balance: Counter[str] = Counter()  # by column, decimal commas less decimal points

    def read(
        self, cells: pa.Array, column: str, describe: Callable[[int], str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, NaN where missing or unreadable, and the rows that are unreadable."""
        if not pa.types.is_string(cells.type):
            return _finite(_floats(cells))
        numbers = self._read_plain(cells)
        may_hold_commas = numbers is None
        if numbers is None:
            plain = flags(
                pc.match_substring_regex(cells, _PLAIN if self._decimal == "." else r"^-?\d+$")
            )
            numbers = np.array(_floats(pc.if_else(plain, cells, None)))
            odd = np.flatnonzero(~plain & flags(cells.is_valid()))
            written = cells.take(odd).dictionary_encode()
            text, codes = _tidy(written.dictionary), written.indices.to_numpy()
            numbers[odd] = _read_written(text, self._decimal)[codes]
        if not self._is_set:
            self._look_for_points(cells, numbers, describe)
            if may_hold_commas and holds(cells, ","):
                self._weigh_commas(cells, column, describe)
        return _finite(numbers)

    def finish(self) -> None:
        """Refuse to guess. A stray `12,5` among decimal points is only an unreadable value."""
        commas = [place for column, place in self._commas.items() if self._balance[column] > 0]
        if commas or (self._commas and not self._has_points):
            raise InputError(
                f'{[*commas, *self._commas.values()][0]} has a decimal comma. Set `decimal: ","` '
                'for this file\'s source in credit.yaml, or `decimal: "."` if it is a slip.'
            )
        if self._doubt and not self._has_points:
            raise InputError(
                f"{self._doubt} may hold thousands or decimals, and no number in the file settles "
                'it. Set `decimal: "."` or `decimal: ","` for this file\'s source in credit.yaml.'
            )

    def _read_plain(self, cells: pa.Array) -> np.ndarray | None:
        if self._decimal == "." or not holds(cells, "."):
            with suppress(pa.ArrowInvalid):
                cells[:_GLANCE].cast(
                    pa.float64()
                )  # a cast that fails in every cell is slow to say so
                return _floats(cells)
        return None

    def _look_for_points(
        self, cells: pa.Array, numbers: np.ndarray, describe: Callable[[int], str]
    ) -> None:
        if self._has_points or not holds(cells, ".,"):
            return
        if len(cells) > _GLANCE:  # the first few nearly always settle it
            self._look_for_points(cells[:_GLANCE], numbers[:_GLANCE], describe)
            if self._has_points:
                return
        marked = np.isfinite(numbers) & flags(pc.match_substring_regex(cells, "[.,]"))
        grouped = flags(pc.match_substring_regex(cells, _GROUPED))
        self._has_points = bool((marked & ~grouped).any())
        # Commas part the cells where the point is decimal, and semicolons where the comma is.
        if self._delimiter != "," and not self._doubt:
            if self._delimiter != ";":
                grouped = grouped & flags(pc.match_substring(cells, ","))
            if (marked & grouped).any():
                self._doubt = describe(int((marked & grouped).argmax()))

    def _weigh_commas(self, cells: pa.Array, column: str, describe: Callable[[int], str]) -> None:
        text = _tidy(cells)
        point, comma = (flags(pc.match_substring_regex(text, _GRAMMARS[mark])) for mark in ".,")
        self._balance[column] += int(comma.sum()) - int(point.sum())
        if (comma & ~point).any():
            self._commas.setdefault(column, describe(int((comma & ~point).argmax())))


def _tidy(cells: pa.Array) -> pa.Array:
    if (text_bytes(cells) > 127).any():
        # Full-width digits and no-break spaces become plain ones; a raised 2 must not.
        cells = pc.utf8_normalize(pc.replace_substring_regex(cells, r"\p{No}", "?"), "NFKC")
        cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), "’", "'")
    return trimmed(cells)


def _read_written(text: pa.Array, decimal: str) -> np.ndarray:
    """Currency signs, percent signs, thousands and accountants' negatives. Unreadable is inf."""
    readable = flags(pc.match_substring_regex(text, _GRAMMARS[decimal]))
    digits = pc.utf8_trim(pc.if_else(readable, text, None), f"{_CURRENCIES}%()+- ")
    for mark in ("," if decimal == "." else ".", " ", "'"):
        digits = pc.replace_substring(digits, mark, "")
    numbers = _floats(pc.replace_substring(digits, ",", "."))
    negative = flags(pc.match_substring_regex(text, r"^[^\d]*[-(]|-$"))
    unread = np.where(flags(is_missing(text)), np.nan, np.inf)
    return np.where(readable, np.where(negative, -numbers, numbers), unread)


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _finite(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    unreadable = np.flatnonzero(np.isinf(numbers))
    if len(unreadable):
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
    return numbers, unreadable
