"""Orders, troubles and a feed's model all name faults, and a rename changes none of what they come to."""

import numpy as np
import pytest
from msgspec.structs import replace

from fleetdx.feeds.learning.examples import full_recipe
from fleetdx.feeds.learning.fleet_past import read_past
from fleetdx.feeds.looks.summaries import summarise
from fleetdx.ledger import faults
from fleetdx.rebuilds.stored_model import StoredModel
from tests.feeds.yard import oil, order


@pytest.mark.parametrize("renamed_after", range(3))
@pytest.mark.parametrize("written", [{"faults": ["oil_pump"]}, {"faults": ["lube pump"]}])
def test_a_rename_at_any_point_of_a_trouble_changes_no_verdict(yard, renamed_after, written):
    def rename_after(step):
        if step == renamed_after:
            yard.service.faults.rename("oil_pump", "lube pump")

    yard.signals(*(oil(day, 100) for day in range(3)))
    yard.wait()
    rename_after(0)
    yard.signals(*(oil(day, 100) for day in range(3, 6)))
    yard.wait()
    rename_after(1)
    yard.orders(order("1", 5.5, 6.5, ["oil_pump"]) | (written if renamed_after < 2 else {}))
    rename_after(2)
    yard.signals(oil(7, 100))
    assert [(d["faults"], d["reason"]) for d in yard.wait().diagnoses()] == [
        (["oil_pump"], None),
        ([], "repeat_fault"),
    ]
    assert (yard.report()["caught"], list(yard.report()["by_fault"])) == (1, ["lube pump"])


def test_a_model_still_knows_the_age_of_a_part_whose_fault_was_renamed(yard):
    yard.signals(*(oil(day, 300 + day % 3) for day in range(20)))
    yard.wait().orders(order("1", 5.5, 6, ["oil_pump"]))
    service = yard.service
    recipe = replace(full_recipe(read_past(service.ledger)), kinds=["ages"])
    stored = StoredModel(replace(service.models.current.model, looks=recipe), 1)
    service.faults.rename("oil_pump", "lube pump")
    with service.ledger.read() as db:
        today = stored.diagnoser(service.costs, faults.every(db)).model.looks
    (asset,) = read_past(service.ledger).assets
    assert summarise(today, [(asset.past.log, asset.past.visits, np.array([16]))]).tolist() == [[10]]
