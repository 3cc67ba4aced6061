"""The OpenAPI document, and a page that shows it without a script or an outside request."""

from functools import lru_cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi

from fleetdx.web.pages import page
from fleetdx.web.replies import json_reply

router = APIRouter(include_in_schema=False)

_DESCRIPTION = (
    "Once a token exists, send one as `Authorization: Bearer SECRET`. A call without a role needs `read`, "
    "which `diagnose` includes; `administer` includes every role. An id in a path is percent-encoded. "
    'A refusal is `{"error": "..."}`; after a 503 it is safe to send the same request again.'
)


@router.get("/openapi.json")
def read_openapi(request: Request) -> Response:
    return json_reply(_document(request.app))


@router.get("/docs")
def show_reference(request: Request) -> Response:
    return page(request, "docs.html", api=_document(request.app))


@lru_cache(maxsize=1)
def _document(app: FastAPI) -> dict[str, Any]:
    """FastAPI's, with the definitions that msgspec leaves in each schema moved to its components."""
    document = get_openapi(
        title="fleetdx", version=version("fleetdx"), description=_DESCRIPTION, routes=app.routes
    )
    schemas: dict[str, Any] = {}
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)  # a bad parameter is a 400, like any other bad input
            for part in (operation.get("requestBody", {}), *operation["responses"].values()):
                for body in part.get("content", {}).values():
                    schemas |= body["schema"].pop("$defs", {})
    schemas |= {name: s for name, s in document["components"]["schemas"].items() if "Validation" not in name}
    bearer = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {
        "components": {"schemas": schemas, "securitySchemes": bearer},
        "security": [{"token": []}],
    }
