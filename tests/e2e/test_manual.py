"""The manual's commands and programs run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tests.chips import ready_board

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/getting-started.md", "docs/budgets.md", "docs/onnx.md"]
)
def test_the_commands_run(cli, page):
    lines = "".join(blocks(page, "sh")).splitlines()
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("edgetrain")
    ]
    assert commands
    for arguments in commands:
        if "--board" in arguments:
            ready_board(arguments[arguments.index("--board") + 1])
        cli(*arguments)
        if "-o" in arguments:
            assert Path(arguments[arguments.index("-o") + 1]).exists()


def test_the_python_programs_run(cli):
    ready_board("microbit")
    for program in blocks("docs/python.md", "python"):
        exec(program, {})
    assert {"digits.c", "wine.c"} <= {path.name for path in Path("firmware").iterdir()}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"
