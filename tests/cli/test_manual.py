import re
from pathlib import Path
from textwrap import dedent

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_every_command_of_the_test_bench_page_runs_and_the_last_prints_what_it_shows(bench):
    Path("case.txt").write_text("smoke,1\nknock,0.25\n")
    lines = "".join(blocks("test-bench.md", "sh")).splitlines()
    *_, printed = [bench.piped(line.removeprefix("fleetdx ")) for line in lines]
    shown = re.search(r"    --- Applying.*?\n\n", (DOCS / "test-bench.md").read_text(), re.DOTALL)[0]
    assert dedent(shown) in printed


def test_the_examples_of_the_python_page_run(bench, capsys):
    exec("".join(blocks("python.md", "python")), {})
    assert "oil_pump oil_kpa <= " in capsys.readouterr().out
