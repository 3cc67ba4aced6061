"""When two spellings are one name, one code, one number or one set of faults."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable
from functools import lru_cache

from fleetdx.domain import limits
from fleetdx.domain.codes import codes_in
from fleetdx.domain.errors import InputError

OK = "ok"
Faults = tuple[str, ...]
"""The faults of one outcome, sorted. Empty is `ok`."""

FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)
_JOINT = re.compile(r"[_()\[\]°]|(?<=[^\W_])[-\u2010-\u2014](?=\w)| [-\u2010-\u2014] |(?<=[^\W\d])\.(?!\d)")
_NEEDLESS_GAP = re.compile(r"(?<!\d) | (?!\d)")

# These two are matched against a whole name, in lower case and with only its letters and digits.
_NOTHING_FOUND = re.compile(
    r"(all|tested|tests|checked|checks)?(ok|okay|good|fine|normal)(operation|condition)?|healthy|pass(ed)?"
    r"|nil|none|no|false|nff|ntf|npf|ndf|nfd|cnd|rtok|falsealarm|faultfree|withinspecs?"
    r"|(no|nothing|none)(faults?|defects?|problems?|troubles?|issues?|failures?|errors?|findings?|wrong)?"
    r"(was|were)?(found|detected|present|identified|observed|noted)?"
    r"|(no|nothing)(repairs?|action|work)?(needed|required|necessary)"
    r"|(couldnot|cannot|cant|couldnt|unableto)(duplicate|reproduce|replicate)(fault|problem|concern)?"
    r"|(operat|work)(es|s|ing)?(asdesigned|asintended|normally)"
    r"|io|inordnung|ohnebefund|keinfehler(gefunden|feststellbar)?|ras|sinfallas?|sinaver[ií]as?"
)
_NOT_KNOWN = re.compile(
    r"(fault|cause)?(unknown|unk|undetermined|undiagnosed|unconfirmed|unclear|inconclusive)(fault|cause)?"
    r"|tb[dca]|tobe(determined|confirmed|diagnosed|advised|checked|inspected)|na|nan|null|notavailable|nodata"
    r"|not(yet)?(known|diagnosed|confirmed|determined|inspected|checked)(yet)?"
    r"|(pending|awaiting|waitingfor|waitingon)(diagnosis|inspection|parts?|review|results?)?|diagnosispending"
    r"|open|inprogress|wip|onhold|investigating|under(investigation|review|diagnosis)"
    r"|unbekannt|offen|inconnue?|desconocid[oa]|pendiente"
)
_REMARK = re.compile(r"\s[-\u2010-\u2014/]\s.*|[(:.,/].*", re.DOTALL)
_BETWEEN_FAULTS = re.compile(r"[;|][;|\s]*")
_PERHAPS_BETWEEN_FAULTS = re.compile(r"[,&/]|\band\b", re.IGNORECASE)


def folded(name: str) -> str:
    """What assets and ids are compared by: only stray spaces and letter case do not count.

    The number plates `M-AB 12` and `MA-B 12` are two trucks, so `key` would be too loose.

    >>> folded("  Truck  7 ")
    'truck 7'
    """
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def key(name: str) -> str:
    """What readings, labels and faults are compared by: case and the way words are joined do not count.

    A sign still counts, and so does a gap between two digits.

    >>> key("oil_pump"), key(" Oil  Pump"), key("oil-pump"), key("Oil (kPa)")
    ('oilpump', 'oilpump', 'oilpump', 'oilkpa')
    >>> key("-5"), key("A-"), key("cylinder 1-2"), key("cylinder 12")
    ('-5', 'a-', 'cylinder1 2', 'cylinder12')
    """
    return _key(name) if len(name) <= limits.NAME_CHARACTERS else folded(name)


@lru_cache(maxsize=65_536)
def _key(name: str) -> str:
    plain = folded(name)
    if _NUMBER.fullmatch(plain) or not any(map(str.isalpha, plain)):
        return plain
    words = _JOINT.sub(" ", unicodedata.normalize("NFKC", plain).casefold()).split()
    return _NEEDLESS_GAP.sub("", " ".join(words))


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """The most frequent spelling of each name, by its key.

    >>> usual_spellings(["Turbo", "TURBO ", "Turbo"])
    {'turbo': 'Turbo'}
    """
    usual: dict[str, str] = {}
    for name, _ in Counter(names).most_common():
        usual.setdefault(key(name), " ".join(name.split()))
    return usual


def checked(text: str, what: str, limit: int = limits.NAME_CHARACTERS) -> str:
    """`text`, if every ledger can store it."""
    if len(text) > limit:
        raise InputError(f"{what} has {len(text):,} characters; the limit is {limit:,}")
    if "\0" in text:
        raise InputError(f"{what} contains a NUL character")
    return text


def as_number(text: str) -> float | None:
    """The finite number or flag that `text` spells, if any.

    >>> as_number(" 1.5e2"), as_number("Yes"), as_number("1e999"), as_number("FH16")
    (150.0, 1.0, None, None)
    """
    spelled = text.strip().lower()
    if _NUMBER.fullmatch(spelled):
        return number if math.isfinite(number := float(spelled)) else None
    return FLAGS.get(spelled)


def spell_number(number: float) -> str:
    """The shortest text that reads back as `number`.

    >>> spell_number(140.0), spell_number(0.25)
    ('140', '0.25')
    """
    return repr(float(number) + 0.0).removesuffix(".0")


def clean_codes(spellings: Iterable[str]) -> list[str]:
    """Each active code once, sorted, in its one spelling.

    >>> clean_codes(["p0087", "SPN 100 FMI 1", "P0087:00 ", "SPN0-FMI0"])
    ['P0087', 'SPN100-FMI1']
    """
    return sorted({code for spelling in spellings for code in _codes(spelling)})


def found_codes(text: str) -> list[str] | None:
    """The codes that a tool reports, as `clean_codes` has them. None if it says that they were not read.

    >>> found_codes("No codes"), found_codes("N/A")
    ([], None)
    """
    codes = _usual_reports(text) if len(text) <= limits.NAME_CHARACTERS else _reported(text)
    return None if codes is None else list(codes)


def _reported(text: str) -> tuple[str, ...] | None:
    codes = _codes(text)
    known = tuple(sorted({code for code in codes if not means_not_known(code)}))
    return None if codes and not known else known


def _codes(text: str) -> list[str]:
    return [checked(code, "a code") for code in codes_in(checked(text, "a code", limits.MESSAGE_BYTES))]


_usual_reports = lru_cache(maxsize=65_536)(_reported)


def means_nothing_found(name: str) -> bool:
    """Whether a name is a workshop's way to say `ok`. A remark may follow, but not after one plain word.

    >>> [means_nothing_found(name) for name in ("N.F.F.", "No fault found - road tested", "Normal (wear)")]
    [True, True, False]
    """
    return _says(_NOTHING_FOUND, name)


def means_not_known(name: str) -> bool:
    """Whether a name only says that nobody knows the fault yet.

    >>> means_not_known("TBD"), means_not_known("???"), means_not_known("open circuit")
    (True, True, False)
    """
    return not any(map(str.isalnum, name)) or _says(_NOT_KNOWN, name)


@lru_cache(maxsize=4096)
def _says(phrases: re.Pattern[str], name: str) -> bool:
    plain = unicodedata.normalize("NFKC", name[: limits.NAME_CHARACTERS]).casefold()
    opening = _REMARK.sub("", plain).strip()
    said = [plain, opening] if " " in opening or opening in ("nff", "ntf", "tbd", "pending") else [plain]
    return any(phrases.fullmatch("".join(filter(str.isalnum, text))) for text in said)


def found_faults(spellings: Iterable[str]) -> Faults | None:
    """What a person says was found, as `clean_faults` has it. None if that is not known yet.

    >>> found_faults(["valve; cooler"]), found_faults(["No fault found"]), found_faults(["Pending"])
    (('cooler', 'valve'), (), None)
    """
    said = tuple(spellings)
    is_short = sum(map(len, said)) + len(said) <= limits.NAME_CHARACTERS  # so the cache stays small
    return (_found_faults if is_short else _found_faults.__wrapped__)(said)


@lru_cache(maxsize=4096)
def _found_faults(spellings: tuple[str, ...]) -> Faults | None:
    names = [_BETWEEN_FAULTS.sub("+", spelling.strip(";| \n")).replace("\n", ", ") for spelling in spellings]
    parts = (part for name in names for part in name.split("+") if part.strip())
    return None if any(map(means_not_known, parts)) else clean_faults(names)


def split_known(faults: Iterable[str], known: Container[str]) -> Faults:
    """The faults, with each name that only lists `known` ones (by key) taken apart.

    A comma does not always part two faults: parts catalogues write "Seal, front".

    >>> split_known(["turbo, oil_pump", "Seal, front"], {"turbo", "oilpump", "seal"})
    ('oil_pump', 'Seal, front', 'turbo')
    """
    names: list[str] = []
    for fault in faults:
        parts = [part for part in _PERHAPS_BETWEEN_FAULTS.split(fault) if part.strip()]
        names += parts if parts and all(key(part) in known for part in parts) else [fault]
    return clean_faults(names)


def with_lists_split(outcomes: Iterable[Faults | None]) -> dict[Faults | None, Faults | None]:
    """`split_known` for each outcome of a history. A fault is known if it stands alone, or in either place.

    >>> with_lists_split([("fan, belt",), ("belt and fan",)])["fan, belt",]
    ('belt', 'fan')
    """
    distinct = set(outcomes)
    names = {fault for faults in distinct for fault in faults or ()}
    lists = [list(map(key, _PERHAPS_BETWEEN_FAULTS.split(name))) for name in names]
    known = {parts[0] for parts in lists} & {parts[-1] for parts in lists}
    return {faults: faults and split_known(faults, known) for faults in distinct}


def clean_faults(spellings: Iterable[str]) -> Faults:
    """Each fault once, sorted. A name may join several with `+`, and any way to say `ok` names none.

    >>> clean_faults(["valve + cooler", "Valve"]), clean_faults(["OK"]), clean_faults(["NFF"])
    (('cooler', 'valve'), (), ())
    """
    parts = (part for spelling in spellings for part in spelling.split("+"))
    usual = usual_spellings(part for part in parts if key(part) == OK or not means_nothing_found(part))
    if "" in usual:
        raise InputError("a fault has no name; write `ok` when nothing was wrong")
    if OK in usual and len(usual) > 1:
        raise InputError("`ok` is listed together with a fault; give one or the other")
    if len(usual) > limits.FAULTS_PER_OUTCOME:
        raise InputError(f"{len(usual):,} faults in one outcome; the limit is {limits.FAULTS_PER_OUTCOME}")
    return tuple(checked(usual[name], "a fault") for name in sorted(usual) if name != OK)


def spell_faults(faults: Iterable[str]) -> str:
    """
    >>> spell_faults(("cooler", "valve")), spell_faults(())
    ('cooler+valve', 'ok')
    """
    return "+".join(faults) or OK
