import logging

from fleetdx.stream.throttle import throttled_logs


def test_a_repeated_complaint_is_logged_once_and_another_is_not_held_back(caplog):
    with throttled_logs():
        for attempt in range(100):
            logging.getLogger("aiokafka").error("attempt %d failed", attempt)
        logging.getLogger("aiokafka").error("something else")
    assert caplog.messages == ["attempt 0 failed", "something else"]
