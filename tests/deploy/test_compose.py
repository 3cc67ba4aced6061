"""The Compose file as written, and the system that it describes under the simulated fleet's load."""

import json
import re
import stat
import subprocess
from pathlib import Path

import httpx
import pytest

from fleetdx.demo.fleet import Fleet
from fleetdx.domain.messages import encode
from tests.deploy.compose import compose_up, configuration
from tests.deploy.loopback import DEPLOY, ROOT, output_of
from tests.deploy.prometheus import panel_queries
from tests.servers import eventually

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("compose")]

PROCESSES = 4


@pytest.fixture(scope="module")
def services(servers):
    return configuration(DEPLOY / "compose")["services"]


def test_ports_are_published_on_loopback_only(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }


def test_every_password_comes_from_a_file(services):
    variables = {
        name: value for own in services.values() for name, value in own.get("environment", {}).items()
    }
    secret = {name: value for name, value in variables.items() if re.search("PASSWORD|TOKEN|SECRET", name)}
    assert secret
    assert all(value.startswith("/run/secrets") for value in secret.values())


def test_every_mounted_file_exists_and_every_server_has_a_health_check(services):
    mounts = [
        mount for own in services.values() for mount in own.get("volumes", []) if mount["type"] == "bind"
    ]
    assert mounts
    assert all(Path(mount["source"]).exists() for mount in mounts)
    assert [name for name, own in services.items() if "healthcheck" not in own] == ["fleet"]


@pytest.mark.parametrize("deployment", ["compose", "kubernetes"])
def test_promtool_passes_the_scrape_configuration(promtool, deployment):
    output_of(promtool, "check", "config", "--syntax-only", DEPLOY / deployment / "prometheus.yml")


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    """After a cold start, a first model, and cases by HTTP and by Kafka."""
    with compose_up(tmp_path_factory.mktemp("stack")) as stack:
        stack.prometheus.catch_up(PROCESSES)
        feed(stack, 1000)
        stack.execute("serve", "rebuild")
        eventually(lambda: stack.prometheus.values("min(fleetdx_model_version)") == [1])
        stack.kafka.send("cases", [(case.case_id.encode(), encode(case)) for case, _ in Fleet().cases(200)])
        eventually(lambda: stack.kafka.lag() == 0)
        feed(stack, 3000)
        yield stack


def feed(stack, cases):
    fleet = stack.start("fleet", 0, "--cases", cases, "--rate", 5000)
    assert fleet.popen.wait() == 0, fleet.output


@pytest.fixture
def api(stack):
    url, token = f"http://127.0.0.1:{stack.ports['serve'][0]}", stack.secret("admin_token")
    headers = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
        yield client


def test_every_query_of_every_panel_returns_data(stack):
    queries, at = panel_queries(), stack.prometheus.catch_up(PROCESSES)
    assert {dashboard for dashboard, _, _ in queries} == {"cost", "quality", "pipeline", "feeds"}
    assert [panel for panel, query in queries.items() if not stack.prometheus.values(query, at)] == []


def test_the_alerts_read_only_metrics_that_exist_and_none_fires(stack):
    stack.prometheus.catch_up(PROCESSES)
    named = set(re.findall(r"fleetdx_\w+", (ROOT / "dashboards/alerts.yml").read_text()))
    assert named <= set(stack.prometheus.api("label/__name__/values"))
    rules = [rule for group in stack.prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    assert [rule["name"] for rule in rules if rule["state"] == "firing"] == []


def shown_costs(stack, api):
    """The cost dashboard's figures, once they are seen to equal the report's."""
    at = stack.prometheus.catch_up(PROCESSES)
    assert len(stack.prometheus.values("fleetdx_cost", at)) == 2
    report, queries = api.get("/v1/report").raise_for_status().json(), panel_queries()
    wanted = {
        ("Cost of the confirmed cases", "fleetdx"): report["cost"],
        ("Cost of the confirmed cases", "perfect"): report["cost_perfect"],
        ("Cost of the confirmed cases", "all human"): report["cost_human"],
        ("Cost of the confirmed cases", "saved"): report["savings"],
        ("Cost over perfect", "audits"): report["audit_cost"],
        ("The fleet's cost", "fleetdx"): report["estimated"]["cost"],
        ("Saved so far", "saved"): report["estimated"]["savings"],
        ("95% interval", "from"): report["estimated"]["savings_low"],
        ("95% interval", "to"): report["estimated"]["savings_high"],
        ("Cost share", "share"): report["estimated"]["cost_share"],
    }
    for panel, figure in wanted.items():
        assert stack.prometheus.values(queries["cost", *panel], at) == [pytest.approx(figure)], panel
    return report


def test_the_costs_equal_the_report_with_two_replicas_across_a_restart_and_a_correction(stack, api):
    api.post("/v1/outcomes", json={"case_id": "sim-1", "faults": ["gearbox", "axle"]}).raise_for_status()
    before = shown_costs(stack, api)

    for process in stack.processes["serve"]:
        assert process.stop() == 0
        process.start()
    at = stack.prometheus.catch_up(PROCESSES)
    assert stack.prometheus.values('sum(fleetdx_outcomes_total{job="fleetdx-serve"})', at) == [0]
    assert shown_costs(stack, api)["cost"] == before["cost"] > 0

    api.post("/v1/outcomes", json={"case_id": "sim-1", "faults": ["axle"]}).raise_for_status()
    assert shown_costs(stack, api)["cost_perfect"] == before["cost_perfect"] - 3


@pytest.mark.parametrize("service", ["serve", "worker", "postgres", "redis"])
def test_the_health_check_passes(stack, service):
    assert stack.is_healthy(service)


def test_the_topics_have_the_stated_partitions(stack):
    assert set(stack.kafka.partitions().values()) == {12}


def test_every_line_of_the_logs_is_json_with_no_secret_in_it(stack):
    logs = "".join(process.output for processes in stack.processes.values() for process in processes)
    assert all(json.loads(line)["level"] for line in logs.splitlines())
    secrets = re.findall(
        r"[0-9a-f]{48}", "".join(path.read_text() for path in stack.folder.glob("secrets/*"))
    )
    assert len(set(secrets)) == 5
    assert [secret for secret in secrets if secret in logs] == []


def test_secrets_are_private_and_are_never_replaced(stack):
    password = stack.secret("postgres_password")
    subprocess.run([stack.folder / "make-secrets"], check=True, capture_output=True)
    assert stack.secret("postgres_password") == password
    assert stat.S_IMODE((stack.folder / "secrets").stat().st_mode) == 0o700
