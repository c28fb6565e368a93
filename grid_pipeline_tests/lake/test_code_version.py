import json
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from grid_pipeline.lake import code_version
from grid_pipeline.lake.build import build
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.status import months_of
from grid_pipeline.steps.graph import default_steps
from grid_pipeline_tests.lake.test_work import falling
from grid_pipeline_tests.support import add, make, write_series

SCRIPT = """
import json
from grid_pipeline.steps.graph import graph
print(json.dumps({name: step.code for name, step in graph().items()}))
"""


@pytest.fixture
def changed_by(tmp_path):
    """The steps whose code version an edit to a copy of the package changes."""
    package = shutil.copytree(code_version.PACKAGE, tmp_path / "grid_pipeline")

    def changed(edits):
        for pattern, edit in edits.items():
            texts = {path: path.read_text() for path in package.glob(pattern)}
            assert any(edit(text) != text for text in texts.values())
            for path, text in texts.items():
                path.write_text(edit(text))
        done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True)
        now = json.loads(done.stdout)
        return {step.name for step in default_steps() if now[step.name] != step.code}

    return changed


def test_comments_docstrings_and_unused_code_change_nothing(changed_by):
    def reworded(text):
        return re.sub(r'(?m)^(\s*)"""(?=[A-Z])', r'\1# A comment.\n\1"""Now: ', text)

    edits = dict.fromkeys(["*.py", "lake/*.py", "signals/*.py", "sources/*/*.py"], reworded)
    edits["arrays.py"] = lambda text: text + "\n\ndef unused() -> None:\n    pass\n"
    edits["reports/templates/base.html"] = lambda text: text + "{# A comment. #}"
    assert changed_by(edits) == set()


def test_a_default_or_a_template_changes_the_steps_that_use_it(changed_by):
    changed = changed_by(
        {
            "settings/screen.py": lambda text: text.replace("ge=0.5,", "ge=0.4,"),
            "reports/templates/base.html": lambda text: text + "<p>",
        }
    )
    assert {"neso_trips", "pmu_events", "monthly_report", "classifier_report"} <= changed
    assert not {"neso_raw", "neso_clean", "pmu_spectra", "tctss_encoder"} & changed


def test_the_write_path_changes_every_table_and_no_model(changed_by):
    changed = changed_by({"lake/files.py": lambda text: text.replace("1 << 18", "1 << 17")})
    assert changed == {step.name for step in default_steps() if step.output != "model"}


def test_no_step_runs_code_that_its_fingerprint_leaves_out(lake, tmp_path):
    """So no output can change while its fingerprint does not."""
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-10", falling(3000, 1, 1500, 0)))
    for site in "AB":
        path = write_series(
            tmp_path / f"{site}.csv", "2023-01-10", falling(9000, 10, 500, 1), "100ms"
        )
        add(lake, "pmu", path)
    steps = [step for step in default_steps() if step.stage in ("ingest", "collate", "report")]
    make(lake, *(step.name for step in steps))  # so that every import is done
    shutil.rmtree(lake.tables)
    shutil.rmtree(lake.reports)
    opened, ran = Lake(lake.root), set()

    def note(frame, event, _):
        if event == "call":
            file, name = frame.f_code.co_filename, frame.f_code.co_qualname.split(".")[0]
            ran.add((file, name if file.endswith(".py") else code_version.ON_IMPORT))

    for step in steps:
        for month in months_of(opened, step) if step.is_monthly else [None]:
            ran.clear()
            try:
                threading.setprofile(note)
                sys.setprofile(note)
                build(opened, step, month)
            finally:
                sys.setprofile(None)
                threading.setprofile(None)
            # Its inputs are looked at too, but their externals do not shape its rows.
            known = code_version.reached([code_version.name_of(step.function)])
            inert = {"lake", "settings", "parallel.py", "progress.py"}
            if not step.externals:
                inert.add("sources")
            unknown = {
                (path, name)
                for file, name in ran
                if (path := Path(file)).is_relative_to(code_version.PACKAGE)
                if path.relative_to(code_version.PACKAGE).parts[0] not in inert
                if not name.startswith("<")
            }
            figures = [each.figures for each in default_steps() if each.figures]
            assert unknown - known - set(map(code_version.name_of, figures)) == set(), step.name
