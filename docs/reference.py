"""Writes tables.md and settings.md from the schemas. `make docs` runs it."""

import inspect
import json
from pathlib import Path

import pyarrow as pa

from grid_pipeline.lake.schema import CATEGORY, TIME
from grid_pipeline.lake.step import GROUPS, STAGES, Step
from grid_pipeline.settings.file import sections
from grid_pipeline.steps.graph import graph

TABLES = """# Tables

Each table is an asset, a Parquet data set under `tables/` and a view in `grid-pipeline sql`. Times
are UTC. Monthly tables also have the column `month`, from their folders. `make docs` writes this
page from the schemas.
"""
SETTINGS = """# Settings

A lake's `settings.toml` overrides these defaults. Nothing else does, so a scheduled run never
undoes a choice. A change rebuilds what depends on it, and `status` says so beforehand.
`make docs` writes this page from the schemas.

```toml
[band]
low_hz = 49.85
high_hz = 50.15
```

| environment variable | meaning |
|---|---|
| `GRID_LAKE` | The lake's folder. `--lake` overrides it. |
| `GRID_OFFLINE` | With `1`, nothing connects to another host. |
| `GRID_SCHEDULE` | The schedule's cron line, in UTC. Default: `17 */6 * * *`. |
| `GRID_BROKER_URL` | Redis's address. With it, steps run on Celery workers. |
| `GRID_REDELIVER_S` | How long after a worker dies its step goes to another. Default: 900. |
| `HTTPS_PROXY`, `ALL_PROXY`, `NO_PROXY` | An HTTP or SOCKS5 proxy, and what bypasses it. |
| `GRID_DEVICE` | On plain arrays, what `device` under `[operations]` is in a lake. |
| `OMP_NUM_THREADS` | A cap on threads, in place of the number of cores. |
"""
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def type_name(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"list of {type_name(kind.value_type)}"
    return {TIME: "timestamp", CATEGORY: "string"}.get(kind, str(kind))


def describe(step: Step) -> list[str]:
    scope = "trial"
    if step.is_monthly:
        scope = "day" if step.is_daily else "month"
    if step.is_per_site:
        scope = f"site and {scope}"
    files = f"A file for each {scope}." if step.is_monthly or step.runs else "One file."
    reads = ", ".join(f"`{needed.name}`" for needed in step.inputs) or "landed files"
    lines = [f"### {step.name}", "", step.description, "", f"{files} Reads {reads}.", ""]
    lines += ["| column | type | meaning |", "|---|---|---|"]
    for column in step.table.columns:
        kind = type_name(column.type)
        if column.is_nullable:
            kind += " or null"
        lines.append(f"| `{column.name}` | {kind} | {column.description.replace('|', '&#124;')} |")
    checks = [f"- Check `{check.name}`: {check.description}" for check in step.checks]
    if checks:
        return [*lines, "", *checks, ""]
    return [*lines, ""]


def tables() -> str:
    lines = [TABLES]
    steps = sorted(graph().values(), key=lambda step: STAGES.index(step.stage))
    for group in GROUPS:
        if members := [step for step in steps if step.group == group and step.table]:
            lines += [
                f"## Group {group}",
                "",
                *(line for step in members for line in describe(step)),
            ]
    return "\n".join(lines)


def settings() -> str:
    lines = [SETTINGS]
    for name, section in sorted(sections().items()):
        lines += [f"## [{name}]", "", inspect.getdoc(section), ""]
        lines += ["| setting | default | range | meaning |", "|---|---|---|---|"]
        for key, field in section.model_fields.items():
            default = "unset" if field.default in (None, ()) else f"`{json.dumps(field.default)}`"
            bounds = [
                f"{sign} {getattr(rule, word):,}"
                for rule in field.metadata
                for word, sign in BOUNDS.items()
                if hasattr(rule, word)
            ]
            lines.append(f"| `{key}` | {default} | {', '.join(bounds)} | {field.description} |")
        lines.append("")
    return "\n".join(lines)


PAGES = {"tables.md": tables, "settings.md": settings}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write(), "utf-8")
