import re
import runpy
import shlex
from pathlib import Path

import pytest

from grid_pipeline.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_references_match_the_schemas():
    for page, write in runpy.run_path(str(ROOT / "docs/reference.py"))["PAGES"].items():
        assert (ROOT / "docs" / page).read_text("utf-8") == write(), "Run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    text = page.read_text("utf-8")
    for target in re.findall(r"""(?:\]\(|src=")(?!http|#)([^)#"]+)""", text):
        assert (page.parent / target).exists(), target
    for line in re.findall(r"^(?:\.venv/bin/)?grid-pipeline (.*)", text, re.MULTILINE):
        name, *arguments = shlex.split(line.split(" && ")[0], comments=True)
        assert main.commands[name].make_context(name, arguments)
