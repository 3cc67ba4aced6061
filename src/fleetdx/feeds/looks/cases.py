"""Looks as cases, for the engine to judge and for people to read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, groupby
from math import inf, nan

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Batch, Floats, Texts
from fleetdx.domain.messages import Case
from fleetdx.domain.signals import Measured
from fleetdx.engine.compiled import Ints
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.feeds.looks.context import context, context_names
from fleetdx.feeds.looks.log import COUNT, MEAN, MOST_NAMES, LookLog, codes_among
from fleetdx.feeds.looks.state import NOTHING_PRESENT, Present
from fleetdx.feeds.looks.summaries import summaries_of, summarise
from fleetdx.feeds.looks.visits import Visit, renewed_at


class AssetPast(Struct, frozen=True, gc=False):
    """All that a model may know of one asset."""

    name: str
    fixed: dict[str, Measured]
    log: LookLog
    visits: Sequence[Visit]


class Looked(Struct, frozen=True, gc=False):
    """Some of an asset's looks, with how things stood at each."""

    past: AssetPast
    looks: Ints  # positions in the log
    names: tuple[str, ...]
    latest: Floats  # looks by names
    present: Sequence[Present]

    @classmethod
    def from_log(cls, past: AssetPast, looks: Ints) -> "Looked":
        """Long after the looks, when only their means and their own codes are left."""
        log, cells = past.log, past.log.cells[looks]
        present = [
            Present({}, dict.fromkeys(codes_among(log.marks[at]), log.times[at]))
            if log.marks[at]
            else NOTHING_PRESENT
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
    """A case for each look: its latest readings, its active codes, and the summaries of `recipe`.

    Of more than `MOST_NAMES` numbers, or labels, it has those of the most assets.
    """
    summaries = [summary.name for summary in summaries_of(recipe)] if recipe else []
    alike = [(names, [one.latest for one in run]) for names, run in groupby(looked, lambda one: one.names)]
    senders = Counter[str]()
    for names, run in alike:
        senders.update(dict.fromkeys(names, len(run)))
    sent = sorted(name for name, _ in senders.most_common(MOST_NAMES))
    column_of = {name: column for column, name in enumerate(sent, len(summaries))}
    numbers, end = np.full((sum(len(one.looks) for one in looked), len(summaries) + len(sent)), nan), 0
    for names, run in alike:
        kept, latest = [at for at, name in enumerate(names) if name in column_of], np.concatenate(run)
        numbers[end : (end := end + len(latest)), [column_of[names[at]] for at in kept]] = latest[:, kept]
    if recipe:
        wanted = [(one.past.log, one.past.visits, one.looks) for one in looked]
        numbers[:, : len(summaries)] = summarise(recipe, wanted)
    labelled: list[Case] = []  # each run of equal labels once
    label_rows: list[int] = []
    codes: list[Sequence[str]] = []
    before = None
    for one in looked:
        for present in one.present:
            if (labels := (one.past.fixed, present.labels)) != before:
                before = labels
                labelled.append(Case("", {**one.past.fixed, **present.labels}))
            label_rows.append(len(labelled) - 1)
        codes += _active_codes(one, horizon)
    senders = Counter(chain.from_iterable(case.readings for case in labelled))
    label_names = {name for name, _ in senders.most_common(MOST_NAMES)}.difference(column_of)
    rest, offset = Batch.of(labelled, label_names.__contains__), numbers.shape[1]
    return Batch(
        [""] * len(numbers),
        [*summaries, *sent, *rest.names],
        np.hstack([numbers, rest.numbers[label_rows]]) if rest.names else numbers,
        {offset + at: Texts(texts.indices[label_rows], texts.spellings) for at, texts in rest.texts.items()},
        codes=codes,
    )


def _active_codes(one: Looked, horizon: float) -> list[Sequence[str]]:
    """By look. A code that nobody cleared is no longer active once the workshop has had the asset."""
    if not any([present.codes for present in one.present]):  # noqa: C419
        return [()] * len(one.present)
    stale = np.maximum(renewed_at(one.times, one.past.visits), one.times - horizon).tolist()
    return [
        sorted(code for code, seen in present.codes.items() if seen > oldest) if present.codes else ()
        for present, oldest in zip(one.present, stale, strict=True)
    ]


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
