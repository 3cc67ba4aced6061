"""Named tokens. The ledger keeps only a digest of each secret."""

import hashlib
import secrets
import time
from typing import Literal

from msgspec import Struct
from sqlalchemy import delete, insert, select

from fleetdx.domain.errors import ConflictError, InputError, NotFoundError
from fleetdx.domain.names import checked
from fleetdx.ledger.schema.operation import tokens
from fleetdx.ledger.sql.database import Ledger, RaceError

Role = Literal["read", "send", "diagnose", "administer"]


class Holder(Struct, frozen=True):
    """Whom a token was made for. The name goes on their claims and outcomes."""

    name: str
    role: Role
    created_at: float | None = None


def digest_of(secret: str) -> str:
    """A quick hash will do: a secret is random, and too long to guess."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Tokens:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def create(self, name: str, role: Role) -> str:
        """The new token's secret, which cannot be had again."""
        if not checked(name, "a token's name").strip():
            raise InputError("a token needs a name, such as workshop-3")
        secret = f"fdx_{secrets.token_urlsafe(32)}"
        row = {"name": name, "digest": digest_of(secret), "role": role, "created_at": time.time()}
        try:
            with self._ledger.write() as db:
                db.execute(insert(tokens).values(row))
        except RaceError:
            raise ConflictError(
                f"there is a token named {name!r}; revoke it or choose another name"
            ) from None
        return secret

    def revoke(self, name: str) -> None:
        with self._ledger.write() as db:
            if not db.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
                raise NotFoundError(f"there is no token named {name!r}")

    def holders(self) -> dict[str, Holder]:
        """By digest, in order of name."""
        with self._ledger.read() as db:
            rows = db.execute(select(tokens).order_by(tokens.c.name))
            return {row.digest: Holder(row.name, row.role, row.created_at) for row in rows}
