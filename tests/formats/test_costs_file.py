import pytest

from fleetdx.domain.costs import DEFAULT_COSTS, Costs, FaultCosts
from fleetdx.domain.errors import InputError
from fleetdx.formats.costs_file import costs_from, read_costs
from tests.formats.samples import COSTS

MEANT = Costs(80, 250.5, 900, 0, "EUR", {"oil pump": FaultCosts(2400)}, {"oil_kpa": 5}, ("SPN100-FMI1",))
FORMS = {
    "clean": COSTS,
    "Notepad": COSTS.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": COSTS.encode("utf-16"),
    "Windows-1252": f"# Preise für 2027\n{COSTS}".encode("cp1252"),
    "other letter case": COSTS.replace("repair", "Repair").replace("critical_codes", "Critical-Codes"),
    "quoted numbers": COSTS.replace("250.5", '"250,5"').replace("2400", '"2 400"'),
    "no-break spaces": COSTS.replace(" = ", "\u00a0=\u00a0"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(saved, form):
    assert read_costs(saved(FORMS[form])) == MEANT


def test_without_a_file_the_prices_are_placeholders():
    assert read_costs(None) == DEFAULT_COSTS
    assert costs_from({"diagnose": 1, "repair": 3, "miss": 3}, "costs") == Costs(1, 3, 3, placeholder=False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("miss = 900", "", "miss not given"),
        ("miss = 900", "miss = -1", "line 3: miss: Expected `float` >= 0"),
        ("miss = 900", "miss = nan", "line 3: miss"),
        ("miss = 900", "miss = true", "line 3: miss"),
        ("miss = 900", 'miss = "1,200"', "line 3: miss: '1,200' is ambiguous"),
        ("miss = 900", "miss = 9,5", "not valid TOML.*line 3"),
        ("miss = 900", "miss = 900\nMISS = 1", "MISS: the same as 'miss'"),
        ("miss = 900", "miss = 900\nplaceholder = true", "line 4: placeholder: no such setting"),
        (
            "repair = 2400",
            "repiar = 2400",
            "line 7: faults.oil pump.repiar: no such setting; did you mean repair",
        ),
        ("repair = 2400", 'repair = "lots"', "line 7: faults.oil pump.repair"),
        ("oil pump", "pump+turbo", "line 6: .* not one fault"),
        ('["spn 100 fmi 1"]', '"P0087"', "line 5: critical_codes: Expected `array`"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(saved, old, new, message):
    with pytest.raises(InputError, match=f"costs.toml.*{message}"):
        read_costs(saved(COSTS.replace(old, new), "costs.toml"))
