"""The list of landed files, with what each was found to hold."""

import time
from typing import Annotated

from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.schema import INT, TEXT, TIME, Column, Rows, Table
from grid_pipeline.lake.step import Check, Feed, step
from grid_pipeline.lake.stored import Part
from grid_pipeline.sources.landing import landed
from grid_pipeline.sources.parsed import MARGINS, Parsed, cache_path, parse_all

FIRST_STEP = (
    "The lake is empty. Land a file with `grid-pipeline add neso FILE` or `grid-pipeline add pmu "
    "FILE`, download a month with `grid-pipeline run 2025-01`, or try `grid-pipeline demo`."
)
LANDED_FILES = Table(
    Column("source", TEXT, "`neso`, `pmu` or `labels`."),
    Column("file", TEXT, "Its path in the source's landing folder."),
    Column("rows", INT, "Rows read, over all its sites."),
    Column("first_time", TIME, "Its earliest row.", is_nullable=True),
    Column("last_time", TIME, "Its latest row.", is_nullable=True),
    Column("rejected_rows", INT, "Rows that could not be read."),
    Column("rejected_lines", TEXT, "Where the first ten of those are."),
    Column("remarks", TEXT, "What was assumed in reading it."),
    Column("error", TEXT, "Why the file cannot be used.", is_nullable=True),
)
READABLE = Check("files_readable", "Every file can be read.", lambda notes: not notes["errors"])


def all_parsed(lake: Lake) -> list[Parsed]:
    return [parsed for source in MARGINS for parsed in parse_all(lake, source)]


class EveryFile(Feed):
    """Tells new files from old without parsing them, which is left to the step."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], Lake]:
        files = [file for source in MARGINS for file in landed(lake, source)]
        if not files:
            raise Absent(FIRST_STEP)
        return {f"the file {f.source}/{f.name}": cache_path(lake, f).stem for f in files}, lake


@step(LANDED_FILES, "land", "start_here", checks=[READABLE])
def landed_files(lake: Annotated[Lake, EveryFile()], notes: Notes) -> Rows:
    """Start here: land a file with `grid-pipeline add neso FILE`, and the rest follows by itself.

    The `keep_current` sensor reads each new file, adds its months as partitions, and runs
    `ingest_month`, `train` and `score_month`. To download one of NESO's months instead, materialise
    `neso_download` and add the month as a partition, such as `2025-01`.
    """
    files = all_parsed(lake)
    for cached in {*lake.cache.glob("parsed/*/*.parquet")} - {parsed.path for parsed in files}:
        if cached.stat().st_mtime < time.time() - 3600:  # or a run may need it
            cached.unlink(missing_ok=True)
    notes["errors"] = [parsed.error for parsed in files if parsed.error]
    held = [[each for months in p.slices.values() for each in months.values()] for p in files]
    return {
        "source": [parsed.file.source for parsed in files],
        "file": [parsed.file.name for parsed in files],
        "rows": [sum(each["rows"] for each in slices) for slices in held],
        "first_time": [min((each["first"] for each in slices), default=None) for slices in held],
        "last_time": [max((each["last"] for each in slices), default=None) for slices in held],
        "rejected_rows": [parsed.notes.get("rejected", 0) for parsed in files],
        "rejected_lines": ["; ".join(parsed.notes.get("rejected_lines", [])) for parsed in files],
        "remarks": ["; ".join(parsed.notes.get("remarks", [])) for parsed in files],
        "error": [parsed.error for parsed in files],
    }
