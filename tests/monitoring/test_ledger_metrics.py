import re
import subprocess
from pathlib import Path

import pytest
from prometheus_client import generate_latest

from fleetdx.domain.messages import Case, Outcome, encode
from fleetdx.engine.model.model import Model
from fleetdx.formats.table_text import parse_table
from fleetdx.monitoring.ledger_metrics import NAMED_FAULTS
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings

TABLE = "!,,knock,smoke\nbearing,1,1,0\nturbo,1,0,1\nok,5,0,0\n"


@pytest.fixture
def service(sqlite_url):
    with Service.open(ServiceSettings(database_url=sqlite_url, audit_rate=0)) as service:
        Releases(service.ledger, service.costs, None).install(Model.of_table(parse_table(TABLE, "table")), "")
        service.models.refresh()
        service.watch_ledger()
        list(service.feed_figures.measure())
        yield service


def scrape(service):
    samples = [sample for family in service.registry.collect() for sample in family.samples]
    return {(s.name.removeprefix("fleetdx_"), *s.labels.values()): s.value for s in samples}


def knocking(service, count, **fields):
    cases = [Case(f"c{n}", {"knock": True, "smoke": False}, **fields) for n in range(count)]
    service.pipeline.cases([encode(case) for case in cases])


def confirm(service, *faults):
    service.pipeline.outcomes([encode(Outcome(f"c{n}", (fault,))) for n, fault in enumerate(faults)])


def test_an_empty_ledger_has_its_series_at_zero_and_no_estimate(service):
    found = scrape(service)
    for series in [("cost",), ("fault_cost", "turbo"), ("open_escalations", "audit"), ("fault_mix_drift",)]:
        assert found[series] == 0
    assert found["model_in_service",] == found["model_version",] == 1
    assert found["prices_info", "placeholder"] == 1
    assert not [series for series in found if series[0].startswith("estimated")]


def test_a_correction_lowers_the_cost_and_moves_it_between_faults(service):
    knocking(service, 1)
    confirm(service, "turbo")
    found = scrape(service)
    assert [found[name,] for name in ("cost_perfect", "cost_human", "cost")] == [3, 4, 10]
    assert [found["excess_cost", part] for part in ("wasted_repairs", "misses", "human_diagnoses")] == [
        3,
        3,
        1,
    ]
    assert (found["fault_false_positives", "bearing"], found["fault_false_negatives", "turbo"]) == (1, 1)
    confirm(service, "bearing")
    found = scrape(service)
    assert (found["cost",], found["savings",]) == (3, 1)
    assert (found["fault_cost", "bearing"], found["fault_cost", "turbo"]) == (3, 0)


def test_faults_past_the_cap_and_one_named_other_are_summed_as_other(service):
    knocking(service, 100)
    confirm(service, "other", *(f"fault-{n}" for n in range(99)))
    by_fault = {series[1]: cost for series, cost in scrape(service).items() if series[0] == "fault_cost"}
    assert len(by_fault) == NAMED_FAULTS + 1
    assert sum(by_fault.values()) == sum(bill.cost for bill in service.reports.by_fault().values())


def test_ten_thousand_assets_and_codes_leave_the_series_unchanged(service):
    before = set(scrape(service))
    cases = [
        Case(f"c{n}", {"knock": n % 2 == 0, "smoke": False, f"sensor-{n}": 1}, [f"X{n}"], f"truck-{n}")
        for n in range(10_000)
    ]
    service.pipeline.cases([encode(case) for case in cases])
    after = scrape(service)
    assert after["unknown_reading_cases_total",] == 10_000
    assert after["drift_cases",] == 2000
    assert set(after) == before


def test_promtool_passes_the_metrics_whatever_faults_are_called(service, promtool):
    knocking(service, 40)
    confirm(service, '<script>"quoted" back\\slash {x="y"}', "=cmd()", *["bearing"] * 38)
    text = generate_latest(service.registry)
    done = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")
    assert rb'fault="<script>\"quoted\" back\\slash {x=\"y\"}"' in text


def test_the_manual_lists_every_metric_and_no_other(service):
    manual = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    rows = "".join(re.findall(r"^\| (`fleetdx_.*?) \|", manual, re.MULTILINE))
    served = re.findall(r"^# TYPE (fleetdx_\w+)", generate_latest(service.registry).decode(), re.MULTILINE)
    assert sorted(re.findall(r"`(fleetdx_\w+)", rows)) == sorted(served)


def test_without_the_ledger_a_scrape_says_so_and_keeps_the_processs_own_metrics(private_postgres):
    with Service.open(ServiceSettings(database_url=private_postgres.url)) as service:
        service.watch_ledger()
        assert scrape(service)["ledger_up",] == 1
        private_postgres.stop()
        found = scrape(service)
    assert found["ledger_up",] == found["cases_total", "ok"] == 0
    assert ("cost",) not in found
