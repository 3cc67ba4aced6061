"""The keys of a source of work orders."""

from collections import Counter
from collections.abc import Sequence

from fleetdx.domain.values import as_flag
from fleetdx.formats.drafting import vocabulary as words
from fleetdx.formats.drafting.draft import one_or_all, some_of
from fleetdx.formats.drafting.roles import RoleGuesses
from fleetdx.formats.drafting.samples import SampledColumn, SampledTable
from fleetdx.formats.drafting.vocabulary import says, says_only

_KINDS = 30  # the most values of a column that says what kind of work it was
_NOT_MONEY = frozenset({"hour", "hr", "time", "center", "centre", "code", "mile", "km", "qty", "day"})
_PLANNED = "routine work renews parts, and confirms no fault"


def order_keys(roles: RoleGuesses, other_orders: Sequence[SampledTable]) -> None:
    roles.give(
        "id",
        roles.first(lambda c: c.says_only(words.ORDER | {"work", "repair"}) and _has_ids(c), _is_a_number),
    )
    if not roles.end("closed", roles.start("opened")):
        roles.draft.notes.append("No column says when an order closed, so each closes as it opens.")
    costs = roles.where(lambda c: c.has_numbers and c.says(words.COST) and not c.says(_NOT_MONEY))
    totals = costs if len(costs) == 1 else [column for column in costs if column.says(words.TOTAL)]
    roles.give("cost", min(totals, key=lambda column: len(column.name), default=None))
    kind = _kind_column(roles)
    if kind and not kind.says_only(words.FAULT):
        roles.free.remove(kind)
    texts = _fault_and_text(roles)
    if kind:
        _planned_by(kind, texts, roles)
    elif _is_upkeep(roles.table) and (failures := [t for t in other_orders if t.names_say(words.BREAKDOWN)]):
        roles.draft.set("planned", True, f"the failures are in {failures[0].paths[0].name}; {_PLANNED}")
    elif roles.table.names_say(words.ROUTINE) and not roles.table.names_say(words.BREAKDOWN) and not texts:
        roles.draft.confirm("planned", "Is all of this routine work?")
    else:
        roles.draft.notes.append("No column tells routine work from repairs, so none is `planned`.")


def _is_upkeep(table: SampledTable) -> bool:
    return table.names_say(words.UPKEEP) and not table.names_say(words.BREAKDOWN)


def _has_ids(column: SampledColumn) -> bool:
    """An order may have several lines, so its number may repeat."""
    with_digits = column.mostly(lambda cell: any(map(str.isdigit, cell)))
    return with_digits and column.variety > 0.1 and not (column.has_times or column.has_prose)


def _is_a_number(column: SampledColumn) -> bool:
    return (
        column.says_only(words.NUMBER - {"name", "code"}) and not column.says(_NOT_MONEY) and _has_ids(column)
    )


def _is_routine(value: str) -> bool:
    return says(value, words.UPKEEP) and not says(value, words.BREAKDOWN)


def _kind_column(roles: RoleGuesses) -> SampledColumn | None:
    def few(column: SampledColumn) -> bool:
        return len(column.counts) <= _KINDS and not column.has_times

    def names_kinds(column: SampledColumn) -> bool:
        return (
            column.mostly(lambda value: says(value, words.UPKEEP | words.BREAKDOWN)) and not column.has_prose
        )

    def headed(column: SampledColumn) -> bool:
        of_work = words.KIND | words.WORKSHOP | words.UPKEEP | words.BREAKDOWN | {"action", "activity", "of"}
        return few(column) and column.says(words.KIND) and column.says_only(of_work - words.FAULT - {"fail*"})

    return roles.first(
        lambda c: c.has_flags and c.says(words.ROUTINE | words.BREAKDOWN),
        lambda c: headed(c) and any(map(_is_routine, c.counts)),
        lambda c: few(c) and names_kinds(c) and any(map(_is_routine, c.counts)) and not c.says(words.TEXT),
        lambda c: headed(c) and len(c.counts) > 1 and not c.says(frozenset({"priority"})),
        lambda c: few(c) and not c.has_prose and any(says_only(value, words.ROUTINE) for value in c.counts),
    )


def _fault_and_text(roles: RoleGuesses) -> list[SampledColumn]:
    """Returns the columns of text."""
    labels = roles.where(lambda c: c.has_labels and not c.says(words.PLACE_OR_PERSON) and not c.has_flags)
    named = [c for c in labels if c.says(words.FAULT) and not (c.has_prose and c.variety > 0.5)]
    named = [c for c in named if not c.says(words.TEXT) and not c.has_codes]
    fault = max(named, key=lambda column: column.filled, default=None)
    texts = [
        c
        for c in labels
        if c is not fault and (c.says(words.TEXT | words.FAULT) if c.has_prose else c.says_only(words.TEXT))
    ] or [c for c in labels if c is not fault and (c.has_prose or c.says(words.TEXT))]
    if not fault and not texts:
        if len(labels) == 1:
            fault = labels[0]
        else:
            roles.ask_for("fault", "Which column says what was found?", labels or roles.free)
    if fault:
        others = [column.name for column in named if column is not fault and column not in texts]
        values = some_of([value for value, _ in fault.counts.most_common(5)], 4)
        roles.give("fault", fault, f"such as {values}" + f"; or else {some_of(others)}" * bool(others))
    if texts:
        roles.draft.set("text", one_or_all([column.name for column in texts]), "what the workshop wrote")
    return texts


def _planned_by(kind: SampledColumn, texts: list[SampledColumn], roles: RoleGuesses) -> None:
    draft, values = roles.draft, [value for value, _ in kind.counts.most_common()]
    if kind.has_flags:
        if kind.says(words.BREAKDOWN):
            planned = [value for value in values if value == "0" or as_flag(value) == 0]
            draft.set("planned", {kind.name: planned} if planned else False, _PLANNED)
        else:
            draft.set("planned", kind.name, _PLANNED)
        return
    routine: list[str] | None = [value for value in values if _is_routine(value)]
    reason = "by their words"
    if len(values) > 1 and kind.mostly(lambda value: _is_routine(value) and value[-1].isdigit()):
        routine = []  # the word is then only a prefix: SAP calls a repair PM01
    if not routine and all(says(value, words.BREAKDOWN) for value in values):
        draft.notes.append(f"Every value of {kind.name} is a repair, so none is `planned`.")
        return
    if not routine:
        routine, reason = _routine_by_text(kind, texts), "by the texts of their orders"
    if not routine:
        question = f"Which values of {kind.name} are routine work?"
        how = f"They are {some_of(values, _KINDS)}. Write {{ '{kind.name}' = ['...'] }}, or false for none."
        routine, reason = draft.choose("planned", question, values, how, several=True), "as you said"
    if routine is not None:
        repairs = some_of([value for value in values if value not in routine]) or "none"
        draft.set("planned", {kind.name: routine} if routine else False, f"{reason}; repairs are {repairs}")


def _routine_by_text(kind: SampledColumn, texts: list[SampledColumn]) -> list[str]:
    """The values whose orders mostly speak of routine work."""
    routine = Counter[str]()
    for (value, *written), count in Counter(zip(kind.cells, *(c.cells for c in texts), strict=True)).items():
        routine[value] += count * _is_routine(" ".join(written))
    return [value for value, count in kind.counts.items() if routine[value] > count / 2]
