"""One case's page: the evidence, what has happened, and the forms that answer it."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from fastapi import APIRouter, Request, Response

from fleetdx.domain.errors import NotFoundError
from fleetdx.domain.messages import Value, Why
from fleetdx.pipeline.case_records import Stage, read_record, read_stages
from fleetdx.web import explaining, timelines
from fleetdx.web.access import READS
from fleetdx.web.answering import reading_named
from fleetdx.web.blinding import masked
from fleetdx.web.console.charts import TimelineChart
from fleetdx.web.pages import page
from fleetdx.web.site import Here, Site

router = APIRouter(prefix="/cases/{case_id:text}", dependencies=[READS])

_WORTH_EXPLAINING = 0.1  # a runner-up's probability
_CHARTS = 4


@router.get("")
def show_case(request: Request, site: Here, case_id: str, revision: int | None = None) -> Response:
    return case_page(request, site, case_id, revision)


def case_page(
    request: Request, site: Site, case_id: str, revision: int | None, status: int = 200, unsent: object = None
) -> Response:
    """`unsent` is a form that comes back to its sender."""
    service = site.service
    record, stages = read_record(service.ledger, case_id), read_stages(service.ledger, case_id)
    item, brief = service.queue.item(case_id), None
    with suppress(NotFoundError):
        brief = service.queue.brief(case_id)
    if hidden_by := site.browse.hidden([case_id]).get(case_id):
        item, brief = item and masked(site, item), brief and masked(site, brief)
    usual = record.latest if brief else record.judged or record.latest
    stage = next((stage for stage in stages if stage.revision == revision), usual)
    wrong = explaining.misdiagnosis(site, record) if stage == record.judged and not hidden_by else None
    checks = {note.reading: note for note in record.notes if note.reading}
    whys = {} if hidden_by else wrong.why if wrong else _whys(site, stage)
    return page(
        request,
        "case.html",
        status,
        case=stage.case,
        stage=stage,
        stages=stages,
        record=record,
        item=item,
        brief=brief,
        blind=bool(hidden_by),
        hidden_by=hidden_by,
        diagnosis=None if hidden_by else stage.diagnosis,
        wrong=wrong,
        whys=whys,
        chart=_chart(site, stage, whys),
        unforeseen=bool(timelines.stand_ins(site, [case_id])),
        asked=reading_named(site, brief.next_check.reading) if brief and brief.next_check else None,
        checks=[(note, reading_named(site, name)) for name, note in checks.items()],
        summaries=_by_sensor(stage.case.readings),
        followers=service.queue.followers(case_id, 20) if item and item.followers else [],
        history=site.browse.of_asset(stage.case.asset, None, 6).items if stage.case.asset else [],
        faults=service.faults.names(),
        unsent=unsent,
    )


def _chart(site: Site, stage: Stage, whys: Mapping[str, Why | None]) -> TimelineChart | None:
    """Of the readings in the whys. Where there are none, as in an audit, it has the most telling."""
    asset, time = stage.case.asset, stage.case.time
    if (
        not asset
        or not time
        or not (timeline := timelines.around(site, asset, time))
        or not timeline.readings
    ):
        return None
    changes = sorted((c for why in whys.values() if why for c in why.changes), key=lambda c: -abs(c.change))
    unexplained = stage.diagnosis.unexplained if whys and stage.diagnosis else []
    named = [line.reading for line in unexplained] + [change.reading for change in changes]
    shown = timelines.narrowed(timeline, named, _CHARTS)
    return TimelineChart(shown, timelines.verdicts_on(site, shown), time)


def _whys(site: Site, stage: Stage) -> dict[str, Why | None]:
    """Those stored and, where the model was in doubt, the runner-up's."""
    if not (diagnosis := stage.diagnosis):
        return {}
    leading = sorted(diagnosis.probabilities.items(), key=lambda pair: -pair[1])[:2]
    rivals = [h for h, chance in leading if chance >= _WORTH_EXPLAINING and h not in diagnosis.why]
    return {**diagnosis.why, **explaining.whys_of_the_day(site, stage, rivals)}


def _by_sensor(readings: Mapping[str, Value]) -> dict[str, dict[str, Value]]:
    """A feed's summaries of each sensor that has several.

    >>> _by_sensor({"oil": 3.0, "oil: shift over 2d": 1.0, "oil: lately": 2.0, "belt: days": 9.0})
    {'oil': {'shift over 2d': 1.0, 'lately': 2.0}}
    """
    found: dict[str, dict[str, Value]] = defaultdict(dict)
    for name, value in readings.items():
        sensor, _, phrase = name.rpartition(": ")
        found[sensor][phrase] = value
    return {sensor: summaries for sensor, summaries in found.items() if sensor and len(summaries) > 1}
