"""The verbs on a fleet file: backtest, cases, import and feed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from math import inf
from pathlib import Path
from typing import Any

import msgspec

from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Diagnosis, in_utc
from fleetdx.domain.progress import OpenEndedProgress
from fleetdx.feeds.exports import ExportLoader, FleetReading
from fleetdx.formats.atomic import replacing
from fleetdx.formats.export import HistoryRow, rows_csv, write_csv
from fleetdx.formats.fleet.reading import open_fleet
from fleetdx.ledger import diagnoses
from fleetdx.library.arguments import CostsArgument, File, as_costs
from fleetdx.reports.html import feed_page
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.feed_backtest import FeedBacktest, backtest_feed, look_history

When = str | date | datetime
_DIAGNOSES = msgspec.json.Decoder(Diagnosis)


@dataclass(frozen=True)
class FeedResult:
    """`read` says what was in the files.

    `lines` holds each new revision's diagnosis as JSON, oldest first.
    """

    read: FleetReading
    lines: list[bytes]

    @property
    def diagnoses(self) -> list[Diagnosis]:
        return list(map(_DIAGNOSES.decode, self.lines))

    def write_diagnoses(self, path: File) -> None:
        with replacing(Path(path)) as file:
            file.writelines(line + b"\n" for line in self.lines)


@dataclass(frozen=True)
class BacktestResult(FeedResult):
    played: FeedBacktest
    source: str

    def to_dict(self) -> dict[str, Any]:
        """What `fleetdx backtest --json` prints."""
        return self.played.to_dict()

    def __getitem__(self, field: str) -> Any:
        return self.to_dict()[field]

    def write_html(self, path: File) -> None:
        """One page for a manager, with no script and nothing fetched."""
        with replacing(Path(path)) as file:
            file.write(feed_page(self.played, self.read.lines(), self.played.costs, self.source).encode())


def backtest(
    fleet: File,
    *,
    start: When | None = None,
    periods: int | None = None,
    costs: CostsArgument = None,
    audit_rate: float | None = None,
    seed: int = 0,
    progress: OpenEndedProgress | None = None,
) -> BacktestResult:
    """Learn from what was known before `start`, and play the rest, with a rebuild before each period."""
    if periods is not None and periods < 1:
        raise InputError(f"{periods} periods were asked for; give 1 or more")
    settings, prices = ServiceSettings.load(audit_rate=audit_rate), as_costs(costs, DEFAULT_COSTS)
    lines: list[bytes] = []
    first = None if start is None else _seconds(start)
    with open_fleet(fleet, progress) as export:
        played = backtest_feed(
            export,
            prices,
            settings,
            progress or _silently,
            start=first,
            periods=periods,
            seed=seed,
            each_diagnosis=lines.append,
        )
    return BacktestResult(played.read, lines, played, Path(fleet).name)


def write_cases(
    fleet: File, output: File, *, progress: OpenEndedProgress | None = None
) -> tuple[FleetReading, int]:
    """Write the fleet's looks as an ordinary history. Returns what was read, and how many cases there are."""
    with open_fleet(fleet, progress) as export:
        read, history = look_history(export, progress or _silently)
    write_csv(rows_csv(history.names, (HistoryRow(case, found) for case, found in history)), Path(output))
    return read, history.cases


def import_fleet(
    fleet: File,
    *,
    until: When | None = None,
    database_url: str | None = None,
    progress: OpenEndedProgress | None = None,
) -> FleetReading:
    """Put the fleet's past into the ledger, as it was known at `until`, with no verdicts.

    Twice is harmless.
    """
    end = inf if until is None else _seconds(until)
    with _loading(fleet, database_url, None, progress) as (loader, _):
        loader.load(-inf, end, progress or _silently, verdicts=False)
        return loader.reading()


def feed(
    fleet: File,
    *,
    costs: CostsArgument = None,
    database_url: str | None = None,
    progress: OpenEndedProgress | None = None,
) -> FeedResult:
    """Diagnose what the files hold that the ledger does not, with the model in service."""
    with _loading(fleet, database_url, costs, progress) as (loader, service):
        started = service.clock()
        loader.load(-inf, inf, progress or _silently, verdicts=True)
        with service.ledger.read() as db:
            return FeedResult(loader.reading(), list(diagnoses.every(db, since=started)))


@contextmanager
def _loading(
    fleet: File, database_url: str | None, costs: CostsArgument, progress: OpenEndedProgress | None
) -> Iterator[tuple[ExportLoader, Service]]:
    settings, prices = (
        ServiceSettings.load(database_url=database_url),
        None if costs is None else as_costs(costs, DEFAULT_COSTS),
    )
    with open_fleet(fleet, progress) as export, Service.open(settings, costs=prices) as service:
        yield ExportLoader(export, service.ledger, service.feed), service


def _seconds(when: When) -> float:
    """A date is its start, and a time without a zone is in UTC."""
    try:
        time = when if isinstance(when, datetime) else datetime.fromisoformat(str(when))
    except ValueError:
        raise InputError(f"{when!r} is not a date; write it as 2026-01-31 or 2026-01-31T08:00:00Z") from None
    return (in_utc(time) or time).timestamp()


def _silently(share: float | None, doing: str) -> None:
    pass
