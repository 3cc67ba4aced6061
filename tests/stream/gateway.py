"""What Apache Kafka has and Tansu lacks: TLS, a SASL login, and an eye on the size of each batch.

The gateway stands before a real Tansu, which advertises the gateway's port, and passes on all else.
"""

import socket
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress

from tests.servers import Broker, running

KAFKA_BATCH_BYTES = 1_048_588  # the broker's default `message.max.bytes`
_PRODUCE, _SASL_HANDSHAKE, _API_VERSIONS, _SASL_AUTHENTICATE = 0, 17, 18, 36
_SASL_FAILED = 58
_REQUEST_BYTES = 100 * 2**20  # the default `socket.request.max.bytes`


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        time.sleep(self.server.slow_seconds)
        with suppress(OSError, EOFError), self._secured() as client, self._upstream() as broker:
            self.admitted = self.server.login is None
            while True:
                request = read_frame(client)
                write_frame(client, self._answer(request, broker))

    def _secured(self):
        return (
            self.server.tls.wrap_socket(self.request, server_side=True) if self.server.tls else self.request
        )

    def _upstream(self):
        return socket.create_connection(("127.0.0.1", self.server.broker.port))

    def _answer(self, request, broker):
        api, version, correlation = struct.unpack_from(">hh4s", request)
        if api == _SASL_HANDSHAKE:
            return correlation + struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
        if api == _SASL_AUTHENTICATE:
            self.admitted = request.endswith("\0{}\0{}".format(*self.server.login).encode())
            error = 0 if self.admitted else _SASL_FAILED
            return correlation + struct.pack(">hhi", error, -1, 0) + bytes(8 * version)
        if not (self.admitted or api == _API_VERSIONS):
            raise EOFError
        if api == _PRODUCE:
            self.server.produced.append(request)
        write_frame(broker, request)
        return read_frame(broker)


def read_frame(connection):
    if (size := int.from_bytes(_exactly(connection, 4))) > _REQUEST_BYTES:
        raise EOFError  # as Kafka hangs up on a client that starts TLS where there is none
    return _exactly(connection, size)


def _exactly(connection, size):
    data = bytearray()
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise EOFError
        data += more
    return bytes(data)


def write_frame(connection, frame):
    connection.sendall(len(frame).to_bytes(4) + frame)


@contextmanager
def gateway(tls=None, login=None, slow_seconds=0):
    """A server with `.url`, and `.produced`, the produce requests that it has passed on."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Connection) as server:
        port = server.server_address[1]
        server.tls, server.login, server.produced = tls, login, []
        server.slow_seconds = slow_seconds  # to take up each connection
        server.url = f"kafka://127.0.0.1:{port}"
        with running(Broker, port) as server.broker:
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield server
            finally:
                server.shutdown()
