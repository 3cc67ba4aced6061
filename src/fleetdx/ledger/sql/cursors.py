"""A place in a listing as opaque text, so that the next page is found by an index and not by counting."""

import base64
from typing import Annotated, TypeVar

import msgspec

from fleetdx.domain.errors import InputError

StoredText = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")]
StoredNumber = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Place = TypeVar("_Place")


def cursor_of(place: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(place)).decode().rstrip("=")


def place_of(cursor: str, kind: type[_Place]) -> _Place:
    """
    >>> place_of(cursor_of((1.5, "c1")), tuple[float, StoredText])
    (1.5, 'c1')
    """
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=kind)
    except ValueError:
        raise InputError("the cursor is not one that this listing gave out") from None
