"""The Kubernetes files, and their containers' commands against servers that insist on TLS and passwords."""

import json
import os
import ssl
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import redis
import yaml

from tests.deploy.guarded import Certificate, GuardedPostgres, GuardedRedis
from tests.deploy.loopback import DEPLOY, Loopback, output_of
from tests.kafka import Kafka
from tests.servers import eventually, free_port, listening, running
from tests.stream.gateway import gateway

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("kubernetes")]

PASSWORD = "tr0ub4dor-and-three"
TOKEN = "correct-horse-battery"
TABLE = "!,,knock\nbearing,1,1\nok,1,0\n"


@pytest.fixture(scope="module")
def rendered(servers):
    return output_of("kubectl", "kustomize", DEPLOY / "kubernetes", env={"KUBECONFIG": os.devnull})


@pytest.fixture(scope="module")
def manifests(rendered):
    return {(found["kind"], found["metadata"]["name"]): found for found in yaml.safe_load_all(rendered)}


def test_what_kustomize_builds_is_valid_with_no_unknown_field(rendered, tmp_path):
    (tmp_path / "all.yaml").write_text(rendered)
    validator = Path(sys.executable).with_name("kubernetes-validate")
    assert output_of(validator, "--strict", tmp_path / "all.yaml").count(" passed ") == rendered.count(
        "\nkind:"
    )


def test_each_service_selects_the_pods_of_one_deployment(manifests):
    pods = [own["spec"]["template"] for (kind, _), own in manifests.items() if kind == "Deployment"]
    services = [own["spec"] for (kind, _), own in manifests.items() if kind == "Service"]
    assert len(services) == 3
    for service in services:
        [pod] = [pod for pod in pods if service["selector"].items() <= pod["metadata"]["labels"].items()]
        assert service["ports"][0]["port"] == pod["spec"]["containers"][0]["ports"][0]["containerPort"]


@pytest.fixture(scope="module")
def outside(servers, tmp_path_factory):
    """What the operator provides: three servers, and the authority that signed for them."""
    certificate = Certificate.make(tmp_path_factory.mktemp("ca"))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*certificate)
    with ExitStack() as exits:
        postgres = exits.enter_context(running(GuardedPostgres, PASSWORD, certificate))
        cache = exits.enter_context(running(GuardedRedis, ["--requirepass", PASSWORD], certificate))
        yield SimpleNamespace(
            ca=certificate.file,
            database_url=f"postgresql://fleetdx:{PASSWORD}@127.0.0.1:{postgres.port}/fleetdx"
            f"?sslmode=verify-full&sslrootcert={certificate.file}",
            redis_url=f"rediss://:{PASSWORD}@127.0.0.1:{cache.port}/0?ssl_ca_certs={certificate.file}",
            broker=exits.enter_context(gateway(tls, login=("fleetdx", PASSWORD))),
        )


@pytest.fixture
def cluster(manifests, outside, commands, tmp_path):
    """Gives `commands` the pods' settings, and returns a function that starts a deployment's pod."""
    (secrets := tmp_path / "secrets").mkdir()
    (secrets / "FLEETDX_DATABASE_URL").write_text(outside.database_url)
    (secrets / "FLEETDX_REDIS_URL").write_text(outside.redis_url)
    (secrets / "FLEETDX_KAFKA_PASSWORD").write_text(PASSWORD)
    (secrets / "FLEETDX_TOKENS").write_text(f"admin:administer:{TOKEN}")
    [config] = [own["data"] for (kind, _), own in manifests.items() if kind == "ConfigMap"]
    pod = manifests["Deployment", "fleetdx-serve"]["spec"]["template"]["spec"]
    mounts = {mount["name"]: mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]}
    folders = {mounts["secrets"]: secrets, mounts["ca"]: outside.ca.parent}
    here = Loopback(folders | {"kafka://kafka:9093": outside.broker.url})
    # There is one broker here, and its gateway speaks no SCRAM.
    commands.settings = here.settings(config) | {"kafka_replication": 1, "kafka_sasl_mechanism": "PLAIN"}

    def start(deployment):
        pod = manifests["Deployment", deployment]["spec"]["template"]["spec"]
        for init in pod["initContainers"]:
            commands.run(*init["args"])
        [container], port = pod["containers"], free_port()
        process = commands.start(
            *map(here | {str(container["ports"][0]["containerPort"]): port}, container["args"])
        )
        process.url = f"http://127.0.0.1:{port}"
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            process.until(lambda probe=probe: passes(container[probe], port))
        return process

    return start


def passes(probe, port):
    if not listening(port) or "tcpSocket" in probe:
        return listening(port)
    return httpx.get(
        f"http://127.0.0.1:{port}{probe['httpGet']['path']}", timeout=60, trust_env=False
    ).is_success


def test_the_pods_migrate_pass_their_probes_diagnose_over_tls_and_stop_cleanly(cluster, outside, commands):
    commands.settings["log_level"] = "debug"
    serve, worker = cluster("fleetdx-serve"), cluster("fleetdx-worker")
    (commands.folder / "table.txt").write_text(TABLE)
    commands.run("models", "install", "table.txt")
    worker.until(lambda: "took up a model" in worker.output)
    login = {"sasl_plain_username": "fleetdx", "sasl_plain_password": PASSWORD}
    tls = ssl.create_default_context(cafile=outside.ca)
    kafka = Kafka(outside.broker.url, "fleetdx", security_protocol="SASL_SSL", ssl_context=tls, **login)

    kafka.send("cases", [{"case_id": "c1", "readings": {"knock": True}}])
    [diagnosis] = eventually(lambda: kafka.read("diagnoses"))

    assert diagnosis["faults"] == ["bearing"]
    stored = httpx.get(
        f"{serve.url}/v1/cases/c1", headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False
    )
    assert stored.json()["diagnosis"] == diagnosis
    with redis.Redis.from_url(outside.redis_url) as cache:
        assert cache.keys("fleetdx:model:*")
    assert (serve.stop(), worker.stop()) == (0, 0)
    logs = serve.output + worker.output
    assert all(json.loads(line)["message"] for line in logs.splitlines())
    assert PASSWORD not in logs
    assert TOKEN not in logs


@pytest.fixture
def stranger(tmp_path):
    return str(Certificate.make(tmp_path).file)


def test_a_database_signed_by_another_authority_is_refused_without_showing_the_password(
    outside, stranger, commands
):
    url = outside.database_url.replace(str(outside.ca), stranger)
    refusal = commands.run("migrate", database_url=url, status=1).stderr
    assert "certificate verify failed" in refusal
    assert PASSWORD not in refusal


def test_a_redis_signed_by_another_authority_is_not_used_and_the_ledger_serves(outside, stranger, commands):
    serve = commands.serve(redis_url=outside.redis_url.replace(str(outside.ca), stranger))
    serve.until(lambda: "certificate verify failed" in serve.output)
    assert httpx.post(f"{serve.url}/v1/cases", json={"case_id": "c1"}, trust_env=False).json()["verdict"]
    assert PASSWORD not in serve.output
