"""What the UI shows of a step: its schema, lineage, figures, checks and a small plot."""

import json
from dataclasses import replace
from typing import Any

import dagster as dg
import numpy as np

from grid_pipeline.lake.layout import digest_of
from grid_pipeline.lake.links import report_url
from grid_pipeline.lake.schema import CATEGORY
from grid_pipeline.lake.status import Outcome
from grid_pipeline.lake.step import Step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.orchestration.names import DOWNLOAD

PREVIEW_ROWS = 200_000
"""Of a month with more, only the last day is plotted."""


def parents(step: Step) -> list[str]:
    return [needed.name for needed in step.inputs] + ([DOWNLOAD] if step.name == "neso_raw" else [])


def data_version(found: Outcome) -> str:
    return digest_of([stored.stamp.digest for stored in found.stored])


def column_schema(step: Step) -> dict[str, Any]:
    if step.table is None:
        return {}
    columns = [
        dg.TableColumn(
            column.name,
            "string" if column.type == CATEGORY else str(column.type),
            column.description,
            dg.TableColumnConstraints(nullable=column.is_nullable),
        )
        for column in step.table.columns
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def summary(step: Step, found: Outcome, *, was_built: bool = False) -> str:
    """One line on what became of a step."""
    held = found.stored
    facts = [f"{sum(s.stamp.rows for s in held):,} rows" if step.table else str(held[0].path)]
    if step.is_per_site and len(held) > 1:
        facts.append(f"{len(held)} sites")
    if step.name.endswith("_clean"):
        facts.append(f"{np.mean([stored.coverage for stored in held]):.1%} coverage of the month")
    for kind in ("rejected", "conflicting"):
        if count := sum(stored.stamp.notes.get(f"{kind}_rows", 0) for stored in held):
            facts.append(f"{count:,} {kind} rows")
    for check in checks(step, found):
        if not check["passed"]:
            facts.append(f"warning from the check {check['check_name']}: {check['description']}")
    done = "built" if was_built else found.verdict.state
    return f"{done}: " + ", ".join(filter(None, [*facts, found.verdict.reason]))


def checks(step: Step, found: Outcome) -> list[dict[str, Any]]:
    """Arguments for each check's result. One that fails says where, and what is wrong."""
    return [
        {
            "check_name": check.name,
            "passed": faults is None,
            "severity": dg.AssetCheckSeverity.WARN,
            "description": faults,
            "metadata": {"failing": dg.MetadataValue.text(faults)} if faults else {},
        }
        for check in step.checks
        for faults in [found.faults(check)]
    ]


def figures(step: Step, found: Outcome, *, was_built: bool = False) -> dict[str, Any]:
    held, first = found.stored, found.stored[0]
    metadata: dict[str, Any] = {"state": summary(step, found, was_built=was_built)}
    if step.table:
        metadata["dagster/row_count"] = sum(stored.stamp.rows for stored in held)
    metadata["path"] = dg.MetadataValue.path(first.files[0].path.parent if held[1:] else first.path)
    if step.output == "page":
        metadata["open in the explorer"] = dg.MetadataValue.url(report_url(first.path))
    if step.preview and (plot := _preview(step, first)):
        metadata["plot"] = dg.MetadataValue.md(f"![{step.preview}]({plot})")
    notes = {"parts": {str(s.part): s.stamp.notes for s in held}} if held[1:] else first.stamp.notes
    notes = notes | {"settings": first.stamp.recipe.settings}
    return metadata | {
        name: _plain(value) for name, value in notes.items() if value not in ([], {})
    }


def _plain(value: Any) -> Any:
    """The UI cannot show NaN, and wants lists and mappings wrapped."""
    value = json.loads(json.dumps(value, default=float), parse_constant=lambda _: None)
    return dg.MetadataValue.json(value) if isinstance(value, list | dict) else value


def _preview(step: Step, stored: Stored) -> str | None:
    from grid_pipeline.reports.sparkline import sparkline

    assert step.preview is not None
    if stored.table is None:
        values = stored.state()[step.preview]
        return sparkline(np.arange(len(values)), values, step.preview)
    time = stored.table.time
    if stored.stamp.rows > PREVIEW_ROWS:
        stored = replace(stored, files=stored.files[-1:])
    rows = stored.read([step.preview, *filter(None, [time])])
    x = rows[time].to_numpy() if time else np.arange(len(rows))
    title = " ".join(filter(None, [step.preview, stored.part.site]))
    return sparkline(x, rows[step.preview].to_numpy().astype(float, copy=False), title)
