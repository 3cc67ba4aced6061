"""What the words of a column's name suggest. Its values must agree before it is set aside."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|#")


def _any_of(words: str) -> re.Pattern[str]:
    """Finds any of these whole words, or its plural. A dot in one stands for an optional space."""
    return re.compile(rf"\b({'|'.join(words.split()).replace('.', ' ?')})s?\b")


_MACHINES = (
    "asset|equipment|equip|eqp|machine|vehicle|veh|truck|lorry|bus|car|van|tractor|trailer|unit|device|"
    "robot|vessel|ship|aircraft|locomotive"
)
_ASSEMBLIES = "engine|motor|turbine|pump|compressor|generator|chassis|tail|fleet"
_IDS = "id|uid|uuid|identifier|no|nr|nbr|num|number|#|serial|sn|tag|ref|key"

# An asset's id by its name alone, and a bare noun, which may as well head the model of the machine.
ASSET_ID = re.compile(
    rf"^(({_MACHINES}|{_ASSEMBLIES}) ?({_IDS}|name|serial number)|vin|serial( ?({_IDS}))?|"
    r"(asset|equipment) ?code|(licen[cs]e |number )?plate|registration( (no|number))?)$"
)
MACHINE = re.compile(rf"^({_MACHINES})$")
IDENTIFIER = re.compile(rf"(^| )({_IDS}|index|idx|row|seq|sequence|record|ticket|order|wo|unnamed)$")
KIND_OF_MACHINE = _any_of("model make type variant series family brand manufacturer version firmware year")

TIME = _any_of(r"\w*time \w*date \w*stamp ts epoch utc at when")
START = _any_of(r"start\w* begin opened created reported occurred event case logged recorded \w*stamp")
OTHER_MOMENT = _any_of(
    r"end\w* finish\w* close\w* complet\w* resol\w* updat\w* modif\w* due next "
    r"buil[dt] manufactur\w* install\w* commission\w* purchas\w* regist\w* servic\w* warranty"
)

# What was known before the case, though it may speak of repairs.
PAST = _any_of(r"since last previous prev prior past ago age history lifetime cumulative count.over")
# What only a workshop writes, and what a workshop or a machine may write.
WORKSHOP = _any_of(
    r"repair\w* \w*cost invoic\w* billed labou?r\w* replac\w* fitted swapped root.cause remed\w* "
    r"resolution resolved diagnosis diagnosed finding down.time warranty technician mechanic corrective "
    r"action.taken work.done work.performed part.(used|no|number|name|id|code) spare "
    r"(cause|failure|action|fix|closing).(code|mode) failed.(part|component)"
)
PERHAPS_WORKSHOP = _any_of(
    r"part component action fix fixed cause result outcome verdict conclusion label target class fault "
    r"faulty failure failed defect price amount paid spend bill total work job claim closed note comment "
    r"remark usd eur gbp"
)
# What a machine or its driver reports, and what is measured.
REPORT = _any_of(
    r"code dtc spn fmi alarm alert error err warning lamp light led mil event message msg symptom complaint"
)
MEASURE = _any_of(
    r"sensor signal state status mode flag switch count temp\w* press\w* volt\w* current speed rpm torque "
    r"load flow level rate ratio power vib\w* noise sound smoke smell colou?r leak\w* wear position angle "
    r"oil coolant fuel exhaust boost battery odo\w* mileage hour cycle mean std rms peak "
    r"c f k v kpa pa bar psi hz kw nm mm km kg ppm pct percent db deg"
)


def words(name: str) -> str:
    """A name as the patterns here read it.

    >>> words("machineID"), words("Repair-Cost (EUR)"), words("WO#2")
    ('machine id', 'repair cost eur', 'wo #')
    """
    return " ".join(_WORD.findall(name)).lower()
