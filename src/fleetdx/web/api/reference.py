"""The OpenAPI document, and a page that shows it without a script or an outside request."""

import json
import shlex
from functools import lru_cache
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi

from fleetdx.web.api import examples
from fleetdx.web.pages import page
from fleetdx.web.replies import JSON_LINES, json_reply

router = APIRouter(include_in_schema=False)

_DESCRIPTION = (
    "Once a token exists, send one as `Authorization: Bearer SECRET`. A call without a role needs `read`, "
    "which `diagnose` includes; `administer` includes every role. An id in a path is percent-encoded. "
    'A refusal is `{"error": "..."}`; after a 503 it is safe to send the same request again. '
    "A call that takes JSON Lines also takes a JSON array or pretty-printed JSON, and answers in lines."
)


@router.get("/openapi.json")
def read_openapi(request: Request) -> Response:
    return json_reply(_document(request.app))


@router.get("/docs")
def show_reference(request: Request) -> Response:
    return page(request, "docs.html", api=_document(request.app), curl=_curl)


def _curl(method: str, path: str, operation: dict[str, Any]) -> str:
    """A command that makes the call, with the examples of what it needs."""
    needed = [parameter for parameter in operation.get("parameters", []) if parameter["required"]]
    values = {p["name"]: p.get("example", p["name"].upper()) for p in needed}
    query = urlencode({p["name"]: values[p["name"]] for p in needed if p["in"] == "query"})
    words = [f'curl "$URL{path.format_map(values)}{"?" if query else ""}{query}"']
    bodies = operation.get("requestBody", {}).get("content", {})
    for media_type, body in bodies.items():
        if "example" in body:
            words += [] if media_type == JSON_LINES else [f"-H 'Content-Type: {media_type}'"]
            return " ".join([*words, "-d", shlex.quote(json.dumps(body["example"]))])
    return " ".join(words if method == "get" else [*words, "-X", method.upper()])


@lru_cache(maxsize=1)
def _document(app: FastAPI) -> dict[str, Any]:
    """FastAPI's, with the definitions that msgspec leaves in each schema moved to its components."""
    document = get_openapi(
        title="fleetdx", version=version("fleetdx"), description=_DESCRIPTION, routes=app.routes
    )
    schemas: dict[str, Any] = {}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _add_examples(path, operation)
            operation["responses"].pop("422", None)  # a bad parameter is a 400, like any other bad input
            for part in (operation.get("requestBody", {}), *operation["responses"].values()):
                for body in part.get("content", {}).values():
                    schemas |= body["schema"].pop("$defs", {})
    schemas |= {name: s for name, s in document["components"]["schemas"].items() if "Validation" not in name}
    schemas["Outcome"]["required"] = []  # `asset` and `time` may stand in for `case_id`
    bearer = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {
        "components": {"schemas": schemas, "securitySchemes": bearer},
        "security": [{"token": []}],
    }


def _add_examples(path: str, operation: dict[str, Any]) -> None:
    for parameter in operation.get("parameters", []):
        if parameter["required"] and parameter["name"] in examples.PARAMETERS:
            parameter["example"] = examples.PARAMETERS[parameter["name"]]
    for body in operation.get("requestBody", {}).get("content", {}).values():
        if path in examples.BODIES:
            body["example"] = examples.BODIES[path]
