"""The application: the API, the console, and the guard in front of both."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from fleetdx.domain import limits
from fleetdx.domain.errors import FleetdxError
from fleetdx.web import api, console
from fleetdx.web.api import messages
from fleetdx.web.guard import Guard
from fleetdx.web.refusals import refusal
from fleetdx.web.site import Site


def create_app(site: Site, host: str) -> ASGIApp:
    """`host` is the address that it will listen on."""
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.site = site
    app.include_router(messages.router)  # the busiest come first, and have limits of their own
    for router in api.ROUTERS:
        app.include_router(router, max_body_size=limits.MESSAGE_BYTES)
    for router in console.ROUTERS:
        app.include_router(router, max_body_size=limits.MESSAGE_BYTES, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("fleetdx.web", "static")]))
    for kind in (FleetdxError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    return Guard(app, site.keyring, site.sessions, host)


async def _refuse(request: Request, error: Exception) -> Response:
    return refusal(request, error)
