"""Adding files to the lake: each is looked at and copied, and then given its place in order."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake, move, sync_folder
from grid_pipeline.parallel import in_threads
from grid_pipeline.sources.landing.folder import (
    COPY_PREFIX,
    HIDDEN,
    SIDECAR,
    UNFINISHED,
    Landed,
    Stat,
    after,
    hash_file,
    record_arrivals,
    remember_hashes,
    sidecar,
)
from grid_pipeline.sources.landing.given import Given, find_files, pack_comtrade
from grid_pipeline.sources.landing.preview import Preview, preview
from grid_pipeline.sources.landing.withdrawal import keep_withdrawn, unland
from grid_pipeline.sources.options import ReadOptions, Source
from grid_pipeline.sources.reading.containers import comtrade_pair

FILES_AT_ONCE = 4


@dataclass(frozen=True)
class _Ready:
    """A file that can be read. It has a `copy` in the lake, unless it is landed already."""

    file: Landed
    preview: Preview
    copy: Path | None


class Adder:
    """Lands files of one source. Use it as a context, which keeps other adders out."""

    def __init__(self, lake: Lake, source: Source, options: ReadOptions) -> None:
        self.lake, self.source, self.options = lake, source, options
        self._lock, self._exit = lake.lock(lake.landing), ExitStack()
        self._scratch_numbers = count()
        self._hashes: dict[str, list[Any]] = {}

    def __enter__(self) -> Adder:
        with ExitStack() as stack:
            stack.enter_context(self._lock)
            stack.callback(self.lake.forget)
            self.lake.forget()
            files = record_arrivals(self.lake, self.source)
            self._exit = stack.pop_all()
        self._known = {(file.plain_name, file.digest): file for file in files}
        self._latest_namesake = {file.plain_name: file for file in files}
        self._latest = files[-1].record["added"] if files else 0.0
        return self

    def __exit__(self, *_: object) -> None:
        with self._exit:
            remember_hashes(self.lake, self.source, self._hashes)

    def add(self, path: Path) -> list[str]:
        """Look at a file and land it. Returns what the user should know about how it is read."""
        return self.land(self.describe(path, path.name))

    def add_all(self, paths: Sequence[Path]) -> Iterator[str | GridError]:
        """Add files and folders that were given together. Yields a line or a fault for each."""
        files, hidden = find_files(paths, self.source)
        yield from (f"Skipped {path}: it is hidden." for path in hidden)
        starts: dict[tuple[str, int], tuple[Path, bytes]] = {}
        skipped = 0
        for given, ready in zip(files, in_threads(self._try, files, FILES_AT_ONCE), strict=True):
            if isinstance(ready, _Ready):
                clash = _clash(given.path, ready.preview, starts)
                yield clash or f"Landed {given.name}: {'; '.join(self._place(ready))}."
            elif given.is_stray(ready, self.source):
                skipped += 1
                yield f"Skipped {ready}"
            else:
                yield ready
        if skipped == len(files):
            yield GridError(f"{', '.join(map(str, paths))} holds no files to add as {self.source}.")

    def describe(self, path: Path, name: str, **origin: Any) -> Landed:
        if not path.is_file():
            raise GridError(f"{path}: there is no such file.")
        name = HIDDEN.sub(r"\1", name)
        if name.endswith((SIDECAR, *UNFINISHED)):  # or it would be passed over
            name += ".csv"
        options = self.options.model_dump(mode="json", exclude_none=True)
        size, digest = path.stat().st_size, hash_file(path)
        record = {"options": options, "digest": digest, "bytes": size}
        return Landed(path, name, self.source, digest, record | origin)

    def land(self, new: Landed, replaced: Sequence[Landed] = ()) -> list[str]:
        """`replaced` are files to withdraw in its favour: the portal's earlier uploads."""
        return self._place(self._prepare(new), replaced)

    def _try(self, given: Given) -> _Ready | GridError:
        try:
            if not (pair := comtrade_pair(given.path)):
                return self._prepare(self.describe(given.path, given.name))
            pack_comtrade(pair, packed := self._scratch())
            ready = self._prepare(self.describe(packed, f"{given.name}.zip"))
            ready.preview.remarks.append(f"with {pair[1].name} it is kept as {given.name}.zip")
            return ready
        except GridError as fault:
            return fault

    def _scratch(self) -> Path:
        name = self.lake.landing / str(next(self._scratch_numbers))
        return self._exit.enter_context(self.lake.scratch(name, self._lock))

    def _prepare(self, new: Landed) -> _Ready:
        """The slow part, which several files can go through at once."""
        seen = preview(self.lake, new)
        if (new.name, new.digest) in self._known:
            return _Ready(new, seen, None)
        copy = self._scratch()
        with copy.open("wb") as file:
            if hash_file(new.path, file) != new.digest:
                raise GridError(f"{new.path} changed as it was copied. Add it once it is complete.")
        return _Ready(new, seen, copy)

    def _place(self, ready: _Ready, replaced: Sequence[Landed] = ()) -> list[str]:
        new, remarks, record = ready.file, ready.preview.remarks, ready.file.record
        target = self.lake.landing / self.source / new.name
        old = {file.path for file in replaced}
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
            keep_withdrawn(self.lake, path)
        if twin is None:
            assert ready.copy is not None
            self._move_in(ready.copy, target, record)
        elif twin.record != record:
            self.lake.write_json(sidecar(target), record)
        for path in old - {target}:
            unland(path)
        file = replace(new, path=target, record=record)
        self._known[new.name, new.digest] = self._latest_namesake[new.name] = file
        return remarks

    def _move_in(self, copy: Path, target: Path, record: dict[str, Any]) -> None:
        """The record comes first, so that a kill never leaves a file without its options."""
        with copy.open("r+b") as file:  # here, the disk works while the next files are copied
            os.fsync(file.fileno())
        is_replacing = target.exists()
        if not is_replacing:
            self.lake.write_json(sidecar(target), record)
        move(copy, target)
        sync_folder(target.parent)
        name = target.relative_to(self.lake.landing / self.source).as_posix()
        self._hashes[name] = [*Stat.of(target.stat()), record["digest"]]
        if is_replacing:
            self.lake.write_json(sidecar(target), record)


def _clash(
    path: Path, seen: Preview, starts: dict[tuple[str, int], tuple[Path, bytes]]
) -> GridError | None:
    """Files given together that start at once with other values are not one site's."""
    for (site, second), values in seen.starts.items():
        other, others_values = starts.setdefault((site, second), (path, values))
        if values != others_values:
            return GridError(
                f"{path} and {other} start at the same time, and would both be {site!r}. "
                "Add each with its own --site or, if one revises the other, one at a time."
            )
    return None
