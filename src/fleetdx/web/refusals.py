"""Turns an error into a reply: JSON from the API, a page from the console."""

from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fleetdx.domain import limits
from fleetdx.domain.errors import ConflictError, InputError, NotFoundError, UnavailableError
from fleetdx.web.pages import page, see
from fleetdx.web.replies import json_reply

_STATUSES = {
    InputError: 400,
    ClientDisconnect: 400,
    NotFoundError: 404,
    ConflictError: 409,
    UnavailableError: 503,
}
_API_PATHS = ("/v1/", "/metrics", "/healthz", "/openapi.json")


def wants_a_page(request: Request) -> bool:
    return not request.scope["path"].startswith(_API_PATHS)


async def to_sign_in(request: Request) -> Response:
    """The way to the sign-in page, which then leads back. What a form had sent is kept in that page."""
    query = request.scope["query_string"]
    then = (request.scope["raw_path"] + (b"?" + query if query else b"")).decode(errors="replace")
    if request.method != "POST":
        return see(f"/sign-in?{urlencode({'then': then})}")
    form = bytearray()
    try:
        async for chunk in request.stream():
            form += chunk
            if len(form) > limits.MESSAGE_BYTES:
                raise HTTPException(413, f"the limit is {limits.MESSAGE_BYTES:,} bytes a form")
    except (HTTPException, ClientDisconnect) as error:
        return refusal(request, error)
    kept = form.decode(errors="replace")
    return page(request, "sign_in.html", 401, needs_token=True, then=then, kept=kept)


def refusal(request: Request, error: Exception) -> Response:
    status, cause, headers = _described(error)
    if not wants_a_page(request):
        reply = json_reply({"error": cause}, status)
    else:
        reply = page(request, "refused.html", status, heading=HTTPStatus(status).phrase, cause=cause)
    reply.headers.update(headers)
    return reply


def _described(error: Exception) -> tuple[int, str, Mapping[str, str]]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail, error.headers or {}
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return 400, f"{'.'.join(map(str, first['loc']))}: {first['msg']}", {}
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    return status, str(error), {"Retry-After": "1"} if isinstance(error, UnavailableError) else {}
