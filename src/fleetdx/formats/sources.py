"""The rows of a file, a frame or dicts. A record with `readings` is a case message, and not a flat row."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, case_from, decode_case
from fleetdx.formats.event_lines import are_event_lines, read_event_lines
from fleetdx.formats.table_text import content_lines
from fleetdx.formats.tabular.blocks import Block, Origin, Skip
from fleetdx.formats.tabular.columns import Columns, Roles
from fleetdx.formats.tabular.delimited import read_delimited
from fleetdx.formats.tabular.files import read_file
from fleetdx.formats.tabular.json_records import (
    Numbered,
    RecordRun,
    decoded,
    decoded_row,
    in_runs,
    record_block,
)
from fleetdx.formats.tabular.roles import FlatRows, MessageRows
from fleetdx.formats.tabular.text import Chunk

Source = Any
"""A path, "-" for standard input, a pandas, Polars or Arrow frame, or one or many dicts."""

_BATCH_ROWS = 10_000  # of a file; their diagnoses still take little memory


def name_of(source: Source) -> str:
    if isinstance(source, str | PathLike):
        return "standard input" if str(source) == "-" else str(source)
    return "the frame" if hasattr(source, "columns") else "the cases"


def read_rows(
    source: Source, roles: Roles, columns: Columns, skip: Skip | None = None
) -> Iterator[FlatRows | MessageRows]:
    """No run of rows is empty. Rows that are not in a file need no id. `skip` is for JSON Lines."""
    is_file, is_empty = isinstance(source, str | PathLike), True
    if not is_file and roles.names.get("case_id") == "case_id":
        roles = roles._replace(required=tuple(role for role in roles.required if role != "case_id"))
    for part in _parts(source, roles, columns, skip):
        is_empty = False
        if isinstance(part, RecordRun):
            yield from _records(part, roles)
        elif _holds_messages(part):
            rows = zip(*map(part.cells, range(len(part.header))), strict=True)
            records = (dict(zip(part.header, row, strict=True)) for row in rows)
            yield from _records(RecordRun(part.origin, list(zip(part.lines, records, strict=True))), roles)
        else:
            flat, size = FlatRows.of(part, roles), _BATCH_ROWS if is_file else max(len(part.lines), 1)
            yield from (flat.take(slice(start, start + size)) for start in range(0, len(flat.lines), size))
    if is_file and is_empty:
        raise Origin(name_of(source)).error(None, "the file is empty")


def _holds_messages(block: Block) -> bool:
    if "readings" not in block.header:
        return False
    return all(isinstance(cell, dict) for cell in block.take(slice(1)).cells(block.header.index("readings")))


def _parts(source: Source, roles: Roles, columns: Columns, skip: Skip | None) -> Iterator[Block | RecordRun]:
    if isinstance(source, str | PathLike):
        path, origin = Path(source), Origin(name_of(source), skip=skip)
        read_text = partial(_read_text, roles, "stdin" if str(path) == "-" else path.stem)
        return read_file(path, origin, roles.sought, columns.encoding, columns.sheet, read_text)
    origin = Origin(name_of(source), "row")
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return iter([_pandas_block(source, origin)])
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        from fleetdx.formats.tabular.arrow import read_frame

        return read_frame(source, origin)
    if not (isinstance(source, Case) or hasattr(source, "__iter__")):
        raise InputError(f"cases come as a path, a frame or dicts, not as a {type(source).__name__}")
    return in_runs(enumerate([source] if isinstance(source, Mapping | Case) else source, 1), origin)


def _read_text(
    roles: Roles, case_id: str, text: Iterator[Chunk], origin: Origin, sought: Collection[str]
) -> Iterator[Block | RecordRun]:
    first, origin = next(text), Origin(origin.name)
    if not any(content_lines(first.text[:10_000])) and (second := next(text, None)):
        first = first._replace(text=first.text + second.text)
    if roles.required == ("case_id",) and are_event_lines(first, sought):
        return iter([RecordRun(origin, [(1, read_event_lines(chain([first], text), origin, case_id))])])
    return read_delimited(chain([first], text), origin, sought)


def _pandas_block(frame: Any, origin: Origin) -> Block:
    """A pandas column may mix types, as Arrow's cannot."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    by_dtype, columns = defaultdict(list), dict[int, Any]()
    for at, dtype in enumerate(frame.dtypes.tolist()):
        by_dtype[dtype].append(at)
    for dtype, positions in by_dtype.items():
        alike = frame.iloc[:, positions]
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            columns.update(zip(positions, alike.to_numpy().T, strict=True))
        else:
            columns.update(
                zip(positions, (_pandas_cells(cells.array) for _, cells in alike.items()), strict=True)
            )
    return Block(
        origin, frame.columns.tolist(), range(1, len(frame) + 1), list(map(columns.get, range(len(columns))))
    )


def _pandas_cells(cells: Any) -> Any:
    if cells.dtype.type is str and getattr(cells.dtype, "storage", "") == "pyarrow":
        import pyarrow as pa

        return pa.chunked_array(cells.__arrow_array__()).combine_chunks().cast(pa.string())
    return np.where(cells.isna(), np.array(None), np.array(cells, object)).tolist()


def _records(records: RecordRun, roles: Roles) -> Iterator[FlatRows | MessageRows]:
    origin, read = records.origin, partial(_line, roles) if records.are_lines else _record
    if not records.are_lines:
        origin = origin._replace(skip=None)
    for are_messages, run in groupby(origin.sifted(read, records.numbered), lambda row: _is_message(row[1])):
        rows = list(run)
        if are_messages:
            yield from origin.salvaged(partial(_messages, origin, roles, rows), range(len(rows)))
        else:
            yield from origin.salvaged(partial(_flat_rows, origin, roles, rows), range(len(rows)))


def _record(record: object) -> Any:
    if not isinstance(record, Mapping | Case):
        raise InputError(f"a case is an object or a dict, not a {type(record).__name__}")
    return record


def _line(roles: Roles, line: str) -> Any:
    if len(line) > limits.MESSAGE_BYTES:
        raise InputError(f"the line is over the limit of {limits.MESSAGE_BYTES:,} characters")
    if '"readings"' not in line:
        row = decoded_row(line)
        if "faults" not in roles.required and "case_id" in roles.required and not roles.has_id(row):
            raise roles.missing("case_id", list(row))
        return row
    if "faults" not in roles.required and '"readings":' in line:  # no outcome is wanted
        return decode_case(line.encode(errors="surrogateescape"))
    return {  # a message's readings are left for its own decoder
        name: raw if name == "readings" and bytes(raw)[:1] == b"{" else decoded(raw)
        for name, raw in decoded(line, dict[str, msgspec.Raw]).items()
    }


def _is_message(record: Any) -> bool:
    return isinstance(record, Case) or isinstance(record.get("readings", 0), msgspec.Raw | Mapping | None)


def _messages(origin: Origin, roles: Roles, numbered: Sequence[Numbered], rows: slice) -> MessageRows:
    names = {role: roles.names[role] for role in ("faults", "weight", "stands_for") if role in roles.names}
    cells: dict[str, Any] = {role: [] for role in names}
    cases = []
    for line, record in numbered[rows]:
        fields = {} if isinstance(record, Case) else dict(record)
        for role, name in names.items():
            cells[role].append(fields.pop(name, None))
        if "case_id" not in roles.required:
            fields.setdefault("case_id", line)
        try:
            cases.append(record if isinstance(record, Case) else case_from(fields))
        except InputError as error:
            raise origin.error(line, error) from None
    return MessageRows(origin, [line for line, _ in numbered[rows]], cells, cases)


def _flat_rows(origin: Origin, roles: Roles, numbered: Sequence[Numbered], rows: slice) -> FlatRows:
    records = [record for _, record in numbered[rows]]
    block = record_block(origin, numbered[rows], list(dict.fromkeys(chain.from_iterable(records))))
    flat = FlatRows.of(block, roles._replace(required=tuple({"case_id"} & {*roles.required})))
    for role in flat.layout.code_roles:
        name = block.header[flat.layout.roles[role]]
        flat.roles[role] = ["?" if _without_codes(record, name) else record[name] for record in records]
    return flat


def _without_codes(record: Mapping[str, Any], name: str) -> bool:
    """In a row, null is an empty cell and so no code; in a message it says nothing of the codes."""
    return name not in record or (record[name] is None and record.keys() <= set(Case.__struct_fields__))
