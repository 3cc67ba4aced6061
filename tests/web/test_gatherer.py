import asyncio
import threading

import pytest

from fleetdx.domain.errors import UnavailableError
from fleetdx.web.gatherer import BATCH_MESSAGES, Gatherer


class Store:
    """Holds its first batch until it is let go, and fails on `bad`."""

    def __init__(self):
        self.batches, self.now = [], 0.0
        self.entered, self.go = threading.Event(), threading.Event()
        self.gatherer = Gatherer(self, lambda: self.now)

    def __call__(self, messages):
        self.batches.append(messages)
        self.entered.set()
        self.go.wait()
        if b"bad" in messages:
            raise UnavailableError("down")
        return [message.upper() for message in messages]

    async def behind_a_first_batch(self, *requests):
        tasks = [asyncio.create_task(self.gatherer.submit([b"first"]))]
        await asyncio.to_thread(self.entered.wait)
        tasks += [asyncio.create_task(self.gatherer.submit(request)) for request in requests]
        await asyncio.sleep(0)
        return tasks

    async def finish(self, tasks):
        self.go.set()
        return await asyncio.gather(*tasks, return_exceptions=True)


def run(test):
    """Runs an async test on a fresh `Store`."""
    return lambda: asyncio.run(test(Store()))


@run
async def test_what_arrives_during_a_batch_makes_the_next_one(store):
    results = await store.finish(await store.behind_a_first_batch([b"a"], [b"b", b"c"]))
    assert store.batches == [[b"first"], [b"a", b"b", b"c"]]
    assert results == [[b"FIRST"], [b"A"], [b"B", b"C"]]


@run
async def test_a_full_batch_takes_no_further_request(store):
    await store.finish(await store.behind_a_first_batch([b"a"] * BATCH_MESSAGES, [b"b"]))
    assert list(map(len, store.batches)) == [1, BATCH_MESSAGES, 1]


@run
async def test_a_failure_reaches_every_request_of_its_batch_and_no_later_one(store):
    results = await store.finish(await store.behind_a_first_batch([b"a"], [b"bad"]))
    assert list(map(type, results)) == [list, UnavailableError, UnavailableError]
    assert await store.gatherer.submit([b"a"]) == [b"A"]


@run
async def test_a_cancelled_request_leaves_the_others_their_results(store):
    tasks = await store.behind_a_first_batch([b"a"], [b"b"])
    tasks[1].cancel()
    assert (await store.finish(tasks))[2] == [b"B"]


@run
async def test_a_stall_is_counted_only_while_work_waits(store):
    store.now = 1000
    assert store.gatherer.stalled_for() == 0
    tasks = await store.behind_a_first_batch()
    store.now = 1070
    assert store.gatherer.stalled_for() == 70
    await store.finish(tasks)
    assert store.gatherer.stalled_for() == 0


@run
async def test_repeated_failures_are_a_stall_until_the_senders_give_up(store):
    store.go.set()
    for store.now in (0, 20, 40):
        with pytest.raises(UnavailableError):
            await store.gatherer.submit([b"bad"])
    assert store.gatherer.stalled_for() == 40
    store.now = 100
    assert store.gatherer.stalled_for() == 0
