"""JSON and dicts. A record with `readings` is a case message; any other is a flat row."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby, islice
from typing import Any

import msgspec

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, case_from, decode_case
from fleetdx.formats.tabular.blocks import Block, MessageBlock, Origin
from fleetdx.formats.tabular.columns import Layout, Roles
from fleetdx.formats.tabular.text import Chunk, whole_text

_BLOCK_RECORDS = 2000
_NAN = re.compile(r'"(?:[^"\\]|\\.)*+"?|NaN')  # what Python writes for a blank cell, outside any string
_Numbered = tuple[int, Any]


def is_json(text: str) -> bool:
    return text.lstrip()[:80].lstrip("[ \t\n").startswith(("{", "]")) or _goes_on_in_lines(text)


def _goes_on_in_lines(text: str) -> bool:
    """Whether the second line is a record of its own, which shows JSON Lines even if the first is bad."""
    first, _, rest = text.lstrip().partition("\n")
    if first.startswith("[") and not first.rstrip().endswith("]"):
        return False
    with suppress(InputError):
        return bool(_decoded(rest.lstrip().partition("\n")[0], dict[str, msgspec.Raw]))
    return False


def read_json(text: Iterator[Chunk], origin: Origin, roles: Roles) -> Iterator[Block | MessageBlock]:
    """JSON Lines, or one document: an array of records, or a record over several lines."""
    first = next(text)
    opening = first.text.lstrip().partition("\n")[0].rstrip()
    if (opening[0] == "[" or opening[-1] in "{,") and not _goes_on_in_lines(first.text):
        with_first = whole_text(chain([first], text), origin.name, limits.REQUEST_BYTES)
        with origin.at(None):
            document = _decoded(with_first)
        records = document if isinstance(document, list) else [document]
        yield from read_records(records, Origin(origin.name, "record"), roles)
        return
    read = _record if "faults" in roles.required else partial(_case_or_record, roles=roles)
    for chunk in chain([first], text):
        numbered = ((number, line) for number, line in enumerate(chunk.lines(), chunk.line) if line.strip())
        while some := list(islice(numbered, _BLOCK_RECORDS)):
            yield from _runs(origin.sifted(read, some), origin, roles)


def read_records(records: Iterable[Any], origin: Origin, roles: Roles) -> Iterator[Block | MessageBlock]:
    numbered = enumerate(records, 1)
    while some := list(islice(numbered, _BLOCK_RECORDS)):
        for line, record in some:
            if not isinstance(record, Mapping | Case):
                raise origin.error(line, f"a case is an object or a dict, not a {type(record).__name__}")
        yield from _runs(some, origin, roles)


def _decoded(text: str | msgspec.Raw, kind: Any = Any) -> Any:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(str(error)) from None
    except UnicodeError:
        raise InputError("the text is not UTF-8") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def _record(line: str) -> dict[str, Any]:
    if len(line) > limits.MESSAGE_BYTES:
        raise InputError(f"the line is over the limit of {limits.MESSAGE_BYTES:,} characters")
    if '"readings"' not in line:
        return dict(_decoded(_NAN.sub(_null, line) if "NaN" in line else line, dict[str, Any]))
    fields = _decoded(line, dict[str, msgspec.Raw])  # a message's readings are left for its own decoder
    return {
        name: raw if name == "readings" and bytes(raw)[:1] == b"{" else _decoded(raw)
        for name, raw in fields.items()
    }


def _case_or_record(line: str, roles: Roles) -> Case | dict[str, Any]:
    """Where no outcome is wanted, a message goes straight to its decoder."""
    if '"readings":' in line and len(line) <= limits.MESSAGE_BYTES:
        return decode_case(line.encode(errors="surrogateescape"))
    record = _record(line)
    if _is_message((0, record)):
        return case_from(record)
    if not (roles.names.get("case_id") in record or roles.is_header(list(record))):
        raise roles.missing("case_id", list(record))
    return record


def _null(found: re.Match[str]) -> str:
    return "null" if found[0] == "NaN" else found[0]


def _is_message(numbered: _Numbered) -> bool:
    record = numbered[1]
    return isinstance(record, Case) or isinstance(record.get("readings", 0), msgspec.Raw | Mapping | None)


def _runs(numbered: Iterable[_Numbered], origin: Origin, roles: Roles) -> Iterator[Block | MessageBlock]:
    for are_messages, run in groupby(numbered, _is_message):
        rows = list(run)
        if are_messages:
            yield from origin.salvaged(partial(_messages, origin, roles, rows), range(len(rows)))
        else:
            yield from origin.salvaged(partial(_flat_rows, origin, roles, rows), range(len(rows)))


def _messages(origin: Origin, roles: Roles, numbered: Sequence[_Numbered], rows: slice) -> MessageBlock:
    lines, records = zip(*numbered[rows], strict=True)
    if "case_id" not in roles.required:
        records = tuple(r if isinstance(r, Case) else {"case_id": line, **r} for line, r in numbered[rows])
    cases = origin.each(lambda r: r if isinstance(r, Case) else case_from(r), records, lines)
    fields: list[Any] = [{} if isinstance(record, Case) else record for record in records]
    cells: dict[str, Sequence[Any]] = {
        role: [record.get(roles.names[role]) for record in fields]
        for role in ("faults", "weight")
        if role in roles.names
    }
    return MessageBlock(origin, lines, cells, cases)


def _flat_rows(origin: Origin, roles: Roles, numbered: Sequence[_Numbered], rows: slice) -> Block:
    lines, records = zip(*numbered[rows], strict=True)
    header = list(dict.fromkeys(chain.from_iterable(records)))
    with origin.at(lines[0]):
        layout = Layout.of(header, roles._replace(required=tuple({"case_id"} & {*roles.required})))
    block = Block.of_rows(origin, lines, layout, [list(map(record.get, header)) for record in records])
    if "codes" in layout.roles:
        name = header[layout.roles["codes"]]
        block.roles["codes"] = ["?" if _without_codes(record, name) else record[name] for record in records]
    return block


def _without_codes(record: Mapping[str, Any], name: str) -> bool:
    """In a row, null is an empty cell and so no code; in a message it says nothing of the codes."""
    return name not in record or (record[name] is None and record.keys() <= set(Case.__struct_fields__))
