"""Wires the demo's fleet, server and display together."""

import os
import sys
import time
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, closing, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from pydantic import SecretStr
from rich.console import Group

from fleetdx.cli.display.progress import progress
from fleetdx.cli.display.show_demo import DemoLines, screen
from fleetdx.cli.display.show_demo_feed import imported_line, tour, verdict_line
from fleetdx.cli.display.show_feed import report_parts
from fleetdx.cli.display.show_playback import COST_SHARE, totals
from fleetdx.cli.display.stages import stage
from fleetdx.cli.display.terminal import console, plain
from fleetdx.demo import trailers
from fleetdx.demo.client import Client
from fleetdx.demo.fleet import CASE_PREFIX, TRUCK_PREFIX, Fleet
from fleetdx.demo.play import YEAR_CASES, play_feed, play_year
from fleetdx.demo.raw_feeds import import_past, play_days
from fleetdx.demo.server import csv_text, throwaway_server
from fleetdx.demo.trucks import CODE_DESCRIPTIONS
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.wording import prices_note
from fleetdx.feeds.rebuilding import rebuild
from fleetdx.feeds.report import feed_report
from fleetdx.formats.costs_file import read_costs
from fleetdx.formats.tabular.columns import Columns
from fleetdx.ledger import Ledger, prices
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.settings import Settings
from fleetdx.simulation.playback import Labelled, Playback, has_times, in_time_order, labelled, year_ago

_SIMULATED = "Everything is simulated: the trucks, their faults and the people."
_SIMULATED_TRAILERS = "Everything is simulated: the trailers, their faults and the workshop."
_DELAY = timedelta(days=7)
_COMEBACKS = 0.5
_WATCHABLE_RATE = 400
_POLL_SECONDS = 0.5
_FEED_RATE = 20
_FEED_DELAY = timedelta(seconds=30)
_FEED_PATIENCE_SECONDS = 120


class DemoOptions(NamedTuple):
    cases: int | None
    costs: Path | None
    seed: int
    rate: float | None


class FeedSettings(Settings):
    token: SecretStr | None = None


class _Year(NamedTuple):
    cases: Iterator[Labelled]
    size: int
    about: str
    settings: dict[str, object]


def run_raw_feeds(choices: DemoOptions, days: int | None, port: int, browser: bool) -> None:
    out, files = console(), trailers.word_files()
    if choices.costs:
        read_costs(choices.costs)  # a bad file is refused before anything starts
    else:
        files["costs.toml"] = trailers.COSTS_FILE
    fleet = trailers.fleet(choices.seed, days or trailers.LIVE_DAYS, datetime.now(UTC))
    out.print(plain("fleetdx demo  ", "bold") + plain(_SIMULATED_TRAILERS), soft_wrap=True)
    with ExitStack() as stack:
        with stage(out, "Starting the server"):
            settings = {"port": port, "costs": choices.costs, **trailers.SETTINGS}
            server = stack.enter_context(throwaway_server(settings, files, choices.seed))
        out.print(plain("Console: ") + plain(server.url, "bold underline"))
        client = stack.enter_context(closing(Client(server.url)))
        ledger = stack.enter_context(Ledger.open(server.database_url))
        with ledger.read() as db:
            costs = prices.in_force(db)

        with stage(out, "Importing the past") as report:
            read = import_past(fleet, server, report)
        out.print(plain(imported_line(fleet, read)), soft_wrap=True)
        with stage(out, "Building a model") as report:
            built = rebuild(Releases(ledger, costs), progress=report)
        DemoLines(out).rebuilt(built)
        with stage(out, "Putting the model in service") as report:
            while built.decision == "promoted" and not client.uses_model_in_service():
                report(None, "after an install, the server compiles its part too")
                time.sleep(_POLL_SECONDS)

        if browser and _has_desktop():
            webbrowser.open(f"{server.url}/fleet")
        watched = out.is_interactive
        rate = choices.rate or (_WATCHABLE_RATE if watched else None)
        with stage(out, "Sending signals and work orders") as report:
            for day in play_days(fleet, client, ledger, rate):
                report(day.share, f"{day.date}, {day.signals:,} signals and {day.orders:,} orders so far")
                for diagnosis in day.diagnoses:
                    if diagnosis.verdict != "ok" and not diagnosis.audit:  # an audit is answered blind
                        out.print(verdict_line(diagnosis), soft_wrap=True)
        with ledger.snapshot() as db:
            out.print(Group("", *report_parts(feed_report(db, costs, trailers.live_from(fleet)), costs)))
        if watched and days is None:
            out.print(tour(server.url))
            _stay(server.url)


def run_year(choices: DemoOptions, history: Path | None, columns: Columns, port: int, browser: bool) -> None:
    out, costs = console(), read_costs(choices.costs)
    year = _from_history(history, columns, choices.cases) if history else _simulated(choices)
    out.print(plain("fleetdx demo  ", "bold") + plain(year.about), soft_wrap=True)
    with ExitStack() as stack:
        with progress("Starting the server"):
            settings = {"port": port, "costs": choices.costs, **year.settings}
            files = {"code_descriptions.csv": csv_text(("code", "description"), *CODE_DESCRIPTIONS.items())}
            url = stack.enter_context(throwaway_server(settings, files, choices.seed)).url
        out.print(plain("Console: ") + plain(url, "bold underline"))
        out.print(plain(COST_SHARE, "dim"), soft_wrap=True)
        if browser and _has_desktop():
            webbrowser.open(url)
        playback = Playback(
            stack.enter_context(closing(Client(url))), costs, _DELAY, _COMEBACKS, choices.seed
        )
        watched = out.is_interactive
        try:
            with screen(out, playback) if watched else nullcontext(DemoLines(out)) as audience:
                rate = choices.rate or (max(_WATCHABLE_RATE, year.size / 30) if watched else None)
                play_year(playback, year.cases, year.size, rate, audience)
        finally:
            _sum_up(playback, costs)
        if watched and choices.cases is None:
            _stay(url)


def run_feed(choices: DemoOptions, url: str) -> None:
    out, settings = console(), FeedSettings.load(costs=choices.costs)
    token, costs = settings.token and settings.token.get_secret_value(), read_costs(settings.costs)
    with closing(Client(url, token or None, _FEED_PATIENCE_SECONDS)) as client:
        if client.holds_others(f"{CASE_PREFIX}-", f"{TRUCK_PREFIX}-"):
            raise InputError(
                f"the ledger of {client.url} holds cases or assets that the demo did not make, and simulated "
                "cases would train its models; nothing was sent. Give the demo a ledger of its own"
            )
        out.print(plain(f"fleetdx demo  Feeding {client.url}. {_SIMULATED}"), soft_wrap=True)
        playback = Playback(client, costs, _FEED_DELAY, _COMEBACKS, choices.seed)
        try:
            play_feed(playback, choices.seed, choices.cases, choices.rate or _FEED_RATE, DemoLines(out))
        finally:
            _sum_up(playback, costs)


def _simulated(choices: DemoOptions) -> _Year:
    size = choices.cases or YEAR_CASES
    return _Year(Fleet(choices.seed, start=year_ago()).cases(size), size, _SIMULATED, {})


def _from_history(path: Path, columns: Columns, most: int | None) -> _Year:
    from fleetdx.formats.history import read_history

    with progress("Reading"):
        history = in_time_order(read_history(path, columns))
    if not len(history):
        raise InputError.at(path, None, "no case is confirmed")
    history = history.take(range(min(most or len(history), len(history))))
    if has_times(history):
        return _Year(labelled(history), len(history), f"Playing back {path.name}, with simulated people.", {})
    about = f"Playing back {path.name} in its own order, over a simulated year."
    return _Year(labelled(history), len(history), about, {"repeat_days": 0})


def _sum_up(playback: Playback, costs: Costs) -> None:
    if playback.tally.bill.cases:
        out = console()
        out.print(*totals(playback.tally), sep="\n")
        if note := prices_note(costs):
            out.print(plain(note, "dim"))


def _stay(url: str) -> None:
    console().print(plain(f"The console stays at {url} until Ctrl-C, which deletes it all.", "bold"))
    while True:
        time.sleep(3600)


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser on top of the demo."""
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
