"""Adding files to the lake and withdrawing them. No original is ever deleted."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from grid_pipeline.constants import SECOND_US
from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.landing.folder import (
    COPY_PREFIX,
    HIDDEN,
    SIDECAR,
    UNFINISHED,
    Landed,
    after,
    hash_file,
    landed_paths,
    record_arrivals,
    sidecar,
)
from grid_pipeline.sources.landing.names import land_each
from grid_pipeline.sources.options import SOURCES, ReadOptions, Source
from grid_pipeline.sources.reading.batches import Batch, show
from grid_pipeline.sources.staging.cache import reader_for


class Adder:
    """Lands files of one source. Use it as a context, which keeps other adders out."""

    def __init__(self, lake: Lake, source: Source, options: ReadOptions) -> None:
        self.lake, self.source, self.options = lake, source, options
        self._lock = lake.lock(lake.landing)
        self._starts: dict[tuple[str, int], tuple[Path, bytes]] | None = None

    def __enter__(self) -> "Adder":
        self._lock.acquire()
        self.lake.forget()
        files = record_arrivals(self.lake, self.source)
        self._known = {(file.plain_name, file.digest): file for file in files}
        self._latest_namesake = {file.plain_name: file for file in files}
        self._latest = files[-1].record["added"] if files else 0.0
        return self

    def __exit__(self, *_: object) -> None:
        self.lake.forget()
        self._lock.release()

    def add(self, path: Path, name: str | None = None) -> list[str]:
        """Look at a file and land it. Returns what the user should know about how it is read."""
        return self.land(self.describe(path, name or path.name))

    def add_all(self, given: Sequence[Path]) -> Iterator[str | GridError]:
        """Add files and folders that were given together. Yields a line or a fault for each."""
        self._starts = {}
        return land_each(given, self.source, self.add)

    def describe(self, path: Path, name: str, **origin: Any) -> Landed:
        if not path.is_file():
            raise GridError(f"{path}: there is no such file.")
        name = HIDDEN.sub(r"\1", name)
        if name.endswith((SIDECAR, *UNFINISHED)):  # or it would be passed over
            name += ".csv"
        options = self.options.model_dump(mode="json", exclude_none=True)
        digest = hash_file(path)
        record = {"options": options, "digest": digest, "bytes": path.stat().st_size}
        return Landed(path, name, self.source, digest, record | origin)

    def land(self, new: Landed, replaced: list[Landed] | None = None) -> list[str]:
        """`replaced` are files to withdraw in its favour: the portal's earlier uploads."""
        remarks, record = self._look(new), new.record
        target = self.lake.landing / self.source / new.name
        old = {file.path for file in replaced or ()}
        if twin := self._known.get((new.name, new.digest)):
            target, record = twin.path, twin.record | record
            remarks.append("it was landed already")
            if record["options"] != twin.record["options"]:
                record.pop("site_was", None)
                remarks.append("its options are replaced")
        elif target.exists() and target not in old:
            target = self.lake.landing / self.source / f"{COPY_PREFIX}{new.digest[:8]}" / new.name
            remarks.append(
                "another file has its name: both count, and this wins where they overlap"
            )
        if twin is None or twin is not self._latest_namesake[new.name]:
            self._latest = after(self._latest)
            record = record | {"added": self._latest}
        for path in old:
            _keep(self.lake, path)
        if twin is None:
            self._copy(new, target, record)
        if twin and twin.record != record:
            self.lake.write_json(sidecar(target), record)
        for path in old - {target}:
            _unlink(path)
        file = replace(new, path=target, record=record)
        self._known[new.name, new.digest] = self._latest_namesake[new.name] = file
        return remarks

    def _look(self, file: Landed) -> list[str]:
        if self.source == "images":
            from grid_pipeline.sources.reading.image_archives import (
                look,  # needs scipy, which is slow to import
            )

            return [look(file.path)]
        reader = reader_for(self.lake, file)
        firsts: dict[str, int] = {}
        for site, batch in reader.batches(head_only=True):
            if site not in firsts and site in reader.sites.not_in_file:
                self._check_apart(file, site, batch)
            firsts.setdefault(site, batch["time"][0])
        if not firsts:
            return ["no rows were seen at its start", *reader.remarks]
        seen = f"its first row is at {show(next(iter(firsts.values())))} UTC"
        if sites := [site for site in firsts if site]:
            seen += f", site {', '.join(sites if len(sites) <= 6 else [*sites[:6], '...'])}"
        rejected = [f"{line} is unreadable and is left out" for line in reader.rejected_lines[:3]]
        return [seen, *reader.remarks, *rejected]

    def _check_apart(self, file: Landed, site: str, rows: Batch) -> None:
        """Files given together that start at once with other values are not one site's."""
        if self._starts is not None:
            start, values = (
                (site, rows["time"][0] // SECOND_US),
                rows["frequency_hz"][:10].tobytes(),
            )
            other, others_values = self._starts.setdefault(start, (file.path, values))
            if values != others_values:
                raise GridError(
                    f"{file.path} and {other} start at the same time, and would both be {site!r}. "
                    "Add each with its own --site or, if one revises the other, one at a time."
                )

    def _copy(self, new: Landed, target: Path, record: dict[str, Any]) -> None:
        """The record comes first, so that a kill never leaves a file without its options."""
        is_replacing = target.exists()
        with new.path.open("rb") as original, self.lake.writing(target) as copy:
            shutil.copyfileobj(original, copy, 1 << 22)
            if copy.tell() != record["bytes"]:
                raise GridError(f"{new.path} changed as it was copied. Add it once it is complete.")
            if not is_replacing:
                self.lake.write_json(sidecar(target), record)
        if is_replacing:
            self.lake.write_json(sidecar(target), record)


def _keep(lake: Lake, path: Path) -> Path:
    """Copy a landed file and its options to withdrawn/."""
    source = path.relative_to(lake.landing).parts[0]
    folder = lake.root / "withdrawn" / source / hash_file(path)[:12]
    for original in (path, sidecar(path)):
        if original.exists():
            lake.copy(original, folder / original.name)
    return folder / path.name


def _unlink(path: Path) -> None:
    path.unlink()
    sidecar(path).unlink(missing_ok=True)


def withdraw(lake: Lake, name: str, source: Source | None = None) -> Path:
    """Take a landed file out of the lake's inputs. Returns where its bytes are kept.

    `name` is the user's own copy, the file in the landing folder, or the end of its path there.
    """
    paths = {
        f"{each}/{inside}": path
        for each in ([source] if source else SOURCES)
        for inside, path in landed_paths(lake, each).items()
    }
    given = Path(name)
    namesakes = {key: path for key, path in paths.items() if path.name == given.name}
    matches = [key for key, path in namesakes.items() if path == given.absolute()]
    if not matches and given.is_file():
        digest = hash_file(given)
        matches = [key for key, path in namesakes.items() if hash_file(path) == digest]
        if namesakes and not matches:
            raise GridError(
                f"{name} is not landed: the landed file of that name has other contents. If that "
                f"is the one to withdraw, name it as {' or '.join(namesakes)}."
            )
    if not matches:
        matches = [name] if name in paths else [k for k in namesakes if k.endswith(f"/{name}")]
    if not matches:
        raise GridError(
            f"{name} is not landed. `grid-pipeline sql 'FROM landed_files'` lists them."
        )
    if len(matches) > 1:
        raise GridError(f"{name} could be {' or '.join(matches)}. Name one.")
    with lake.lock(lake.landing):
        kept = _keep(lake, paths[matches[0]])
        _unlink(paths[matches[0]])
    lake.forget()
    return kept
