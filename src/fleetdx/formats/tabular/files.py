"""Tells what a file is by its content, whatever its name, and hands it to its reader."""

import io
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator
from itertools import chain, dropwhile
from pathlib import Path
from typing import IO

from fleetdx.domain import limits
from fleetdx.formats.tabular.blocks import Block, Origin
from fleetdx.formats.tabular.delimited import read_delimited
from fleetdx.formats.tabular.json_records import RecordRun, is_json, read_json
from fleetdx.formats.tabular.text import Chunk, chunks, opened

TextReader = Callable[[Iterator[Chunk], Origin, Collection[str]], Iterator[Block | RecordRun]]
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook",
    b"%PDF": "a PDF",
    b"ARROW1": "an Arrow file",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
}


def read_file(
    path: Path,
    origin: Origin,
    sought: Collection[str],
    encoding: str | None,
    sheet: str | None,
    read_text: TextReader = read_delimited,
) -> Iterator[Block | RecordRun]:
    """The header is the row near the top with the most of the `sought` keys. An empty file gives nothing."""
    with opened(path) as stream:
        start, by_rows = stream.peek(8), origin._replace(unit="row")
        for magic, kind in _UNREAD.items():
            if start.startswith(magic):
                raise origin.error(None, f"it is {kind}; give CSV, JSON Lines, Parquet, .xlsx or .gz")
        if start.startswith(b"PAR1"):
            from fleetdx.formats.tabular.arrow import read_parquet

            yield from read_parquet(_seekable(stream, origin), by_rows)
        elif start.startswith(b"PK\x03\x04"):
            from fleetdx.formats.tabular.workbook import read_workbook

            yield from read_workbook(_seekable(stream, origin), by_rows, sought, sheet)
        else:
            lenient = origin.skip is not None and start.removeprefix(BOM_UTF8).lstrip().startswith(b"{")
            text = dropwhile(
                lambda chunk: chunk.text.isspace(), chunks(stream, origin.name, encoding, lenient)
            )
            if (first := next(text, None)) and is_json(first.text):
                yield from read_json(first, text, origin)
            elif first:
                yield from read_text(chain([first], text), origin, sought)


def _seekable(stream: io.BufferedReader, origin: Origin) -> IO[bytes]:
    """Parquet and workbooks keep their index at the end, so what is piped or zipped is held in memory."""
    if isinstance(stream.raw, io.FileIO) and stream.seekable():
        return stream
    held = stream.read(limits.HELD_FILE_BYTES + 1)
    if len(held) > limits.HELD_FILE_BYTES:
        raise origin.error(None, f"over {limits.HELD_FILE_BYTES:,} bytes; give it as a file, not zipped")
    return io.BytesIO(held)
