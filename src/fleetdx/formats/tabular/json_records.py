"""The records of JSON Lines or of one JSON document."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.formats.tabular.blocks import Block, Origin
from fleetdx.formats.tabular.text import Chunk, whole_text

_BLOCK_RECORDS = 2000
_NAN = re.compile(r'"(?:[^"\\]|\\.)*+"?|NaN')  # what Python writes for a blank cell, outside any string
Numbered = tuple[int, Any]


class RecordRun(NamedTuple):
    """A run of numbered records. Those of JSON Lines are still text, so that each stands or falls alone."""

    origin: Origin
    numbered: list[Numbered]
    are_lines: bool = False


def is_json(text: str) -> bool:
    return text.lstrip()[:80].lstrip("[ \t\n").startswith(("{", "]")) or _goes_on_in_lines(text)


def _goes_on_in_lines(text: str) -> bool:
    """Whether the second line is a record of its own, which shows JSON Lines even if the first is bad."""
    first, _, rest = text.lstrip().partition("\n")
    if first.startswith("[") and not first.rstrip().endswith("]"):
        return False
    with suppress(InputError):
        return bool(decoded(rest.lstrip().partition("\n")[0], dict[str, msgspec.Raw]))
    return False


def read_json(first: Chunk, more: Iterator[Chunk], origin: Origin) -> Iterator[RecordRun]:
    """JSON Lines, or one document: an array of records, or a record over several lines."""
    opening = first.text.lstrip().partition("\n")[0].rstrip()
    if (opening[0] == "[" or opening[-1] in "{,") and not _goes_on_in_lines(first.text):
        text = whole_text(chain([first], more), origin.name, limits.REQUEST_BYTES)
        with origin.at(None):
            document = decoded(text)
        records = document if isinstance(document, list) else [document]
        yield from in_runs(enumerate(records, 1), origin._replace(unit="record"))
        return
    for chunk in chain([first], more):
        lines = (line for line in enumerate(chunk.lines(), chunk.line) if line[1].strip())
        yield from in_runs(lines, origin, are_lines=True)


def in_runs(numbered: Iterator[Numbered], origin: Origin, are_lines: bool = False) -> Iterator[RecordRun]:
    while some := list(islice(numbered, _BLOCK_RECORDS)):
        yield RecordRun(origin, some, are_lines)


def decoded(text: str | msgspec.Raw, kind: Any = Any) -> Any:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(str(error)) from None
    except UnicodeError:
        raise InputError("the text is not UTF-8") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def decoded_row(line: str) -> dict[str, Any]:
    plain = _NAN.sub(lambda found: "null" if found[0] == "NaN" else found[0], line) if "NaN" in line else line
    row: dict[str, Any] = decoded(plain, dict[str, Any])
    return row


def record_block(
    origin: Origin, numbered: Sequence[tuple[int, Mapping[str, Any]]], header: list[str]
) -> Block:
    if len(header) > 2 * limits.READINGS_PER_CASE:
        raise origin.error(numbered[0][0], f"{len(header):,} keys; the limit is {limits.READINGS_PER_CASE:,}")
    lines, records = zip(*numbered, strict=True)
    columns = list(zip(*(map(record.get, header) for record in records), strict=True))
    return Block(origin, header, lines, columns, "records", lines[0])
