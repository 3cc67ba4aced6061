"""The fleet file itself: TOML that names the sources, checked before any of them is read."""

import glob
import os
import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fleetdx.domain.errors import InputError
from fleetdx.domain.limits import LINE_CHARACTERS
from fleetdx.domain.names import folded
from fleetdx.formats.fleet.durations import parse_duration
from fleetdx.formats.fleet.sources import (
    MARK,
    AssetSource,
    CodeSource,
    FileOptions,
    FleetSource,
    OrderSource,
    SourceFile,
    TelemetrySource,
    listed,
    zone_of,
)
from fleetdx.formats.tabular.text import read_text

_KINDS = (AssetSource, TelemetrySource, CodeSource, OrderSource)  # assets first: the others use their aliases
_DURATIONS = ("horizon", "lateness")
_ASSET = "{asset}"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", _ASSET: "(?P<asset>[^/]+?)"}
_PATTERN_PART = re.compile(r"\*\*/?|\{asset\}|\[!?.[^]]*\]|.", re.DOTALL)


class Section(NamedTuple):
    """A part of the fleet file's text. tomllib keeps no positions, so a key's line is searched for."""

    path: Path
    title: str  # empty for the top level
    line: int
    text: str

    def error(self, field: str | None, cause: object) -> InputError:
        line = self.line if self.title else None
        if field and (found := re.search(rf"(?im)^[ \t\"']*{re.escape(field)}[ \t\"']*[=.]", self.text)):
            line = self.line + self.text.count("\n", 0, found.start())
        place = " ".join(filter(None, [self.title, field and f"`{field[:40]}`"]))
        return InputError.at(self.path, line or None, f"{place}: {cause}" if place else str(cause))

    @contextmanager
    def at(self, field: str | None) -> Iterator[None]:
        try:
            yield
        except (InputError, msgspec.ValidationError) as error:
            raise self.error(field, error) from None


class SourceEntry(NamedTuple):
    """One source, the files that it matches, and where the fleet file gives it."""

    source: FleetSource
    files: list[SourceFile]
    section: Section


class FleetFile(NamedTuple):
    horizon: float | None
    lateness: float | None
    entries: list[SourceEntry]


def read_fleet_file(path: Path) -> FleetFile:
    text = read_text(path, LINE_CHARACTERS).replace("\u00a0", " ")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = 'put names and lengths of time in straight quotes, like "7d", and write paths with /'
        raise InputError.at(path, None, f"not valid TOML: {error}; {hint}") from None
    top = Section(path, "", 1, text)
    given = _known(
        document, [*_DURATIONS, *(kind.kind for kind in _KINDS), *FileOptions.__struct_fields__], top
    )
    options = _typed({k: v for k, v in given.items() if k in FileOptions.__struct_fields__}, FileOptions, top)
    horizon, lateness = (_duration(given, field, top) for field in _DURATIONS)
    if horizon == 0:
        raise top.error("horizon", "it must be longer than nothing")
    entries = []
    for kind in _KINDS:
        tables = given.get(kind.kind, [])
        for number, table in enumerate(tables if isinstance(tables, list) else [tables]):
            if not isinstance(table, dict):
                raise top.error(kind.kind, f'write [[{kind.kind}]] on a line, and file = "..." under it')
            entries.append(_entry(kind, table, options, _section(top, kind.kind, number)))
    if not entries:
        raise top.error(None, "it names no source; add [[telemetry]], [[codes]], [[orders]] or [[assets]]")
    return FleetFile(horizon, lateness, entries)


def _duration(given: dict[str, Any], field: str, top: Section) -> float | None:
    with top.at(field):
        return parse_duration(str(given[field])) if field in given else None


def _section(top: Section, kind: str, number: int) -> Section:
    pattern = rf"(?ims)^[ \t]*\[\[?[ \t]*{kind}[ \t]*\].*?(?=^[ \t]*\[\[|\Z)"
    for found in list(re.finditer(pattern, top.text))[number : number + 1]:
        return Section(top.path, f"[[{kind}]]", top.text.count("\n", 0, found.start()) + 1, found[0])
    return Section(top.path, f"[[{kind}]]", 0, "")


def _entry(
    kind: type[FleetSource], table: dict[str, Any], options: dict[str, Any], at: Section
) -> SourceEntry:
    given = _typed(_known(table, kind.__struct_fields__, at), kind, at)
    if not given.get("file"):
        raise at.error(None, 'it needs a file, such as file = "exports/*.csv"')
    source = kind(**options | given)
    with at.at("format"):
        source.check_format()
    with at.at(None):
        source.check()
    with at.at("file"):
        files = {
            file.path: file for pattern in listed(source.file) for file in _files(pattern, at.path.parent)
        }
    if source.asset is not None and any(file.asset for file in files.values()):
        raise at.error("asset", f"`file` already gives the asset by {_ASSET}; keep one")
    return SourceEntry(source, list(files.values()), at)


def _known(table: dict[str, Any], known: Collection[str], section: Section) -> dict[str, Any]:
    fields = {}
    for name, value in table.items():
        if isinstance(value, str) and value.startswith(MARK):
            raise section.error(name, f"answer this mark in the file first. {value[:1000]}")
        if (field := re.sub("[ -]", "_", folded(name))) in fields:
            raise section.error(name, "it is given twice; keep one")
        if field not in known:
            hint = f"the keys here are {', '.join(known)}"
            if field in _DURATIONS:
                hint = "move it to the top of the file, above the first source"
            elif field.startswith("asset") and section.title:
                hint = f'give `asset` a column, or take it from the path, as in file = "logs/{_ASSET}.csv"'
            elif close := get_close_matches(field, known, 1):
                hint = f"did you mean `{close[0]}`?"
            raise section.error(name, f"no such key; {hint}")
        fields[field] = value
    return fields


def _typed(given: dict[str, Any], kind: type[FileOptions], section: Section) -> dict[str, Any]:
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    for field, value in given.items():
        with section.at(field):
            msgspec.convert(value, types[field])
            if value == {}:
                raise InputError('the table is empty; write it like { Type = "PM" }')
            if field == "zone":
                zone_of(value)
            if field == "encoding":
                _check_encoding(value)
    return given


def _check_encoding(name: str) -> None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise InputError(f'{name[:40]!r} is not an encoding; try "utf-8" or "windows-1251"') from None


def _files(pattern: str, folder: Path) -> list[SourceFile]:
    """The files that a pattern matches, in order of name."""
    if "\0" in pattern or pattern.count(_ASSET) > 1:
        raise InputError(f"{pattern!r} is not a path with {_ASSET} at most once")
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 (Path's raises for an unknown user)
    if os.path.isfile(folder / pattern):  # noqa: PTH113 (Path's raises for a name that is too long)
        return [SourceFile(folder / pattern, pattern, None)]
    names = glob.glob(pattern.replace(_ASSET, "?*"), root_dir=folder, recursive=True)  # noqa: PTH207
    paths = [Path(name) for name in sorted(names) if (folder / name).is_file()]
    if not paths:
        hint = f'; for the files in that folder, write "{Path(pattern, "*")}"' if names else ""
        raise InputError(f"no file matches {str(folder / pattern)!r}{hint}")
    return [SourceFile(folder / path, str(path), _asset_in(path, Path(pattern))) for path in paths]


def _asset_in(path: Path, pattern: Path) -> str | None:
    if _ASSET not in str(pattern):
        return None
    parts = _PATTERN_PART.findall(pattern.as_posix())
    expression = "".join(_WILDCARDS.get(p) or (re.escape(p) if len(p) == 1 else "[^/]") for p in parts)
    found = re.fullmatch(expression, path.as_posix(), re.IGNORECASE | re.DOTALL)
    return found["asset"] if found else None
