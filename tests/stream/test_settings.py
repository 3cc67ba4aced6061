import pytest

from fleetdx.domain.errors import InputError
from fleetdx.stream.settings import KafkaSettings, WorkerSettings


@pytest.mark.parametrize(
    ("url", "brokers"),
    [
        ("kafka://one:9093/", ["one:9093"]),
        ("kafka://one;kafka://two:1", ["one:9092", "two:1"]),
        ("one:9092, [::1]:9094", ["one:9092", "[::1]:9094"]),
    ],
)
def test_the_usual_spellings_of_a_list_of_brokers_are_read(url, brokers):
    assert KafkaSettings(kafka_url=url).brokers() == brokers


@pytest.mark.parametrize("url", [None, "http://one:9092", "kafka://one:port", "kafka://me:hunter2@one"])
def test_a_wrong_url_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match=r"FLEETDX_KAFKA_URL .* must be kafka://host:port") as refusal:
        KafkaSettings(kafka_url=url).brokers()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"kafka_username": "me"}, "set both"),
        ({"kafka_password": "hunter2"}, "set both"),
        ({"kafka_key_file": "key.pem"}, "needs FLEETDX_KAFKA_CERT_FILE"),
        ({"kafka_ca_file": "absent.pem"}, "absent.pem: Kafka's TLS files must be readable"),
        ({"kafka_ca_file": __file__}, "unencrypted PEM"),
        ({"topic_prefix": "a b"}, "FLEETDX_TOPIC_PREFIX"),
    ],
)
def test_half_a_login_or_a_bad_file_is_refused_rather_than_connecting_in_the_clear(given, complaint):
    with pytest.raises(InputError, match=complaint):
        KafkaSettings.load(kafka_url="kafka://one", **given).client_options()


def test_the_metrics_port_is_on_loopback_unless_told_otherwise():
    assert WorkerSettings.load().metrics_host == "127.0.0.1"
