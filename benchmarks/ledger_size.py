"""Every call and page that is about cases, on a ledger of the usual size and on one ten times as large.

The ledgers hold the simulated fleet's year, repeated under new ids. Nine escalations and audits in ten are
answered, so the queue, the misdiagnoses and each asset's history grow with them. `pages` has a feed's calls.
"""

import re
import secrets
from datetime import UTC, datetime, timedelta

import httpx
from msgspec.structs import replace
from sqlalchemy import true

from benchmarks import ledgers
from benchmarks.route_timing import RouteCall, Values, compare
from fleetdx.demo.fleet import Fleet
from fleetdx.domain.messages import Outcome, encode
from fleetdx.ledger import Ledger, schema
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.training.train import train

USUAL_CASES = 200_000
_YEAR_CASES = 20_000
_BATCH = 1000
_WORK = re.compile(rb'"verdict":"escalate"|"audit":true')
_COPIED = ("cases", "outcomes", "confirmations", "escalations", "repairs")

_READS = """
    / /cases /cases?q=c1 /cases?q=truck-1 /cases?q=nowhere /cases?q=77-c19999 /cases/{case_id} /assets/{asset}
    /misdiagnoses /misdiagnoses/{mistake} /costs /costs?by=months /costs?period=last-year /faults
    /models /models/compare?champion=1&challenger=2 /sign-in /docs /openapi.json /healthz /metrics
    /v1/cases /v1/cases?prefix=c1 /v1/cases/{case_id} /v1/records/{case_id} /v1/diagnoses /v1/codes
    /v1/assets /v1/assets/{asset} /v1/escalations /v1/escalations/{case_id} /v1/faults
    /v1/misdiagnoses /v1/misdiagnoses/{mistake} /v1/others?case_prefix=c /v1/others
    /v1/report /v1/report/faults /v1/report/periods /v1/history.csv
    /v1/models /v1/models/in-service /v1/models/order-of-service /v1/models/compare?champion=1&challenger=2
    /v1/rebuilds /v1/rebuilds/status
""".split()  # noqa: SIM905
_CLAIM = RouteCall("POST /v1/escalations/{case_id}/claim")
_CONFIRM = RouteCall("POST /cases/{case_id}/outcome", {"choice": "ok"})
_CHECK = {"reading": "probe", "value": "{number}"}
_PIN = RouteCall("POST /v1/models/{version}/pin")
_IN_SERVICE = RouteCall("POST /v1/models/2/pin")
_ADD = RouteCall("POST /v1/faults", {"name": "{new}"})
_SWAPS = [_IN_SERVICE, _PIN]
CALLS = [
    *(RouteCall(f"GET {path}") for path in _READS),
    RouteCall("POST /v1/cases", "{case}", note="of one"),
    RouteCall("POST /v1/cases", "{cases}", note=f"of {_BATCH:,}"),
    RouteCall("POST /v1/outcomes", '{"case_id": "{case_id}", "faults": []}'),
    _CLAIM,
    RouteCall("POST /v1/escalations/{case_id}/release", before=[_CLAIM]),
    RouteCall("POST /v1/escalations/{case_id}/check", _CHECK),
    RouteCall("POST /v1/escalations/{case_id}/defer", {"until": "{tomorrow}"}),
    RouteCall("POST /v1/escalations/{case_id}/cannot-tell"),
    RouteCall("POST /cases/{case_id}/claim", {"note": ""}),
    RouteCall("POST /cases/{case_id}/release", {"note": ""}, [_CLAIM]),
    RouteCall("POST /cases/{case_id}/check", _CHECK),
    _CONFIRM,
    RouteCall("POST /cases/{case_id}/withdraw", {"note": ""}, [_CONFIRM]),
    RouteCall("POST /cases/{case_id}/defer", {"hours": "4"}),
    RouteCall("POST /cases/{case_id}/cannot-tell", {"note": ""}),
    RouteCall("POST /sign-in", {"name": "north"}),
    RouteCall("POST /sign-out"),
    RouteCall("POST /faults", {"name": "{new}"}, rounds=1),
    _ADD._replace(rounds=1),
    RouteCall("POST /v1/faults/{fault}/rename", {"name": "{new}"}, rounds=1),
    RouteCall("POST /faults/rename", {"fault": "{fault}", "name": "{new}"}, rounds=1),
    RouteCall("POST /faults/merge", {"fault": "{fault}", "into": "{new}"}, [_ADD], "to see it", rounds=1),
    RouteCall("POST /v1/faults/{fault}/merge", {"name": "{new}"}, [_ADD], rounds=1),
    *(
        RouteCall(f"POST {start}/models/{action}", before=before, rounds=2)
        for start in ("", "/v1")
        for action, before in (("{version}/pin", [_IN_SERVICE]), ("rollback", _SWAPS), ("unpin", []))
    ),
    RouteCall("POST /models/rebuild"),
    RouteCall("POST /v1/rebuilds"),
]


def fill(url: str) -> None:
    with Service.open(ServiceSettings(database_url=url, audit_budget=_YEAR_CASES)) as service:
        for seed in (2, 1):
            Releases(service.ledger, service.costs).install(train(Fleet(seed).history(3000)).model)
        service.models.refresh()
        year = list(Fleet().cases(_YEAR_CASES))
        for start in range(0, _YEAR_CASES, _BATCH):
            numbers = range(start, start + _BATCH)
            results = service.pipeline.cases([encode(replace(year[n][0], case_id=f"c{n}")) for n in numbers])
            answered = [n for n, r in zip(numbers, results, strict=True) if n % 10 and _WORK.search(r.json)]
            service.pipeline.outcomes([encode(Outcome(f"c{n}", year[n][1])) for n in answered])


def copy(ledger: Ledger, times: int) -> None:
    tables = {schema.metadata.tables[name]: true() for name in _COPIED}
    ledgers.copy_rows(ledger, times, tables, ("case_id", "joined", "leads", "trouble"))


SEED = ledgers.Seed("cases", _YEAR_CASES, fill, copy)


def values(client: httpx.Client) -> Values:
    """`case_id` is the first in the queue, and `fault` the one that costs most."""
    sent = [case for case, _ in Fleet(seed=3).cases(_BATCH)]

    def cases(count: int) -> str:
        return "\n".join(encode(replace(one, case_id=secrets.token_hex(8))).decode() for one in sent[:count])

    def first_in_queue() -> str:
        waiting = client.get("/v1/escalations?limit=50").json()["items"]
        return next(item["case_id"] for item in waiting if item["reason"] != "audit")

    return {
        "case_id": first_in_queue,
        "asset": lambda: client.get("/v1/cases/c1").json()["case"]["asset"],
        "mistake": lambda: client.get("/v1/misdiagnoses").json()["items"][0]["id"],
        "fault": lambda: next(iter(client.get("/v1/report/faults").json())),
        "new": lambda: f"fault-{secrets.token_hex(4)}",
        "version": lambda: 1,
        "number": lambda: secrets.randbelow(1000),
        "tomorrow": lambda: (datetime.now(UTC) + timedelta(days=1)).isoformat(),
        "case": lambda: cases(1),
        "cases": lambda: cases(_BATCH),
    }


if __name__ == "__main__":
    compare(__doc__, SEED, USUAL_CASES, CALLS, values)
