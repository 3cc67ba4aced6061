"""The faults. Each strikes on entry and is mended on exit, and nothing restarts a process that it spares."""

import resource
import signal
import time
from contextlib import contextmanager

from tests.faults.rig import PARTITIONS, SESSION_SECONDS, WORKERS
from tests.servers import eventually

STEPS = {
    "decoded": ("before", "fleetdx.pipeline.drafts:plan"),
    "diagnosed": ("before", "fleetdx.pipeline.revisions:Reviser.store"),
    "written": ("after", "fleetdx.pipeline.revisions:Reviser.store"),
    "committed": ("before", "fleetdx.stream.publishing:Publisher.cases"),
    "published": ("after", "fleetdx.stream.publishing:Publisher.cases"),
    "offsets_committed": ("after", "fleetdx.stream.health:Liveness.finished"),
    "outcome_written": ("after", "fleetdx.pipeline.recording:Recording.outcomes"),
    "order_written": ("after", "fleetdx.ledger.feed.orders:store"),
    "look_written": ("after", "fleetdx.ledger.feed.assets:store_clocks"),
    "signals_committed": ("after", "fleetdx.feeds.intake:FeedIntake.signals"),
    "escalation_published": ("before", "fleetdx.ledger.outbox:Outbox.delivered"),
}


def _one_worker(rig, random):
    return rig.workers.pop(random.randrange(len(rig.workers)))


def _stop_one_worker(rig, random):
    """Not during a rebalance: Tansu never replaces a leader that leaves then, and the group is stuck."""
    eventually(lambda: rig.kafka.members() == len(rig.workers), every=0.15)
    worker = _one_worker(rig, random)
    assert worker.stop() == 0, worker.output


def killed_once(*steps):
    """One more worker for each step, which dies there. Every worker needs a partition of each topic."""

    @contextmanager
    def fault(rig, random):
        doomed = [rig.commands.start("worker", killed=STEPS[step]) for step in steps]
        for one in doomed:
            one.until(lambda one=one: "joined the group" in one.output or not one.running)
        yield
        for tries in range(1, 1200):
            time.sleep(0.1)
            if not any(one.running for one in doomed):
                break
            if tries % 15 == 0:
                rig.wait_for_senders()
                rig.send(100)
        for one in doomed:
            assert one.popen.poll() == -signal.SIGKILL, one.output

    fault.__name__ = f"worker_killed_once_{'_and_'.join(steps)}"
    return fault


@contextmanager
def worker_killed(rig, random):
    _one_worker(rig, random).kill()
    yield
    rig.fill_up()


@contextmanager
def worker_terminated(rig, random):
    _stop_one_worker(rig, random)
    yield
    rig.fill_up()


@contextmanager
def worker_frozen(rig, random):
    """It wakes with a fetch in hand whose partitions have gone to another."""
    worker = random.choice(rig.workers)
    worker.pause()
    yield
    time.sleep(1.5 * SESSION_SECONDS)
    worker.resume()


@contextmanager
def workers_outnumber_partitions(rig, random):
    rig.fill_up(PARTITIONS + 1)
    rig.workers[-1].until(lambda: "joined the group" in rig.workers[-1].output)
    yield
    while len(rig.workers) > WORKERS:
        _stop_one_worker(rig, random)


@contextmanager
def serve_killed(rig, random):
    rig.serve.kill()
    yield
    rig.serve = rig.commands.serve()


@contextmanager
def broker_paused(rig, random):
    rig.broker.pause()
    yield
    time.sleep(SESSION_SECONDS + 0.5)
    rig.broker.resume()


@contextmanager
def postgres_restarted(rig, random):
    rig.postgres.stop()
    yield
    rig.postgres.start()


@contextmanager
def postgres_crashed(rig, random):
    rig.postgres.crash()
    yield
    rig.postgres.start()


@contextmanager
def disk_full(rig, random):
    """The kernel refuses these processes every write past the first page of a file."""
    processes = [process.popen.pid for process in (rig.serve, *rig.workers)]
    for pid in processes:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    yield
    time.sleep(1)
    for pid in processes:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@contextmanager
def redis_flushed(rig, random):
    with rig.redis.client() as redis:
        redis.flushall()
    yield


@contextmanager
def redis_stopped(rig, random):
    rig.redis.stop()
    yield
    rig.redis.start()


@contextmanager
def redis_full(rig, random):
    with rig.redis.client() as redis:
        redis.flushall()
        redis.config_set("maxmemory", 1)
        with worker_terminated(rig, random):  # its successor has nowhere to cache the model
            yield
        redis.config_set("maxmemory", 0)


@contextmanager
def redis_corrupted(rig, random):
    with rig.redis.client() as redis:
        for key in redis.scan_iter():
            redis.set(key, redis.get(key)[:-100])
    with worker_killed(rig, random):  # its successor finds the damaged model
        yield


AT_EACH_STEP = list(map(killed_once, STEPS))
OF_PROCESSES = [
    worker_killed,
    worker_terminated,
    worker_frozen,
    workers_outnumber_partitions,
    serve_killed,
    broker_paused,
]
OF_REDIS = [redis_flushed, redis_stopped, redis_full, redis_corrupted]
OF_POSTGRES = [postgres_restarted, postgres_crashed]
OF_SQLITE = [disk_full]
