import pytest

from fleetdx.ledger.listings import search
from fleetdx.ledger.listings.search import Search
from tests.workshop import TURBO


@pytest.fixture
def found(workshop, monkeypatch):
    """Gives what a search finds: the assets, and the cases of all its pages."""
    monkeypatch.setattr(search, "_CANDIDATES", 2)
    assets = {
        "WO/214": "truck-214",
        "wo-1214": "truck-1214",
        "214": "truck-214",
        "2-x-14": "Évry 50%",
        "1214": None,
    }
    workshop.send(*({"case_id": one, "asset": asset, "readings": TURBO} for one, asset in assets.items()))
    workshop.case("СБОЙ-7", TURBO)
    workshop.outcome("early-214", [])

    def found(text):
        searching = Search(workshop.ledger, text)
        pages = [searching.cases(None, 1)]
        while pages[-1].next:
            pages.append(searching.cases(pages[-1].next, 1))
        return searching.assets(), [item.case_id for page in pages for item in page.items]

    return found


def test_any_part_of_a_name_is_found_in_any_case_and_spacing_with_the_nearest_first(found):
    assert found("Truck-214") == found("truck 214") == found("TRUCK214") == (["truck-214"], [])
    assert found("214") == (["truck-214", "truck-1214"], ["214", "1214", "WO/214", "wo-1214"])
    assert found("wo 214") == ([], ["WO/214"])
    assert found("évry") == found("%") == (["Évry 50%"], [])
    assert found("сбой 7") == ([], ["СБОЙ-7"])
    assert found("_") == found("van") == ([], [])
