"""A function's code version: a digest of the definitions and templates that it can reach.

Nobody has to remember to raise a version number. Comments, docstrings and layout do not count. A
change that turns out not to alter an output costs one rebuild of that step, since later steps
depend on its content and not on its code.
"""

import ast
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from grid_pipeline.lake.layout import digest_of, read_json

PACKAGE = Path(__file__).parents[1]
TEMPLATE = re.compile(r"[\"']([\w-]+\.(?:html|css|js))[\"']")
_SCANNER = digest_of(Path(__file__).read_text("utf-8"))
UNVERSIONED = ("lake/", "parallel.py", "progress.py")
"""`lake/` has a version of its own, and the others cannot change what a step gives."""
WHOLE, ON_IMPORT = "*", ""
Name = tuple[Path, str]
"""A file, and a name at its top level. WHOLE is all of them, and ON_IMPORT what has no name."""


def name_of(function: Callable[..., Any]) -> Name:
    return Path(inspect.getfile(function)), function.__qualname__.split(".")[0]


@cache
def code_version(function: Callable[..., Any]) -> str:
    """Of all that the function reaches outside `lake/`."""
    return _digest(reached([name_of(function)]))


@cache
def lake_version() -> str:
    """Of `lake/`, through which every step reads and writes."""
    return _digest((path, name) for path in PACKAGE.glob("lake/*.py") for name in _scan(path))


def _digest(names: Iterable[Name]) -> str:
    return digest_of(sorted(_scan(path)[name][0] for path, name in names))


def reached(waiting: list[Name]) -> set[Name]:
    found: set[Name] = set()
    while waiting:
        path, name = waiting.pop()
        if name == WHOLE:
            waiting += [(path, each) for each in _scan(path)]
        elif (path, name) not in found and name in _scan(path):
            found.add((path, name))
            waiting += _uses(path, name)
    return found


@cache
def _path(file: str) -> Path:
    """One object for each file, since comparing two paths is slow."""
    return PACKAGE / file


@cache
def _uses(path: Path, name: str) -> list[Name]:
    uses = [(file, used) for file, used in _scan(path)[name][1] if not file.startswith(UNVERSIONED)]
    return [(path, ON_IMPORT), *((_path(file) if file else path, used) for file, used in uses)]


@cache
def _scan(path: Path) -> dict[str, Any]:
    """Each top-level name's digest, and the files and names that it uses."""
    text = path.read_text("utf-8")
    if path.suffix != ".py":
        lines = re.sub(r"(?s)\{#.*?#\}", "", text).splitlines()
        return {ON_IMPORT: (digest_of([*filter(None, map(str.strip, lines))]), [*_templates(text)])}
    # Parsing the whole package would add a second to every command.
    memo_path = path.parent / "__pycache__" / f"{path.stem}.definitions.json"
    key = digest_of([text, _SCANNER])
    if key not in (memo := read_json(memo_path) or {}):
        memo = {key: _definitions(ast.parse(text))}
        with suppress(OSError):
            memo_path.parent.mkdir(exist_ok=True)
            memo_path.write_text(json.dumps(memo))
    return memo[key]


def _definitions(module: ast.Module) -> dict[str, Any]:
    texts: dict[str, list[str]] = {}
    uses: dict[str, set[tuple[str, str]]] = {}
    for node in ast.walk(module):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _is_docstring(each)]
    for statement in module.body:
        nodes, text = list(ast.walk(statement)), ast.unparse(statement)
        for name, used in (pair for node in nodes for pair in _imports(node)):
            texts.setdefault(name, [])
            uses.setdefault(name, set()).add(used)
        for name in _names(statement):
            texts.setdefault(name, []).append(text)
            uses.setdefault(name, set()).update(_templates(text))
            uses[name].update(("", node.id) for node in nodes if isinstance(node, ast.Name))
    return {name: (digest_of(texts[name]), sorted(uses[name])) for name in texts}


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return []
    stored = [n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store)]
    names = [node.id for node in stored if isinstance(node, ast.Name)]
    is_plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.TypeAlias)
    return names if is_plain and len(names) == len(stored) else [ON_IMPORT]


def _imports(node: ast.AST) -> Iterator[tuple[str, tuple[str, str]]]:
    """The names that an import from this package binds, each with its file and its name there."""
    if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("grid_pipeline"):
        base = PurePosixPath(*str(node.module).split(".")[1:])
        for alias in node.names:
            places = [
                (f"{base}/{alias.name}.py", WHOLE),
                (f"{base}.py", alias.name),
                (f"{base}/__init__.py", alias.name),
            ]
            found = [place for place in places if (PACKAGE / place[0]).is_file()]
            yield from ((alias.asname or alias.name, place) for place in found[:1])


def _templates(text: str) -> Iterator[tuple[str, str]]:
    for name in TEMPLATE.findall(text):
        if (PACKAGE / (file := f"reports/templates/{name}")).is_file():
            yield file, WHOLE
