"""JSON replies, and their descriptions in the OpenAPI document, both from the same msgspec types."""

from typing import Any, Generic, TypeVar

import msgspec
from fastapi import Response

from fleetdx.domain.messages import encode

JSON_LINES = "application/x-ndjson"
_Item = TypeVar("_Item")


class Items(msgspec.Struct, Generic[_Item]):
    items: list[_Item]


def json_reply(content: object, status: int = 200) -> Response:
    return Response(encode(content), status, media_type="application/json")


def content(kind: object, media_type: str = "application/json") -> dict[str, Any]:
    """OpenAPI's description of a body that holds `kind`."""
    schema = msgspec.json.schema(
        kind, schema_hook=lambda _: {"type": "object"}, ref_template="#/components/schemas/{name}"
    )
    return {"content": {media_type: {"schema": schema}}}


def returns(kind: object, media_type: str = "application/json") -> dict[int | str, dict[str, Any]]:
    """A route's `responses`."""
    return {200: content(kind, media_type)}
