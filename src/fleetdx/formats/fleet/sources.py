"""What a fleet file says of each source. Most fields name a column, and "" names one without a name."""

from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from fleetdx.domain.errors import InputError

Wanted = bool | int | float | str
Condition = bool | str | dict[str, Wanted | list[Wanted]]
"""True of all rows or of none, or as a column of flags says, or where columns have given values."""

TimeColumns = str | Annotated[list[str], Meta(min_length=2, max_length=2)]
"""One column, or that of the date and that of the time of day."""
FORMATS = ("samsara", "geotab", "carscanner")
MARK = "ASK:"  # begins a value that `fleetdx init` left for the user to give


class FileOptions(Struct, frozen=True, kw_only=True):
    """Answers to what a file can leave ambiguous."""

    zone: str | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None


class FleetSource(FileOptions, frozen=True, kw_only=True):
    kind: ClassVar[str]
    column_keys: ClassVar[tuple[str, ...]]

    file: str | list[str]
    format: str | None = None
    sheet: str | None = None
    ignore: str | list[str] = []
    asset: str | None = None

    def named_columns(self) -> Iterator[tuple[str, str]]:
        """Each key that names a column, with that column."""
        for field in self.column_keys:
            if not isinstance(value := getattr(self, field), bool | None):
                yield from ((field, name) for name in ([value] if isinstance(value, str) else value))

    def check_format(self) -> None:
        if self.format is None:
            return
        if self.format not in FORMATS:
            raise InputError(
                f"the formats are {', '.join(FORMATS)}; a table, such as Torque's log, needs none"
            )
        if self.kind == "orders" or (self.kind == "assets" and self.format == "carscanner"):
            raise InputError(f"{self.format} files hold no {self.kind}; name them under [[telemetry]]")
        for field, _ in self.named_columns():
            raise InputError(f"{self.format} files have no columns to name; remove `{field}`")

    def check(self) -> None:
        """Refuse keys that do not go together."""


class AssetSource(FleetSource, frozen=True, kw_only=True):
    kind = "assets"
    column_keys = ("asset", "aliases")

    aliases: str | list[str] = []


class TelemetrySource(FleetSource, frozen=True, kw_only=True):
    kind = "telemetry"
    column_keys = ("asset", "time", "name", "value")

    time: TimeColumns | None = None
    name: str | None = None
    value: str | None = None

    def check(self) -> None:
        if (self.name is None) != (self.value is None):
            raise InputError("a long file needs both `name` and `value`, and a wide one neither")


class CodeSource(FleetSource, frozen=True, kw_only=True):
    kind = "codes"
    column_keys = ("asset", "time", "code", "spn", "fmi", "active", "cleared")

    time: TimeColumns | None = None
    code: str | None = None
    spn: str | None = None
    fmi: str | None = None
    active: Condition = True
    cleared: TimeColumns | None = None

    def check(self) -> None:
        if (self.spn is None) != (self.fmi is None) or not (self.code is None or self.spn is None):
            raise InputError("give either `code`, or both `spn` and `fmi`")
        if self.active is not True and self.cleared is not None:
            raise InputError("give `active` or `cleared`, not both")


class OrderSource(FleetSource, frozen=True, kw_only=True):
    kind = "orders"
    column_keys = ("asset", "opened", "id", "closed", "fault", "text", "cost", "planned")

    opened: TimeColumns | None = None
    id: str | None = None
    closed: TimeColumns | None = None
    fault: str | list[str] = []
    text: str | list[str] = []
    cost: str | None = None
    planned: Condition = False
    map: str | None = None  # a file of texts and what each means


class SourceFile(NamedTuple):
    path: Path
    shown: str  # as the fleet file would name it
    asset: str | None  # what `{asset}` stands for in its path


def listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def zone_of(name: str | None) -> tzinfo:
    """
    >>> zone_of("+05:30").utcoffset(None).seconds, str(zone_of("Europe/Athens"))
    (19800, 'Europe/Athens')
    """
    try:
        if name is None or name.startswith(("+", "-")):
            return datetime.strptime(name or "Z", "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f'{name[:40] if name else name!r} is not a time zone; write it like "Europe/Berlin" or "-05:00"'
        ) from None
