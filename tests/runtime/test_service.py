from fleetdx.domain.costs import Costs, FaultCosts
from tests.servers import eventually


def test_a_price_that_reaches_nothing_is_logged_but_not_that_of_a_former_name(sqlite_workshops, caplog):
    costs = Costs(1, 3, 3, faults={"turbo": FaultCosts(9), "injectr": FaultCosts(9)})
    service = sqlite_workshops.open(costs).install().service
    service.faults.rename("turbo", "blower")
    service.models.refresh()
    with service.background():
        eventually(lambda: "price" in caplog.text)
    [notice] = caplog.messages
    assert "'injectr' is not used" in notice
    assert "did you mean 'injector'" in notice
