import json

import pytest
from prometheus_client import CollectorRegistry

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError, UnavailableError
from fleetdx.domain.messages import Diagnosis, decode_case
from fleetdx.monitoring.metrics import Metrics


@pytest.fixture
def metrics():
    return Metrics(CollectorRegistry())


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"fleetdx_{name}", labels)


def series(metrics):
    return {(s.name, *s.labels.items()) for family in metrics.registry.collect() for s in family.samples}


def diagnosis(verdict, reason=None, audit=False, unknown=()):
    return Diagnosis("c1", 1, "1", verdict, [], reason, 0.0, {}, audit, {}, list(unknown))


def test_a_batch_is_counted_by_verdict_and_reason_in_series_that_were_already_there(metrics):
    before = series(metrics)
    assert value(metrics, "cases_total", verdict="ok") == 0
    metrics.diagnosed(
        [
            diagnosis("ok"),
            diagnosis("ok", audit=True),
            diagnosis("repair", unknown=["P0001", "P0002"]),
            diagnosis("escalate", "poor_fit"),
        ]
    )
    assert [value(metrics, "cases_total", verdict=v) for v in ("ok", "repair", "escalate")] == [2, 1, 1]
    assert [value(metrics, "escalations_total", reason=r) for r in ("audit", "poor_fit", "unsure")] == [
        1,
        1,
        0,
    ]
    assert value(metrics, "unknown_reading_cases_total") == 1
    assert series(metrics) == before


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, "empty"),
        (b'{"case_id": ', "malformed"),
        (b"case_id=c1", "malformed"),
        (b'{"case_id": "\xff"}', "malformed"),
        (b'{"case_id": "c1", "readings": {"egt": NaN}}', "malformed"),
        (b" " * (limits.MESSAGE_BYTES + 1), "over_limit"),
        (json.dumps({"case_id": "c" * 1000}).encode(), "over_limit"),
        (json.dumps({"case_id": "c1", "codes": [1] * (limits.CODES_PER_CASE + 1)}).encode(), "over_limit"),
        (b"[]", "invalid"),
        (b'{"case_id": "c1", "readings": {"JSON is malformed": {"confidence": 15}}}', "invalid"),
    ],
    ids=lambda given: str(given)[:30],
)
def test_a_reject_is_counted_under_one_of_four_reasons(metrics, message, reason):
    with pytest.raises(InputError) as refusal:
        decode_case(message)
    metrics.rejected("case", [str(refusal.value)])
    assert value(metrics, "rejects_total", kind="case", reason=reason) == 1


def test_a_failed_batch_does_not_count_as_progress(metrics):
    with pytest.raises(UnavailableError), metrics.batch("case"):
        raise UnavailableError("the ledger is out of reach")
    assert value(metrics, "batch_failures_total", kind="case") == 1
    assert value(metrics, "batch_duration_seconds_count", kind="case") == 0


def test_a_producers_clock_that_runs_ahead_never_lowers_the_latency_sum(metrics):
    metrics.answered(2.0)
    metrics.answered(-3600.0)
    assert value(metrics, "end_to_end_seconds_sum") == 2.0
