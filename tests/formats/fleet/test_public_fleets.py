import pytest


@pytest.fixture
def feeds(shared):
    if not (shared / "feeds").is_dir():
        pytest.skip("the outside feeds are not at ../shared/feeds")
    return (shared / "feeds").as_posix()


def test_cars_with_a_log_each_and_codes_under_other_ids(read, feeds):
    fleet = read(f"""
        [[telemetry]]
        file = "{feeds}/navarchos/obd/*.csv"
        [[codes]]
        file = "{feeds}/navarchos/dtc_all.csv"
        asset = "vehicle_id"
        time = "dt"
        code = "dtc_data"
        [[orders]]
        file = "{feeds}/navarchos/newerservices.csv"
        asset = "vehicle_id"
        opened = "dt"
        text = "desc"
        planned = {{ action_type = "S" }}
    """)
    assert [(source.rows, source.bad_rows) for source in fleet.summary.sources] == [
        (113_443, 0),
        (8010, 0),
        (221, 0),
    ]
    assert fleet.summary.sources[0].assets == 12
    assert "These codes match no asset" in fleet.said


def test_turbines_with_alarms_alone(read, feeds):
    fleet = read(f"""
        [[codes]]
        file = "{feeds}/turbines/event_data.csv"
        asset = "turbine_num"
        time = "time_on"
        cleared = "time_off"
        code = "code"
    """)
    assert sum(bool(s.raised) for s in fleet.signals) == sum(bool(s.cleared) for s in fleet.signals) == 5604
