from fleetdx.domain.batch import Batch, History
from fleetdx.domain.messages import Case
from fleetdx.rebuilds import training_set
from fleetdx.rebuilds.confirmed import Confirmed
from fleetdx.rebuilds.training_set import TrainingSet
from fleetdx.training.rarity import learnable


def history(strays, cases=1200):
    """The first cases each have a reading, a code and a fault that no other has."""
    odd = [
        (Case(f"s{n}", {"oil": 1.0, f"r{n}": "x"}, ["E0", f"X{n}"]), (f"text {n}",)) for n in range(strays)
    ]
    usual = [(Case(f"c{n}", {"oil": 2.0}, []), ("pump",) * (n % 2)) for n in range(cases - strays)]
    sent, faults = zip(*odd, *usual, strict=True)
    return History(Batch.of(sent), faults)


def test_a_history_with_few_names_keeps_even_those_seen_once():
    whole = history(100)
    left, kept, notes = learnable(whole)
    assert (left.batch, left.faults, kept.all(), notes) == (whole.batch, list(whole.faults), True, {})


def test_among_many_names_the_rare_ones_are_set_aside():
    left, kept, notes = learnable(history(1100))
    assert (left.batch.names, left.batch.codes[0], left.batch.texts) == (["oil"], ["E0"], {})
    assert (set(left.confirmed().faults), kept.tolist()) == ({(), ("pump",)}, [False] * 1100 + [True] * 100)
    assert all("1,100" in notes[f"rare {kind}"] for kind in ("readings", "codes", "faults"))


def test_of_very_many_sets_of_faults_the_commonest_are_kept():
    pairs = [(f"a{n % 40}", f"b{n // 40}") for n in range(1600)]
    faults = [*pairs, *[pairs[-1]] * 5]
    left = learnable(History(Batch.of([Case(str(n)) for n in range(len(faults))]), faults)).history
    assert (len(set(left.confirmed().faults)), left.faults[-1]) == (512, pairs[-1])


def test_a_reading_that_is_rare_in_each_page_of_a_ledger_but_not_in_all_is_kept(monkeypatch):
    monkeypatch.setattr(training_set, "_PAGE", 300)
    sent = [
        Case(f"c{n}", {"oil": 1.0, f"r{n}": 1.0} | ({} if n % 300 else {"gear": "N"})) for n in range(900)
    ]
    cases = TrainingSet.of(Confirmed(case, (), None, 0, 0, "imported", None, (), None, 1) for case in sent)
    assert [case.readings for case in cases.history.batch.cases()] == [
        {name: value for name, value in case.readings.items() if name in ("oil", "gear")} for case in sent
    ]
    assert "900" in cases.history.notes["rare readings"]
