"""Expanding a model of machine into its features."""

from dataclasses import replace
from math import nan

import numpy as np

from fleetdx.domain.batch import Batch, Texts
from fleetdx.domain.messages import Case
from fleetdx.domain.names import key
from fleetdx.engine.readings.catalogue import Catalogue
from fleetdx.engine.readings.reading import Reading


class Features:
    def __init__(self, catalogue: Catalogue) -> None:
        self._models = Reading(catalogue.reading, "label", labels=tuple(catalogue.features))
        self._listed = Batch.of(
            [*(Case("", dict(features)) for features in catalogue.features.values()), Case("")]
        )

    def expanded(self, batch: Batch) -> Batch:
        """The batch with the features of each case's model, wherever the case has no reading of its own."""
        columns = {key(name): column for column, name in enumerate(batch.names)}
        if key(self._models.name) not in columns:
            return batch
        features = self._listed.take(self._entries(batch, columns[key(self._models.name)]))
        added = [name for name in features.names if key(name) not in columns]
        columns |= {key(name): len(batch.names) + at for at, name in enumerate(added)}
        numbers = np.hstack([batch.numbers, np.full((len(batch), len(added)), nan)])
        texts, confidences = dict(batch.texts), dict(batch.confidences)
        for source, name in enumerate(features.names):
            column = columns[key(name)]
            sent = texts.get(column, Texts(np.full(len(batch), -1, np.int32), []))
            sure = confidences.get(column, np.full(len(batch), nan))
            blank = np.isnan(numbers[:, column]) & (sent.indices < 0) & np.isnan(sure)
            numbers[blank, column] = features.numbers[blank, source]
            if listed := features.texts.get(source):
                indices = np.where(
                    blank & (listed.indices >= 0), listed.indices + len(sent.spellings), sent.indices
                )
                texts[column] = Texts(indices, [*sent.spellings, *listed.spellings])
            if source in features.confidences:
                confidences[column] = np.where(blank, features.confidences[source], sure)
        return replace(
            batch, names=[*batch.names, *added], numbers=numbers, texts=texts, confidences=confidences
        )

    def _entries(self, batch: Batch, column: int) -> list[int]:
        """Each case's entry in the catalogue; the last is empty."""
        cells: list[str | float] = batch.numbers[:, column].tolist()
        if texts := batch.texts.get(column):
            cells = [
                texts.spellings[at] if at >= 0 else n for at, n in zip(texts.indices, cells, strict=True)
            ]
        return list(map(self._models.label_bin, cells))
