from statistics import mean

from fleetdx.demo.fleet import Fleet
from fleetdx.demo.trucks import CODE_DESCRIPTIONS, NEW_FAULT, SENSORS
from fleetdx.domain.messages import decode_case, encode

YEAR = list(Fleet().cases(4000))


def test_one_seed_gives_one_year_and_another_seed_another():
    assert list(Fleet(seed=3).cases(50)) == list(Fleet(seed=3).cases(50)) != list(Fleet(seed=4).cases(50))


def test_every_case_is_a_valid_message_that_decodes_to_itself():
    assert all(decode_case(encode(case)) == case for case, _ in YEAR)


def test_the_new_fault_appears_midway():
    first = next(number for number, (_, faults) in enumerate(YEAR) if NEW_FAULT.name in faults)
    assert 2000 <= first < 2100


def test_the_year_has_healthy_trucks_double_faults_missing_readings_and_every_code():
    assert {len(faults) for _, faults in YEAR} == {0, 1, 2}
    assert any(not SENSORS.keys() <= case.readings.keys() for case, _ in YEAR)
    assert {code for case, _ in YEAR for code in case.codes} == CODE_DESCRIPTIONS.keys()


def test_healthy_trucks_lose_oil_pressure_as_they_wear():
    oil = [case.readings["oil_kpa"] for case, faults in YEAR if not faults and "oil_kpa" in case.readings]
    assert mean(oil[-200:]) < mean(oil[:200]) - SENSORS["oil_kpa"].spread
