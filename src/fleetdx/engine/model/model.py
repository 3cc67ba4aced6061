"""A model: tables with their readings, fault profiles, calibration and options. Plain data."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import OK, Faults, clean_faults, key, usual_spellings
from fleetdx.engine.compiled import Ints
from fleetdx.engine.model.calibration import Calibration
from fleetdx.engine.model.fit import Fit, fit_of
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.engine.model.options import Options, TrainSettings
from fleetdx.engine.model.set_priors import SetPriors, set_priors
from fleetdx.engine.model.sketch import Sketch
from fleetdx.engine.model.usual import UsualRanges
from fleetdx.engine.readings.reading import UNKNOWN, Reading, readings_of
from fleetdx.engine.readings.relations import Relations
from fleetdx.engine.tables.flat import FlatTable
from fleetdx.engine.tables.folding import folded
from fleetdx.engine.tables.forest import Forest
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.engine.tables.parts import Part
from fleetdx.engine.tables.symptoms import Symptoms, symptoms_of
from fleetdx.engine.tables.table import Table


class Examples(Struct, frozen=True):
    """Confirmed cases to show as similar ones, with their values as `Evidence` holds them."""

    ids: list[str]
    outcomes: Ints  # by case
    values: Floats  # cases by readings


class Model(Struct, frozen=True, dict=True, eq=False):
    readings: list[Reading]
    outcomes: list[Faults]
    outcome_priors: Floats
    parts: list[Part]  # a forest is many tables
    means: FlatTable  # what profiles and the independent method are folded from
    symptoms: Symptoms
    set_priors: SetPriors
    fit: Fit
    options: Options = Options()
    calibration: Calibration | None = None  # None for a table written by hand
    settings: TrainSettings = TrainSettings()
    ignored: list[str] = []  # readings that training set aside
    examples: Examples | None = None  # from the ledger, or a file of format 1; they are never saved
    sketch: Sketch | None = None  # None for a table written by hand
    per_model: dict[int, "Model"] = {}  # by the label of `settings.per_model`
    per_fault: bool = False  # the parts come fault by fault, and their rows name it or its absence
    pooling: Floats | None = None  # once faults are merged: those that the parts are of, by `faults`
    beats_people: bool = True  # else it could not be tested, and every case goes to a person
    relations: list[Reading] = []
    looks: LookRecipe | None = None  # for a raw feed, whose readings are summaries
    usual: UsualRanges | None = None  # None for a table written by hand, and where no reading is a number

    @classmethod
    def of_table(cls, table: Table) -> "Model":
        """A table written by hand is a model of one table."""
        if not sum(row.weight for row in table.rows) > 0:
            raise InputError("the table has no row with a weight above 0")
        asked = readings_of(table.events)
        readings = [reading for reading in asked if not reading.terms]
        usual = usual_spellings(fault for row in table.rows for fault in row.faults)
        named = [clean_faults(usual[key(fault)] for fault in row.faults) for row in table.rows]
        positions = {outcome: at for at, outcome in enumerate(dict.fromkeys(named))}
        outcomes = Outcomes(list(positions))
        flat = FlatTable.of(table, asked, [positions[outcome] for outcome in named])
        priors = np.bincount(flat.outcomes, flat.weights) / flat.weights.sum()
        symptoms = symptoms_of(flat, asked, outcomes)
        fit = fit_of(symptoms, asked, outcomes.may_be_ok)
        learned = flat, symptoms, set_priors(outcomes, priors), fit
        return cls(readings, list(positions), priors, [flat], *learned, relations=asked[len(readings) :])

    @cached_property
    def asked(self) -> list[Reading]:
        """All that the tables may ask about."""
        return [*self.readings, *self.relations]

    @cached_property
    def related(self) -> Relations:
        return Relations(self.asked)

    @cached_property
    def named(self) -> Outcomes:
        return Outcomes(self.outcomes)

    @property
    def faults(self) -> Sequence[str]:
        return self.named.faults

    @property
    def is_trained(self) -> bool:
        return self.calibration is not None

    @cached_property
    def priors(self) -> dict[str, float]:
        """Each fault's probability before any reading is known, and that of `ok`."""
        return dict(zip([*self.faults, OK], (self.outcome_priors @ self.named.naming).tolist(), strict=True))

    def with_options(self, **changes: Any) -> "Model":
        """This model with other `Options`; None leaves one as it is. Rebuilds keep the boundaries."""
        given = {name: value for name, value in changes.items() if value is not None}
        boundaries = {name: value for name, value in given.items() if name.endswith("boundary")}
        options = replace(self.options, **given)
        if boundaries:  # a boundary means nothing under another method
            boundaries["method"] = options.method
        return replace(self, options=options, settings=replace(self.settings, **boundaries))

    @cached_property
    def table_count(self) -> int:
        return sum(len(part.roots) if isinstance(part, Forest) else 1 for part in self.parts)

    def part(self, table: int) -> tuple[Part, Sequence[Faults]]:
        """One table, counted from 0, as the engine holds it, and the outcomes that its rows name."""
        left = table
        for at, part in enumerate(self.parts):
            count = len(part.roots) if isinstance(part, Forest) else 1
            if 0 <= left < count:
                alone = replace(part, roots=part.roots[left : left + 1]) if isinstance(part, Forest) else part
                if self.per_fault:
                    return alone, [(self.faults[at * len(self.faults) // len(self.parts)],), ()]
                return alone, self.outcomes
            left -= count
        raise InputError(f"the model has {self.table_count} tables, so there is no table {table + 1}")

    def is_boosted(self, table: int) -> bool:
        """Whether its rows only correct those of other tables, and so do not count cases."""
        part, _ = self.part(table)
        return isinstance(part, Forest) and part.boosted

    def table(self, table: int) -> Table:
        part, outcomes = self.part(table)
        events, rows = part.table(self.asked, outcomes)
        if not events:  # table text needs one, so a table of priors gets one that is irrelevant to every row
            first = self.readings[0]
            events = [first.event(0 if first.size > 1 else UNKNOWN)]
        return Table(events, rows)

    def tables(self) -> list[Table]:
        return [self.table(table) for table in range(self.table_count)]

    def profiles(self) -> Table:
        """The folded rows: one for each fault, and one for `ok`."""
        hypotheses: list[Faults] = [*((fault,) for fault in self.faults), ()]
        return folded(self.means, self.named).table(self.asked, hypotheses)
