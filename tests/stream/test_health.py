import asyncio

import httpx
import pytest
from prometheus_client import CollectorRegistry, Counter

from fleetdx.domain.errors import InputError, UnavailableError
from fleetdx.stream.health import Liveness, serving_health
from fleetdx.web.intake import Intake, published
from tests.servers import free_port


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_an_idle_worker_stays_well_for_as_long_as_the_broker_says_that_nothing_waits():
    progress = Liveness(60, clock := Clock())
    for clock.now in range(0, 1000, 50):
        assert progress.trouble() is None
        progress.counted(0)
    clock.now += 61
    assert progress.trouble() == "out of touch with the consumer group for 61 s"


def test_a_backlog_is_well_while_fetches_finish_and_not_once_they_stop():
    progress = Liveness(60, clock := Clock())
    progress.counted(5_000)
    progress.took(2_000)
    clock.now = 50
    progress.finished()
    clock.now = 100
    assert (progress.lag(), progress.trouble()) == (3_000, None)
    progress.took(3_000)
    clock.now = 111
    progress.counted(0)
    assert progress.trouble() == "no progress for 61 s, with 3,000 messages waiting"


def test_a_stalled_worker_fails_its_health_check_but_is_alive_and_gives_its_metrics():
    Counter("seen", "", registry=(registry := CollectorRegistry())).inc()
    progress = Liveness(60, clock := Clock())
    port = free_port()
    with serving_health("127.0.0.1", port, registry, progress):
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
            assert http.get("/healthz").status_code == 200
            clock.now = 61
            assert [http.get(path).status_code for path in ("/healthz", "/livez", "/x")] == [503, 200, 404]
            assert "seen_total 1.0" in http.get("/metrics").text
        with pytest.raises(InputError, match="in use"), serving_health("127.0.0.1", port, registry, progress):
            pass


def test_a_server_that_stores_but_cannot_publish_for_minutes_is_well_and_one_that_cannot_store_is_not():
    def away(*_):
        raise UnavailableError("it is away")

    async def trouble_after_two_minutes(store):
        now = 0.0
        intake = Intake(store, store, store, store, clock=lambda: now)
        for now in range(0, 130, 10):  # noqa: B007
            with pytest.raises(UnavailableError, match="it is away"):
                await intake.cases.submit([b"{}"])
        return intake.trouble()

    assert asyncio.run(trouble_after_two_minutes(published(list, away))) is None
    assert "nothing could be stored" in asyncio.run(trouble_after_two_minutes(published(away, print)))
