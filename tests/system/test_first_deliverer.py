from tests.servers import PgBouncer, running
from tests.system.talking import post


def test_the_first_worker_publishes_what_was_escalated_before_it_and_works_through_a_pooler(
    commands, kafka, postgres, postgres_url, http
):
    with running(PgBouncer, postgres, "transaction") as pooler:
        commands.settings["database_url"] = pooler.before(postgres_url)
        server = commands.serve(kafka_url=None)
        post(http, server, "cases", [{"case_id": "before"}, {"case_id": "answered"}])
        post(http, server, "outcomes", [{"case_id": "answered", "faults": []}])
        kafka.send("cases", [{"case_id": "after"}])
        worker = commands.worker()
        worker.until(lambda: len(kafka.read("escalations")) >= 2)
        assert (worker.stop(), server.stop()) == (0, 0)
    assert sorted(message["case_id"] for message in kafka.read("escalations")) == ["after", "before"]
