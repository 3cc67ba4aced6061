"""Running fleetdx from the console, in real Chromium. The tests share a server, and each sets its scene."""

import csv
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from fleetdx.engine.model.options import TrainSettings
from fleetdx.ledger import schema
from fleetdx.ledger.rebuilds import begin
from fleetdx.ledger.tokens import Tokens
from fleetdx.pipeline.imports import import_history
from fleetdx.training.train import train
from fleetdx.web.api.examples import BODIES, PARAMETERS
from tests.rebuilds.promoting import promote
from tests.rebuilds.rebuilding import history_of, labelled
from tests.servers import eventually
from tests.web.serving import OIL_PUMP, case, model, serving

pytestmark = pytest.mark.xdist_group("browser")

PHONE = {"width": 390, "height": 844}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.status = 200
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def garage(tmp_path_factory, receiver):
    url = f"sqlite:///{tmp_path_factory.mktemp('operating')}/fleetdx.db"
    webhook = {"webhook_url": f"http://127.0.0.1:{receiver.server_port}/", "webhook_secret": "a secret"}
    with serving(url, **webhook) as garage:
        garage.token("first", "read")
        eventually(lambda: garage.get("/v1/models").status_code == 401)
        yield garage


@pytest.fixture
def secret(garage, request):
    """An administrator's, which the client sends too. The tests' model is in service, unpinned."""
    garage.site.releases.unpin()
    garage.install(model())
    garage.headers.update(garage.token(request.node.name, "administer"))
    eventually(lambda: garage.get("/v1/models").is_success)
    return garage.headers["Authorization"].removeprefix("Bearer ")


@pytest.fixture
def page(browser, garage, secret):
    with browser.new_context(base_url=garage.url, viewport=PHONE) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.goto("/models")
        sign_in(page, secret)
        yield page


def sign_in(page, secret):
    page.get_by_label("Token").fill(secret)
    press(page, "Sign in")


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def shows(page, text):
    """And on a phone, without a page or a table that scrolls sideways."""
    expect(page.locator("main")).to_contain_text(text)
    overflows = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).length"
    assert page.locator("html, .card").evaluate_all(overflows) == 0


def test_a_rollback_names_its_target_skips_the_rejected_model_and_happens_once(garage, page):
    good = garage.site.releases.serving()
    garage.install(model().with_options(cap=0.01))
    page.reload()
    press(page, f"Roll back to model {good}")
    press(page, "Unpin")
    promote(garage.site.releases, "cooler")
    page.reload()
    (twin := page.context.new_page()).goto("/models")
    (stale := page.context.new_page()).goto("/models")
    page.get_by_role("button", name=f"Roll back to model {good}").dblclick()
    shows(page, f"Model {good} is in service")
    press(twin, f"Roll back to model {good}")  # what a second click sends, if the browser lets it
    shows(twin, f"Model {good} is in service")
    served = twin.locator("#order-of-service tbody b").all_inner_texts()
    assert list(map(int, served[:5])) == [good, good + 2, good, good + 1, good]
    press(stale, f"Pin model {good + 1}")
    shows(stale, f"That was not done: model {good} is in service now, not {good + 2}")


def test_pinning_a_damaged_model_is_refused(garage, page):
    damaged, models = garage.site.releases.serving(), schema.operation.models
    garage.install(model())
    with garage.site.service.ledger.write() as db:
        db.execute(update(models).where(models.c.version == damaged).values(file=b"damaged"))
    page.reload()
    press(page, f"Pin model {damaged}")
    shows(page, f"That was not done: model {damaged} in the ledger")
    shows(page, f"Model {damaged + 1} is in service")


def test_a_feeds_challenger_waits_is_compared_by_its_rebuild_and_comes_in_on_unpinning(garage, page):
    garage.site.releases.pin()
    version = promote(
        garage.site.releases, "cooler", {"invoice": "set aside: it gives the answer away"}
    ).version
    page.reload()
    shows(page, "40 repairs 25% of letting things fail")
    shows(page, "invoice: set aside: it gives the answer away")
    page.get_by_role("link", name="Compare").first.click()
    shows(page, "The figures of its rebuild are the comparison.")
    shows(page, "Each of 12 assets: letting things fail 80.00, the challenger 20.00")
    page.goto("/models")
    press(page, f"Unpin and promote model {version}")
    shows(page, f"Model {version} is in service")
    assert garage.send_cases(case("after unpinning"))[0]["model"] == str(version)


def test_a_running_rebuild_shows_and_one_that_is_asked_for_meanwhile_follows_it(garage, page):
    releases, decisions = garage.site.releases, page.locator("#rebuilds .tag")
    before = decisions.count()
    with releases.rebuilds.turn():  # as another process would
        releases.ledger.transact(lambda db: begin(db, releases.clock()))
        page.reload()
        shows(page, "A rebuild has been running since")
        press(page, "Rebuild now")
        shows(page, "Another was asked for, and will follow it.")
    # The other one never ended, so it is recorded as failed. Both show with no reload.
    expect(decisions).to_have_count(before + 2, timeout=120_000)
    expect(page.get_by_role("status")).to_have_count(0)


def test_compare_says_why_it_has_no_figures_and_gives_them_once_a_new_case_is_confirmed(garage, page):
    history, table = labelled("imported", 40), garage.site.releases.serving()
    import_history(garage.site.service.recorder, history_of(history))
    quick = TrainSettings(rows="minimised", method="exclusive", tables=2)
    garage.install(train(history_of(history), settings=quick).model)
    page.goto(f"/models/compare?champion={table + 1}&challenger={table}")
    shows(page, f"confirmed cases, but model {table + 1} was trained on them")
    garage.send_cases(case("compared", OIL_PUMP))
    garage.send_outcomes({"case_id": "compared", "faults": ["oil_pump"]})
    page.reload()
    shows(page, "on 1 confirmed case")


def test_the_export_downloads_with_its_accents_and_labels_safe_from_a_spreadsheet(garage, page):
    garage.send_cases(case("0042", OIL_PUMP | {"series": "007"}, asset="Évry-1"))
    garage.send_outcomes({"case_id": "0042", "faults": ["oil_pump"]})
    page.goto("/cases")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export confirmed cases").click()
    text = download.value.path().read_text("utf-8")
    *_, row = csv.DictReader(text.splitlines())
    assert (row["\ufeffcase_id"], row["asset"], row["series"]) == ("'0042", "Évry-1", "'007")


def test_search_finds_a_truck_however_it_is_typed_and_says_how_many_it_has_not_shown(garage, page):
    garage.send_cases(*(case(f"search/{n:03}", OIL_PUMP, asset=f"truck-{n}") for n in range(190, 220)))
    for text in ("Truck-214", "truck 214", "214", "truck"):
        page.get_by_role("searchbox").fill(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        shows(page, "1 to 24 of 30" if text == "truck" else "truck-214")
    page.get_by_role("link", name="More assets").click()
    shows(page, "25 to 30 of 30")
    shows(page, "truck-219")


def test_after_signing_out_neither_back_nor_the_cookie_shows_a_page_and_a_link_keeps_its_query(page, secret):
    (cookie,) = page.context.cookies()
    assert secret not in cookie["value"]
    page.goto("/faults")
    (other_tab := page.context.new_page()).goto("/sign-in")
    press(other_tab, "Sign out")
    page.go_back()
    assert page.url.endswith("/sign-in?then=%2Fmodels")
    page.context.add_cookies([cookie])
    page.goto("/cases?q=wo%2F17")
    sign_in(page, secret)
    shows(page, "Matching “wo/17”")


def test_a_form_that_is_sent_after_the_sign_in_ended_is_kept_through_a_wrong_token(garage, page, secret):
    garage.send_cases(case("lapsed/1"))
    page.goto("/cases/lapsed%2F1")
    page.get_by_label("Note").first.fill(note := "Scored <shaft> & 50% play, côté gauche")
    with garage.site.service.ledger.write() as db:
        db.execute(update(schema.operation.sessions).values(expires_at=0))
    page.get_by_role("button", name="turbo").first.click()
    shows(page, "What you entered is kept")
    sign_in(page, "wrong")
    sign_in(page, secret)
    shows(page, note)
    assert secret not in page.content()
    press(page, "Send it")
    outcome = garage.json("/v1/cases/lapsed%2F1")["outcome"]
    assert (outcome["faults"], outcome["note"]) == (["turbo"], note)


def test_revoking_a_token_ends_its_sign_in(garage, page, request):
    Tokens(garage.site.service.ledger).revoke(request.node.name)
    eventually(lambda: page.reload() and "/sign-in" in page.url)


def test_every_page_says_that_the_webhook_is_failing_until_it_recovers(garage, page, receiver):
    def notices(path):
        page.goto(path)
        return " ".join(" ".join(page.locator("#webhook").all_inner_texts()).split())

    eventually(lambda: not garage.site.service.outbox.waiting())
    receiver.status = 500
    garage.send_cases(*(case(f"hook-{n}", OIL_PUMP) for n in range(17)))
    said = "The webhook is failing (HTTP 500). 17 calls are undelivered, and will be tried again."
    eventually(lambda: notices("/") == said)
    assert notices("/models") == said
    receiver.status = 200
    eventually(lambda: not notices("/"))


def test_the_api_page_marks_required_fields_and_its_examples_run(garage, page, secret, tmp_path):
    page.goto("/docs")
    shows(page, "curl")
    assert page.locator("#Case tr", has_text="required").locator("code").all_inner_texts() == ["case_id"]
    (tmp_path / ".curlrc").write_text(f'oauth2-bearer = "{secret}"\nsilent\nfail-with-body\nnoproxy = "*"\n')
    examples = page.locator("code.example", has_text=" -d ").all_inner_texts()
    assert len(examples) == len(BODIES)
    for path in BODIES:
        (command,) = (one for one in examples if f'"$URL{path.format_map(PARAMETERS)}"' in one)
        environment = {"URL": garage.url, "CURL_HOME": str(tmp_path), "PATH": os.environ["PATH"]}
        done = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, text=True)
        assert (done.returncode, '"error"' in done.stdout) == (0, False), (command, done.stdout)
