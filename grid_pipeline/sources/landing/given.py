"""The files and folders given to `add`, as files to land, each under a name that says its site."""

import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

from grid_pipeline.errors import GridError
from grid_pipeline.sources.options import Source, Stray
from grid_pipeline.sources.reading.containers import TABLES, comtrade_pair, is_hidden
from grid_pipeline.sources.reading.sites import site_in_name, sites_in_paths


@dataclass(frozen=True)
class Given:
    path: Path
    name: str
    is_in_folder: bool

    def is_stray(self, fault: GridError, source: Source) -> bool:
        """Whether the fault only shows that a folder holds other things too."""
        is_data = source == "images" or re.fullmatch(rf"{TABLES}|.*\.(zip|7z)", self.path.name)
        return self.is_in_folder and (isinstance(fault, Stray) or not is_data)


def find_files(paths: Sequence[Path], source: Source) -> tuple[list[Given], list[Path]]:
    """The files to add, and the hidden ones that are not. A COMTRADE pair counts as its .cfg."""
    found: dict[Path, Path] = {}
    hidden = []
    for each in paths:
        for path in filter(Path.is_file, sorted(each.rglob("*"))) if each.is_dir() else [each]:
            if path != each and is_hidden(str(path.relative_to(each))):
                hidden.append(path)
            else:
                found[next(iter(comtrade_pair(path)), path)] = each
    sites = _sites(found) if source == "pmu" else {}
    files = []
    for path, each in found.items():
        name = f"{sites[path]}/{path.name}" if path in sites else path.name
        files.append(Given(path, name, is_in_folder=each.is_dir()))
    return files, hidden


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


def pack_comtrade(pair: list[Path], packed: Path) -> None:
    """A COMTRADE pair lands as one ZIP, whose bytes depend only on the pair's."""
    with zipfile.ZipFile(packed, "w") as archive:
        for part in pair:
            with part.open("rb") as file, archive.open(zipfile.ZipInfo(part.name), "w") as copy:
                shutil.copyfileobj(file, copy)
