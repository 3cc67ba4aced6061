"""Many diagnoses, in the forms that Python users want them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib import import_module
from itertools import chain
from typing import Any, overload

import msgspec
import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Diagnosis, Verdict
from fleetdx.domain.names import OK
from fleetdx.domain.wording import spell_change, spell_line, summary
from fleetdx.engine import diagnoses
from fleetdx.engine.diagnoser import Diagnoser

_CHANGES_IN_A_FRAME = 3


class Diagnoses(Sequence[Diagnosis]):
    """A list of diagnoses, held in columns. `verdicts`, `faults` and `probabilities` are quickest."""

    def __init__(self, diagnoser: Diagnoser, batches: Sequence[diagnoses.DiagnosedBatch]) -> None:
        self.hypotheses = [*diagnoser.model.faults, OK]
        self._batches = batches

    @property
    def verdicts(self) -> list[Verdict]:
        return [verdict for batch in self._batches for verdict in batch.verdicts]

    @property
    def faults(self) -> list[list[str]]:
        """For each case, what to repair."""
        return [list(faults) for batch in self._batches for faults in batch.faults]

    @property
    def probabilities(self) -> Floats:
        """Cases by `hypotheses`."""
        return np.concatenate(
            [np.empty((0, len(self.hypotheses))), *(b.probabilities for b in self._batches)]
        )

    def to_dicts(self) -> list[dict[str, Any]]:
        dicts: list[dict[str, Any]] = msgspec.json.Decoder().decode_lines(self._json_lines())
        return dicts

    def to_json_lines(self) -> str:
        """What `fleetdx diagnose` writes to a pipe."""
        return self._json_lines().decode()

    def to_pandas(self) -> Any:
        """A row for each case, with a column `p_<fault>` for each fault and `p_ok`."""
        return import_module("pandas").DataFrame(self._columns())

    def to_polars(self) -> Any:
        return import_module("polars").DataFrame(self._columns())

    def to_arrow(self) -> Any:
        return import_module("pyarrow").table(self._columns())

    def __len__(self) -> int:
        return sum(map(len, self._batches))

    def __iter__(self) -> Iterator[Diagnosis]:
        return chain.from_iterable(self._batches)

    @overload
    def __getitem__(self, at: int) -> Diagnosis: ...
    @overload
    def __getitem__(self, at: slice) -> list[Diagnosis]: ...
    def __getitem__(self, at: int | slice) -> Diagnosis | list[Diagnosis]:
        return self._messages[at]

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Diagnoses | list) else NotImplemented

    def __repr__(self) -> str:
        counts = (f", {count:,} {verdict}" for verdict, count in Counter(self.verdicts).most_common())
        return f"<Diagnoses of {len(self):,} cases{''.join(counts)}>"

    @cached_property
    def _messages(self) -> list[Diagnosis]:
        return list(self)

    def _json_lines(self) -> bytes:
        return b"".join(batch.json_lines() for batch in self._batches)

    def _columns(self) -> dict[str, Any]:
        messages = list(self)
        return {
            "case_id": [d.case_id for d in messages],
            "verdict": [d.verdict for d in messages],
            "faults": ["+".join(d.faults) for d in messages],
            "reason": [d.reason or "" for d in messages],
            "expected_cost": [d.expected_cost for d in messages],
            "why": list(map(_why, messages)),
            "summary": list(map(summary, messages)),
            "unexplained": ["; ".join(map(spell_line, d.unexplained)) for d in messages],
            "unknown_readings": [", ".join(d.unknown_readings) for d in messages],
            **{
                f"p_{name}": column
                for name, column in zip(self.hypotheses, self.probabilities.T, strict=True)
            },
        }


def _why(diagnosis: Diagnosis) -> str:
    return " | ".join(
        f"{hypothesis}: {'; '.join(map(spell_change, why.changes[:_CHANGES_IN_A_FRAME]))}"
        for hypothesis, why in diagnosis.why.items()
    )
