"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.formats.tabular.blocks import Block, Origin
from fleetdx.formats.tabular.grid import TITLE_ROWS, checked_header, grid_blocks, header_among, matches
from fleetdx.formats.tabular.text import CHUNK_BYTES

_FILLED_CELL = re.compile(rb'c r="([A-Za-z]+)(\d{1,12})"[^<>/]*>')
_Sheets = dict[str, list[list[Any]]]


def read_workbook(
    stream: IO[bytes], origin: Origin, sought: Collection[str], sheet: str | None
) -> Iterator[Block]:
    """The one sheet that has the header, or the sheet named."""
    with origin.at(None):
        sheets = {name: rows for name, rows in _sheets(stream, sheet).items() if rows}
    tops = {name: header_among(rows[:TITLE_ROWS], sought) for name, rows in sheets.items()}
    headers = {name: sheets[name][at] for name, at in tops.items()}
    scores = {name: (matches(cells, sought), len(cells) > 1) for name, cells in headers.items()}
    best = [name for name in sheets if scores[name] == max(scores.values())]
    if len(best) > 1 and (scores[best[0]][0] or not sought):
        raise origin.error(None, f"the sheets {best} each have a table; choose one with --sheet")
    for name in best[:1]:
        header = [int(c) if isinstance(c, float) and c.is_integer() else c for c in headers[name]]
        yield (head := checked_header(Block(origin, header, [], [], header_line=tops[name] + 1)))
        yield from grid_blocks(head, islice(enumerate(sheets[name], 1), tops[name] + 1, None))


def _sheets(stream: IO[bytes], only: str | None) -> _Sheets:
    try:
        _check_size(stream)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        if only and only not in book.sheet_names:
            raise InputError(f"there is no sheet {only!r} among {book.sheet_names}")
        names = [only] if only else book.sheet_names
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except InputError:
        raise
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(f"the workbook is unreadable: {error}") from None


def _check_size(stream: IO[bytes]) -> None:
    """A sheet is held whole, out to its farthest cell, however small the file."""
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                "a zip archive that is not an .xlsx workbook; unzip it, or save it as .xlsx or CSV"
            )
        if sum(part.file_size for part in archive.infolist()) > limits.HELD_FILE_BYTES:
            raise InputError(
                f"it unzips to over the limit of {limits.HELD_FILE_BYTES:,} bytes; save it as CSV"
            )
        cells = 0
        for part in archive.infolist():
            with archive.open(part) as xml:
                cells += _span(xml)
            if cells > limits.WORKBOOK_CELLS:
                raise InputError(
                    f"its sheets span over the limit of {limits.WORKBOOK_CELLS:,} cells; save it as CSV"
                )


def _span(xml: IO[bytes]) -> int:
    width, height, tail = 0, 0, b""
    while piece := xml.read(CHUNK_BYTES):
        if found := _FILLED_CELL.findall(tail + piece):
            letters, rows = map(set, zip(*found, strict=True))
            width, height = max(width, *map(_column_number, letters)), max(height, *map(int, rows))
        tail = piece[-200:]
    return width * height


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[:-9:-1]))
