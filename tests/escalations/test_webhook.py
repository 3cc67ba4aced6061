import base64
import hmac
import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.escalations.webhook import Webhook
from fleetdx.runtime.service_settings import ServiceSettings
from tests.servers import eventually, free_port
from tests.workshop import HEALTHY, INJECTOR, TURBO, UNSURE


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(self.server.status)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("secret", ["key", "whsec_a2V5"])
def test_escalations_and_repairs_from_any_entrance_are_sent_signed(sqlite_workshops, receiver, secret):
    sender = sqlite_workshops.open(webhook_url=receiver.url, webhook_secret=secret).install()
    other = sqlite_workshops.open()
    with sender.service.background():
        for _ in range(2):
            other.send(*({"case_id": n, "readings": r} for n, r in enumerate([TURBO, HEALTHY, UNSURE])))
        other.case(0, {"oil": 1})
        eventually(lambda: not sender.service.outbox.waiting())
    calls = [json.loads(body) for _, body in receiver.calls]
    assert sorted((call["type"], call["data"]["case_id"]) for call in calls) == [
        ("escalation", "2"),
        ("repair", "0"),
    ]
    for headers, body in receiver.calls:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"]
            == "v1," + base64.b64encode(hmac.digest(b"key", signed, "sha256")).decode()
        )


@pytest.mark.parametrize(
    ("later", "told"),
    [(HEALTHY, ["withdrawal"]), (UNSURE, ["escalation", "withdrawal"]), (INJECTOR, ["repair"])],
)
def test_a_repair_that_a_revision_takes_back_or_changes_is_told_once(workshop, later, told):
    workshop.service.outbox.subscribe("webhook")
    for readings in (TURBO, later, later | {"oil": 1}):
        workshop.case("c1", readings)
    with workshop.service.outbox.pending("webhook") as messages:
        calls = [json.loads(body) for _, body in messages]
    assert sorted((call["data"]["revision"], call["type"]) for call in calls) == [
        (1, "repair"),
        *((2, kind) for kind in told),
    ]


def test_a_call_is_tried_again_ever_later_under_one_id_until_it_is_taken(
    workshops, workshop, receiver, caplog
):
    outbox, clock = workshop.service.outbox, workshop.service.clock
    outbox.subscribe("webhook")
    workshop.case("c1", UNSURE)
    with closing(Webhook(outbox, f"http://127.0.0.1:{free_port()}/secret-path", "key", clock)) as unreachable:
        assert not unreachable.deliver()
    assert "ConnectError" in caplog.text
    assert "secret-path" not in caplog.text
    with closing(Webhook(workshops.open().service.outbox, receiver.url, "key", clock)) as webhook:
        for receiver.status, wait, calls in (
            (500, 1, 1),
            (307, 1, 1),
            (307, 1, 2),
            (200, 4, 3),
            (200, 999, 3),
        ):
            workshops.now += wait
            webhook.deliver()
            assert len(receiver.calls) == calls
    assert (len({headers["webhook-id"] for headers, _ in receiver.calls}), outbox.waiting()) == (1, {})


def test_a_webhook_needs_a_secret():
    with pytest.raises(InputError, match="needs FLEETDX_WEBHOOK_SECRET"):
        ServiceSettings.load(webhook_url="http://127.0.0.1/hook")
