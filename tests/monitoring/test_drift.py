import pytest
from msgspec.structs import replace

from fleetdx.demo.fleet import Fleet
from fleetdx.domain.messages import Case, encode
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.ledger.samples import then_and_now
from fleetdx.ledger.totals import DAY
from fleetdx.monitoring.drift import CODES, DriftWatch, drift
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.training.train import train


def steady(seed, count=2000):
    return list(Fleet(seed, wear=0, new_fault_at=1, prefix=str(seed)).cases(count))


THEN = [case for case, _ in steady(1)]
NOW = [case for case, _ in steady(2)]


@pytest.fixture(scope="module")
def diagnoser():
    return Diagnoser(train(Fleet(wear=0, new_fault_at=1).history(600)).model)


def with_oil(change):
    return [replace(case, readings=case.readings | {"oil_kpa": change(case)}) for case in NOW]


def test_a_steady_fleet_does_not_drift(diagnoser):
    found = drift(diagnoser, THEN, NOW)
    assert max(found.fault_mix, *found.readings.values()) < 0.05


@pytest.mark.parametrize(
    "change",
    [lambda case: case.readings.get("oil_kpa", 0) / 100, lambda _: None, lambda _: 300.0],
    ids=["another unit", "no longer sent", "stuck"],
)
def test_a_sensor_that_changes_is_the_only_reading_named(diagnoser, change):
    found = drift(diagnoser, THEN, with_oil(change))
    assert [name for name, index in found.readings.items() if index > 0.25] == ["oil_kpa"]


def test_codes_drift_under_one_name(diagnoser):
    found = drift(diagnoser, THEN, [replace(case, codes=None) for case in NOW])
    assert [name for name, index in found.readings.items() if index > 0.25] == [CODES]


def test_an_outbreak_of_one_fault_moves_the_mix(diagnoser):
    fault = diagnoser.model.faults[0]
    outbreak = [case for case, faults in steady(3, 6000) if faults == (fault,)][:400]
    assert drift(diagnoser, THEN, NOW + outbreak).fault_mix > 0.1


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def service(database_url):
    with Service.open(ServiceSettings(database_url=database_url), Clock()) as service:
        yield service


def send_daily(service, days):
    for day in days:
        service.clock.now = day * DAY
        service.pipeline.cases([encode(Case(f"{day}-{number}")) for number in range(2)])


def days_of(service, size):
    runs = then_and_now(service.ledger, size, 7 * DAY)
    return [sorted(int(case.case_id.partition("-")[0]) for case in run) for run in runs]


def test_the_earlier_run_is_the_ledgers_first_until_a_week_has_passed(service):
    send_daily(service, [1])
    assert days_of(service, 3) == [[], [1, 1]]
    send_daily(service, [2])
    assert days_of(service, 3) == [[1], [1, 2, 2]]
    send_daily(service, range(3, 7))
    assert days_of(service, 3) == [[1, 1, 2], [5, 6, 6]]
    send_daily(service, range(7, 21))
    assert days_of(service, 3) == [[11, 12, 12], [19, 20, 20]]


def test_drift_is_not_claimed_from_few_cases_and_is_measured_again_after_a_while(service, diagnoser):
    watch = DriftWatch(service.ledger, lambda: diagnoser, service.clock)
    service.pipeline.cases([encode(case) for case in THEN + NOW[:100]])
    assert watch.current().cases == 0
    service.clock.now += 1
    service.pipeline.cases([encode(case) for case in NOW[100:]])
    assert watch.current().readings["oil_kpa"] < 0.05
    service.clock.now += 1
    service.pipeline.cases([encode(case) for case in with_oil(lambda _: None)])
    assert watch.current().readings["oil_kpa"] < 0.05
    service.clock.now += 300
    assert watch.current().readings["oil_kpa"] > 0.25
