"""While a broker is away aiokafka logs each failed attempt, dozens a second."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_SECONDS = 10
_LOGGERS = ("", ".cluster", ".conn", ".consumer.fetcher", ".consumer.group_coordinator", ".producer.sender")


@contextmanager
def throttled_logs() -> Iterator[None]:
    """Let each of aiokafka's log statements through once in ten seconds."""
    last: dict[tuple[str, int], float] = {}

    def is_news(record: logging.LogRecord) -> bool:
        statement = record.pathname, record.lineno
        if news := abs(record.created - last.get(statement, 0)) >= _SECONDS:
            last[statement] = record.created
        return news

    with ExitStack() as stack:
        for name in _LOGGERS:
            logger = logging.getLogger(f"aiokafka{name}")
            logger.addFilter(is_news)
            stack.callback(logger.removeFilter, is_news)
        yield
