"""A broker of one node, for what Apache Kafka does and Tansu does not.

It has retention, transactions, a limit on a batch, added partitions, topics made anew and a SCRAM login, as
Kafka's protocol guide describes them. A group has one member at a time. Only aiokafka's schemas are borrowed.
"""

import base64
import hashlib
import hmac
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from aiokafka.protocol import admin, commit, coordination, fetch, group, metadata, offset, produce

from tests.servers import free_port
from tests.stream.gateway import KAFKA_BATCH_BYTES, read_frame, write_frame
from tests.stream.wire import marker

OUT_OF_RANGE, UNKNOWN_TOPIC, TOO_LARGE, UNKNOWN_MEMBER = 1, 3, 10, 25
NOT_COORDINATOR, DENIED, UNKNOWN_MECHANISM, EXISTS, LOGIN_FAILED, INVALID_RECORD = 16, 29, 33, 36, 58, 87

_REQUESTS = {
    "produce": produce.ProduceRequest_v3,
    "fetch": fetch.FetchRequest_v4,
    "offsets": offset.OffsetRequest_v2,
    "metadata": metadata.MetadataRequest_v1,
    "commit": commit.OffsetCommitRequest_v2,
    "commits": commit.OffsetFetchRequest_v2,
    "coordinator": coordination.FindCoordinatorRequest_v0,
    "join": group.JoinGroupRequest_v1,
    "heartbeat": group.HeartbeatRequest_v0,
    "leave": group.LeaveGroupRequest_v0,
    "sync": group.SyncGroupRequest_v0,
    "handshake": admin.SaslHandShakeRequest_v1,
    "versions": admin.ApiVersionRequest_v0,
    "create": admin.CreateTopicsRequest_v0,
    "authenticate": admin.SaslAuthenticateRequest_v0,
}
_BY_KEY = {request.API_KEY: (name, request) for name, request in _REQUESTS.items()}


@dataclass
class Partition:
    batches: list = field(default_factory=list)  # each with the offset after it
    start: int = 0
    end: int = 0
    open_at: int | None = None  # the first offset of a transaction that has not ended
    aborted: list = field(default_factory=list)  # producer, first offset, and the marker's

    def append(self, batch):
        base, self.end = self.end, self.end + int.from_bytes(batch[23:27]) + 1
        self.batches.append((self.end, base.to_bytes(8) + batch[8:]))
        return base

    def begin(self, batch):
        self.open_at = self.append(batch)

    def finish(self, producer, *, commit):
        first, at = self.open_at, self.append(marker(producer, commit))
        self.aborted += [] if commit else [(producer, first, at)]
        self.open_at = None

    def expire(self):
        self.start, self.batches = self.end, []

    def visible_end(self, committed_only):
        return self.open_at if committed_only and self.open_at is not None else self.end


class MockBroker:
    """`refusal(topic, batch)` may give an error code for a batch. Change anything under `with lock:`."""

    def __init__(self, login=None):
        self.port = free_port()
        self.url = f"kafka://127.0.0.1:{self.port}"
        self.login = login
        self.topics, self.commits, self.members = {}, {}, set()
        self.refusal = lambda topic, batch: TOO_LARGE * (len(batch) > KAFKA_BATCH_BYTES)
        self.unreadable = set()  # the topics that the login may not read
        self.coordinator_moves = 0  # so many questions for commits are answered as by a former coordinator
        self.lock = threading.Condition()
        self.connections, self._server, self._generation = [], None, 0

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Connection)
        self._server.broker = self
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        while self.connections:
            with suppress(OSError):
                self.connections.pop().shutdown(socket.SHUT_RDWR)

    def make_anew(self, topic, partitions=1):
        """Delete the topic, and with it its commits, and create it again."""
        self.topics[topic] = [Partition() for _ in range(partitions)]
        self.commits = {key: at for key, at in self.commits.items() if key[1] != topic}

    def on_versions(self):
        return 0, [(key, 0, request.API_VERSION) for key, (_, request) in _BY_KEY.items()]

    def on_metadata(self, names):
        def described(name):
            numbers = range(len(self.topics.get(name, ())))
            return UNKNOWN_TOPIC * (not numbers), name, False, [(0, n, 0, [0], [0]) for n in numbers]

        names = self.topics if names is None else names
        return [(0, "127.0.0.1", self.port, None)], 0, list(map(described, names))

    def on_create(self, topics, _):
        errors = [(name, EXISTS * (name in self.topics)) for name, *_ in topics]
        for name, partitions, *_ in topics:
            self.topics.setdefault(name, [Partition() for _ in range(partitions)])
        return (errors,)

    def on_produce(self, _, __, ___, topics):
        def produced(name, partition, batch):
            error = self.refusal(name, batch)
            return error, -1 if error else partition.append(batch), -1

        self.lock.notify_all()
        return self._each(topics, produced, (-1, -1)), 0

    def on_fetch(self, _, wait_ms, __, ___, committed_only, topics):
        def fetched(name, partition, at, most_bytes):
            end, sent = partition.visible_end(committed_only), b""
            if name in self.unreadable or not partition.start <= at <= partition.end:
                return DENIED if name in self.unreadable else OUT_OF_RANGE, -1, -1, [], b""
            for after, batch in partition.batches:
                if at < after <= end and len(sent) < most_bytes:
                    sent = (sent + batch)[:most_bytes] if sent else batch  # only the first always comes whole
            aborted = [(producer, first) for producer, first, last in partition.aborted if last >= at]
            return 0, partition.end, partition.visible_end(True), aborted * committed_only, sent

        answer = self._each(topics, fetched, (-1, -1, [], b""))
        if not any(one[-1] for _, partitions in answer for one in partitions):
            self.lock.wait(wait_ms / 1000)
        return 0, answer

    def on_offsets(self, _, committed_only, topics):
        def found(_, partition, time):
            return 0, -1, partition.visible_end(committed_only) if time == -1 else partition.start

        return 0, self._each(topics, found, (-1, -1))

    def on_coordinator(self, _):
        return 0, 0, "127.0.0.1", self.port

    def on_join(self, name, _, __, ___, ____, protocols):
        self._generation += 1
        self.members.add(name)
        return 0, self._generation, protocols[0][0], "member", "member", [("member", protocols[0][1])]

    def on_sync(self, _, __, ___, assignments):
        return 0, assignments[0][1]

    def on_heartbeat(self, *_):
        return (0,)

    def on_leave(self, name, _):
        self.members.discard(name)
        return (0,)

    def on_commit(self, name, generation, _, __, topics):
        def committed(topic, number, at):
            if generation < 0 and name in self.members:
                return number, UNKNOWN_MEMBER
            if number >= len(self.topics.get(topic, ())):
                return number, UNKNOWN_TOPIC
            self.commits[name, topic, number] = at
            return number, 0

        return ([(topic, [committed(topic, n, at) for n, at, _ in some]) for topic, some in topics],)

    def on_commits(self, name, topics):
        if self.coordinator_moves:
            self.coordinator_moves -= 1
            return [], NOT_COORDINATOR
        return [(t, [(n, self.commits.get((name, t, n), -1), "", 0) for n in some]) for t, some in topics], 0

    def _each(self, topics, answer, blank):
        def one(name, number, *fields):
            if number >= len(self.topics.get(name, ())):
                return number, UNKNOWN_TOPIC, *blank
            return number, *answer(name, self.topics[name][number], *fields)

        return [(name, [one(name, *fields) for fields in partitions]) for name, partitions in topics]


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.broker = self.server.broker
        self.broker.connections.append(self.request)
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.admitted, self.said = self.broker.login is None, None
        with suppress(OSError, EOFError):
            while True:
                write_frame(self.request, self._answer(read_frame(self.request)))

    def _answer(self, frame):
        key, _, correlation, client = struct.unpack_from(">hh4sh", frame)
        name, kind = _BY_KEY[key]
        request = kind.decode(frame[10 + client :])
        fields = [getattr(request, field) for field in kind.SCHEMA.names]
        if name in ("handshake", "authenticate"):
            answer = getattr(self, f"on_{name}")(*fields)
        elif self.admitted or name == "versions":
            with self.broker.lock:
                answer = getattr(self.broker, f"on_{name}")(*fields)
        else:
            raise EOFError
        return correlation + kind.RESPONSE_TYPE.SCHEMA.encode(answer)

    def on_handshake(self, mechanism):
        return UNKNOWN_MECHANISM * (mechanism != "SCRAM-SHA-512"), ["SCRAM-SHA-512"]

    def on_authenticate(self, message):
        """The server's two steps of RFC 5802."""
        if not self.said:
            challenge = b"r=%sserver,s=%s,i=4096" % (message.rpartition(b"r=")[2], base64.b64encode(b"salt"))
            self.said = b"%s,%s," % (message.removeprefix(b"n,,"), challenge)
            return 0, None, challenge
        final, _, proof = message.rpartition(b",p=")
        user, password = (text.encode() for text in self.broker.login)
        salted, said = hashlib.pbkdf2_hmac("sha512", password, b"salt", 4096), self.said + final
        client, server = (hmac.digest(salted, key, "sha512") for key in (b"Client Key", b"Server Key"))
        signature = hmac.digest(hashlib.sha512(client).digest(), said, "sha512")
        due = bytes(a ^ b for a, b in zip(client, signature, strict=True))
        self.admitted = said.startswith(b"n=%s," % user) and base64.b64decode(proof) == due
        if not self.admitted:
            return LOGIN_FAILED, "invalid credentials", b""
        return 0, None, b"v=" + base64.b64encode(hmac.digest(server, said, "sha512"))


@contextmanager
def mock_broker(login=None):
    broker = MockBroker(login)
    broker.start()
    try:
        yield broker
    finally:
        broker.stop()
