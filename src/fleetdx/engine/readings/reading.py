"""What a model knows of each reading, and the bins that its events divide it into.

The engine never sees a value, only its bin: the number of cuts below it, or its label's position.
An event is then a range of bins.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct

from fleetdx.domain.errors import InputError
from fleetdx.domain.names import clean_codes, folded, key, spell_number
from fleetdx.domain.values import are_flags, as_flag, measurement, plain_number
from fleetdx.engine.readings.event import Event, Terms, spell_terms

ReadingKind = Literal["number", "flag", "label", "code", "confidence"]
UNKNOWN = 0xFFFF  # the bin of an unknown reading, which only `is blank` events answer
EVENT = np.dtype([("reading", "<u4"), ("low", "<u2"), ("high", "<u2")])
YES_NO = (0.5,)

_CODE = re.compile(r"[PBCU][0-3][0-9A-F]{3}|SPN\d+-FMI\d+")


class Reading(Struct, frozen=True, dict=True, omit_defaults=True):
    """`confidence` is a table text's plain event, which takes a bare number as its confidence.

    With `terms` it is a relation: the reading of that name, less the terms.
    """

    name: str
    kind: ReadingKind
    cuts: tuple[float, ...] = ()
    labels: tuple[str, ...] = ()
    terms: Terms = ()
    unit: str = ""  # as the history's cells had it
    often_unread: bool = False  # the history often has a filler here, so one is as ordinary as a blank

    @property
    def is_yes_no(self) -> bool:
        return self.kind not in ("number", "label")

    @property
    def size(self) -> int:
        """How many bins. A label reading's last one holds every label that it does not list."""
        return len(self.labels or self.cuts) + 1

    @cached_property
    def code(self) -> str | None:
        """The fault code that answers this reading, if it is one or is named like one."""
        codes = clean_codes([self.name]) if self.is_yes_no else []
        return codes[0] if codes and (self.kind == "code" or _CODE.fullmatch(codes[0])) else None

    @cached_property
    def _label_bins(self) -> dict[str | float | None, int]:
        number_of = as_flag if are_flags(self.labels) else plain_number
        by_number = {number_of(label): at for at, label in enumerate(self.labels)}
        by_number.pop(None, None)
        by_text = {same(label): at for same in (key, folded) for at, label in enumerate(self.labels)}
        return {**by_number, **by_text}  # type: ignore[dict-item]

    def label_bin(self, label: str | float) -> int:
        """A label is found by its key, else as the number or flag that it spells."""
        bins, other = self._label_bins, len(self.labels)
        if isinstance(label, str):
            for same in (folded, key, plain_number):
                if (found := bins.get(same(label))) is not None:
                    return found
            return bins.get(as_flag(label), other) if 0 in bins and 1 in bins and 2 not in bins else other
        return bins.get(label, other)

    def number_in(self, text: str) -> float | None:
        """What a text means to a reading that has no labels."""
        flag = as_flag(text) if self.is_yes_no else None
        return measurement(text, self.name, self.unit, self.cuts) if flag is None else flag

    def bins_of(self, event: Event) -> tuple[int, int]:
        """The first and last bin in which `event` holds."""
        if event.test == "<=":
            return 0, bisect_left(self.cuts, float(event.value or 0))
        only = {"blank": UNKNOWN, "plain": 1}.get(event.test) or self.label_bin(str(event.value))
        return only, only

    def event(self, high: int) -> Event:
        """The event whose last bin is `high`."""
        if high == UNKNOWN:
            return Event(self.name, "blank")
        if self.kind == "number":
            return Event(self.name, "<=", self.cuts[high], self.terms)
        return Event(self.name, "=", self.labels[high]) if self.kind == "label" else Event(self.name)

    def answer(self, high: int, actual: int) -> str:
        """How a value in bin `actual` answers the event whose last bin is `high`.

        >>> Reading("oil_kpa", "number", (140.0,)).answer(0, actual=1)
        'oil_kpa > 140'
        """
        if actual == UNKNOWN:
            return str(self.event(UNKNOWN))
        if self.is_yes_no:
            return self.name if actual else f"not {self.name}"
        if self.kind == "label":
            return str(self.event(actual)) if actual < len(self.labels) else f"{self.name} is another"
        if high == UNKNOWN:
            return f"{self.name} is not blank"
        bound = spell_number(self.cuts[high]) + spell_terms(self.terms)
        return f"{self.name} {'<=' if actual <= high else '>'} {bound}"


def readings_of(events: Sequence[Event]) -> list[Reading]:
    """The readings that a table's events ask about, in column order, and then the relations among them."""
    asked: dict[tuple[str, Terms], list[Event]] = {}
    not_numbers = {key(event.reading): event for event in events if event.test in ("plain", "=")}
    for event in events:
        for name in event.readings if event.terms else ():
            if rival := not_numbers.get(key(name)):
                raise InputError(
                    f"the table takes `{name}` as a number in `{event}`, but not in `{rival}`; "
                    "a reading in a relation can be asked about only with `<=` and `is blank`"
                )
            asked.setdefault((key(name), ()), []).append(Event(name, "<="))
        asked.setdefault((key(event.reading), event.terms), []).append(event)
    return sorted(map(_reading_of, asked.values()), key=lambda reading: bool(reading.terms))


def _reading_of(events: list[Event]) -> Reading:
    name, tests = events[0].reading, {event.test for event in events} - {"blank"}
    values = [event.value for event in events if event.value is not None]
    if len(tests) > 1:
        raise InputError(f"the table asks about `{name}` in two ways; use one of a plain event, `<=` and `=`")
    if tests == {"="}:
        return Reading(name, "label", labels=tuple({key(str(v)): str(v) for v in values}.values()))
    if tests == {"plain"}:
        return Reading(name, "confidence", YES_NO)
    return Reading(name, "number", tuple(sorted(set(map(float, values)))), terms=events[0].terms)
