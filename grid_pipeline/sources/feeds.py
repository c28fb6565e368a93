"""Landed files as the inputs of steps."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from grid_pipeline.constants import HOUR, SECOND
from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake.files import Notes, read_stamp
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.months import month_bounds, shift_month
from grid_pipeline.lake.step import STEPS, Feed
from grid_pipeline.lake.stored import Part
from grid_pipeline.sources.batches import Batch, micros
from grid_pipeline.sources.landing import landed
from grid_pipeline.sources.merging import by_precedence, merge
from grid_pipeline.sources.options import Source
from grid_pipeline.sources.parsed import MARGINS, Parsed, parse_all

REMEDIES = {
    "neso": "Land a file with `grid-pipeline add neso FILE`, or download a month with "
    "`grid-pipeline run 2025-01`.",
    "pmu": "Land recordings with `grid-pipeline add pmu FILE...`.",
    "labels": "Land a file with the columns site,time,label with `grid-pipeline add labels FILE`.",
    "images": "Land CIFAR-10's or SVHN's files with `grid-pipeline add images FILE...`.",
}
NOUNS = {"neso": "NESO data", "pmu": "PMU data", "labels": "labels", "images": "images"}


def _absent(source: Source, month: str | None = None) -> Absent:
    return Absent(
        f"The lake has no {NOUNS[source]}{f' for {month}' * bool(month)}. {REMEDIES[source]}"
    )


@dataclass(frozen=True)
class MonthRows:
    """One site's landed rows for a month and its margins."""

    source: Source
    month: str
    site: str
    files: dict[str, list[Parsed]]

    def chunks(self, notes: Notes) -> Iterator[Batch]:
        """Merged rows in order, some days or hours at a time. The notes count what was dropped."""
        start, stop = month_bounds(self.month)
        margin, own = MARGINS[self.source], self.files[self.month]
        groups = [group for p in own for group in p.notes["groups"] if group[0] == self.site]
        rate_hz = max(rows / (last - first + SECOND) * SECOND for _, first, last, rows in groups)
        notes["chunk_hours"] = 72 if self.source == "neso" else 24 if rate_hz < 15 else 4
        edges = [*range(micros(start), micros(stop), notes["chunk_hours"] * HOUR), micros(stop)]
        spans = [
            (shift_month(self.month, -1), micros(start - margin), edges[0]),
            *((self.month, *span) for span in pairwise(edges)),
            (shift_month(self.month, 1), edges[-1], micros(stop + margin)),
        ]
        counts = Counter({"duplicate_rows": 0, "conflicting_rows": 0, "out_of_order_rows": 0})
        near: Counter[int] = Counter()
        reach = [micros(stop + margin), 0]
        for month, *span in spans:
            tally = counts if month == self.month else Counter()
            if rows := merge(self.files[month], self.site, span[0], span[1], tally):
                reach = [min(reach[0], rows["time"][0]), rows["time"][-1]]
                sample = rows["frequency_hz"][::7]
                near.update({hz: int(np.sum(np.abs(sample - hz) < 3)) for hz in (50, 60)})
                yield rows
        held = [parsed.slices[self.site][self.month] for parsed in own]
        notes |= counts | {
            "site": self.site or None,
            "nominal_hz": near.most_common(1)[0][0] if near.total() else None,
            "files": len(own),
            "reach_us": reach,
            "first": str(np.datetime64(min(each["first"] for each in held), "us")),
            "last": str(np.datetime64(max(each["last"] for each in held), "us")),
            "rejected_rows": sum(parsed.notes["rejected"] for parsed in own),
            "rejected_lines": [line for each in own for line in each.notes["rejected_lines"]][:10],
            "remarks": sorted({remark for parsed in own for remark in parsed.notes["remarks"]}),
        }


@dataclass(frozen=True)
class LandedRows(Feed):
    """A month's rows from every file that overlaps it. Only those rows are fingerprinted."""

    source: Source

    def _holders(self, lake: Lake) -> dict[str, dict[str, list[Parsed]]]:
        """The files that hold rows, by month and site."""

        def index() -> dict[str, dict[str, list[Parsed]]]:
            found: dict[str, dict[str, list[Parsed]]] = defaultdict(lambda: defaultdict(list))
            for parsed in parse_all(lake, self.source):
                for site, months in parsed.slices.items():
                    for month in months:
                        found[month][site].append(parsed)
            return {month: dict(sites) for month, sites in found.items()}

        return lake.remember(f"holders {self.source}", index)

    def _faults(self, lake: Lake) -> dict[Part, str]:
        """Parts that a faulty file was meant for or has fed. Their tables stay as they are."""

        def index() -> dict[Part, str]:
            faulty = [parsed for parsed in parse_all(lake, self.source) if parsed.error]
            faults = {}
            if self.source == "neso":
                faults = {Part(m): str(p.error) for p in faulty for m in p.notes["months"]}
            folder = STEPS[f"{self.source}_raw"].folder(lake)
            for path in folder.glob("month=*/*.parquet") if faulty else ():
                stamp = read_stamp(path)
                for parsed in faulty:
                    if stamp and _key(parsed) in stamp.recipe.inputs:
                        part = Part(
                            path.parent.name.removeprefix("month="), stamp.notes.get("site")
                        )
                        faults[part] = str(parsed.error)
            return faults

        return lake.remember(f"faults {self.source}", index)

    def parts(self, lake: Lake, month: str | None) -> set[Part]:
        holders = self._holders(lake)
        months = [month] if month else holders
        found = {Part(each, site or None) for each in months for site in holders.get(each, ())}
        return found | {part for part in self._faults(lake) if month in (None, part.month)}

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], MonthRows]:
        if fault := self._faults(lake).get(part):
            raise GridError(fault)
        holders, site = self._holders(lake), part.site or ""
        if part.month is None or site not in holders.get(part.month, ()):
            raise _absent(self.source, part.month or ("the months asked for" if holders else None))
        digests: dict[str, str] = {}
        files = {}
        for step, piece in ((0, "whole"), (-1, "tail"), (1, "head")):
            month = shift_month(part.month, step)
            held = [
                p for p in holders.get(month, {}).get(site, ()) if piece in p.slices[site][month]
            ]
            files[month] = by_precedence(held, month)
            suffix = f" (its margin in {month})" * bool(step)
            digests |= {_key(p) + suffix: p.slices[site][month][piece] for p in held}
            if not step and any(faults := [p.notes["rejected_lines"] for p in held]):
                counts = [parsed.notes["rejected"] for parsed in held]
                digests["the rejected rows"] = digest_of([counts, faults])
            if rivals := _overlapping(files[month], site, month):
                digests[f"the order of overlapping files{suffix}"] = digest_of(rivals)
        return digests, MonthRows(self.source, part.month, site, files)


def _key(parsed: Parsed) -> str:
    return f"the file {parsed.file.name}"


def _overlapping(files: list[Parsed], site: str, month: str) -> list[str]:
    """The names of files whose spans meet another's, in the order given."""
    spans = np.array([[p.slices[site][month][end] for end in ("first", "last")] for p in files])
    firsts, lasts = spans.reshape(-1, 2).T
    met = np.searchsorted(np.sort(firsts), lasts, "right") - np.searchsorted(np.sort(lasts), firsts)
    return [files[index].file.name for index in np.flatnonzero(met > 1)]


class LandedLabels(Feed):
    """Every labels file, oldest upload first."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], list[Parsed]]:
        files = parse_all(lake, "labels")
        for parsed in files:
            if parsed.error:
                raise GridError(parsed.error)
        if not any(parsed.slices for parsed in files):
            raise _absent("labels")
        return {_key(p): digest_of([rank, p.slices]) for rank, p in enumerate(files)}, files


class LandedImages(Feed):
    """The paths of the landed image archives."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], list[Path]]:
        files = landed(lake, "images")
        if not files:
            raise _absent("images")
        return {f"the file {f.name}": f.digest for f in files}, [file.path for file in files]
