"""What every entrance is handed for a batch of messages: a result for each, in order."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct

from fleetdx.domain.errors import InputError
from fleetdx.monitoring.metrics import MessageKind, Metrics

_Message = TypeVar("_Message")


class Result(Struct, gc=False):
    """What to answer for one message: its `json`, or the `error` for which it is rejected."""

    case_id: str | None
    json: bytes | None
    error: str | None = None


def results_of(
    kind: MessageKind,
    messages: Sequence[bytes | None],
    decode: Callable[[bytes | None], _Message],
    store: Callable[[list[tuple[bytes, _Message]]], list[Result]],
    metrics: Metrics,
) -> list[Result]:
    """Decode each message, `store` the good ones, and put the rejects back among their results."""
    sent, rejects = [], {}
    with metrics.batch(kind):
        for at, message in enumerate(messages):
            try:
                sent.append((message or b"", decode(message)))
            except InputError as error:
                rejects[at] = Result(None, None, str(error))
        results = store(sent) if sent else []
    if rejects:
        stored = iter(results)
        results = [rejects.get(at) or next(stored) for at in range(len(messages))]
    metrics.rejected(kind, [result.error for result in results if result.error])
    return results
