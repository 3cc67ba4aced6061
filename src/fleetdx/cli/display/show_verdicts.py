"""A stream of diagnoses in a terminal: the first few as they come, then a count of them all."""

from collections import Counter
from collections.abc import Iterable, Iterator

from fleetdx.cli.display.progress import progress
from fleetdx.cli.display.show_diagnosis import diagnoses_table, verdict_words
from fleetdx.cli.display.terminal import console, grid
from fleetdx.domain.costs import Costs
from fleetdx.domain.glossary import NO_GLOSSARY, Glossary
from fleetdx.engine.diagnoses import DiagnosedBatch


def show_verdicts(
    batches: Iterator[DiagnosedBatch], costs: Costs, listed: int, glossary: Glossary = NO_GLOSSARY
) -> None:
    counts: Counter[str] = Counter()
    while counts.total() < listed and (batch := next(batches, None)):
        console().print(diagnoses_table(batch[: listed - counts.total()], costs, glossary))
        counts.update(_verdicts(batch))
    with progress("Diagnosing") as report:
        for batch in batches:
            counts.update(_verdicts(batch))
            report(None, f"{counts.total():,} cases")
    if (total := counts.total()) > listed:
        rows = ((verdict, f"{count:,}", f"{count / total:.1%}") for verdict, count in counts.most_common())
        caption = f"The first {listed:,} are listed above. For all of them, pipe the output or give --json."
        console().print(
            grid(["verdict", ">cases", ">share"], rows, title=f"All {total:,} cases", caption=caption)
        )


def _verdicts(batch: DiagnosedBatch) -> Iterable[str]:
    return map(verdict_words, batch.verdicts, batch.faults, batch.reasons)
