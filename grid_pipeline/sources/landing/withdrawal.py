"""Taking a landed file out of the lake's inputs. No original is ever deleted."""

from pathlib import Path

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.landing.folder import hash_file, landed_paths, sidecar
from grid_pipeline.sources.options import SOURCES, Source


def keep_withdrawn(lake: Lake, path: Path) -> Path:
    """Copy a landed file and its options to withdrawn/."""
    source = path.relative_to(lake.landing).parts[0]
    folder = lake.root / "withdrawn" / source / hash_file(path)[:12]
    for original in (path, sidecar(path)):
        if original.exists():
            lake.copy(original, folder / original.name)
    return folder / path.name


def unland(path: Path) -> None:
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
        kept = keep_withdrawn(lake, paths[matches[0]])
        unland(paths[matches[0]])
    lake.forget()
    return kept
