"""No message about an escalation is dropped for want of a process to deliver it."""

import gzip
import sqlite3
from contextlib import closing

from fleetdx.ledger import jobs
from tests.escalations.test_queue import pending
from tests.ledger.test_kept import KEPT
from tests.workshop import DAY, TURBO, UNSURE, Workshops


def told(workshop, channel="escalations"):
    workshop.service.outbox.subscribe(channel)
    workshop.service.announcements.finish()
    return pending(workshop, channel)


def test_the_first_deliverer_tells_once_of_each_escalation_that_is_in_the_queue(
    workshops, workshop, monkeypatch
):
    monkeypatch.setattr(jobs, "_CASES_A_STEP", 2)
    for case_id in ("answered", "a", "b", "lead", "follower"):
        workshop.case(case_id, UNSURE, asset="t1" if case_id in ("lead", "follower") else None)
    workshop.case("repair", TURBO)
    workshop.outcome("answered", [])
    first, second = workshops.open(), workshops.open()
    first.service.outbox.subscribe("escalations")  # and is killed before it does any more
    workshop.case("later", UNSURE)
    assert sorted(message["case_id"] for message in told(second)) == ["a", "b", "later", "lead"]
    assert told(first) == []
    calls = told(first, "webhook")
    assert sorted(call["data"]["case_id"] for call in calls) == ["a", "b", "later", "lead"]
    assert {call["type"] for call in calls} == {"escalation"}


def test_messages_outlast_a_long_absence_of_their_deliverer_which_is_noticed(workshops, workshop):
    workshops.open().service.outbox.subscribe("escalations")
    workshop.case("before", UNSURE)
    workshops.now += 30 * DAY
    list(workshop.service.prune())
    workshop.case("after", UNSURE)
    assert workshop.service.outbox.stuck() == {"escalations"}
    assert [message["case_id"] for message in pending(workshops.open())] == ["before", "after"]
    assert workshop.service.outbox.stuck() == set()


def test_a_channel_that_is_given_up_keeps_nothing_until_it_is_used_again(workshops, workshop):
    outbox = workshop.service.outbox
    outbox.subscribe("escalations")
    workshop.case("before", UNSURE)
    assert outbox.discard("escalations") == 1
    workshop.case("after", UNSURE)
    assert outbox.waiting() == {}
    assert sorted(message["case_id"] for message in told(workshops.open())) == ["after", "before"]


def test_a_finding_and_its_correction_are_told_to_kafka_and_the_webhook(sqlite_workshops):
    workshop = sqlite_workshops.open().install()
    workshop.case("c1", UNSURE)
    for channel in ("resolutions", "webhook"):
        told(workshop, channel)
    for found in (["turbo"], ["turbo"], ["injector"]):
        sqlite_workshops.now += 60
        workshop.outcome("c1", found)
    first, corrected = resolutions = pending(workshop, "resolutions")
    assert (first["faults"], corrected["faults"]) == (["turbo"], ["injector"])
    assert first["closed_at"] < corrected["closed_at"]
    assert [call["data"] for call in pending(workshop, "webhook")] == resolutions


def test_a_channel_that_an_older_version_let_lapse_is_told_of_the_whole_queue(tmp_path):
    (path := tmp_path / "kept.db").write_bytes(gzip.decompress((KEPT / "0001.db.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE channels SET seen_at = seen_at - ?", [30 * DAY])
        db.execute("DELETE FROM outbox")
    with Workshops(f"sqlite:///{path}") as workshops:
        assert [message["case_id"] for message in told(workshops.open())] == ["lead"]
