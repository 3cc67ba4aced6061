import base64
import json
import signal
import ssl
import subprocess

import pytest

from tests.faults.verifier import Sent, Verifier
from tests.kafka import Kafka
from tests.servers import program
from tests.system.talking import by_case, metric, post, simulated


def test_a_worker_answers_compressed_batches_writes_no_folder_and_ends_cleanly(
    commands, kafka, fleet_model, http
):
    commands.run("models", "install", fleet_model)
    cases, _ = simulated(400)
    for at, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        kafka.send("cases", cases[at::4], compression_type=codec)
    worker = commands.worker()
    worker.until(lambda: not kafka.lag())
    assert metric(http, worker, "fleetdx_cases_total") == 400
    assert metric(http, worker, "fleetdx_end_to_end_seconds_count") > 0
    assert worker.stop(signal.SIGINT) == 0

    diagnoses = kafka.read("diagnoses")
    assert sorted(d["case_id"] for d in diagnoses) == sorted(by_case(cases))
    escalated = {d["case_id"]: d for d in diagnoses if d["verdict"] == "escalate"}
    assert {e["case_id"]: e["diagnosis"] for e in kafka.read("escalations")} == escalated != {}
    assert not [path for path in commands.folder.iterdir() if path.is_dir()]
    assert not [line for line in worker.output.splitlines() if " info " not in line]


def test_a_worker_killed_in_mid_stream_loses_and_doubles_nothing(
    commands, kafka, fleet_model, postgres_url, http
):
    commands.settings["database_url"] = postgres_url
    commands.run("models", "install", fleet_model)
    cases, sent = simulated(20_000)[0], Sent()
    for case in cases:
        sent.case(case)
    kafka.send("cases", cases)
    first = commands.worker()
    first.until(lambda: metric(http, first, "fleetdx_cases_total"))
    first.kill()
    assert kafka.lag() > 0

    second = commands.worker()
    second.until(lambda: not kafka.lag())
    verifier = Verifier(sent, kafka, postgres_url)
    second.until(verifier.nothing_is_pending)
    assert verifier.verify(report={}) == {}


def test_a_worker_publishes_the_escalations_that_a_server_without_kafka_raised(commands, kafka, http):
    worker = commands.worker()
    server = commands.serve(kafka_url=None)
    post(http, server, "cases", [{"case_id": "c1", "readings": {"oil_kpa": 120}}])
    escalations = worker.until(lambda: kafka.read("escalations"))
    assert [(e["case_id"], e["reason"]) for e in escalations] == [("c1", "no_model")]
    post(http, server, "outcomes", [{"case_id": "c1", "faults": ["turbo"]}])
    resolutions = worker.until(lambda: kafka.read("resolutions"))
    assert [(r["case_id"], r["faults"]) for r in resolutions] == [("c1", ["turbo"])]


def test_a_reject_says_where_its_message_was_and_fits_however_large_that_is(commands, kafka):
    huge = b'{"case_id": "' + b"\x01" * 900_000 + b'"}'
    kafka.send("outcomes", [(b"k" * 50_000, huge)])
    worker = commands.worker()
    records = []
    worker.until(lambda: kafka.scan("rejects", records.append) or records)
    assert len(records[0].key) + len(records[0].value) < 1_000_000
    reject = json.loads(records[0].value)
    assert "the limit is 524,288" in reject["error"]
    assert (reject["origin"]["source"], reject["origin"]["offset"]) == (f"{kafka.prefix}.outcomes", 0)
    assert reject["size"] == len(huge)
    assert huge.startswith(kept := base64.b64decode(reject["message_base64"]))
    assert len(kept) > 524_288


def test_a_diagnosis_too_large_for_the_broker_holds_up_no_other(commands, kafka, fleet_model):
    commands.run("models", "install", fleet_model)
    strangers = {f"{n:0200}": 1 for n in range(1_000)}
    kafka.send("cases", [{"case_id": "large", "readings": strangers}, {"case_id": "small"}])
    worker = commands.worker(kafka_message_bytes=100_000)
    worker.until(lambda: not kafka.lag())
    assert list(by_case(kafka.read("diagnoses"))) == ["small"]
    assert all(
        "it is in the ledger" in reject["error"] for reject in worker.until(lambda: kafka.read("rejects"))
    )


def test_without_a_broker_the_worker_says_what_to_set_and_makes_no_ledger(commands):
    assert "FLEETDX_KAFKA_URL" in commands.run("worker", status=1).stderr
    assert not list(commands.folder.iterdir())


def test_a_worker_joins_through_a_broker_that_is_slow_to_connect(commands, open_gateway):
    with open_gateway(slow_seconds=1.2) as broker:
        worker = commands.worker(kafka_url=broker.url)
        worker.until(lambda: "joined the group" in worker.output)
        assert worker.stop() == 0


@pytest.fixture
def secured(commands, open_gateway):
    """A broker behind TLS that asks for a client's certificate and a login."""
    certificate, key = commands.folder / "certificate.pem", commands.folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    make = [program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(make, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with open_gateway(tls, login=("fleetdx", "hunter2")) as broker:
        commands.settings |= {
            "kafka_url": broker.url,
            "kafka_ca_file": certificate,
            "kafka_cert_file": certificate,
            "kafka_key_file": key,
            "kafka_sasl_mechanism": "PLAIN",
            "kafka_username": "fleetdx",
            "kafka_password": "hunter2",
        }
        client = ssl.create_default_context(cafile=certificate)
        client.load_cert_chain(certificate, key)
        login = {"sasl_plain_username": "fleetdx", "sasl_plain_password": "hunter2"}
        yield Kafka(broker.url, "fleetdx", security_protocol="SASL_SSL", ssl_context=client, **login)


def test_a_worker_logs_in_over_tls_and_keeps_its_password_out_of_the_log(commands, secured):
    worker = commands.worker(log_level="debug")
    secured.send("cases", [{"case_id": "c1"}])
    assert worker.until(lambda: secured.read("diagnoses"))[0]["case_id"] == "c1"
    assert worker.stop() == 0
    assert "hunter2" not in worker.output


def test_a_wrong_password_or_a_mistake_in_tls_ends_the_worker_with_the_cause(commands, secured):
    no_certificate = {"kafka_cert_file": None, "kafka_key_file": None}
    for wrong, cause in [
        ({"kafka_password": "guess"}, "Authentication failed"),
        ({"kafka_ca_file": None}, "CERTIFICATE_VERIFY_FAILED"),
        ({"kafka_url": commands.settings["kafka_url"].replace("127.0.0.1", "localhost")}, "not trusted"),
        (no_certificate, "client certificate"),
        (no_certificate | {"kafka_ca_file": None}, "about TLS"),
    ]:
        stderr = commands.run("worker", status=1, **wrong).stderr
        assert cause in stderr.splitlines()[-1]
        assert "Traceback" not in stderr
