"""A model as Python users hold it."""

import logging
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, overload

from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Diagnosis, Why
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import Method
from fleetdx.formats.costs_file import unmatched_prices
from fleetdx.formats.history import Source, read_cases
from fleetdx.formats.model_file import dump_model, load_model
from fleetdx.formats.models import write_model
from fleetdx.library.arguments import CostsArgument, File, as_columns, as_costs, as_options
from fleetdx.library.results import Diagnoses
from fleetdx.library.rows import RowReader

_warn_once = lru_cache(maxsize=1024)(logging.getLogger("fleetdx").warning)


class Model:
    """What `fleetdx.train` and `fleetdx.load` return: a model with its prices. Safe to share between threads.

    After `fleetdx.train`, `training` holds what `fleetdx train --json` prints.
    """

    def __init__(self, diagnoser: Diagnoser, training: dict[str, Any] | None = None) -> None:
        self.diagnoser, self.training = diagnoser, training
        self._rows = RowReader(diagnoser.model.readings, diagnoser.model.ignored)
        for notice in unmatched_prices(
            diagnoser.costs, diagnoser.model.faults, (r.name for r in diagnoser.model.readings)
        ):
            _warn_once(notice)

    @property
    def faults(self) -> list[str]:
        return list(self.diagnoser.model.faults)

    @property
    def readings(self) -> dict[str, str]:
        """The kind of each reading: number, flag, label, code or confidence."""
        return {reading.name: reading.kind for reading in self.diagnoser.model.readings}

    @property
    def method(self) -> Method:
        return self.diagnoser.model.options.method

    @overload
    def diagnose(
        self, cases: Mapping[str, Any], *, columns: Mapping[str, Any] | None = None, **options: Any
    ) -> Diagnosis: ...
    @overload
    def diagnose(
        self, cases: object, *, columns: Mapping[str, Any] | None = None, **options: Any
    ) -> Diagnoses: ...
    def diagnose(
        self, cases: Source, *, columns: Mapping[str, Any] | None = None, **options: Any
    ) -> Diagnosis | Diagnoses:
        """One diagnosis for a dict; for a path, a frame or many dicts, one for each case, in order.

        A dict is a case message or a flat row. `options` are those of `using`, for this call alone.
        """
        diagnoser = self.using(**options).diagnoser if options else self.diagnoser
        if isinstance(cases, Mapping):
            return next(iter(diagnoser.diagnose([self._rows.case(cases, columns)])))
        return Diagnoses(
            diagnoser, [diagnoser.diagnose(batch) for batch in read_cases(cases, as_columns(columns))]
        )

    def why(self, case: Mapping[str, Any], hypothesis: str) -> Why:
        """What moved the probability of any fault, or of `ok`, whether or not the verdict names it."""
        return self.diagnoser.why(self._rows.case(case), hypothesis)[1]

    def using(
        self,
        *,
        costs: CostsArgument = None,
        method: Method | None = None,
        cap: float | None = None,
        boundary: float | None = None,
        independent_boundary: float | None = None,
    ) -> "Model":
        """This model with other prices or options. None leaves one as it is."""
        current = self.diagnoser
        changes = {
            "method": method,
            "cap": cap,
            "boundary": boundary,
            "independent_boundary": independent_boundary,
        }
        model = current.model.with_options(**as_options(changes))
        return Model(Diagnoser(model, as_costs(costs, current.costs), current.name), self.training)

    def save(self, path: File) -> None:
        """Write a model file. It holds the options, but not the prices."""
        write_model(self.diagnoser.model, Path(path))

    def __reduce__(self) -> tuple[Any, ...]:
        diagnoser = self.diagnoser
        return _unpickled, (dump_model(diagnoser.model), diagnoser.costs, diagnoser.name, self.training)

    def __repr__(self) -> str:
        return f"<Model of {len(self.faults):,} faults and {len(self.readings):,} readings: {self.method}>"


def _unpickled(file: bytes, costs: Costs, name: str | None, training: dict[str, Any] | None) -> Model:
    return Model(Diagnoser(load_model(file, "the pickled model"), costs, name), training)
