"""The keys of a source of telemetry or of codes."""

from fleetdx.formats.drafting import vocabulary as words
from fleetdx.formats.drafting.asset_columns import could_name_assets
from fleetdx.formats.drafting.draft import some_of
from fleetdx.formats.drafting.roles import RoleGuesses
from fleetdx.formats.drafting.samples import SampledColumn
from fleetdx.formats.drafting.vocabulary import says

SPN, FMI = frozenset({"spn"}), frozenset({"fmi"})
_PHONE = frozenset({"g", "gravity", "altitude"})
_STATES = 6  # the most values of a column that says whether a code is on


def long_columns(roles: RoleGuesses) -> tuple[SampledColumn, SampledColumn] | None:
    """The reading's name and its value, where a file has a row for each reading."""
    value = roles.first(
        lambda c: c.says_only(words.VALUE | words.READING_NAME) and c.says(words.VALUE) and _is_measured(c)
    )
    name = roles.first(
        lambda c: c is not value and c.has_labels and c.says_only(words.READING_NAME),
        lambda c: c is not value and c.says_only(words.READING_NAME),
        lambda c: c is not value and c.has_labels and c.variety < 0.5 and len(roles.where(_is_measured)) == 1,
    )
    return (name, value) if name and value else None


def _is_measured(column: SampledColumn) -> bool:
    return column.mostly(lambda cell: cell.lstrip("+-.")[:1].isdigit(), 0.5) and not column.has_times


def telemetry_keys(roles: RoleGuesses) -> None:
    roles.start("time")
    if long := long_columns(roles):
        roles.give("name", long[0], f"each row is one reading, such as {some_of(list(long[0].counts)[:2])}")
        roles.give("value", long[1])
        ignored = [name for name in long[0].counts if says(name, words.PLACE_OR_PERSON)]
    else:
        from_a_phone = any(column.name == "Device Time" for column in roles.table.columns)
        if from_a_phone:
            roles.draft.notes.append("A log of the Torque app. Its times are the phone's, so give `zone`.")
        unfit = roles.where(lambda c: is_no_reading(c) or (from_a_phone and c.says(_PHONE)))
        ignored = [column.name for column in unfit]
    if ignored:
        roles.draft.set("ignore", ignored, "ids, times, places, people and outcomes are not readings")


def is_no_reading(column: SampledColumn) -> bool:
    names_something = column.says_only(words.ROW_NUMBER | words.VIN) or column.says_only(words.ASSET)
    return (
        column.has_times
        or column.has_clock_times
        or column.says(words.PLACE_OR_PERSON)
        or column.says_only(words.OUTCOME)
        or (names_something and could_name_assets(column))
        or (column.says(frozenset({"id"})) and column.has_whole_numbers)
        or (column.has_labels and column.variety > 0.9 and len(column.counts) > 20)
    )


def code_keys(roles: RoleGuesses) -> None:
    start = roles.start("time")
    spn, fmi = (roles.first(lambda c: c.says(part) and c.has_numbers) for part in (SPN, FMI))  # noqa: B023
    if spn and fmi:
        roles.give("spn", spn)
        roles.give("fmi", fmi)
    elif not roles.give("code", code_column(roles)):
        roles.ask_for("code", "Which column holds the fault code?", roles.free)
    if not roles.end("cleared", start) and not _active(roles):
        roles.draft.notes.append("No column says when a code ends, so each row is one occurrence.")


def code_column(roles: RoleGuesses) -> SampledColumn | None:
    def named(column: SampledColumn) -> bool:
        is_serial = column.variety == 1 and column.has_whole_numbers
        return column.says_only(words.CODE) and not (column.has_times or is_serial or _has_states(column))

    return roles.first(
        lambda c: c.has_codes and not c.has_prose,
        lambda c: named(c) and c.says(frozenset({"code", "dtc"})),
        named,
        lambda c: c.has_codes,
        lambda c: c.has_labels and len(roles.where(lambda other: other.has_labels)) == 1,
    )


def _has_states(column: SampledColumn) -> bool:
    ended = [says(value, words.ENDED) for value in column.counts] if len(column.counts) <= _STATES else []
    return column.has_labels and any(ended) and not all(ended)


def _active(roles: RoleGuesses) -> bool:
    if flag := roles.first(
        lambda c: c.has_flags and c.says_only(frozenset({"active", "is", "state", "status"}))
    ):
        roles.give("active", flag, "where it is false, the row clears the code")
    elif state := roles.first(lambda c: c.says(words.STATE) and _has_states(c), _has_states):
        on = [value for value in state.counts if not says(value, words.ENDED)]
        off = [value for value in state.counts if value not in on]
        roles.draft.set("active", {state.name: on}, f"any other value clears the code: {some_of(off)}")
    return "active" in roles.draft.values
