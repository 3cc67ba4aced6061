import pytest

from fleetdx.domain.errors import InputError
from fleetdx.engine.readings.catalogue import Catalogue
from fleetdx.formats.side_files import read_catalogue, read_code_descriptions, read_relevance
from tests.formats.samples import as_workbook


def test_a_catalogue_gives_each_label_its_features(saved):
    meant = Catalogue(
        "model", {"FH16": {"litres": 16.1, "brakes": "disc", "abs": 1.0}, "0500": {"litres": 13.0}}
    )
    table = [["Our trucks"], ["model", "litres", "brakes", "abs"], ["FH16", 16.1, "disc", True], ["0500", 13]]
    assert read_catalogue(saved("model;litres;brakes;abs\nFH16;16,1;disc;yes\n0500;13;;?\n")) == meant
    assert read_catalogue(saved(as_workbook(trucks=table))) == meant


def test_a_faults_rows_of_relevant_readings_add_up(saved):
    path = saved("Fault,Readings\nturbo,boost + egt\npump,oil\nTURBO,P0299+egt\n")
    assert read_relevance(path) == {"turbo": ["boost", "egt", "P0299"], "pump": ["oil"]}


def test_descriptions_are_kept_under_each_codes_one_spelling(saved):
    path = saved('code,description,source\np0087,"Rail pressure, low",x\nSPN 100 FMI 1,<b>Oil</b>,x\nP1,,x\n')
    assert read_code_descriptions(path) == {"P0087": "Rail pressure, low", "SPN100-FMI1": "<b>Oil</b>"}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_catalogue, "model,x\nFH16,1\nfh16,2\n", "line 3: 'fh16' is also on line 2"),
        (read_catalogue, "model,x\n", "a catalogue needs a row"),
        (read_relevance, "fault,readings\nok,oil\n", "line 2: the row names no fault"),
        (read_relevance, "fault,readings\npump,\n", "line 2: the row names no reading"),
        (read_relevance, '{"fault": "pump"}\n', "line 1: there is no 'readings' column"),
        (read_code_descriptions, "code,description\nP1,a\np1,b\n", "line 3: P1 has another description"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(saved, read, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text))
