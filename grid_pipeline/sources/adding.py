"""Adding files to the lake and withdrawing them. No original is ever deleted."""

import re
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.batches import show
from grid_pipeline.sources.landing import (
    COPY_PREFIX,
    SIDECAR,
    UNFINISHED,
    Landed,
    hash_file,
    landed,
    landed_paths,
    sidecar,
)
from grid_pipeline.sources.options import SOURCES, ReadOptions, Source
from grid_pipeline.sources.parsed import parse, reader_for


def _stem(name: str) -> str:
    """A file's name less its containers: NESO has replaced ZIPs by CSVs."""
    return re.sub(r"(\.(csv|zip|gz))+$", "", Path(name).name.casefold())


class Adder:
    """Lands files of one source. Use it as a context, which keeps other adders out."""

    def __init__(self, lake: Lake, source: Source, options: ReadOptions) -> None:
        self.lake, self.source, self.options = lake, source, options
        self._folder = lake.landing / source
        self._lock = lake.lock(lake.landing)
        self._namesakes: dict[str, list[Landed]] = {}
        self._added: set[Path] = set()

    def __enter__(self) -> "Adder":
        self._lock.acquire()
        self.lake.forget()
        for file in landed(self.lake, self.source):
            self._namesakes.setdefault(_stem(file.name), []).append(file)
        return self

    def __exit__(self, *_: object) -> None:
        self.lake.forget()
        self._lock.release()

    def add(self, path: Path) -> list[str]:
        """Look at a file and land it. Returns what the user should know about how it is read."""
        return self.land(self.describe(path, path.name))

    def describe(self, path: Path, name: str, **origin: Any) -> Landed:
        if not path.is_file():
            raise GridError(f"{path}: there is no such file.")
        name = re.sub(r"^(\.|~\$)+", "", name)
        name += ".csv" * name.endswith((SIDECAR, *UNFINISHED))  # or it would be passed over
        options = self.options.model_dump(mode="json", exclude_none=True)
        digest = hash_file(path)
        record = {"options": options, "digest": digest, "bytes": path.stat().st_size}
        return Landed(path, name, self.source, digest, record | origin)

    def land(self, new: Landed) -> list[str]:
        path, name = new.path, new.name
        remarks = self._look(new)
        namesakes = self._namesakes.setdefault(_stem(name), [])
        twin = next((f for f in namesakes if (f.digest, f.path.name) == (new.digest, name)), None)
        if twin:
            self._added.add(twin.path)
            if twin.record | new.record == twin.record:
                return [*remarks, "it was landed already"]
            self.lake.write_json(sidecar(twin.path), twin.record | new.record)
            return [*remarks, "it was landed already, and its options are replaced"]
        revised = [old for old in namesakes if self._supersedes(new, old)]
        if self._added & {old.path for old in revised}:
            raise GridError(
                f"{path}: a file of the same name and times was given just before it. If they are "
                "from different sites, add each with its own --site."
            )
        namesakes[:] = [old for old in namesakes if old not in revised]
        target = next((old.path for old in revised if old.path.name == name), self._folder / name)
        if any(old.path == target for old in namesakes):
            target = self._folder / f"{COPY_PREFIX}{new.digest[:8]}" / name
        self._copy(new, target, revised)
        namesakes.append(replace(new, path=target))
        return remarks + [
            f"it supersedes {old.name}, which is kept in withdrawn/" for old in revised
        ]

    def _look(self, file: Landed) -> list[str]:
        if self.source == "images":
            from grid_pipeline.sources.images import look  # needs scipy, which is slow to import

            return [look(file.path)]
        reader = reader_for(self.lake, file)
        firsts: dict[str, int] = {}
        for site, batch in reader.batches(head_only=True):
            firsts.setdefault(site, batch["time"][0])
        if not firsts:
            return ["no rows were seen at its start", *reader.remarks]
        sites = ", ".join(list(firsts)[:6]) + ", ..." * (len(firsts) > 6)
        seen = f"its first row is at {show(next(iter(firsts.values())))} UTC"
        rejected = [f"{line} is unreadable and is left out" for line in reader.rejected_lines[:3]]
        return [seen + f", site {sites}" * bool(sites), *reader.remarks, *rejected]

    def _supersedes(self, new: Landed, old: Landed) -> bool:
        """A file of the same name is a revision, unless it holds other sites or other times."""
        if self.source == "images":
            return True
        fresh, stale = parse(self.lake, new), parse(self.lake, old)
        if fresh.error:
            raise GridError(fresh.error)
        if not stale.slices:
            return True
        return any(
            fresh.span(site)[0] <= stale.span(site)[1]
            and stale.span(site)[0] <= fresh.span(site)[1]
            for site in fresh.slices.keys() & stale.slices.keys()
        )

    def _copy(self, new: Landed, target: Path, revised: list[Landed]) -> None:
        with new.path.open("rb") as original, self.lake.writing(target) as copy:
            shutil.copyfileobj(original, copy, 1 << 22)
            if copy.tell() != new.record["bytes"]:
                raise GridError(f"{new.path} changed as it was copied. Add it once it is complete.")
            copy.flush()
            for old in revised:
                _keep(self.lake, old.path)
            self.lake.write_json(sidecar(target), new.record | {"added": time.time()})
        for old in revised:
            if old.path != target:
                _unlink(old.path)
        self._added.add(target)


def _keep(lake: Lake, path: Path) -> Path:
    """Copy a landed file and its options to withdrawn/."""
    source = path.relative_to(lake.landing).parts[0]
    folder = lake.root / "withdrawn" / source / hash_file(path)[:12]
    for original in (path, sidecar(path)):
        if original.exists():
            with original.open("rb") as file, lake.writing(folder / original.name) as copy:
                shutil.copyfileobj(file, copy, 1 << 22)
    return folder / path.name


def _unlink(path: Path) -> None:
    path.unlink()
    sidecar(path).unlink(missing_ok=True)


def withdraw(lake: Lake, name: str, source: Source | None = None) -> Path:
    """Take a landed file out of the lake's inputs. Returns where its bytes are kept."""
    paths = [
        path for each in ([source] if source else SOURCES) for path in landed_paths(lake, each)
    ]
    names = {path: path.relative_to(lake.landing).as_posix() for path in paths}
    exact = [path for path in paths if name == names[path] or path == Path(name).resolve()]
    matches = exact or [path for path in paths if path.name == Path(name).name]
    if len(matches) > 1 and Path(name).is_file():
        matches = [path for path in matches if hash_file(path) == hash_file(Path(name))] or matches
    if not matches:
        raise GridError(
            f"{name} is not landed. `grid-pipeline sql 'FROM landed_files'` lists them."
        )
    if len(matches) > 1:
        raise GridError(
            f"{name} could be {' or '.join(names[path] for path in matches)}. Name one."
        )
    with lake.lock(lake.landing):
        kept = _keep(lake, matches[0])
        _unlink(matches[0])
    lake.forget()
    return kept
