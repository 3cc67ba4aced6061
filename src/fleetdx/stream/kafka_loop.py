"""An event loop in a thread of its own, on which a Kafka client works for callers on any thread."""

import asyncio
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import uvloop
from aiokafka.errors import KafkaError

from fleetdx.stream.connection import unavailable
from fleetdx.stream.settings import KafkaSettings

_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class KafkaLoop:
    settings: KafkaSettings
    loop: asyncio.AbstractEventLoop

    @classmethod
    @contextmanager
    def open(cls, settings: KafkaSettings, name: str) -> Iterator["KafkaLoop"]:
        loop = uvloop.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, name=name, daemon=True)
        thread.start()
        try:
            yield cls(settings, loop)
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def wait(self, work: Coroutine[Any, Any, _Answer]) -> _Answer:
        """Raises `UnavailableError` for what goes wrong with Kafka."""
        try:
            return asyncio.run_coroutine_threadsafe(work, self.loop).result()
        except (KafkaError, TimeoutError) as error:
            raise unavailable(error, self.settings) from None
