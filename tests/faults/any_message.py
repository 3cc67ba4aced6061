"""Seeded messages of every kind, made of the oddest names, numbers and times. Many are bad."""

import json
from datetime import UTC, datetime

NAMES = [
    *(
        "",
        " ",
        "\n",
        "\t\r",
        "a\0",
        "\0",
        "a\x01\x7f\x85",
        "\ud800",
        "\ufffe\uffff",
        "\ufeff",
        "\u2028",
        "\u202e",
    ),
    *("\u0301", "ß" * 256, "\ufdfa" * 256, "İ" * 256, "🚚" * 256, "x" * 257, "y" * 250, "\U0010ffff", "١٢"),
    *(
        "a/b",
        "/",
        "..",
        ".",
        "%",
        "%00",
        "%2F",
        "?a#b",
        "\\",
        "'",
        '"',
        "`",
        "a`b",
        "<b>",
        "{{7}}",
        "{0}",
        "%s",
    ),
    *(
        "=1+1",
        "+",
        "-",
        "@a",
        "a+b",
        "a, b",
        "a;b",
        "a|b",
        "a = b",
        "a <= 1",
        "a is blank",
        "*",
        "_",
        "()",
        "!",
    ),
    *("ok", "OK", "none", "null", "NaN", "TBD", "true", "0", "-1", "1e999", "1,400", "5 kPa", "9" * 200),
    *("case_id", "time", "asset", "faults", "codes", "readings", "readings.", "readings.time", "case_weight"),
    *(
        "oil",
        "OIL",
        "oil ",
        "Oil (kPa)",
        "spn",
        "fmi",
        "P0299",
        "SPN 100 FMI 1",
        "dtcs",
        "work order",
        "pump",
    ),
]
NUMBERS = [
    0,
    -0.0,
    1,
    -999,
    1e308,
    -1e308,
    1.7976931348623157e308,
    5e-324,
    1e-300,
    3.5e38,
    2**63,
    10**30,
    0.5,
]
TIMES = [
    *("0001-01-01T00:00:00Z", "1900-01-01T00:00:00Z", "1969-12-31T23:59:59Z", "1971-01-02", "2099-01-01"),
    *(
        "2199-12-31T23:59:59Z",
        "9999-12-31T23:59:59.999999Z",
        "9999-12-31T00:00:00+23:59",
        "",
        "n/a",
        4e9,
        45000,
    ),
]
_DAY = 86_400


class AnyMessage:
    """Ids and assets come from a few, so that messages meet."""

    def __init__(self, rng, now):
        self._rng, self._now = rng, now
        self.ids, self.assets = ([self.name() for _ in range(count)] for count in (40, 12))

    def name(self):
        return "".join(self._rng.choices(NAMES, k=self._rng.choice([1, 1, 1, 2])))

    def text(self):
        return self._rng.choice([self.name()] * 4 + [self.name() * 30, "z" * 10_000])

    def time(self):
        seconds = self._now + _DAY * self._rng.choice([self._rng.uniform(-40, 0)] * 6 + [0.9, 200, -9000])
        return self._rng.choice([datetime.fromtimestamp(seconds, UTC).isoformat()] * 4 + [self._one(TIMES)])

    def value(self, doubted=True):
        plain = self._one([self._one(NUMBERS), self._one(NUMBERS), self.text(), True, False, None])
        doubt = {"confidence": self._one([0, 1, 0.5, 5e-324]), "value": plain}
        return doubt if doubted and self._rng.random() < 0.2 else plain

    def readings(self, doubted=True):
        names = [
            self._one([self.name(), self._one(["oil", "boost", "heat"])]) for _ in range(self._one([0, 1, 3]))
        ]
        return {name: self.value(doubted) for name in names}

    def names(self):
        return [self.name() for _ in range(self._one([0, 1, 1, 2]))]

    def case(self):
        readings = self.readings()
        fields = self._some(asset=self._one(self.assets), time=self.time(), codes=self.names())
        body = self._one([{"readings": readings}] * 3 + [readings, {"readings": {}} | readings])
        return body | {"case_id": self._one(self.ids)} | fields

    def outcome(self, case_id=None):
        fields = self._some(
            by=self.name(), note=self.text(), time=self.time(), revision=self._one([1, 2, 2**31 - 1])
        )
        if case_id is not None:
            return {"case_id": case_id, "faults": self.names()} | fields
        about = self._one(
            [{"case_id": self._one(self.ids)}, {"asset": self._one(self.assets), "time": self.time()}]
        )
        return (
            fields
            | about
            | self._one([{"faults": self.names()}, {"fixed": False}, {"fixed": True}, {"withdrawn": True}])
        )

    def signal(self):
        fields = self._some(raised=self.names(), cleared=self.names(), codes=self.names())
        return {
            "asset": self._one(self.assets),
            "time": self.time(),
            "readings": self.readings(False),
        } | fields

    def order(self):
        fields = self._some(
            order_id=self._one(self.ids), closed=self._one([self.time(), None]), text=self.text()
        )
        fields |= self._some(
            planned=True, cost=self._one([0, 1e12, 5e-324]), withdrawn=self._rng.random() < 0.3
        )
        return {
            "asset": self._one(self.assets),
            "opened": self.time(),
            "faults": self._one([self.names(), self.names(), None]),
        } | fields

    def _one(self, choices):
        return self._rng.choice(choices)

    def _some(self, **fields):
        return {name: value for name, value in fields.items() if self._rng.random() < 0.4}


def lines(messages):
    return "".join(json.dumps(message) + "\n" for message in messages)
