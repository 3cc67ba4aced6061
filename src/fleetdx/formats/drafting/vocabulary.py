"""The words by which headers, file names and cells tell what they are."""

import re
import unicodedata

Words = frozenset[str]
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")


def _of(spelled: str) -> Words:
    return frozenset(spelled.split())


def words_in(text: str) -> list[str]:
    """
    >>> words_in("machineID"), words_in("pm_failures-2026"), words_in("Véhicule #")
    (['machine', 'id'], ['pm', 'failures'], ['vehicule', '#'])
    """
    plain = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode()
    return [word.lower() for word in _WORD.findall(plain)]


def is_among(word: str, words: Words) -> bool:
    """A word that ends in `*` stands for all that contain it."""
    if word in words or word.removesuffix("s") in words:
        return True
    return any(stem.endswith("*") and stem[:-1] in word for stem in words)


def says(text: str, words: Words) -> bool:
    return any(is_among(word, words) for word in words_in(text))


def says_only(text: str, words: Words) -> bool:
    """Whether it has one of the words, and nothing else but ways to say "number"."""
    return says(text, words) and all(is_among(word, words | NUMBER) for word in words_in(text))


NUMBER = _of("id no nr num number nummer numero # name ref key tag code")
VIN = _of("vin fin chassis plate registration reg rego license licence kennzeichen matricula serial imei esn")
ASSET = VIN | _of(
    "asset* unit vehic* veh machine* maschine* maquina* truck trailer tractor bus car van equip* eq fleet "
    "device modem gateway turbine engine loco* aircraft tail vessel plant pump fahrzeug* unidad engin"
)
ROW_NUMBER = _of("id row index idx seq sequence record uuid guid message msg")
TIME = _of("time timestamp* datetime date ts dt utc epoch at when zeit* datum fecha hora heure")
OPENED = _of("open* start* begin* creat* report* in on from first raised set occur* beginn eingang inicio")
CLOSED = _of(
    "clos* end ended complet* finish* done out off to clear* resolv* reset return* ende ausgang fin cierre"
)
DURATION = _of("duration hours labor labour down* elapsed idle idling run* dauer")
CLERICAL = _of(
    "due updat* modif* export* receiv* ingest* upload* insert* sync* server invoic* target next last"
)

CODE = _of("code dtc* error* err alarm* alert* event fault fehler* codigo")
SURELY_CODES = _of("dtc* error* alarm* alert* event codes fehlercode*")
STATE = _of("active state status action event type flag transition")
ENDED = _of("inactive clear* off resolved reset closed ended end gone history historic* previous* false no")

ORDER = _of("wo ro order* workorder* job ticket invoice auftrag* orden ot")
BREAKDOWN = _of(
    "repair* repar* fail* breakdown* corrective cm unplanned unscheduled emergency defect* averia*"
)
BREAKDOWN |= _of("correctiv* roadside road accident damage* reactive un non not storung* panne")
ROUTINE = _of("pm prevent* planned scheduled routine service* inspect* periodic* annual wartung* inspektion*")
UPKEEP = ROUTINE | _of("maint* mantenimiento entretien")
WORKSHOP = ORDER | _of(
    "work* shop garage werkstatt* taller technician mechanic vendor labor labour complaint"
)
KIND = _of("type* kind category class reason priority typ art tipo auftragsart")
FAULT = _of("fault fail* cause defect component* comp part system subsystem assembly vmrs bauteil* pieza")
TEXT = _of("text* desc* work done note comment* remark* complaint correction summary detail* title")
TEXT |= _of("problem issue action performed narrative beschreibung* arbeit* trabajo*")
COST = _of("cost* amount price total spend kosten* betrag importe cout montant")
TOTAL = _of("total gesamt*")

READING_NAME = _of("name signal parameter param pid sensor metric tag channel measure* variable key reading")
READING_NAME |= _of("diagnostic stat spn type")
VALUE = _of("value val reading data result wert valor valeur")
PLACE_OR_PERSON = _of(
    "lat latitude lon lng longitude longtitude gps heading bearing address location driver operator fahrer "
    "technician mechanic vendor customer dilution satellite"
)
OUTCOME = _of("failure failed label target rul breakdown")
