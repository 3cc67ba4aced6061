from fleetdx.domain.errors import UnavailableError
from fleetdx.runtime.chores import repeating
from tests.servers import eventually


def test_a_failing_chore_is_tried_again_and_logged_once(caplog):
    tries = []

    def chore():
        tries.append(None)
        yield
        raise UnavailableError("the disk is full")

    with repeating("pruning", chore, 0.001):
        eventually(lambda: len(tries) > 3, every=0.01)
    assert caplog.messages == ["pruning failed, and will be tried again: the disk is full"]
