from pathlib import Path


def test_the_terminal_words_a_why_with_the_glossary(bench):
    Path("glossary.csv").write_text("reading,name,unit\noil_kpa,[bold]oil pressure,kPa\n")
    Path("low.csv").write_text("case_id,oil_kpa,smoke\nc,120,0\n")
    shown = bench.on_a_terminal("diagnose model.fdx low.csv --glossary glossary.csv")
    assert "[bold]oil pressure is 120 kPa, low (usually " in shown
    assert "oil pressure is 120 kPa" in bench.on_a_terminal(
        "explain model.fdx low.csv --glossary glossary.csv"
    )
