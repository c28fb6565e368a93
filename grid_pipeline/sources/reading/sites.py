"""Which site a row is from: by an option, a column, a column's name or the file's path."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.lake.formulas import unguard
from grid_pipeline.sources.options import Series, Unreadable
from grid_pipeline.sources.reading import limits
from grid_pipeline.sources.reading.columns import Site

SUFFIXES = r"(?i)(\.(csv|tsv|txt|dat|log|parquet|zip|gz|7z|xls.?|ods|cfg|cff))+$"
DATE = r"(?:19|20)\d\d[-_. ]?\d\d?[-_. ]?\d\d(?:[-_.T: ]?\d\d){0,3}Z?|(?:19|20)\d\d[-_]\d\d?"
GENERIC = (
    r"(?i)(((data|export|recording|reading|download|log|pmu|csv|raw|frequency|freq|old|new|note)s?"
    r"|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
    r"|(sheet|part|day|week|batch|v) ?\d+)[-_ ]*)+"
)
"""Names of files and folders that say nothing of a site."""
FACTORY_NAME = r"(?i)1|station_1|"
TOO_MANY = f"it has over {limits.SITES:,} sites, the limit. Check --site-column"


def rows_by_owner(owners: pa.Array | None, keep: Bools) -> dict[str, Bools | Ints]:
    """The kept rows of each name in a site column. Rows that name none are under the empty name."""
    if owners is None or not keep.any():
        return {"": keep} if keep.any() else {}
    if not pa.types.is_dictionary(owners.type) or owners.null_count:
        owners = owners.cast(pa.string()).fill_null("").dictionary_encode()
    if len(owners.dictionary) > limits.SITES:
        raise Unreadable(TOO_MANY)
    fields = [
        re.sub(r"^(\d+)\.0$", r"\1", unguard(str(field).strip()))
        for field in owners.dictionary.to_pylist()
    ]
    firsts: dict[str, int] = {}
    codes = np.array([firsts.setdefault(c.casefold(), n) for n, c in enumerate(fields)], np.int16)
    if len(firsts) == 1:
        return {fields[0]: keep}
    kept = np.flatnonzero(keep)
    codes = codes[owners.indices.to_numpy()[kept]]
    ends = np.bincount(codes, minlength=len(fields)).cumsum()
    groups = np.split(kept[np.argsort(codes, kind="stable")], ends[:-1])
    return {name: rows for name, rows in zip(fields, groups, strict=True) if len(rows)}


def _undated(part: str) -> str:
    name = re.sub(DATE, "", re.sub(SUFFIXES, "", part)).strip(" -_.")
    return name if re.search(r"[^\W\d_]", name) else ""


def _telling(part: str) -> str:
    return "" if re.fullmatch(GENERIC, name := _undated(part)[: limits.SITE_NAME + 1]) else name


def site_in_name(name: str) -> str:
    """The first folder or file name that says more than a date, and if possible than `data`."""
    parts = PurePath(name).parts
    return next(filter(None, [*map(_telling, parts), *map(_undated, parts)]), "")


def sites_in_paths(paths: Sequence[str]) -> list[str]:
    """The site that each path says, or "": by the part that differs, and by a folder first."""
    folders = [tuple(filter(None, map(_telling, PurePath(p).parts[:-1]))) for p in paths]
    stems = [_telling(PurePath(path).name) for path in paths]
    shared = set.intersection(*map(set, folders)) if paths else set()
    pairs = set(zip(folders, stems, strict=True))
    stems_in, folders_of = (
        Counter(f for f, stem in pairs if stem),
        Counter(stem for _, stem in pairs),
    )

    def site(folder: tuple[str, ...], stem: str) -> str:
        own = " ".join(name for name in folder if name not in shared)
        if own and stems_in[folder] <= 1:
            return own
        if own and folders_of[stem] > 1:
            return f"{own} {stem}".strip()
        return stem or own or "".join(folder[-1:])

    return list(map(site, folders, stems, strict=True))


class SiteNames:
    """One file's sites, as the lake names them. --site goes before the names in the file."""

    def __init__(self, given: str | None, series: Series, say: Callable[[str], None]) -> None:
        self._given, self._series, self._say = given or "", series, say
        self.names: dict[str, str] = {}
        self.not_in_file: set[str] = set()

    def __call__(self, owner: str, site: Site, by_path: str) -> str | None:
        """None for a series that --site leaves out, in a kind of file that has no sites."""
        name = unicodedata.normalize("NFC", f"{owner} {site.name}".strip())
        is_given = name.casefold() == self._given.casefold()
        if not self._series.has_sites:
            return self._only(self._known(name), is_given)
        if self._given:
            is_renamed = is_given or re.fullmatch(FACTORY_NAME, name)
            name = self._given if is_renamed else f"{self._given} {name}"
        elif self._series.steps_s and not owner and (site.is_numbered or not site.name):
            if not by_path:
                raise Unreadable("nothing in it or its name says which site it is. Give --site")
            name = unicodedata.normalize("NFC", f"{by_path} {name}".strip())
            self._say(f"it names no site, so it is {name!r}; --site changes that")
        if self._series.steps_s and not (owner or site.name):
            self.not_in_file.add(self._known(name))
        return self._known(name)

    def _known(self, name: str) -> str:
        if len(name) > limits.SITE_NAME:
            raise Unreadable(f"a site's name is over the limit of {limits.SITE_NAME} letters")
        # A labels file can name a site only on one line, and with no space around it.
        name = self.names.setdefault(name.casefold(), " ".join(name.splitlines()).strip())
        if len(self.names) > limits.SITES:
            raise Unreadable(TOO_MANY)
        return name

    def _only(self, name: str, is_given: bool) -> str | None:
        if self._given and not name:
            raise Unreadable(
                "a lake has one slow series, and this file names none for --site to pick. Give "
                "another grid's series a lake of its own, with --lake"
            )
        if not self._given and len(self.names) > 1:
            found = " and ".join(map(repr, self.names.values()))
            raise Unreadable(f"it holds {found}. Pick one with --site, or --frequency-column")
        if self._given and not is_given:
            self._say(f"the series {name!r} is not used")
            return None
        return ""
