"""The checks that every request passes before it is routed, and the headers that every reply carries."""

from functools import lru_cache
from http import HTTPStatus
from ipaddress import ip_address

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fleetdx.domain.errors import FleetdxError, InputError
from fleetdx.ledger.tokens import Sessions
from fleetdx.web.access import Keyring, local_holder, token_holder
from fleetdx.web.refusals import refusal, to_sign_in, wants_a_page

_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]
_NEVER_KEPT = [*_HEADERS, (b"cache-control", b"no-store")]  # else Back would show a page after signing out
_KEPT_IF_UNCHANGED = [*_HEADERS, (b"cache-control", b"private, no-cache")]
_SCRAPE_PATIENCE = 1.0  # seconds; a scrape must be able to say that the ledger does not answer
_CREATE_A_TOKEN = "create one with `fleetdx tokens create NAME --role administer`"


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    """By its spelling alone: another site decides what its own name resolves to.

    >>> is_loopback("localhost"), is_loopback("::1"), is_loopback("0.0.0.0"), is_loopback("fleet.example")
    (True, True, False, False)
    """
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_address(host: str, keyring: Keyring) -> None:
    """Refuse to listen where others can connect, unless they will need a token."""
    if not is_loopback(host) and not keyring:
        raise InputError(f"{host} is not a loopback address, and there are no tokens; {_CREATE_A_TOKEN}")


class Guard:
    """Keeps other sites' pages out, and leaves the caller in `request.state.holder`."""

    def __init__(self, app: ASGIApp, keyring: Keyring, sessions: Sessions, host: str) -> None:
        self._app, self._keyring, self._sessions = app, keyring, sessions
        self._on_loopback = is_loopback(host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = _KEPT_IF_UNCHANGED if scope["path"].startswith("/static/") else _NEVER_KEPT
                message["headers"] = [*message["headers"], *headers]
            await send(message)

        request = Request(scope, receive)
        try:
            await self._admit(request)
        except (HTTPException, FleetdxError) as error:
            signed_out = isinstance(error, HTTPException) and error.status_code == HTTPStatus.UNAUTHORIZED
            may_sign_in = signed_out and wants_a_page(request)
            reply = await to_sign_in(request) if may_sign_in else refusal(request, error)
            await reply(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    async def _admit(self, request: Request) -> None:
        path = request.scope["path"]
        if _from_another_site(request):
            raise HTTPException(403, "another site's page may not use fleetdx")
        if path == "/healthz" or path.startswith("/static/"):
            return
        if holders := await self._keyring.holders(_SCRAPE_PATIENCE if path == "/metrics" else None):
            if path not in ("/sign-in", "/sign-out"):
                request.state.holder = await token_holder(request, holders, self._sessions)
        elif self._on_loopback and _addressed_to_this_machine(request):
            request.state.holder = local_holder(request)
        else:
            raise HTTPException(403, f"only this machine is served until there is a token; {_CREATE_A_TOKEN}")


def _from_another_site(request: Request) -> bool:
    """A link from elsewhere is let in: the page that it opens cannot be read by the page that held it."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        followed_a_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not followed_a_link
    origin = headers.get("origin")  # browsers send only this to a plain http address off loopback
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _addressed_to_this_machine(request: Request) -> bool:
    """False for a name that was rebound to loopback, and for what a proxy brought from outside."""
    headers = request.headers
    host = headers.get("host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return is_loopback(name) and "x-forwarded-for" not in headers and "forwarded" not in headers
