"""A connection to PostgreSQL, which notices when the server freezes.

A frozen server's kernel still answers, so neither keepalives nor the server's own timeouts end a wait for it.
psycopg has no public timeout for a statement, so this overrides its undocumented `wait`.
"""

import time
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen

_Answer = TypeVar("_Answer")

SILENCE_SECONDS = 5.0
# The server compresses each row of over 2 kB, and by default that is most of its work. Not all have lz4.
_HAS_LZ4 = "SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)"


class _SilenceError(psycopg.OperationalError):
    pass


class WatchedConnection(psycopg.Connection[Any]):
    """A slow statement may take its time, for as long as the server answers on a new connection."""

    compressing = ""  # the statement that makes a transaction compress quickly
    _address: dict[str, Any] | None = None  # None in a probe, which does not outlast a silence

    @classmethod
    def to(cls, address: dict[str, Any]) -> Self:
        connection = cls.connect(**address)
        connection._address = address
        if connection.execute(_HAS_LZ4).rowcount:
            connection.compressing = "SET LOCAL default_toast_compression = lz4"
        return connection

    def wait(self, gen: PQGen[_Answer], *others: Any, **options: Any) -> _Answer:
        return super().wait(self._watched(gen), *others, **options)

    def _watched(self, steps: PQGen[_Answer]) -> PQGen[_Answer]:
        """psycopg resumes this several times a second, with nothing if the socket is not ready."""
        heard = time.monotonic()
        try:
            waiting_for = next(steps)
            while True:
                ready = yield waiting_for
                if ready:
                    heard = time.monotonic()
                elif time.monotonic() - heard > SILENCE_SECONDS:
                    if self._address is None or not _answers(self._address):
                        self.pgconn.finish()
                        raise _SilenceError("the server has stopped answering")
                    heard = time.monotonic()
                waiting_for = steps.send(ready)
        except StopIteration as end:
            answer: _Answer = end.value
            return answer


def _answers(address: dict[str, Any]) -> bool:
    """It takes a query to tell, since a pooler accepts connections for a server that is frozen."""
    try:
        with WatchedConnection.connect(**address) as probe:
            probe.execute("SELECT")
    except (psycopg.errors.ConnectionTimeout, _SilenceError):
        return False
    except psycopg.OperationalError:
        pass  # a refusal, such as for too many connections, is an answer
    return True
