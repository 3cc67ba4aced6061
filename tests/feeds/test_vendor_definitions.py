"""Geotab's faults hold only ids, and the ledger remembers what those mean."""

import json

import fleetdx
from fleetdx.feeds.vendor_replies import signals_of
from fleetdx.ledger import Ledger
from tests.vendor_samples import GEOTAB_FAULTS, GEOTAB_LISTS


def test_definitions_that_were_posted_once_give_later_faults_their_standard_codes(any_yard):
    ledger = any_yard.service.ledger
    assert signals_of(ledger, "geotab", [GEOTAB_FAULTS])[0]["raised"] != ["SPN100-FMI1"]
    assert signals_of(ledger, "geotab", [GEOTAB_LISTS]) == []
    later = signals_of(ledger, "geotab", [GEOTAB_FAULTS])
    assert later[0]["raised"] == ["SPN100-FMI1"]
    assert later == signals_of(ledger, "geotab", [GEOTAB_LISTS, GEOTAB_FAULTS])


def test_so_do_those_of_a_fleet_that_was_imported(tmp_path):
    (tmp_path / "saved.json").write_text(json.dumps([GEOTAB_LISTS, GEOTAB_FAULTS]))
    (file := tmp_path / "fleet.toml").write_text('[[codes]]\nfile = "saved.json"\nformat = "geotab"\n')
    fleetdx.import_fleet(file, database_url=(url := f"sqlite:///{tmp_path / 'fleet.db'}"))
    with Ledger.open(url) as ledger:
        assert signals_of(ledger, "geotab", [GEOTAB_FAULTS])[0]["raised"] == ["SPN100-FMI1"]
