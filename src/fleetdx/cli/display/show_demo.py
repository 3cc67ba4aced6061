"""The demo as it runs: one live screen on a terminal, and plain lines in a pipe."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from fleetdx.cli.display.show_diagnosis import verdict, why_table
from fleetdx.cli.display.show_playback import period_line, periods_table
from fleetdx.cli.display.terminal import plain
from fleetdx.domain.names import key, spell_faults
from fleetdx.domain.wording import probability, spell_change
from fleetdx.ledger.rebuilds import Rebuild
from fleetdx.simulation.playback import Playback, PlayedCase, PlayedPeriod

_FIRST_REBUILD = "Training the first model. A fresh install also compiles its engine now."
_SCREEN_FRAME = 9  # lines: the heading above, the table's own, and the status
_MOST_LATEST = 8


class DemoLines:
    """For each period, an example of each verdict, the figures, and the rebuild's decision."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._shown: set[str] = set()

    def judged(self, cases: Sequence[PlayedCase]) -> None:
        for case in cases:
            if case.diagnosis.verdict not in self._shown:
                self._shown.add(case.diagnosis.verdict)
                self._print(Text("  ") + _told(case))

    def ended(self, period: PlayedPeriod) -> None:
        self._shown.clear()
        self._print(plain(period_line(period)) + "\n")

    def rebuilding(self) -> None:
        self._print(plain("Rebuilding on what people have confirmed."))

    def rebuilt(self, done: Rebuild) -> None:
        if done.decision == "promoted":
            learned = "".join(f" It learned {fault}." for fault in done.figures.new_faults)
            self._print(plain(f"Promoted model {done.version}: {done.reason}.{learned}"))
        else:
            self._print(plain(f"{done.decision.capitalize()}: {done.reason}."))

    def _print(self, line: Text) -> None:
        self._console.print(line, soft_wrap=True)


class Screen:
    """The periods so far, and below them the latest verdicts, as many as the terminal has room for."""

    def __init__(self, live: Live, playback: Playback) -> None:
        self.example: PlayedCase | None = None
        self._live, self._playback = live, playback
        self._latest: deque[PlayedCase] = deque(maxlen=_MOST_LATEST)
        self._status = Spinner("dots", style="cyan")

    def judged(self, cases: Sequence[PlayedCase]) -> None:
        self._latest.append(cases[-1])
        self.example = next(
            (case for case in cases if case.diagnosis.faults and _is_right(case)), self.example
        )
        self._draw("Diagnosing. People answer escalations and audits a week late.")

    def rebuilding(self) -> None:
        has_model = any(case.diagnosis.model for case in self._latest)
        self._draw("Rebuilding on what people have confirmed." if has_model else _FIRST_REBUILD)

    def ended(self, period: PlayedPeriod) -> None:
        self._draw("")

    def rebuilt(self, done: Rebuild) -> None:
        self._draw("")

    def summary(self) -> Iterator[RenderableType]:
        """What stays on the terminal: one why in full, and the periods."""
        if self.example:
            diagnosis = self.example.diagnosis
            fault = diagnosis.faults[0]
            yield why_table(f"Why {diagnosis.case_id} was sent for a repair of {fault}", diagnosis.why[fault])
        if self._playback.periods:
            yield periods_table(self._playback.periods)

    def _draw(self, status: str) -> None:
        room = self._live.console.height - _SCREEN_FRAME - len(self._playback.periods)
        latest = [_told(case) for case in list(self._latest)[-max(room, 1) :]]
        for line in latest:
            line.truncate(self._live.console.width, overflow="ellipsis")
        self._status.update(text=plain(status, "dim"))
        self._live.update(Group(periods_table(self._playback.periods), *latest, self._status))


@contextmanager
def screen(console: Console, playback: Playback) -> Iterator[Screen]:
    live = Live(console=console, transient=True, refresh_per_second=8)
    shown = Screen(live, playback)
    try:
        with live:
            yield shown
    finally:
        console.print(Group("", *shown.summary()))


def _told(case: PlayedCase) -> Text:
    """A case's verdict, the truth if that differs, and the readings that moved it most."""
    diagnosis = case.diagnosis
    parts = [plain(diagnosis.case_id, "dim"), verdict(diagnosis)]
    if diagnosis.verdict != "escalate" and not _is_right(case):
        parts.append(plain(f"wrong: it was {spell_faults(case.real)}", "reverse"))
    for hypothesis, why in list(diagnosis.why.items())[:1]:
        sure = f"{hypothesis} " * (diagnosis.verdict == "escalate") + f"{probability(why):.0%}"
        parts += [plain(sure, "bold"), plain(", ".join(map(spell_change, why.changes[:2])))]
    return Text("  ").join(parts)


def _is_right(case: PlayedCase) -> bool:
    return set(map(key, case.diagnosis.faults)) == set(map(key, case.real))
