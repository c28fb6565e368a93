"""The files and folders given to `add`, as files to land, each under a name that says its site."""

import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from os.path import commonpath
from pathlib import Path
from tempfile import TemporaryDirectory

from grid_pipeline.errors import GridError
from grid_pipeline.sources.options import Source, Stray
from grid_pipeline.sources.reading.containers import TABLES, comtrade_pair, is_hidden
from grid_pipeline.sources.reading.sites import site_in_name, sites_in_paths

Add = Callable[[Path, str], list[str]]


def land_each(given: Sequence[Path], source: Source, add: Add) -> Iterator[str | GridError]:
    """Add every file, and yield a line or a fault for each. A folder's stray files are skipped."""
    found: dict[Path, Path] = {}
    for each in given:
        for path in filter(Path.is_file, sorted(each.rglob("*"))) if each.is_dir() else [each]:
            if path != each and is_hidden(str(path.relative_to(each))):
                yield f"Skipped {path}: it is hidden."
            else:
                found[next(iter(comtrade_pair(path)), path)] = each
    sites, is_any = _sites(found) if source == "pmu" else {}, False
    for path, each in found.items():
        name = f"{sites[path]}/{path.name}" if path in sites else path.name
        try:
            yield f"Landed {name}: {'; '.join(_add(path, name, add))}."
        except GridError as error:
            is_data = source == "images" or re.fullmatch(rf"{TABLES}|.*\.(zip|7z)", path.name)
            if each.is_dir() and (isinstance(error, Stray) or not is_data):
                yield f"Skipped {error}"
                continue
            yield error
        is_any = True
    if not is_any:
        yield GridError(f"{', '.join(map(str, given))} holds no files to add as {source}.")


def _sites(found: dict[Path, Path]) -> dict[Path, str]:
    """The sites that folders name. That of a file given by itself counts only if its name fails."""
    namesakes, paths = defaultdict(list), {}
    for path in found:
        namesakes[path.name].append(path.resolve())
    shared = {name: commonpath(each) for name, each in namesakes.items() if len(each) > 1}
    for path, given in found.items():
        if given.is_dir():
            paths[path] = given.resolve().name / path.relative_to(given)
        elif path.name in shared:
            paths[path] = path.resolve().relative_to(shared[path.name])
        if not site_in_name(str(paths.get(path, path.name))):  # nothing but dates
            paths[path] = Path(*[name for name in path.resolve().parts if site_in_name(name)][-1:])
    sites = zip(paths, sites_in_paths([str(path) for path in paths.values()]), strict=True)
    return {path: site for path, site in sites if site and site != site_in_name(path.name)}


def _add(path: Path, name: str, add: Add) -> list[str]:
    """A COMTRADE pair lands as one ZIP, whose bytes depend only on the pair's."""
    if not (pair := comtrade_pair(path)):
        return add(path, name)
    with TemporaryDirectory() as folder:
        with zipfile.ZipFile(packed := Path(folder, "record.zip"), "w") as archive:
            for part in pair:
                with part.open("rb") as file, archive.open(zipfile.ZipInfo(part.name), "w") as copy:
                    shutil.copyfileobj(file, copy)
        return [*add(packed, f"{name}.zip"), f"with {pair[1].name} it is kept as {name}.zip"]
