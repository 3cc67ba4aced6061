"""Tells what a source is by its content, whatever its name, and hands it to its reader."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from itertools import chain, dropwhile
from os import PathLike
from pathlib import Path
from typing import IO, Any

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case
from fleetdx.formats.event_lines import are_event_lines, read_event_lines
from fleetdx.formats.table_text import content_lines
from fleetdx.formats.tabular.blocks import Block, MessageBlock, Origin, Skip
from fleetdx.formats.tabular.columns import Columns, Roles
from fleetdx.formats.tabular.delimited import read_delimited
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.pandas_frames import read_pandas
from fleetdx.formats.tabular.records import is_json, read_json, read_records
from fleetdx.formats.tabular.text import chunks, opened

Source = Any
"""A path, "-" for standard input, a pandas, Polars or Arrow frame, or one or many dicts."""

_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook",
    b"%PDF": "a PDF",
    b"ARROW1": "an Arrow file",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
}


def name_of(source: Source) -> str:
    if isinstance(source, str | PathLike):
        return "standard input" if str(source) == "-" else str(source)
    return "the frame" if hasattr(source, "columns") else "the cases"


def read_blocks(
    source: Source, roles: Roles, columns: Columns, numerals: Numerals, skip: Skip | None = None
) -> Iterator[Block | MessageBlock]:
    """No block is empty. Rows that are not in a file need no id: they are numbered."""
    if isinstance(source, str | PathLike):
        return _read_file(Path(source), roles, columns, numerals, skip)
    origin = Origin(name_of(source), "row")
    if roles.names.get("case_id") == "case_id":
        roles = roles._replace(required=tuple(role for role in roles.required if role != "case_id"))
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return read_pandas(source, origin, roles)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        from fleetdx.formats.tabular.arrow import read_frame

        return read_frame(source, origin, roles, numerals)
    if isinstance(source, Mapping | Case):
        return read_records([source], origin, roles)
    if not hasattr(source, "__iter__"):
        raise InputError(f"cases come as a path, a frame or dicts, not as a {type(source).__name__}")
    return read_records(source, origin, roles)


def _read_file(
    path: Path, roles: Roles, columns: Columns, numerals: Numerals, skip: Skip | None
) -> Iterator[Block | MessageBlock]:
    name = name_of(path)
    with opened(path) as stream:
        start = stream.peek(8)
        for magic, kind in _UNREAD.items():
            if start.startswith(magic):
                raise InputError.at(name, None, f"it is {kind}; give CSV, JSON Lines, Parquet, .xlsx or .gz")
        if start.startswith(b"PAR1"):
            from fleetdx.formats.tabular.arrow import read_parquet

            yield from read_parquet(_seekable(stream, name), Origin(name, "row"), roles, numerals)
        elif start.startswith(b"PK\x03\x04"):
            from fleetdx.formats.tabular.workbook import read_workbook

            yield from read_workbook(_seekable(stream, name), Origin(name, "row"), roles, columns.sheet)
        else:
            lenient = skip is not None and start.removeprefix(BOM_UTF8).lstrip().startswith(b"{")
            text = dropwhile(
                lambda chunk: chunk.text.isspace(), chunks(stream, name, columns.encoding, lenient)
            )
            if (first := next(text, None)) is None:
                raise InputError.at(name, None, "the file is empty")
            if not any(content_lines(first.text[:10_000])) and (second := next(text, None)):
                first = first._replace(text=first.text + second.text)
            whole = chain([first], text)
            if is_json(first.text):
                yield from read_json(whole, Origin(name, skip=skip), roles)
            elif roles.required == ("case_id",) and are_event_lines(first, roles):
                yield read_event_lines(whole, Origin(name), "stdin" if str(path) == "-" else path.stem)
            else:
                yield from read_delimited(whole, Origin(name), roles, numerals)


def _seekable(stream: io.BufferedReader, name: str) -> IO[bytes]:
    """Parquet and workbooks keep their index at the end, so what is piped or zipped is held in memory."""
    if isinstance(stream.raw, io.FileIO) and stream.seekable():
        return stream
    held = stream.read(limits.HELD_FILE_BYTES + 1)
    if len(held) > limits.HELD_FILE_BYTES:
        raise InputError.at(
            name, None, f"over {limits.HELD_FILE_BYTES:,} bytes; give it as a file, not zipped"
        )
    return io.BytesIO(held)
