import pytest

from fleetdx.domain.errors import NotFoundError
from fleetdx.rebuilds.confirmed import confirmed_cases
from tests.workshop import DAY, HEALTHY, TURBO, UNSURE, Workshops


def test_old_unconfirmed_cases_are_pruned_and_never_counted_again(database_url):
    with Workshops(database_url) as workshops:
        workshop = workshops.open(retention_days=30).install()
        workshop.case("old", UNSURE)
        workshop.send(*({"case_id": name, "readings": TURBO} for name in ("old", "confirmed")))
        workshop.case("open", UNSURE)
        workshop.outcome("confirmed", ["turbo"])
        workshop.case("confirmed", HEALTHY)
        workshops.now += 20 * DAY
        workshop.case("young", TURBO)
        workshops.now += 11 * DAY
        before = workshop.report()

        assert [sum(workshop.service.prune()) for _ in range(2)] == [1, 0]

        with pytest.raises(NotFoundError, match="pruned"):
            workshop.record("old")
        assert "pruned" in workshop.case("old", TURBO)["error"]
        assert "pruned" in workshop.outcome("old", [])["error"]
        assert (workshop.report(), workshop.waiting()) == (before, {"open": "unsure"})
        assert [item.case.readings for item in confirmed_cases(workshop.ledger)] == [TURBO]
        assert workshop.record("young").latest.revision == 1


def test_a_horizon_of_zero_keeps_everything(sqlite_url):
    with Workshops(sqlite_url) as workshops:
        workshop = workshops.open(retention_days=0).install()
        workshop.case("old", TURBO)
        workshops.now += 9000 * DAY
        assert sum(workshop.service.prune()) == 0
