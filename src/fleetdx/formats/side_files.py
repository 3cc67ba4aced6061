"""The small tables that experts keep: a catalogue, which readings matter, and what codes mean.

Each is read like a history, so it may be CSV, a workbook, a frame or dicts.
"""

import re
from collections.abc import Iterator
from typing import Any

from fleetdx.domain.errors import InputError
from fleetdx.domain.limits import NOTE_CHARACTERS
from fleetdx.domain.messages import Value
from fleetdx.domain.names import checked, key, usual_spellings
from fleetdx.engine.readings.catalogue import Catalogue
from fleetdx.formats.sources import Source, name_of, read_rows
from fleetdx.formats.tabular.blocks import Origin
from fleetdx.formats.tabular.columns import Columns, Roles
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.readings import read_readings
from fleetdx.formats.tabular.roles import FlatRows, read_codes, read_faults, text_of, unless_totals, written


def read_catalogue(source: Source) -> Catalogue:
    """The first column is a reading such as `model`, and the others are the features of each of its labels.

    >>> read_catalogue([{"model": "FH16", "litres": 16, "brakes": "disc"}])
    Catalogue(reading='model', features={'FH16': {'litres': 16.0, 'brakes': 'disc'}})
    """
    numerals = Numerals()
    reading, features, lines = "", dict[str, dict[str, Value]](), dict[str, int]()
    for block in _rows(source, Roles({}, first="label")):
        reading = block.layout.first_name
        labels = block.origin.each(_label, block.roles.get("label", [""]), block.lines)
        batch = read_readings(block.block, block.layout.named_readings, labels, numerals)
        for line, case in zip(block.lines, batch.cases(), strict=True):
            if (first := lines.setdefault(key(case.case_id), line)) != line:
                raise block.origin.error(line, f"{case.case_id!r} is also on {block.origin.unit} {first}")
            features[case.case_id] = case.readings
    if not any(features.values()):
        raise InputError.at(name_of(source), None, "a catalogue needs a row for each model, and its features")
    return Catalogue(reading, features)


def read_relevance(source: Source) -> dict[str, list[str]]:
    """For each fault, the readings that matter. Its rows add up, and a cell may join several with `+`.

    >>> read_relevance([{"fault": "turbo", "readings": "boost_kpa + P0299"}])
    {'turbo': ['boost_kpa', 'P0299']}
    """
    marked: list[tuple[str, list[str]]] = []
    for origin, line, fault, readings in pairs(source, "fault", "readings"):
        with origin.at(line):
            if not (faults := read_faults(fault)):
                raise InputError("the row names no fault")
            listed = readings if isinstance(readings, list | tuple) else re.split("[+,;]", written(readings))
            if not (names := [checked(name, "a reading") for name in map(written, listed) if name]):
                raise InputError("the row names no reading")
            marked += [(one, names) for one in faults]
    usual = usual_spellings(fault for fault, _ in marked)
    relevance: dict[str, list[str]] = {fault: [] for fault in usual.values()}
    for fault, names in marked:
        relevance[usual[key(fault)]] += names
    return {fault: list(dict.fromkeys(names)) for fault, names in relevance.items()}


def read_code_descriptions(source: Source) -> dict[str, str]:
    """
    >>> read_code_descriptions([{"code": "spn 100 fmi 1", "description": "Oil pressure is low"}])
    {'SPN100-FMI1': 'Oil pressure is low'}
    """
    descriptions: dict[str, str] = {}
    for origin, line, codes, cell in pairs(source, "code", "description"):
        with origin.at(line):
            if (text := text_of(cell)) is None:
                continue
            for code in read_codes(codes) or ():
                if descriptions.setdefault(code, checked(text, "a description", NOTE_CHARACTERS)) != text:
                    raise InputError(f"{code} has another description above; keep one")
    return descriptions


def _rows(source: Source, roles: Roles) -> Iterator[FlatRows]:
    for block in read_rows(source, roles, Columns()):
        if not isinstance(block, FlatRows):
            raise block.origin.error(block.lines[0], "a case message, where a table's row belongs")
        yield block


def pairs(source: Source, left: str, right: str) -> Iterator[tuple[Origin, int, Any, Any]]:
    roles = Roles({left: left, right: right}, (left, right))
    for block in _rows(source, roles):
        for role in {left, right} - block.roles.keys():
            raise block.origin.error(block.lines[0], roles.missing(role, [*block.roles, *block.layout.names]))
        for line, *cells in zip(block.lines, block.roles[left], block.roles[right], strict=True):
            yield block.origin, line, cells[0], cells[1]


def _label(cell: Any) -> str:
    if not (label := checked(written(cell), "a label")):
        raise InputError("the first cell is empty; it names the model that the row describes")
    return unless_totals(label)
