"""A running `fleetdx serve`, as a fleet's own systems would use it."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx
import msgspec
from msgspec import Struct
from prometheus_client.parser import text_string_to_metric_families

from fleetdx.domain.errors import InputError, UnavailableError
from fleetdx.domain.messages import Case, Diagnosis, Outcome, encode
from fleetdx.domain.redaction import redacted
from fleetdx.ledger.rebuilds import Rebuild
from fleetdx.simulation.raw_fleet import RawMessage

_Found = TypeVar("_Found")
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1
_MODEL_METRIC = "fleetdx_model_version"


class _Rebuilds(Struct):
    items: list[Rebuild]


class Client:
    """An `Entrance` over HTTP. It sends again for `patience` seconds while the server is out of reach."""

    def __init__(self, url: str, token: str | None = None, patience: float = 0) -> None:
        self.url = redacted(url)
        self._patience = patience
        headers = {"authorization": f"Bearer {token}"} if token else {}
        if not url.startswith(("http://", "https://")):
            raise InputError("the server's address must start with http:// or https://")
        try:
            self._http = httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False)
        except (httpx.InvalidURL, UnicodeError):
            raise InputError("the server's address or the token holds a character that it may not") from None

    def close(self) -> None:
        self._http.close()

    def diagnose(self, cases: Sequence[Case]) -> list[Diagnosis]:
        return msgspec.convert(self._send("/v1/cases", cases), list[Diagnosis])

    def confirm(self, outcomes: Sequence[Outcome]) -> None:
        self._send("/v1/outcomes", outcomes)

    def rebuild(self) -> Rebuild:
        before = self._last_rebuild()
        self._request("POST", "/v1/rebuilds")
        done = awaited(lambda: last if (last := self._last_rebuild()) != before else None)
        if done.decision == "promoted":
            awaited(lambda: self.uses_model_in_service() or None)
        return done

    def uses_model_in_service(self) -> bool:
        return self._model_in_use() == self._in_service()

    def feed(self, signals: Sequence[RawMessage], orders: Sequence[RawMessage]) -> None:
        """The orders go first, since they bear on the signals that follow them."""
        for path, messages in (("/v1/orders", orders), ("/v1/signals", signals)):
            if messages:
                self._send(path, messages)

    def holds_others(self, case_prefix: str, asset_prefix: str) -> bool:
        """Whether its ledger has any feed, or a case whose id or asset starts otherwise."""
        query = urlencode({"case_prefix": case_prefix, "asset_prefix": asset_prefix})
        return any(self._request("GET", f"/v1/others?{query}").json().values())

    def _send(self, path: str, messages: Sequence[Case | Outcome | RawMessage]) -> list[Any]:
        reply = self._request("POST", path, b"\n".join(map(encode, messages)))
        answers = list(map(msgspec.json.decode, reply.content.splitlines()))
        for message, answer in zip(messages, answers, strict=True):
            if "error" in answer:
                about = (
                    f"asset {message['asset']!r}"
                    if isinstance(message, dict)
                    else f"case {message.case_id!r}"
                )
                raise InputError(f"{about}: {answer['error']}")
        return answers

    def _last_rebuild(self) -> Rebuild | None:
        reply = self._request("GET", "/v1/rebuilds?limit=1")
        return next(iter(msgspec.json.decode(reply.content, type=_Rebuilds).items), None)

    def _in_service(self) -> int | None:
        listed = self._request("GET", "/v1/models").json()["items"]
        return next((model["version"] for model in listed if model["in_service"]), None)

    def _model_in_use(self) -> float:
        families = text_string_to_metric_families(self._request("GET", "/metrics").text)
        return next(family.samples[0].value for family in families if family.name == _MODEL_METRIC)

    def _request(self, method: str, path: str, body: bytes | None = None) -> httpx.Response:
        give_up = time.monotonic() + self._patience
        while True:
            try:
                reply = self._http.request(method, path, content=body)
            except httpx.TransportError as error:
                trouble = str(error) or type(error).__name__
            else:
                if reply.is_success:
                    return reply
                trouble = f"{reply.status_code} {reply.reason_phrase} to {method} {path}"
                if not reply.is_server_error:
                    raise InputError(
                        f"{self.url} answered {trouble}; it needs a fleetdx server and a token that may send"
                    )
            if time.monotonic() >= give_up:
                raise UnavailableError(f"{self.url} is out of reach: {trouble}")
            time.sleep(_RETRY_SECONDS)


def awaited(look: Callable[[], _Found | None]) -> _Found:
    while (found := look()) is None:
        time.sleep(_POLL_SECONDS)
    return found
