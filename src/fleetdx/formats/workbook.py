"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from fleetdx.formats.blocks import Block, Origin
from fleetdx.formats.columns import Roles
from fleetdx.formats.grid import TITLE_ROWS, Grid


def read_workbook(stream: IO[bytes], origin: Origin, roles: Roles, sheet: str | None) -> Iterator[Block]:
    """The one sheet that has the header, or the sheet named."""
    try:
        book = CalamineWorkbook.from_filelike(stream)
        if sheet is not None and sheet not in book.sheet_names:
            raise origin.error(None, f"there is no sheet {sheet!r} among {book.sheet_names}")
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in ([sheet] if sheet else book.sheet_names)
        }
    except CalamineError as error:
        raise origin.error(None, f"the workbook is unreadable: {error}") from None
    headers = {name: at for name, rows in sheets.items() if (at := _header_at(rows, roles)) is not None}
    if len(headers) > 1:
        raise origin.error(None, f"the sheets {list(headers)} each have a table; choose one with --sheet")
    if not headers:
        first = next((row for rows in sheets.values() for row in rows if any(row)), None)
        raise origin.error(
            None,
            roles.missing(roles.required[0], first)
            if first and roles.required
            else "the workbook has no table",
        )
    [(name, at)] = headers.items()
    header = [
        int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in sheets[name][at]
    ]
    yield from Grid(origin, at + 1, header, roles).blocks(islice(enumerate(sheets[name], 1), at + 1, None))


def _header_at(rows: list[list[Any]], roles: Roles) -> int | None:
    return next((at for at, row in enumerate(rows[:TITLE_ROWS]) if roles.is_header(row)), None)
