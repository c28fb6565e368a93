"""A lake's folders, and the locks and atomic writes that every file in it goes through."""

import json
import os
import shutil
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

import xxhash
from filelock import BaseFileLock, FileLock, Timeout

from grid_pipeline.errors import GridError
from grid_pipeline.settings.file import Settings

FORMAT = 2


def digest_of(value: Any) -> str:
    """A short, stable digest of anything that JSON can hold."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


class Lake:
    """An open lake. It reads its settings and lists its files once, so open one for each run."""

    def __init__(
        self, root: Path | str, *, is_simulated: bool = False, settings: str = "settings.toml"
    ) -> None:
        """Open the lake at `root`, or create it. `is_simulated` applies only to a new one."""
        self.root = Path(root).expanduser().resolve()
        self.landing = self.root / "landing"
        self.tables = self.root / "tables"
        self.models = self.root / "models"
        self.reports = self.root / "reports"
        self.cache = self.root / "cache"
        self.built: list[tuple[str, str | None]] = []
        """The steps and months that have been written since it was opened."""
        self.is_patient = False
        """Whether it leaves alone the files that may still be being copied, as the sensor does."""
        self._work = self.cache / "work"
        self._memory: dict[Hashable, Any] = {}
        self.is_simulated = self._identify(is_simulated)
        self.settings = Settings(self.root / settings)

    def _identify(self, is_simulated: bool) -> bool:
        path = self.root / "lake.json"
        if not path.exists():
            self.write_json(path, {"format": FORMAT, "is_simulated": is_simulated})
        identity = read_json(path)
        if not isinstance(identity, dict) or not isinstance(identity.get("format"), int):
            raise GridError(f"{path} does not state a lake format. Restore it from a backup.")
        if identity["format"] > FORMAT:
            raise GridError(
                f"The lake {self.root} has format {identity['format']}, and this version reads "
                f"format {FORMAT}. Upgrade grid-pipeline."
            )
        if identity["format"] < FORMAT:
            from grid_pipeline.lake.migration import from_format_1

            with self.lock(path):
                if read_json(path) == identity:  # or another process has just done it
                    from_format_1(self)
                    self.write_json(path, identity | {"format": FORMAT})
        return bool(identity.get("is_simulated"))

    def remember[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memory:
            self._memory[key] = compute()
        return self._memory[key]

    def forget(self) -> None:
        self._memory.clear()

    def lock(self, path: Path) -> BaseFileLock:
        """The right to write `path`. It is re-entrant, and dies with its process."""
        return _lock(self._work / digest_of(path.relative_to(self.root).as_posix()))

    @contextmanager
    def scratch(self, path: Path, under: BaseFileLock | None = None) -> Iterator[Path]:
        """A temporary file that belongs to the lock of `path`, or to one that the caller holds."""
        lock = under or self.lock(path)
        with nullcontext() if under else lock:
            scratch = Path(lock.lock_file).with_suffix(f".{digest_of(str(path))}.tmp")
            try:
                yield scratch
            finally:
                scratch.unlink(missing_ok=True)

    @contextmanager
    def writing(self, path: Path, under: BaseFileLock | None = None) -> Iterator[BinaryIO]:
        """A file that takes the place of `path`, whole and synced, if the block ends well."""
        with self.scratch(path, under) as scratch:
            with scratch.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            move(scratch, path)
            if not under:  # what is written in bulk can be built again, if its name is lost
                sync_folder(path.parent)

    def copy(self, source: Path, path: Path) -> None:
        with source.open("rb") as original, self.writing(path) as file:
            shutil.copyfileobj(original, file, 1 << 22)

    def write_json(self, path: Path, value: Any) -> None:
        with self.writing(path) as file:
            file.write(json.dumps(value, indent=1).encode())

    def change_setting(self, section: str, name: str, value: Any) -> None:
        """Write one value to settings.toml, keeping the user's comments and layout."""
        import tomlkit

        path = self.root / "settings.toml"
        with self.writing(path) as file:
            document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
            document.setdefault(section, {})[name] = value
            file.write(tomlkit.dumps(document).encode())

    def sweep(self) -> None:
        """Delete the half-written files of dead processes."""
        for scratch in self._work.glob("*.tmp"):
            with suppress(Timeout), _lock(scratch.with_suffix("")).acquire(blocking=False):
                scratch.unlink(missing_ok=True)


def move(source: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    source.replace(path)


def read_json(path: Path) -> Any:
    """What the file holds, or None if it is absent or damaged."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return None


def _lock(scratch: Path) -> BaseFileLock:
    return FileLock(scratch.with_suffix(".lock"), is_singleton=True)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
