"""A step's code version: a digest of its module and of all that the module imports from here.

Nobody has to remember to raise a version number. A change that turns out not to alter an output
costs one rebuild of that step, since later steps depend on its content and not on its code.
"""

import re
from functools import cache
from pathlib import Path

from grid_pipeline.lake.layout import digest_of

PACKAGE = Path(__file__).parents[1]
# The lake only stores what it is given, and settings are fingerprinted by value.
IMPORT = re.compile(r"from grid_pipeline\.(?!lake|settings)([\w.]+) import (\([^)]*\)|.*)")
TEMPLATE = re.compile(r"[\"']([\w-]+\.(?:html|css|js))[\"']")


@cache
def _scan(path: Path) -> tuple[str, list[Path]]:
    text = path.read_text("utf-8")
    uses = [PACKAGE / "reports" / "templates" / name for name in TEMPLATE.findall(text)]
    for module, names in IMPORT.findall(text):
        base = PACKAGE.joinpath(*module.split("."))
        uses += [base.with_suffix(".py"), base / "__init__.py"]
        uses += [base / f"{name}.py" for name in re.findall(r"\w+", names) if base.is_dir()]
    return digest_of(text), [used for used in uses if used.is_file()]


@cache
def code_version(module_file: str) -> str:
    digests: dict[Path, str] = {}
    waiting = [Path(module_file)]
    while waiting:
        path = waiting.pop()
        if path not in digests:
            digests[path], uses = _scan(path)
            waiting += uses
    return digest_of(sorted(digests.values()))
