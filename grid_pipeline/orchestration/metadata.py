"""What the UI shows of a step: its schema, figures, checks and a small plot."""

import json
from typing import Any

import dagster as dg
import numpy as np

from grid_pipeline.lake.build import Outcome
from grid_pipeline.lake.layout import digest_of
from grid_pipeline.lake.schema import CATEGORY
from grid_pipeline.lake.step import Step
from grid_pipeline.lake.stored import Stored

HIDDEN = ("chunk_hours", "margin_digest", "reach_us", "site")
PREVIEW_DAYS = {True: 2, False: 31}
"""How much a preview covers, by whether the table is a site's."""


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


def summary(step: Step, outcomes: list[Outcome]) -> str:
    """One line on what became of a step."""
    held = [outcome.stored for outcome in outcomes if outcome.stored]
    if not held:
        return f"absent. {outcomes[0].verdict.reason}"
    done = "built" if any(outcome.was_built for outcome in outcomes) else outcomes[0].verdict.state
    facts = [f"{sum(s.stamp.rows for s in held):,} rows" if step.table else str(held[0].path)]
    facts += [f"{len(held)} sites"] * (step.is_per_site and len(held) > 1)
    if shares := [s.stamp.notes["coverage"] for s in held if "coverage" in s.stamp.notes]:
        facts.append(f"{np.mean(shares):.1%} coverage of the month")
    for kind in ("rejected", "conflicting") if step.feeds else ():
        if count := sum(s.stamp.notes.get(f"{kind}_rows", 0) for s in held):
            facts.append(f"{count:,} {kind} rows")
    facts += held[0].stamp.notes.get("rejected_lines", [])[:3]
    failed = [c.name for c in step.checks if not all(c.passes(s.stamp.notes) for s in held)]
    facts += [f"warning from the check {name}" for name in failed]
    return f"{done}: " + ", ".join(filter(None, [*facts, outcomes[0].verdict.reason]))


def materialisation(step: Step, outcomes: list[Outcome]) -> dg.MaterializeResult:
    held = [outcome.stored for outcome in outcomes if outcome.stored]
    metadata: dict[str, Any] = {"state": summary(step, outcomes)}
    if step.table:
        metadata["dagster/row_count"] = sum(stored.stamp.rows for stored in held)
    if held:
        first = held[0]
        metadata["path"] = dg.MetadataValue.path(first.path.parent if held[1:] else first.path)
        if step.output == "page":
            metadata["paste into a browser"] = first.path.as_uri()
        if step.preview and (plot := _preview(step, first)):
            metadata["plot"] = dg.MetadataValue.md(f"![{step.preview}]({plot})")
        notes = {
            str(s.part): {k: v for k, v in s.stamp.notes.items() if k not in HIDDEN} for s in held
        }
        figures = {"parts": notes} if held[1:] else notes[str(first.part)]
        figures["settings"] = first.stamp.recipe.settings
        metadata |= {
            name: _plain(value) for name, value in figures.items() if value not in ([], {})
        }
    return dg.MaterializeResult(
        metadata=metadata,
        data_version=dg.DataVersion(digest_of([stored.stamp.digest for stored in held])),
        check_results=[
            dg.AssetCheckResult(
                check_name=check.name,
                passed=not (failing := [s for s in held if not check.passes(s.stamp.notes)]),
                severity=dg.AssetCheckSeverity.WARN,
                metadata={"failing": ", ".join(str(stored.part) for stored in failing)}
                if failing
                else {},
            )
            for check in step.checks
        ],
    )


def _plain(value: Any) -> Any:
    """The UI cannot show NaN, and wants lists and mappings wrapped."""
    value = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return dg.MetadataValue.json(value) if isinstance(value, list | dict) else value


def _preview(step: Step, stored: Stored) -> str | None:
    from grid_pipeline.reports.sparkline import sparkline

    assert step.preview is not None
    if stored.table is None:
        values = stored.state()[step.preview]
        return sparkline(np.arange(len(values)), values, step.preview)
    time, first = stored.table.time, stored.stamp.notes.get("first")
    stop = first and np.datetime64(first) + np.timedelta64(PREVIEW_DAYS[step.is_per_site], "D")
    rows = stored.read([step.preview, *filter(None, [time])], None, stop)
    x = rows[time].to_numpy() if time else np.arange(len(rows))
    title = " ".join(filter(None, [step.preview, stored.part.site]))
    return sparkline(x, rows[step.preview].to_numpy().astype(float, copy=False), title)
