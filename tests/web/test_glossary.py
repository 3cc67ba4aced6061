from tests.web.serving import case
from tests.web.test_console import text


def test_an_escalations_page_says_what_to_inspect_in_the_users_own_words(open_garage, tmp_path):
    (glossary := tmp_path / "glossary.csv").write_text("reading,name\nNoise,<b>rattle</b>\n")
    garage = open_garage(glossary=glossary)
    garage.send_cases(case("a"))
    page = garage.html("/cases/a")
    assert "Suspected:" in text(page)
    assert "Inspect:" in text(page)
    assert "&lt;b&gt;rattle" in page
