import numpy as np
import pytest

from fleetdx.rebuilds.gate import Contest, against_champion, against_people


def contest(*groups):
    """Each group is a count of cases, the champion's excess on each, and the challenger's."""
    champion, challenger = (
        np.array([pair for count, *pair in groups for _ in range(count)], float).reshape(-1, 2).T
    )
    return Contest(champion, challenger, np.ones(len(champion)))


def decide(older, newer):
    return against_champion(
        older, newer, Contest(np.ones(len(newer.weights)), newer.challenger, newer.weights)
    )


@pytest.mark.parametrize(
    ("older", "newer", "decision"),
    [
        pytest.param(contest((100, 0, 0)), contest((10, 0, 0)), "promoted", id="a tie"),
        pytest.param(
            contest((3, 0, 1)), contest((3, 1, 0)), "promoted", id="older within noise, level overall"
        ),
        pytest.param(contest((3, 0, 1)), contest((1, 1, 0)), "refused", id="worse overall"),
        pytest.param(
            contest((50, 0, 1)), contest((100, 7, 1)), "refused", id="cheaper only by growing timid"
        ),
        pytest.param(contest((50, 0, 1)), contest((100, 7, 0)), "promoted", id="the fleet has moved on"),
        pytest.param(contest((50, 0, 7)), contest((100, 1, 0)), "refused", id="forgets more than it learns"),
        pytest.param(
            contest((530, 0, 1), (480, 1, 0)), contest((40, 1, 0)), "promoted", id="learning amid noise"
        ),
        pytest.param(contest((100, 0, 0)), contest((12, 7, 7), (3, 0, 0)), "refused", id="both are baffled"),
        pytest.param(contest(), contest((40, 0, 1)), "refused", id="no older outcomes"),
    ],
)
def test_the_gate_decides(older, newer, decision):
    assert decide(older, newer)[0] == decision


def test_a_challenger_that_only_escalates_does_not_replace_a_model_from_elsewhere():
    decision, reason = decide(contest(), contest((18, 7, 1), (6, 0, 1)))
    assert (decision, "escalating every case" in reason) == ("refused", True)


def test_an_audit_weighs_as_the_cases_that_it_stands_for():
    newer = contest((10, 1, 0), (4, 0, 1))
    assert decide(contest(), newer)[0] == "promoted"
    weighed = Contest(newer.champion, newer.challenger, np.array([1] * 10 + [50.0] * 4))
    assert decide(contest(), weighed)[0] == "refused"


@pytest.mark.parametrize(
    ("cases", "decision"),
    [
        (contest((10, 1, 0)), "waiting"),
        (contest((30, 1, 0), (3, 1, 7)), "waiting"),
        (contest((30, 1, 0)), "promoted"),
    ],
)
def test_a_first_model_must_clearly_beat_people(cases, decision):
    assert against_people(cases)[0] == decision
