"""Sign-ins to the console. A browser holds a session's own secret, and the ledger only a digest of it."""

import secrets
import time

from sqlalchemy import delete, insert, select

from fleetdx.ledger.schema.operation import sessions
from fleetdx.ledger.sql.database import Ledger
from fleetdx.ledger.tokens import digest_of

SESSION_SECONDS = 12 * 3600


class Sessions:
    """A session speaks for a token, which is named by its digest, and so it also ends when that does."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def begin(self, token: str) -> str:
        """The new session's secret."""
        secret, now = secrets.token_urlsafe(32), time.time()
        row = {"digest": digest_of(secret), "token": token, "expires_at": now + SESSION_SECONDS}
        with self._ledger.write() as db:
            db.execute(delete(sessions).where(sessions.c.expires_at <= now))
            db.execute(insert(sessions).values(row))
        return secret

    def token_of(self, secret: str) -> str | None:
        """None unless the session is running."""
        running = sessions.c.digest == digest_of(secret), sessions.c.expires_at > time.time()
        with self._ledger.read() as db:
            token: str | None = db.scalar(select(sessions.c.token).where(*running))
            return token

    def end(self, secret: str) -> None:
        with self._ledger.write() as db:
            db.execute(delete(sessions).where(sessions.c.digest == digest_of(secret)))
