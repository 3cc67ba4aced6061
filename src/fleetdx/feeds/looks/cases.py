"""Looks as cases, for the engine to judge and for people to read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from math import inf, nan

import numpy as np

from fleetdx.domain.batch import Batch, Floats, Texts
from fleetdx.domain.messages import Case
from fleetdx.domain.signals import Measured
from fleetdx.engine.compiled import Ints
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.feeds.looks.context import context, context_names
from fleetdx.feeds.looks.cutting import Present
from fleetdx.feeds.looks.log import COUNT, MEAN, LookLog, codes_among
from fleetdx.feeds.looks.summaries import summaries_of, summarise
from fleetdx.feeds.looks.visits import Visit, renewed_at


@dataclass(frozen=True)
class AssetPast:
    """All that a model may know of one asset."""

    name: str
    fixed: dict[str, Measured]
    log: LookLog
    visits: Sequence[Visit]


@dataclass(frozen=True)
class Looked:
    """Some of an asset's looks, with how things stood at each."""

    past: AssetPast
    looks: Ints  # positions in the log
    names: Sequence[str]
    latest: Floats  # looks by names
    present: Sequence[Present]

    @classmethod
    def from_log(cls, past: AssetPast, looks: Ints) -> "Looked":
        """Long after the looks, when only their means and their own codes are left."""
        log, nothing = past.log, Present({}, {})
        cells = log.cells[looks]
        present = [
            Present({}, dict.fromkeys(codes_among(log.marks[at]), log.times[at]))
            if log.marks[at]
            else nothing
            for at in looks.tolist()
        ]
        return cls(past, looks, log.names, np.where(cells[:, :, COUNT] > 0, cells[:, :, MEAN], nan), present)

    def take(self, rows: Sequence[int]) -> "Looked":
        return Looked(
            self.past, self.looks[rows], self.names, self.latest[rows], [self.present[at] for at in rows]
        )

    @property
    def times(self) -> Floats:
        return self.past.log.times[self.looks]


def batch_of(looked: Sequence[Looked], recipe: LookRecipe | None, horizon: float) -> Batch:
    """A case for each look: its latest readings, its active codes, and the summaries of `recipe`."""
    summaries = [summary.name for summary in summaries_of(recipe)] if recipe else []
    sent = sorted({name for one in looked for name in one.names})
    column_of = {name: column for column, name in enumerate(sent, len(summaries))}
    numbers = np.full((sum(len(one.looks) for one in looked), len(summaries) + len(sent)), nan)
    labelled: list[Case] = []  # each distinct run of labels once
    label_rows: list[int] = []
    codes: list[list[str]] = []
    start = 0
    for one in looked:
        rows, labels = slice(start, start := start + len(one.looks)), None
        numbers[rows, [column_of[name] for name in one.names]] = one.latest
        if recipe:
            numbers[rows, : len(summaries)] = summarise(recipe, one.past.log, one.past.visits, one.looks)
        # A code that nobody cleared is no longer active once the workshop has had the asset.
        stale = np.maximum(renewed_at(one.times, one.past.visits), one.times - horizon).tolist()
        for present, oldest in zip(one.present, stale, strict=True):
            if present.labels != labels:
                labels = present.labels
                labelled.append(Case("", {**one.past.fixed, **labels}))
            label_rows.append(len(labelled) - 1)
            codes.append(
                sorted(c for c, seen in present.codes.items() if seen > oldest) if present.codes else []
            )
    rest, offset = Batch.of(labelled, lambda name: name not in column_of), numbers.shape[1]
    return Batch(
        [""] * len(numbers),
        [*summaries, *sent, *rest.names],
        np.hstack([numbers, rest.numbers[label_rows]]) if rest.names else numbers,
        {offset + at: Texts(texts.indices[label_rows], texts.spellings) for at, texts in rest.texts.items()},
        codes=codes,
    )


def cases_of(
    looked: Sequence[Looked], recipe: LookRecipe | None, horizon: float, ids: Sequence[str] = ()
) -> Batch:
    """As `batch_of`, with each case's asset and time, and its look's id unless `ids` are given."""
    whose = [(one.past.name, time) for one in looked for time in one.times.tolist()]
    return replace(
        batch_of(looked, recipe, horizon),
        ids=ids or [case_id(*look) for look in whose],
        assets=[asset for asset, _ in whose],
        times=[moment(time) for _, time in whose],
    )


def with_context(cases: Batch, looked: Sequence[Looked], recipe: LookRecipe | None) -> Batch:
    """With the readings that only people read."""
    if recipe is None:
        return cases
    numbers = np.vstack([context(recipe, one.past.log, one.past.visits, one.looks) for one in looked])
    return replace(
        cases, names=[*cases.names, *context_names(recipe)], numbers=np.hstack([cases.numbers, numbers])
    )


def case_id(asset: str, time: float) -> str:
    """
    >>> case_id("T-7", 86_400.5)
    'T-7@1970-01-02T00:00:00.5Z'
    """
    spelled = moment(time).replace(tzinfo=None).isoformat(timespec="milliseconds")
    return f"{asset}@{spelled.rstrip('0').rstrip('.')}Z"


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def new_code_times(log: LookLog, horizon: float) -> list[float]:
    """The times of the looks with a code that had not come in the horizon before."""
    seen: dict[str, float] = {}
    times = []
    for at, marks in enumerate(log.marks):
        if marks and (codes := codes_among(marks)):
            time = float(log.times[at])
            if any(time - seen.get(code, -inf) >= horizon for code in codes):
                times.append(time)
            seen |= dict.fromkeys(codes, time)
    return times
