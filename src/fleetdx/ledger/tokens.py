"""Named tokens, and the console's sessions. The ledger keeps only a digest of each secret."""

import hashlib
import secrets
import time
from typing import Literal

from msgspec import Struct
from sqlalchemy import delete, insert, select, update

from fleetdx.domain.errors import ConflictError, InputError, NotFoundError
from fleetdx.domain.names import checked
from fleetdx.ledger.schema.operation import sessions, tokens
from fleetdx.ledger.sql.database import Ledger, RaceError

Role = Literal["read", "send", "diagnose", "administer"]
SESSION_SECONDS = 12 * 3600


class Holder(Struct, frozen=True):
    """Whom a token was made for. The name goes on their claims and outcomes."""

    name: str
    role: Role
    created_at: float | None = None
    expires_at: float | None = None
    revoked: bool = False

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= time.time()

    @property
    def in_force(self) -> bool:
        return not (self.revoked or self.expired)


_HOLDER = tokens.c[Holder.__struct_fields__]


def digest_of(secret: str) -> str:
    """A quick hash will do: a secret is random, and too long to guess."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Tokens:
    """A token that has ended stays on record, so that the end of the last one opens nothing."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def create(self, name: str, role: Role, seconds: float | None = None) -> str:
        """The new token's secret, which cannot be had again. It takes the place of one that has ended."""
        if not checked(name, "a token's name").strip():
            raise InputError("a token needs a name, such as workshop-3")
        secret, now = f"fdx_{secrets.token_urlsafe(32)}", time.time()
        row = {"name": name, "digest": digest_of(secret), "role": role, "created_at": now}
        ended = tokens.c.revoked | (tokens.c.expires_at <= now)
        try:
            with self._ledger.write() as db:
                db.execute(delete(tokens).where(tokens.c.name == name, ended))
                db.execute(
                    insert(tokens).values(**row, expires_at=None if seconds is None else now + seconds)
                )
        except RaceError:
            raise ConflictError(
                f"there is a token named {name!r}; revoke it or choose another name"
            ) from None
        return secret

    def revoke(self, name: str) -> None:
        revoking = update(tokens).where(tokens.c.name == name, ~tokens.c.revoked).values(revoked=True)
        with self._ledger.write() as db:
            if not db.execute(revoking).rowcount:
                raise NotFoundError(f"there is no token named {name!r}")

    def reset(self) -> None:
        """Forget that there ever was a token. Those in force must be revoked first."""
        with self._ledger.write() as db:
            for row in db.execute(delete(tokens).returning(*_HOLDER)).all():
                if Holder(*row).in_force:
                    raise ConflictError(f"the token {row.name!r} is in force; revoke it first")

    def holders(self) -> dict[str, Holder]:
        """By digest, in order of name, with those whose tokens have ended."""
        with self._ledger.read() as db:
            rows = db.execute(select(tokens.c.digest, *_HOLDER).order_by(tokens.c.name))
            return {digest: Holder(*holder) for digest, *holder in rows}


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
