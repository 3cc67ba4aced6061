"""Write a benchmark's tables into docs/figures.md.

After its introduction, the page has a `##` section for each benchmark, and in that a `###` for each table.
"""

import fcntl
import os
import platform
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks.tables import Table

PAGE = Path(__file__).parents[1] / "docs/figures.md"


def record(page: Path, name: str, topic: str, arguments: Sequence[str], tables: Sequence[Table]) -> None:
    """Replace this benchmark's tables of the same titles, and leave the rest of the page as it is."""
    command = shlex.join(["python", "-m", "benchmarks", name, *map(_without_place, arguments)])
    by_title: dict[str, list[str]] = {}
    for table in tables:
        by_title.setdefault(table.title, []).append("\n".join(table.lines))
    source = f"`{command}`, on {processor()}."
    measured = {title: "\n\n".join([*texts, source]) for title, texts in by_title.items()}
    with page.open("r+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # another benchmark may be recording
        introduction, sections = split(file.read(), "##")
        _, earlier = split(sections.get(name, ""), "###")
        sections[name] = _join(topic, earlier | measured, "###")
        file.seek(0)
        file.write(_join(introduction, dict(sorted(sections.items())), "##") + "\n")
        file.truncate()


def processor() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):  # only Linux names it here
        name = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip(":\t ")
    return f"{os.cpu_count()} cores of {name}"


def _without_place(argument: str) -> str:
    """A path becomes its last part in capitals, and an address, which may hold a password, becomes URL."""
    option, value = re.fullmatch(r"(--[\w-]+=)?(.*)", argument, re.DOTALL).groups("")
    if "://" in value:
        return f"{option}URL"
    return option + Path(value).absolute().name.upper() if "/" in value else argument


def split(text: str, mark: str) -> tuple[str, dict[str, str]]:
    """The text before the first heading of this level, and the text under each heading."""
    opening, *parts = (part.strip() for part in re.split(rf"^{mark} (.*)$", text, flags=re.MULTILINE))
    return opening, dict(zip(parts[::2], parts[1::2], strict=True))


def _join(opening: str, parts: dict[str, str], mark: str) -> str:
    return "\n\n".join([opening, *(f"{mark} {heading}\n\n{text}" for heading, text in parts.items())])
