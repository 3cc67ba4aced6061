"""A body for each call that takes one. They follow one case from its readings to its outcome."""

from datetime import UTC, datetime, timedelta

BODIES: dict[str, dict[str, object]] = {
    "/v1/cases": {
        "case_id": "c1",
        "asset": "truck-7",
        "time": "2026-01-02T10:00:00Z",
        "readings": {"oil_kpa": 120, "smoke": True, "model": "FH16"},
        "codes": ["P0087"],
    },
    "/v1/escalations/{case_id}/check": {"reading": "coolant_c", "value": 92},
    "/v1/escalations/{case_id}/defer": {"until": f"{datetime.now(UTC) + timedelta(30):%Y-%m-%d}T08:00:00Z"},
    "/v1/escalations/{case_id}/cannot-tell": {"note": "The truck has left."},
    "/v1/outcomes": {"case_id": "c1", "faults": ["oil_pump"], "by": "workshop-3"},
    "/v1/signals": {"asset": "truck-7", "time": "2026-01-02T10:00:00Z", "readings": {"oil_kpa": 120}},
    "/v1/orders": {
        "order_id": "wo-17",
        "asset": "truck-7",
        "opened": "2026-01-03T08:00:00Z",
        "closed": "2026-01-03T15:00:00Z",
        "faults": ["oil_pump"],
    },
    "/v1/faults": {"name": "turbo"},
    "/v1/faults/{fault}/rename": {"name": "turbocharger"},
    "/v1/faults/{fault}/merge": {"name": "oil_pump"},
}
PARAMETERS: dict[str, object] = {
    "case_id": "c1",
    "asset": "truck-7",
    "fault": "turbo",
    "version": 1,
    "champion": 1,
    "challenger": 2,
}
