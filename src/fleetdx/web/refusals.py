"""Turns an error into a reply: JSON from the API, a page from the console."""

from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fleetdx.domain.errors import ConflictError, InputError, NotFoundError, UnavailableError
from fleetdx.web.pages import page
from fleetdx.web.replies import json_reply

_STATUSES = {
    InputError: 400,
    ClientDisconnect: 400,
    NotFoundError: 404,
    ConflictError: 409,
    UnavailableError: 503,
}
_API_PATHS = ("/v1/", "/metrics", "/healthz", "/openapi.json")


def refusal(request: Request, error: Exception) -> Response:
    status, cause, headers = _described(error)
    if request.scope["path"].startswith(_API_PATHS):
        reply = json_reply({"error": cause}, status)
    elif status == HTTPStatus.UNAUTHORIZED:
        wanted = quote(request.scope["path"]) if request.method == "GET" else "/"
        return RedirectResponse(f"/sign-in?{urlencode({'then': wanted})}", HTTPStatus.SEE_OTHER)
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
