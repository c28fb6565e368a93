"""A lake as a notebook uses it. The command line is a thin layer on this."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time, month_of, month_range, parse_months, parse_time

if TYPE_CHECKING:
    import duckdb
    import pandas as pd

    from grid_pipeline.queries.event import Event

When = Any
"""A time as ISO text, a datetime or a NumPy or pandas time. One with no zone is UTC."""


class GridLake:
    """Each call sees the lake as it is then. Only `add` and `run` create one."""

    def __init__(self, path: Path | str | None = None) -> None:
        self.root = Path(path or os.environ.get("GRID_LAKE") or "data_lake").expanduser().absolute()

    def __repr__(self) -> str:
        return f"open_lake({str(self.root)!r})"

    def opened(self) -> Lake:
        """The lake's files and settings. A mistyped path creates none."""
        if not ((self.root / "lake.json").exists() or (self.root / "landing").exists()):
            raise GridError(
                f"There is no lake at {self.root}. Name one with --lake or GRID_LAKE, or start one "
                "with `grid-pipeline add`."
            )
        return Lake(self.root)

    def add(
        self,
        source: Any,
        *files: Path | str,
        say: Callable[[str], Any] | None = None,
        **options: Any,
    ) -> list[str]:
        """Land files or folders as `neso`, `pmu`, `labels` or `images`, with the options of `add`.

        Returns a line on each. If some cannot be read, the rest are landed before the error.
        """
        from grid_pipeline.sources.landing.add import Adder
        from grid_pipeline.sources.options import SOURCES, ReadOptions

        if source not in SOURCES:
            raise GridError(f"There is no source {source}. The sources are {', '.join(SOURCES)}.")
        checked, lake = ReadOptions.checked(options), Lake(self.root)
        if lake.is_simulated and source != "labels":
            raise GridError(f"{lake.root} holds simulated data. Name another lake with --lake.")
        lines, faults = [], []
        with Adder(lake, source, checked) as adder:
            for outcome in adder.add_all([Path(file) for file in files]):
                if isinstance(outcome, GridError):
                    faults.append(str(outcome))
                    continue
                lines.append(outcome)
                if say:
                    say(outcome)
        _fail_if_any(faults)
        return lines

    def remove(self, file: Path | str, source: Any = None) -> Path:
        """Withdraw a landed file. Returns where its bytes are kept."""
        from grid_pipeline.sources.landing.withdrawal import withdraw

        return withdraw(self.opened(), str(file), source)

    def run(
        self, months: str | None = None, select: str | Sequence[str] = (), *, download: bool = False
    ) -> None:
        """Build what is missing or stale, in `2025-01`, `2025-01:2025-06` or all landed months."""
        from grid_pipeline.orchestration import stages

        names = [select] if isinstance(select, str) else select
        _fail_if_any(stages.run(self.root, parse_months(months), names, download=download))

    def status(self, months: str | None = None) -> pd.DataFrame:
        """Each asset by month and site: `current`, `stale`, `outdated`, `absent` or `failed`."""
        import pandas as pd

        from grid_pipeline.lake.status import survey
        from grid_pipeline.steps.graph import default_steps

        found = survey(self.opened(), default_steps(), parse_months(months))
        rows = [
            (name, part.month, part.site, verdict.state, verdict.reason)
            for name, verdicts in found.items()
            for part, verdict in verdicts.items()
        ]
        return pd.DataFrame(rows, columns=["asset", "month", "site", "state", "reason"])

    @contextmanager
    def query(self, sql: str) -> Iterator[duckdb.DuckDBPyRelation]:
        """A query's result as a DuckDB relation, for rows that may not fit in memory."""
        import duckdb

        from grid_pipeline.lake.catalogue import connect
        from grid_pipeline.steps.graph import graph

        try:
            with connect(self.opened(), graph().values(), sql) as connection:
                yield connection.sql(sql)
        except duckdb.Error as error:
            remedy = (
                " `grid-pipeline run` rebuilds damaged files." if ".parquet" in str(error) else ""
            )
            raise GridError(f"{error}{remedy}") from None

    def sql(self, query: str) -> pd.DataFrame:
        """A DuckDB query, in which each table is a view."""
        with self.query(query) as result:
            return None if result is None else result.to_arrow_table().to_pandas()

    def table(self, name: str) -> pd.DataFrame:
        from grid_pipeline.steps.graph import graph

        if name not in (tables := [step.name for step in graph().values() if step.table]):
            raise GridError(
                f"There is no table {name}. The tables are {', '.join(sorted(tables))}."
            )
        return self.sql(f"FROM {name}")

    def samples(
        self, site: str | None, start: When, end: When, *, raw: bool = False
    ) -> pd.DataFrame:
        """A site's clean samples from `start` up to `end`. None or `neso` is the slow series.

        With `raw`, they are as the files gave them: at their own rate, and with every channel.
        """
        import pyarrow as pa

        from grid_pipeline.lake.outputs import find_stored, parts
        from grid_pipeline.lake.parts import Part
        from grid_pipeline.steps.graph import graph

        lake, form = self.opened(), "raw" if raw else "clean"
        sites = {str(part.site).casefold(): part.site for part in parts(lake, graph()["pmu_raw"])}
        name = sites.get(site.casefold()) if site else None
        if site and not name and site.casefold() != "neso":
            known = ", ".join(sorted(filter(None, sites.values()))) or "none"
            raise GridError(f"There is no site {site}. The sites that have been read: {known}.")
        step = graph()[f"pmu_{form}" if name else f"neso_{form}"]
        assert step.table is not None
        span: list[Time] = [parse_time(start), parse_time(end)]
        months = [find_stored(lake, step, Part(m, name)) for m in month_range(*map(month_of, span))]
        tables = [stored.read(None, *span) for stored in months if stored]
        return pa.concat_tables(tables or [step.table.schema.empty_table()]).to_pandas()

    def disturbances(
        self,
        start: When = None,
        end: When = None,
        *,
        label: str | None = None,
        site: str | None = None,
    ) -> pd.DataFrame:
        """Those that begin from `start` up to `end`, perhaps of one class or at one site."""
        rows = self.table("disturbances")
        times, keep = rows.start_time.dt.tz_localize(None), np.ones(len(rows), bool)
        if start is not None:
            keep &= times >= parse_time(start)
        if end is not None:
            keep &= times < parse_time(end)
        if label is not None:
            keep &= rows.label == label
        if site is not None:
            keep &= np.array(
                [site.casefold() in map(str.casefold, each) for each in rows.sites], bool
            )
        return rows[keep].reset_index(drop=True)

    def event(self, time: When, site: str | None = None) -> Event:
        """The disturbance at a time, or else that moment, with its `.page()` and `.samples`.

        The month's disturbances are first brought up to date.
        """
        from grid_pipeline.lake.status import outcome
        from grid_pipeline.queries.event import Event
        from grid_pipeline.steps.graph import graph

        moment, needed, lake = parse_time(time), "disturbance_sites", self.opened()
        if outcome(lake, graph()[needed], month_of(moment)).verdict.state == "stale":
            self.run(month_of(moment), needed)
            lake.forget()
        return Event(lake, moment, site)

    def retrain(self, *models: str, force: bool = False) -> None:
        """Train the named models, or all, and keep each only if it is no worse."""
        from grid_pipeline.orchestration.launch import launch
        from grid_pipeline.steps.graph import trained_steps

        trained_steps(models)
        config = {"retrain_models": {"config": {"models": list(models), "force": force}}}
        _fail_if_any(launch(self.opened().root, "retrain", None, [], config))

    def models(self) -> list[dict[str, Any]]:
        """Every version of every model, oldest first."""
        from grid_pipeline.lake.versions import choice, versions
        from grid_pipeline.steps.graph import trained_steps

        lake = self.opened()
        return [
            {
                "model": step.name,
                "version": stamp.digest,
                "is_in_use": bool(chosen and chosen.stamp.digest == stamp.digest),
                "made": stamp.notes["made"],
                "days": stamp.recording.days,
                "months": stamp.recording.months,
            }
            for step in trained_steps()
            for chosen in [choice(lake, step.name)]
            for stamp in versions(lake, step.name)
        ]

    def restore(self, version: str) -> str:
        """Put an earlier version back in use, by the start of its name. Returns its model."""
        from grid_pipeline.lake.retrain import restore
        from grid_pipeline.lake.versions import versions
        from grid_pipeline.steps.graph import trained_steps

        lake = self.opened()
        matches = [
            (step, stamp)
            for step in trained_steps()
            for stamp in versions(lake, step.name)
            if stamp.digest.startswith(version)
        ]
        if len(matches) != 1:
            raise GridError(f"{version} names {len(matches)} versions. See `grid-pipeline models`.")
        restore(lake, *matches[0])
        return matches[0][0].name


def _fail_if_any(messages: Sequence[str]) -> None:
    if messages:
        raise GridError("\n".join(messages))
