"""The glossary file: a row for each reading, with its plain name and its unit."""

from fleetdx.domain.errors import InputError
from fleetdx.domain.glossary import NO_GLOSSARY, Glossary
from fleetdx.domain.names import checked, key
from fleetdx.formats.sources import Source, read_rows
from fleetdx.formats.tabular.columns import Columns, Roles
from fleetdx.formats.tabular.roles import FlatRows, written

_ROLES = Roles({column: column for column in ("reading", "name", "unit")}, ("reading",))


def read_glossary(source: Source | None) -> Glossary:
    """A name or a unit may be empty, and one of the two columns may be left out.

    >>> read_glossary([{"reading": "oil", "name": "oil pressure", "unit": "kPa"}])
    Glossary(names={'oil': 'oil pressure'}, units={'oil': 'kPa'})
    """
    if source is None:
        return NO_GLOSSARY
    given: dict[str, dict[str, str]] = {"name": {}, "unit": {}}
    for block in read_rows(source, _ROLES, Columns()):
        if not (isinstance(block, FlatRows) and "reading" in block.roles and len(block.roles) > 1):
            raise block.origin.error(
                block.lines[0], "a glossary needs a column `reading`, and `name` or `unit`"
            )
        for row, line in enumerate(block.lines):
            with block.origin.at(line):
                if not (reading := written(block.roles["reading"][row])):
                    raise InputError("the row names no reading")
                for column in given.keys() & block.roles.keys():
                    text = checked(written(block.roles[column][row]), f"a {column}")
                    if text and given[column].setdefault(key(reading), text) != text:
                        raise InputError(f"{reading} has another {column} above; keep one")
    return Glossary(given["name"], given["unit"])
