"""The list of landed files, with what each was found to hold."""

from typing import Annotated

from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.schema import INT, TEXT, TIME, Column, Rows, Table
from grid_pipeline.lake.step import Check, ExternalInput, step
from grid_pipeline.lake.stored import Part
from grid_pipeline.sources.staging.cache import (
    READ_SOURCES,
    Parsed,
    parsed_files,
    prune,
    read_new_files,
)
from grid_pipeline.sources.staging.inputs import ReadFiles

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
READABLE = Check(
    "files_readable", "Every file can be read.", lambda notes: not notes["errors"], shows="errors"
)


def all_parsed(lake: Lake) -> list[Parsed]:
    return [parsed for source in READ_SOURCES for parsed in parsed_files(lake, source)]


class EveryFile(ExternalInput):
    def prepare(self, lake: Lake) -> None:
        read_new_files(lake)

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], Lake]:
        for source in READ_SOURCES:
            ReadFiles(source).check_all_are_read(lake)
        if not (files := all_parsed(lake)):
            raise Absent(FIRST_STEP)
        return {f"the file {p.file.source}/{p.file.name}": p.key for p in files}, lake


@step(LANDED_FILES, "land", "start_here", checks=[READABLE])
def landed_files(lake: Annotated[Lake, EveryFile()], notes: Notes) -> Rows:
    """Start here: land a file with `grid-pipeline add neso FILE`, and the rest follows by itself.

    The `keep_current` sensor reads each new file, adds its months as partitions, and runs the jobs
    from `ingest_month` on. To download one of NESO's months instead, materialise `neso_download`
    and add the month as a partition, such as `2025-01`.
    """
    prune(lake)
    files = all_parsed(lake)
    notes["errors"] = [parsed.error for parsed in files if parsed.error]
    return {
        "source": [parsed.file.source for parsed in files],
        "file": [parsed.file.name for parsed in files],
        "rows": [sum(piece.rows for piece in parsed.pieces) for parsed in files],
        "first_time": [min((each.first_us for each in p.pieces), default=None) for p in files],
        "last_time": [max((each.last_us for each in p.pieces), default=None) for p in files],
        "rejected_rows": [parsed.rejected for parsed in files],
        "rejected_lines": ["; ".join(parsed.rejected_lines) for parsed in files],
        "remarks": ["; ".join(parsed.remarks) for parsed in files],
        "error": [parsed.error for parsed in files],
    }
