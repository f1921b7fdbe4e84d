"""Every file format as one thing: a header, and blocks of cells that know their lines."""

import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from credit_assets.errors import InputError, listed
from credit_assets.intake import limits
from credit_assets.intake.formats.delimited import DelimitedGrid
from credit_assets.intake.formats.grid import Grid
from credit_assets.intake.formats.parquet import ParquetGrid
from credit_assets.intake.formats.sas import SasGrid
from credit_assets.intake.formats.workbook import WorkbookGrid
from credit_assets.intake.listing import is_passed_over
from credit_assets.project.settings import Source

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowInvalid)


@contextmanager
def open_grid(
    path: Path, name: str, source: Source, wanted: Collection[str] = ()
) -> Iterator[Grid]:
    """Open a file by its extension. `wanted` are column names, by which the header is found."""
    try:
        with ExitStack() as stack:
            room = max(limits.UNPACKED_FLOOR_BYTES, limits.MAX_PACKING_RATIO * path.stat().st_size)
            stream: IO[bytes] = stack.enter_context(path.open("rb"))
            suffix = path.suffix.lower()
            if suffix == ".zip":
                stream, suffix = _only_member(stream, name)
            elif suffix == ".gz":
                stream = pa.CompressedInputStream(stream, "gzip")
                suffix = Path(path.stem).suffix.lower()
            if suffix not in (*_WORKBOOKS, ".parquet", ".pq", ".sas7bdat"):
                yield DelimitedGrid(stream, name, source, wanted, room)
                return
            if path.suffix.lower() != suffix:
                stream = io.BytesIO(stream.read(room))  # these formats are read from their end
            if suffix in _WORKBOOKS:
                yield WorkbookGrid(stream, name, source, wanted, merges=suffix != ".ods")
            elif source.header:
                raise InputError(
                    f"{name} names its own columns. In credit.yaml, use `rename` in place of "
                    "`header`."
                )
            elif suffix == ".sas7bdat":
                yield SasGrid(stream, name, source)
            else:
                yield ParquetGrid(stream, name)
    except _DAMAGE as error:
        # Arrow's messages quote the line that they stopped at.
        cause = "it is malformed" if isinstance(error, pa.ArrowInvalid) else error
        raise InputError(
            f"{name} can't be read ({getattr(error, 'strerror', None) or cause}). Check that it "
            "is there, whole, and what its extension says; else copy or export it again."
        ) from None


def _only_member(stream: IO[bytes], name: str) -> tuple[IO[bytes], str]:
    archive = zipfile.ZipFile(stream)
    members = [
        member
        for member in archive.namelist()
        if not member.endswith("/") and not is_passed_over(Path(member).name)
    ]
    if len(members) != 1:
        raise InputError(
            f"{name} must hold one file, but holds {listed(members) or 'none'}. "
            "Unpack it, and name its files in credit.yaml."
        )
    try:
        return archive.open(members[0]), Path(members[0]).suffix.lower()
    except RuntimeError:
        raise InputError(
            f"{name} has a password, or is packed in an unusual way. Unpack it first."
        ) from None
