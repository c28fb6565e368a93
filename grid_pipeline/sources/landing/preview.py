"""A look at a file's first rows, before it is landed."""

from dataclasses import dataclass, field

from grid_pipeline.constants import SECOND_US
from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.landing.folder import Landed
from grid_pipeline.sources.reading.batches import show
from grid_pipeline.sources.staging.cache import reader_for

SITES_SHOWN = 6


@dataclass(frozen=True)
class Preview:
    """What the user should know about how the file is read."""

    remarks: list[str]
    starts: dict[tuple[str, int], bytes] = field(default_factory=dict)
    """The first values of each site that the file does not name, by site and first second."""


def preview(lake: Lake, file: Landed) -> Preview:
    """Raises GridError if the file cannot be used."""
    if file.source == "images":
        from grid_pipeline.sources.image_archives import look  # it imports scipy

        return Preview([look(file.path)])
    reader = reader_for(lake, file)
    firsts: dict[str, int] = {}
    starts = {}
    for site, batch in reader.batches(head_only=True):
        if site not in firsts and site in reader.sites.not_in_file:
            starts[site, batch["time"][0] // SECOND_US] = batch["frequency_hz"][:10].tobytes()
        firsts.setdefault(site, batch["time"][0])
    if not firsts:
        return Preview(["no rows were seen at its start", *reader.remarks])
    seen = f"its first row is at {show(next(iter(firsts.values())))} UTC"
    if sites := [site for site in firsts if site]:
        seen += f", site {', '.join(sites[:SITES_SHOWN])}"
    if len(sites) > SITES_SHOWN:
        seen += ", ..."
    rejected = [f"{line} is unreadable and is left out" for line in reader.rejected_lines[:3]]
    return Preview([seen, *reader.remarks, *rejected], starts)
