from fleetdx.domain.messages import Case
from fleetdx.engine.model.model import Model
from fleetdx.formats.table_text import parse_table
from fleetdx.rebuilds.imagined import imagined_cases


def test_an_imagined_case_shows_the_relation_that_the_table_gives_its_fault():
    table = Model.of_table(parse_table("!,,oil <= 30 + 0.1*rpm\npump,1,1\nok,1,0", "a table"))
    fleet = [Case(str(rpm), {"rpm": float(rpm), "oil": 40 + 0.1 * rpm}) for rpm in range(600, 2000, 100)]
    found = list(imagined_cases(table, [20, 20], fleet))
    assert len(found) == 40
    for case, outcome in found:
        low = case.readings["oil"] <= 30 + 0.1 * case.readings["rpm"]
        assert table.outcomes[outcome] == (("pump",) if low else ())
