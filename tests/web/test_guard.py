"""Who gets in: other sites' pages, tokens and roles."""

import re
import time
from types import SimpleNamespace

import pytest

from fleetdx.domain.errors import ConflictError, InputError
from fleetdx.ledger.tokens import Tokens
from fleetdx.web import api, console
from fleetdx.web.access import Keyring, given_tokens
from fleetdx.web.api import messages
from fleetdx.web.guard import check_address
from tests.web.serving import case, lines

SECRET = "a-secret-of-sixteen-characters"
ROUTES = [
    (method, re.sub(r"{.*?}", "1", route.path))
    for router in (messages.router, *api.ROUTERS, *console.ROUTERS)
    for route in router.routes
    for method in route.methods
    if route.path not in ("/healthz", "/sign-in", "/sign-out")
]


def refused(garage, headers):
    return {route for route in ROUTES if garage.request(*route, headers=headers).status_code == 403}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "empty"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.rebound.example"},
        {"X-Forwarded-For": "203.0.113.9"},
    ],
    ids=str,
)
def test_without_tokens_only_this_machines_own_requests_are_served(garage, headers):
    assert refused(garage, headers) == set(ROUTES)


def test_a_link_from_another_site_opens_a_page_but_its_form_changes_nothing(garage):
    navigation = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert refused(garage, navigation) == {route for route in ROUTES if route[0] == "POST"}


@pytest.mark.parametrize("host", ["localhost:8300", "LOCALHOST", "[::1]:8300", "127.0.0.1"])
def test_each_name_for_loopback_is_served(garage, host):
    assert garage.get("/", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_every_reply_forbids_framing_and_outside_content(garage):
    for path in ("/", "/v1/report", "/nope", "/static/console.js"):
        policy = garage.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy


def test_an_address_off_loopback_needs_a_token():
    with pytest.raises(InputError, match="fleetdx tokens create"):
        check_address("0.0.0.0", Keyring(dict, {}))
    check_address("0.0.0.0", Keyring(dict, given_tokens(f"gateway:send:{SECRET}")))


def test_off_loopback_a_reset_does_not_open_the_server(open_garage):
    (tokens := Tokens(open_garage().site.service.ledger)).create("only", "read")
    garage = open_garage(host="fleet.example")  # what it believes: the test listens on loopback
    tokens.revoke("only")
    tokens.reset()
    assert garage.get("/v1/report").status_code == 403


def test_revoking_the_last_token_lets_nobody_in_until_a_reset(open_garage, database_url):
    garage = open_garage(database_url)
    only, tokens = garage.token("only", "read"), Tokens(garage.site.service.ledger)
    with pytest.raises(ConflictError, match="'only' is in force"):
        tokens.reset()
    assert garage.get("/v1/report", headers=only).status_code == 200
    tokens.revoke("only")
    assert [garage.post("/v1/models/unpin", headers=h).status_code for h in (only, {})] == [401, 401]
    again = garage.token("only", "read")
    assert [garage.get("/v1/report", headers=h).status_code for h in (only, again)] == [401, 200]
    tokens.revoke("only")
    tokens.reset()
    assert garage.get("/v1/report").status_code == 200


def test_a_token_expires_with_its_sign_ins_and_a_sign_in_by_itself(open_garage, database_url, monkeypatch):
    def after(hours):
        monkeypatch.setattr("fleetdx.ledger.tokens.time", SimpleNamespace(time=lambda: now + hours * 3600))
        return garage.get("/v1/report").status_code, garage.get("/v1/report", headers=bearer).status_code

    garage, now = open_garage(database_url), time.time()
    secret = Tokens(garage.site.service.ledger).create("day", "read", seconds=86_400)
    bearer = {"Authorization": f"Bearer {secret}"}
    garage.post("/sign-in", data={"token": secret})
    assert [after(11), after(13)] == [(200, 200), (401, 200)]
    garage.post("/sign-in", data={"token": secret})
    assert [after(23), after(24.5)] == [(200, 200), (401, 401)]
    assert garage.get("/v1/report", headers=bearer).json() == {"error": "the token has expired"}
    assert garage.post("/sign-in", data={"token": secret}).status_code == 403


def test_a_form_that_is_too_large_to_keep_is_refused(garage):
    garage.token("only", "read")
    assert garage.post("/faults", data={"name": "x" * 600_000}).status_code == 413


def test_once_a_token_exists_everything_but_health_needs_one(garage):
    garage.token("gateway", "send")
    for method, path in ROUTES:
        reply = garage.request(method, path, headers={"Authorization": "Bearer wrong"})
        assert reply.status_code == 401 or reply.headers["Location"].startswith("/sign-in"), path
    assert garage.get("/healthz").status_code == 200


def test_each_role_is_refused_all_that_is_not_its_own(garage):
    allowed = {
        role: set(ROUTES) - refused(garage, garage.token(role, role))
        for role in ("read", "send", "diagnose", "administer")
    }
    assert allowed["read"] == {route for route in ROUTES if route[0] == "GET"}
    assert {path for _, path in allowed["send"]} == {
        *("/v1/cases", "/v1/outcomes", "/v1/signals", "/v1/orders", "/metrics", "/docs", "/openapi.json"),
        "/v1/others",
    }
    theirs = re.compile(r"(/v1/escalations|/cases)/.*|(/v1)?/faults|/v1/outcomes|(/v1)?/orders.*")
    assert allowed["diagnose"] == {r for r in ROUTES if r[0] == "GET" or theirs.fullmatch(r[1])}
    assert allowed["administer"] == set(ROUTES)


def test_a_revoked_token_stops_working_without_a_restart(garage):
    garage.token("other", "read")
    gateway = garage.token("gateway", "send")
    assert garage.post("/v1/cases", content=lines(case("a")), headers=gateway).status_code == 200
    Tokens(garage.site.service.ledger).revoke("gateway")
    assert garage.post("/v1/cases", content=lines(case("b")), headers=gateway).status_code == 401


def test_a_claim_is_made_in_the_tokens_name_whatever_the_request_says(garage):
    garage.send_cases(case("a"))
    headers = garage.token("workshop-3", "diagnose") | {"Fleetdx-Name": "workshop-4"}
    assert garage.post("/v1/escalations/a/claim", headers=headers).json()["owner"] == "workshop-3"


def test_signing_in_leads_to_the_page_that_was_wanted_until_signing_out(open_garage):
    garage = open_garage(tokens=f"workshop-3:diagnose:{SECRET}")
    form = garage.get("/cases?q=wo%2F17+a").headers["Location"]
    assert garage.post(form, data={"token": "wrong"}).status_code == 403
    reply = garage.post(form, data={"token": SECRET})
    assert reply.headers["Location"] == "/cases?q=wo%2F17+a"
    assert "HttpOnly" in reply.headers["Set-Cookie"]
    assert "workshop-3" in garage.html("/costs")
    assert SECRET not in reply.headers["Set-Cookie"]
    copied = {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}
    garage.post("/sign-out")
    assert garage.get("/costs", headers=copied).status_code == 303


@pytest.mark.parametrize("then", ["https://other.example", "//other.example", "/\\other.example", "/\t/x"])
def test_signing_in_never_leads_to_another_site(garage, then):
    assert garage.post("/sign-in", params={"then": then}, data={"name": "a"}).headers["Location"] == "/"


@pytest.mark.parametrize("setting", [SECRET, f"a:boss:{SECRET}", "a:send:short"])
def test_a_bad_token_setting_is_refused_without_showing_it(setting):
    with pytest.raises(InputError, match="entry 1: write name:role:secret") as refusal:
        given_tokens(setting)
    assert setting.rpartition(":")[2] not in str(refusal.value)
