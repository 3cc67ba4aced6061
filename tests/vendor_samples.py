"""Made-up replies and logs, in the shapes that the vendors document."""

T0, T1, T2 = (f"2026-03-01T10:0{minute}:00Z" for minute in range(3))
VIN = "1FUJGLDR0CLBP0007"

SAMSARA_HISTORY = {
    "data": [
        {
            "id": "281474970000007",
            "name": "Truck 7",
            "externalIds": {"samsara.vin": VIN, "samsara.serial": "G000-000-007"},
            "engineOilPressureKPa": [{"time": T0, "value": 301}, {"time": T2, "value": 120}],
            "engineStates": [{"time": T0, "value": "On"}],
            "gps": [{"time": T0, "latitude": 41.9, "longitude": -87.6}],
            "faultCodes": [
                {"time": T1, "j1939": {"diagnosticTroubleCodes": [{"spnId": 100, "fmiId": 1, "txId": 0}]}},
                {"time": T2, "j1939": {"checkEngineLights": {"stopIsOn": False}}},
            ],
        }
    ],
    "pagination": {"endCursor": "", "hasNextPage": False},
}
SAMSARA_SNAPSHOT = {
    "data": [
        {
            "id": "281474970000008",
            "name": "Van 8",
            "engineState": {"time": T0, "value": "Idle"},
            "faultCodes": {
                "time": T1,
                "obdii": {
                    "diagnosticTroubleCodes": [
                        {
                            "confirmedDtcs": [{"dtcId": 135, "dtcShortCode": "P0087"}],
                            "pendingDtcs": [{"dtcId": 665, "dtcShortCode": "P0299"}],
                            "permanentDtcs": [{"dtcId": 1056, "dtcShortCode": "P0420"}],
                        }
                    ]
                },
            },
        }
    ],
    "pagination": {"endCursor": "", "hasNextPage": False},
}


def geotab_record(time, diagnostic, **fields):
    return {"id": "b1F", "device": {"id": "b7"}, "diagnostic": {"id": diagnostic}, "dateTime": time} | fields


GEOTAB_STATUS = {
    "result": {
        "data": [
            geotab_record(T0, "DiagnosticOilPressureId", data=301_000, controller="ControllerNoneId"),
            geotab_record(T0, "DiagnosticEngineSpeedId", data=1400.5, controller="ControllerNoneId"),
        ],
        "toVersion": "00000000000000a1",
    },
    "jsonrpc": "2.0",
}
GEOTAB_FAULTS = {
    "result": [
        geotab_record(T0, "aOil", failureMode={"id": "aLow"}, faultState="Active"),
        geotab_record(T1, "aBoost", failureMode="NoFailureModeId", faultState="Pending"),
        geotab_record(T2, "aOil", failureMode={"id": "aLow"}, faultState="Inactive"),
    ],
    "jsonrpc": "2.0",
}
GEOTAB_LISTS = {
    "result": [
        [{"id": "b7", "name": "Truck 7", "serialNumber": "G90000000007", "vehicleIdentificationNumber": VIN}],
        [
            {"id": "aOil", "code": 100, "source": "SourceJ1939Id", "diagnosticType": "SuspectParameter"},
            {"id": "aBoost", "code": 665, "source": "SourceObdId", "controller": "ControllerObdPowertrainId"},
        ],
        [{"id": "aLow", "code": 1, "source": "SourceJ1939Id"}],
    ],
    "jsonrpc": "2.0",
}

CAR_SCANNER = """\
"SECONDS";"PID";"VALUE";"UNITS";"LATITUDE";"LONGTITUDE";
"86399.5";"Engine RPM";"812.5";"rpm";"45.0";"15.0";
"86399.5";"Coolant";"88";"°C";"45.0";"15.0";
"0.5";"Engine RPM";"900";"rpm";"45.0";"15.0";
"""
_TORQUE_HEADER = "GPS Time, Device Time, Longitude, Latitude, Bearing, G(x),Engine RPM(rpm),Coolant(°C)\n"
TORQUE = (
    f"{_TORQUE_HEADER}-,01-Mar-2026 11:00:00.250,15.0,45.0,10.0,0.1,812.5,-\n"
    f"{_TORQUE_HEADER}Sun Mar 01 11:00:01 GMT+01:00 2026,01-Mar-2026 11:00:01.250,15.1,45.0,12.0,0.2,900,88\n"
)
