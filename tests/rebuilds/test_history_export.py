from codecs import BOM_UTF8
from dataclasses import replace

import numpy as np

import fleetdx
from fleetdx.domain.messages import encode
from fleetdx.formats.export import write_csv
from fleetdx.pipeline.imports import import_history
from fleetdx.rebuilds.history_export import Export
from tests.rebuilds.rebuilding import Loop, history_of, labelled


def test_the_export_trains_the_very_model_that_the_first_rebuild_does(sqlite_workshops, tmp_path):
    loop = Loop(sqlite_workshops.open().service)
    old, new = labelled("old", 60), labelled("né", 120)
    for number, (case, _) in enumerate(old + new):
        case.readings |= {"series": ["007", "7", "Évry", "1.10"][number % 7 % 4], "weight": 9.0 + number % 5}
    for case, _ in new[::2]:
        case.readings["Heat"] = case.readings.pop("heat")
    import_history(loop.service.recorder, replace(history_of(old), weights=1 + np.arange(60) % 3 / 2))
    loop.service.pipeline.cases([encode(case) for case, _ in new])
    loop.confirm(new[:40])  # each of which stands for three

    write_csv(Export(loop.service.ledger).csv(), path := tmp_path / "history.csv")
    header = b"case_id,asset,time,codes,faults,case_weight,stands_for,oil,boost,Heat,nox,weight,series\r\n"
    assert path.read_bytes().startswith(BOM_UTF8 + header)
    fleetdx.train(path).save(tmp_path / "trained.model")
    assert (tmp_path / "trained.model").read_bytes() == loop.releases.models.file(loop.rebuild().version)
