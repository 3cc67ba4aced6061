import pytest

import fleetdx

HISTORY = [
    {"case_id": at, "oil_kpa": 100 + 200 * (at % 2) + at, "faults": "ok" if at % 2 else "leak"}
    for at in range(60)
]


@pytest.fixture(scope="module")
def model():
    return fleetdx.train(HISTORY)


@pytest.mark.parametrize(
    "unread", [{"time": "yesterday"}, {"time": 12.5}, {"asset": "x" * 999}, {"faults": 3}]
)
def test_a_lone_row_gets_its_messages_diagnosis_whatever_its_time_asset_and_faults_hold(model, unread):
    assert model.diagnose({"oil_kpa": 120} | unread) == model.diagnose({"readings": {"oil_kpa": 120}})
