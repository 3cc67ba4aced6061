"""Who is asking, and what their role allows."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Annotated, get_args
from urllib.parse import unquote

from fastapi import Depends, HTTPException, Request

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError, UnavailableError
from fleetdx.ledger.tokens import Holder, Role, Sessions, digest_of

SESSION_COOKIE = "fleetdx_session"
NAME_COOKIE = "fleetdx_name"
REREAD_SECONDS = 1.0
SHORTEST_SECRET = 16

_ALLOWS: dict[Role, set[Role]] = {
    "read": {"read"},
    "send": {"send"},
    "diagnose": {"read", "diagnose"},
    "administer": {"read", "send", "diagnose", "administer"},
}


def allows(holder: Holder, role: Role) -> bool:
    return role in _ALLOWS[holder.role]


def given_tokens(setting: str) -> dict[str, Holder]:
    """The holders in `name:role:secret,...`, by digest."""
    holders = {}
    for number, entry in enumerate(filter(None, map(str.strip, setting.split(","))), 1):
        name, _, rest = entry.partition(":")
        role, _, secret = rest.partition(":")
        if not name or role not in _ALLOWS or len(secret) < SHORTEST_SECRET:
            raise InputError(
                f"FLEETDX_TOKENS, entry {number}: write name:role:secret, with a secret of at least "
                f"{SHORTEST_SECRET} characters and one of the roles {', '.join(get_args(Role))}"
            )
        holders[digest_of(secret)] = Holder(name, role)
    return holders


class Keyring:
    """The tokens, in force or ended. The ledger's are reread each second, so a change needs no restart."""

    def __init__(self, stored: Callable[[], Mapping[str, Holder]], given: Mapping[str, Holder]) -> None:
        self._stored, self._given = stored, given
        self._holders = {**stored(), **given}
        self._read_at = time.monotonic()
        self._reading: asyncio.Task[None] | None = None

    def __bool__(self) -> bool:
        return bool(self._holders)

    async def holders(self, patience: float | None = None) -> Mapping[str, Holder]:
        """By digest. Concurrent requests share one read; past `patience` seconds, the last ones stand."""
        if time.monotonic() - self._read_at > REREAD_SECONDS:
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(asyncio.to_thread(self._read))
            await asyncio.wait([self._reading], timeout=patience)
            if self._reading.done():
                self._reading.result()
        return self._holders

    def _read(self) -> None:
        with suppress(UnavailableError):  # the last ones stand, so that metrics can report the outage
            self._holders = {**self._stored(), **self._given}
        self._read_at = time.monotonic()


async def token_holder(request: Request, holders: Mapping[str, Holder], sessions: Sessions) -> Holder:
    """The holder of the bearer token, or of the one that began the browser's session."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        holder = holders.get(digest_of(secret.strip()))
        cause = "the token has expired" if holder and holder.expired else "the token is unknown or revoked"
    elif session := request.cookies.get(SESSION_COOKIE):
        token = await asyncio.to_thread(sessions.token_of, session)
        holder = holders.get(token or "")
        cause = "the sign-in has ended"
    else:
        holder, cause = None, "send a token: `Authorization: Bearer SECRET`"
    if holder and holder.in_force:
        return holder
    raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


def local_holder(request: Request) -> Holder:
    """Without tokens, whoever is on this machine may do everything, under a name of their choice."""
    name = unquote(request.headers.get("fleetdx-name") or request.cookies.get(NAME_COOKIE, ""))
    return Holder(name.replace("\0", "")[: limits.NAME_CHARACTERS] or "local", "administer")


def authorised(request: Request, *roles: Role) -> Holder:
    """The caller, if their token allows one of `roles`."""
    holder: Holder = request.state.holder
    if not any(allows(holder, role) for role in roles):
        raise HTTPException(
            403, f"this needs the role {' or '.join(roles)}, and {holder.name} has {holder.role}"
        )
    return holder


def _needs(role: Role) -> Callable[[Request], Awaitable[Holder]]:
    async def caller(request: Request) -> Holder:
        return authorised(request, role)

    return caller


READS = Depends(_needs("read"))
DIAGNOSES = Depends(_needs("diagnose"))
ADMINISTERS = Depends(_needs("administer"))
Diagnostician = Annotated[Holder, DIAGNOSES]
