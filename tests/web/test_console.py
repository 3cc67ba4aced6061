"""The console's pages and forms, over plain HTTP."""

import html
import re

from fleetdx.domain.errors import UnavailableError
from tests.web.serving import HEALTHY, OIL_PUMP, UNSURE, case, encoded, serving

PAGES = (
    "/",
    "/cases",
    "/cases?q=a",
    "/misdiagnoses",
    "/costs",
    "/models",
    "/faults",
    "/sign-in",
    "/docs",
    "/fleet",
    "/misdiagnoses/unforeseen",
)


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def answer(garage, case_id, **fields):
    return garage.post(f"/cases/{encoded(case_id)}/outcome", data={"revision": 1} | fields)


def crawl(garage):
    """Every page that links lead to, by address."""
    pages, waiting = {}, list(PAGES)
    while waiting:
        if (path := waiting.pop()) not in pages:
            pages[path] = garage.html(path)
            links = map(html.unescape, re.findall(r'<a [^>]*href="([/?][^"]*)"', pages[path]))
            waiting += [path.partition("?")[0] + link if link[0] == "?" else link for link in links]
    return {path: page for path, page in pages.items() if page.startswith("<!doctype")}


def test_with_an_empty_ledger_and_no_model_every_page_says_so(sqlite_url):
    with serving(sqlite_url) as garage:
        pages = crawl(garage)
        assert "Nothing to look at" in pages["/"]
        assert "No case was diagnosed" in pages["/costs"]
        assert "No model is in service" in pages["/models"]
        garage.send_cases(case("a"))
        assert "No model yet" in garage.html("/cases/a")


def test_what_users_wrote_stays_text_on_every_page(garage):
    nasty = "<script>x</script>\"'><i a=`{{7*7}}`"
    garage.send_cases(
        case(nasty, OIL_PUMP | {nasty: nasty}, asset=nasty, codes=[nasty]),
        case(f"{nasty}2", UNSURE, asset=nasty),
        case(f"{nasty}3", UNSURE, asset=nasty),
    )
    garage.send_outcomes({"case_id": nasty, "faults": [nasty], "by": nasty, "note": nasty})
    garage.post("/sign-in", data={"name": nasty})
    garage.post(f"/cases/{encoded(nasty)}2/claim")
    pages = crawl(garage)
    pages["search"] = garage.html(f"/cases?q={encoded(nasty)}")
    pages["new fault"] = answer(garage, f"{nasty}2", fault=f"{nasty}!", note=nasty).text
    pages["refusal"] = garage.get(f"/assets/{encoded(nasty)}!").text
    assert len(pages) > 20
    for path, page in pages.items():
        assert not re.search("(?i)<script>|<i ", page), path
    assert text(pages[f"/cases/{encoded(nasty)}"]).count(nasty) > 8


def test_an_audit_hides_its_verdict_everywhere_until_it_is_answered(open_garage):
    garage = open_garage(audit_rate=1)
    garage.send_cases(case("a", OIL_PUMP, asset="truck-1"))
    for path, page in crawl(garage).items():
        if path not in ("/docs", "/faults") and not path.startswith("/costs"):
            assert not re.search(r"Repair oil_pump|oil_pump \S*\d+%|oil_kpa <=", text(page)), path
    after = garage.html(answer(garage, "a", choice="turbo").headers["Location"])
    assert "The hidden verdict was Repair oil_pump" in text(after)
    assert "Said: oil_pump" in text(garage.html("/cases/a"))


def test_the_why_shows_evidence_for_and_against_with_the_codes_descriptions(open_garage, tmp_path):
    (codes := tmp_path / "codes.csv").write_text("code,description\np0299,Turbo underboost\n")
    garage = open_garage(code_descriptions=codes)
    garage.send_cases(case("a", codes=["P0299"]))
    page = garage.html("/cases/a")
    assert "P0299 Turbo underboost" in text(page)
    assert "Why oil_pump" in text(page)
    assert "Why turbo" in text(page)
    assert '<rect class="for" x="50.0%"' in page


def test_a_typed_fault_that_is_unknown_is_stored_only_when_it_is_meant(garage):
    garage.send_cases(case("a"))
    assert "no fault is named turob" in text(answer(garage, "a", fault=["turob", "Injector"]).text)
    assert garage.queued() == ["a"]
    answer(garage, "a", fault=["gasket", "injector"], add="true")
    assert garage.json("/v1/cases/a")["outcome"]["faults"] == ["gasket", "injector"]


def test_an_empty_answer_is_not_taken_for_nothing_wrong(garage):
    garage.send_cases(case("a"))
    assert answer(garage, "a", fault=["", " "]).status_code == 400
    assert garage.queued() == ["a"]


def test_an_answer_sent_while_the_ledger_is_down_can_be_sent_again(garage, monkeypatch):
    def down(_):
        raise UnavailableError("the ledger is unavailable")

    garage.send_cases(case("a"))
    with monkeypatch.context() as patched:
        patched.setattr(garage.site.service.ledger, "retrying", down)
        reply = answer(garage, "a", choice="turbo", note="it whistles")
    assert (reply.status_code, garage.queued()) == (503, ["a"])
    garage.post("/cases/a/outcome", data=dict(re.findall(r'"hidden" name="(\w+)" value="(.*?)"', reply.text)))
    assert garage.json("/v1/cases/a")["outcome"]["note"] == "it whistles"


def test_a_number_that_can_be_read_in_two_ways_is_handed_back(garage):
    garage.send_cases(case("a"))
    reply = garage.post("/cases/a/check", data={"reading": "oil_kpa", "value": "1,410"})
    assert (reply.status_code, "write 1410 or 1.410" in reply.text, 'value="1,410"' in reply.text) == (
        400,
        True,
        True,
    )


def test_a_correction_back_to_the_first_answer_wins(garage):
    garage.send_cases(case("a"))
    garage.send_outcomes({"case_id": "a", "faults": ["injector"], "time": "2999-01-01T00:00:00Z"})
    for choice in ("turbo", "ok", "turbo"):
        answer(garage, "a", choice=choice)
    assert garage.json("/v1/cases/a")["outcome"]["faults"] == ["turbo"]


def test_an_outcome_judges_the_revision_that_was_on_the_screen(garage):
    garage.send_cases(case("a"), case("a", HEALTHY))  # the readings after the repair came first
    answer(garage, "a", choice="turbo")
    assert garage.json("/v1/records/a")["judged"] == 1
    assert "This is revision 1, which the outcome judges" in text(garage.html("/cases/a"))


def test_someone_elses_claim_hides_the_forms_and_refuses_them(garage):
    garage.send_cases(case("a"))
    garage.post("/v1/escalations/a/claim", headers={"Fleetdx-Name": "workshop-4"})
    page = garage.html("/cases/a")
    assert "workshop-4 has claimed this case" in text(page)
    assert 'action="/cases/a/' not in page
    refused = answer(garage, "a", choice="turbo", note="it whistles")
    assert (refused.status_code, "Your note: it whistles" in refused.text) == (409, True)


def test_a_check_answered_with_text_where_a_number_belongs_changes_nothing(garage):
    garage.send_cases(case("a"))
    reply = garage.post("/cases/a/check", data={"reading": "oil_kpa", "value": "low"})
    assert (reply.status_code, "oil_kpa is a number" in reply.text) == (400, True)
    assert garage.json("/v1/cases/a")["diagnosis"]["revision"] == 1


def test_defer_and_cannot_tell_return_to_the_queue_and_say_what_happened(garage):
    garage.send_cases(case("a"), case("b"))
    assert "a is deferred until" in text(
        garage.post("/cases/a/defer", data={"hours": 4}, follow_redirects=True).text
    )
    closed = garage.post("/cases/b/cannot-tell", data={"note": "truck has left"}, follow_redirects=True)
    assert "b is closed without an outcome" in text(closed.text)
    assert "Could not tell: truck has left" in text(garage.html("/cases/b"))
    assert garage.json("/v1/report")["cases"] == 0


def test_faults_are_added_renamed_and_merged_by_their_forms(garage):
    garage.post("/faults", data={"name": "gasket"})
    garage.post("/faults/rename", data={"fault": "gasket", "name": "head gasket"})
    garage.post("/faults/merge", data={"fault": "turbo", "into": "injector", "confirmed": "true"})
    assert garage.json("/v1/faults")["items"] == ["head gasket", "injector", "oil_pump"]


def test_a_reader_is_shown_no_form_that_would_be_refused(garage):
    garage.send_cases(case("a"))
    garage.headers.update(garage.token("finance", "read"))
    assert [path for path, page in crawl(garage).items() if 'method="post"' in page] == ["/sign-in"]
