import re
from pathlib import Path

import numpy as np
import pytest

import fleetdx
from fleetdx.formats.history import read_cases
from tests import garage

STEPS = """\
--- Applying event smoke, c=0.990000
!       ,       ,smoke       ,knock       ,
turbo   ,0.99000,1.00000/1.00,0.00000/1.00,
injector,0.01000,0.00000/1.00,1.00000/1.00,
ok      ,0.02000,0.00000/1.00,0.00000/1.00,
--- Applying event knock, c=0.250000
!       ,       ,smoke       ,knock       ,
turbo   ,0.74250,1.00000/1.00,0.00000/1.00,
injector,0.00250,0.00000/1.00,1.00000/1.00,
ok      ,0.01500,0.00000/1.00,0.00000/1.00,
--- Probabilities
injector 0.00329
ok       0.01974
turbo    0.97697
"""


def test_steps_print_the_weights_that_the_formula_gives_by_hand(bench):
    Path("case.txt").write_text("knock,0.25\nsmoke,1\n")
    assert STEPS in bench.piped("explain table.txt case.txt --steps --cap 0.01")


def test_every_run_that_babkin_prints_is_reproduced_digit_for_digit(bench, shared):
    text = "\n".join(path.read_text() for path in (shared / "seeds").iterdir())
    for name, content in re.findall(r"^# (\w+17_\w+\.txt) (.*)", text, re.MULTILINE):
        Path(name).write_text(content.replace(" ", "\n"))
    runs = re.findall(r"^\$ perl \S+ -c (\S+) (\S+ \S+) (.*)", text, re.MULTILINE)
    assert len(runs) == 4
    for cap, files, printed in runs:
        line = f"{files} --method exclusive --cap {cap}"
        assert bench.piped(f"explain {line} --steps").partition("\n\n")[0].split() == printed.split()
        last = printed.rpartition("--- Probabilities")[2].split()
        (diagnosis,) = bench.records(f"diagnose {line}")
        assert diagnosis["probabilities"] == dict(zip(last[::2], map(float, last[1::2]), strict=True))


def test_a_large_table_shows_only_the_events_that_move_a_probability(bench):
    idle = range(300)
    Path("wide.txt").write_text(
        f"!,,smoke,{','.join(f'e{n}' for n in idle)}\nturbo,1,1{',0' * 300}\nok,1,0{',0' * 300}\n"
    )
    Path("case.txt").write_text("smoke,1\n" + "".join(f"e{n},0\n" for n in idle))
    shown = bench.piped("explain wide.txt case.txt --steps --cap 0.01")
    assert re.findall("Applying event (.*)\n(.*)", shown) == [
        ("smoke, c=0.990000", "turbo 0.99000, ok 0.01000")
    ]


@pytest.mark.parametrize(
    ("truth", "words"),
    [
        ("Injector", "What counted most against it: -0.250 smoke"),
        ("ok", "Why the truth, ok, lost"),
        ("turbo", "Why turbo, which is right"),
        ("turbo+egr", "The truth, egr, lost because the model has never seen it"),
    ],
)
def test_the_truth_is_told_why_it_lost(bench, truth, words):
    shown = bench.piped(f"explain table.txt cases.csv --case d --truth {truth}")
    assert shown.startswith("d: repair turbo")
    assert words in shown


def test_json_is_the_diagnosis_and_the_truths_why(bench):
    (record,) = bench.records("explain table.txt cases.csv --case d --truth injector --json")
    assert record.pop("truth")["injector"]["prior"] == 0.25
    assert record == bench.records("diagnose table.txt cases.csv")[3]


def test_each_exported_table_diagnoses_as_it_does_inside_the_model(bench):
    model = fleetdx.load("model.fdx").diagnoser
    evidence = model.evidence(next(read_cases("new.csv")))
    bench.piped("export model.fdx -o tables")
    files = sorted(Path("tables").glob("table-*.txt"))
    assert len(files) == model.model.table_count
    for at, path in enumerate(files):
        flags = path.read_text().partition("\n")[0].partition(": ")[2]
        records = bench.records(f"diagnose {path} new.csv {flags}")
        found = [[r["probabilities"].get(h, 0) for h in (*model.model.faults, "ok")] for r in records]
        assert np.array(found) == pytest.approx(model.table_probabilities(evidence, at), abs=1e-5)
    assert bench.piped("export model.fdx --table 2") == files[1].read_text()
    assert bench.piped("export model.fdx --profiles") == Path("tables/profiles.txt").read_text()
    assert bench.piped("export model.fdx --sentences") == Path("tables/sentences.txt").read_text()


def test_sentences_give_the_rules_that_made_the_history(bench):
    fleetdx.train(garage.history(), tables=16).save("clean.fdx")
    shown = bench.piped("export clean.fdx --sentences")
    assert re.search(r"oil_pump\n  When oil_kpa is at most (1[4-9]|2[0-6])\d", shown)
    assert "turbo\n  When smoke is present (100% of its cases)." in shown


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("explain table.txt cases.csv", "choose one, as in --case 'a'"),
        ("explain table.txt cases.csv --case z", "there is no case 'z'"),
        ("explain table.txt cases.csv --case a --steps --table 2", "no table 2"),
        ("explain table.txt cases.csv --case a --steps --json", "not both"),
        ("export table.txt --profiles --sentences", "only one of"),
        ("export table.txt -o .", "not empty"),
    ],
)
def test_bad_input_is_refused_with_its_cause(bench, line, words):
    assert words in bench.refused(line)
