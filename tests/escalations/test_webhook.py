import base64
import hmac
import json
import threading
import time
from contextlib import closing
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import standardwebhooks

from fleetdx.domain.errors import InputError
from fleetdx.escalations.webhook import Webhook
from fleetdx.runtime.service_settings import ServiceSettings
from tests.servers import eventually, free_port
from tests.workshop import DAY, HEALTHY, INJECTOR, START, TURBO, UNSURE


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(self.server.status if self.server.accepts(*self.server.calls[-1]) else 401)
        for header in self.server.headers.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/hook"
        server.accepts, server.headers = lambda *_: True, {"location": "/elsewhere"}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("secret", ["key", "a2V5", "whsec_a2V5", "whsec_a2V5cw", "a long pass-phrase"])
def test_escalations_and_repairs_from_any_entrance_are_sent_signed(sqlite_workshops, receiver, secret):
    sqlite_workshops.now = time.time()  # the library refuses an old call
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
        assert standardwebhooks.Webhook(secret).verify(body, headers) == json.loads(body)


def test_a_receiver_that_takes_the_secret_as_text_and_expects_one_signature_gets_every_call(
    sqlite_workshops, receiver
):
    def accepts(headers, body):
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        expected = "v1," + base64.b64encode(hmac.digest(b"a2V5", signed, "sha256")).decode()
        return hmac.compare_digest(expected, headers["webhook-signature"])

    receiver.accepts, workshop = accepts, sqlite_workshops.open()
    with calling(workshop, receiver, "a2V5") as webhook:
        for number in range(3):
            workshop.case(number, UNSURE)
            webhook.deliver()
            sqlite_workshops.now += 1
            webhook.deliver()
    assert [accepts(*call) for call in receiver.calls] == [False, True, True, True]
    assert workshop.service.outbox.waiting() == {}


@pytest.mark.parametrize("asked", ["120", formatdate(START + 120, usegmt=True)])
def test_no_call_is_made_for_as_long_as_the_receiver_asks(sqlite_workshops, receiver, asked):
    workshop, receiver.status, receiver.headers = sqlite_workshops.open(), 429, {"Retry-After": asked}
    with calling(workshop, receiver) as webhook:
        workshop.case("first", UNSURE)
        webhook.deliver()
        workshop.case("second", UNSURE)
        receiver.status = 200
        for sqlite_workshops.now, calls in ((START + 119, 1), (START + 120, 3)):
            webhook.deliver()
            assert len(receiver.calls) == calls
    assert workshop.service.outbox.waiting() == {}


def test_a_receiver_that_is_gone_is_called_no_more_and_the_next_gets_every_call(sqlite_workshops, receiver):
    workshop, receiver.status = sqlite_workshops.open(), 410
    with calling(workshop, receiver) as webhook:
        for number in range(3):
            workshop.case(number, UNSURE)
            webhook.deliver()
            sqlite_workshops.now += 30 * DAY
    assert (len(receiver.calls), workshop.service.outbox.stuck()) == (1, {"webhook"})
    receiver.status = 200
    with calling(sqlite_workshops.open(), receiver) as webhook:
        webhook.deliver()
    assert sorted(json.loads(body)["data"]["case_id"] for _, body in receiver.calls[1:]) == ["0", "1", "2"]


def calling(workshop, receiver, secret="key"):
    workshop.service.outbox.subscribe("webhook")
    return closing(Webhook(workshop.service.outbox, receiver.url, secret, workshop.service.clock))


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
