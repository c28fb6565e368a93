"""Which site a row is from: by an option, a column, a column's name or the file's name."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.lake.formulas import unguard
from grid_pipeline.sources import limits
from grid_pipeline.sources.options import Source, Unreadable

SUFFIXES = r"(?i)(\.(csv|tsv|txt|dat|parquet|zip|gz))+$"
DATE = r"(?:19|20)\d\d[-_. ]?\d\d?[-_. ]?\d\d(?:[-_.T: ]?\d\d){0,3}Z?|(?:19|20)\d\d[-_]\d\d?"


def rows_by_owner(owners: pa.Array, keep: Bools, source: Source) -> dict[str | None, Bools | Ints]:
    """The kept rows of each name in a site column. Rows that name none are under the empty name."""
    if not pa.types.is_dictionary(owners.type) or owners.null_count:
        owners = owners.cast(pa.string()).fill_null("").dictionary_encode()
    _check_count(len(owners.dictionary))
    cells = [str(cell).strip() for cell in owners.dictionary.to_pylist()]
    cells = [unguard(cell) for cell in cells] if source == "labels" else cells
    numbers = {name: number for number, name in enumerate(dict.fromkeys(cells))}
    if len(numbers) == 1:
        return {cells[0]: keep}
    kept = np.flatnonzero(keep)
    codes = np.array([numbers[cell] for cell in cells], np.int16)[owners.indices.to_numpy()[kept]]
    ends = np.bincount(codes, minlength=len(numbers)).cumsum()
    groups = np.split(kept[np.argsort(codes, kind="stable")], ends[:-1])
    return {name: rows for name, rows in zip(numbers, groups, strict=True) if len(rows)}


def site_in_path(*paths: str) -> str | None:
    """The first folder or file name that says more than a date."""
    for part in (part for path in paths for part in Path(path).parts):
        site = re.sub(DATE, "", re.sub(SUFFIXES, "", part)).strip(" -_.")
        if re.search(r"[^\W\d_]", site):
            return site
    return None


class SiteNames:
    """One file's sites, as the lake names them. --site renames a lone one and prefixes several."""

    def __init__(self, told: str | None) -> None:
        self._told = told
        self._names: dict[str | None, str] = {}

    def __call__(self, named: str | None, *, is_alone: bool) -> str:
        if named not in self._names:
            is_renamed = self._told and is_alone and not self._names
            site = " ".join(filter(None, [self._told, None if is_renamed else named]))
            if not site:
                raise Unreadable("nothing in it or its name says which site it is. Give --site")
            if len(site) > limits.SITE_NAME:
                raise Unreadable(f"a site's name is over the limit of {limits.SITE_NAME} letters")
            # A labels file can name a site only on one line, and with no space around it.
            self._names[named] = " ".join(site.splitlines()).strip()
            _check_count(len(self._names))
        return self._names[named]


def _check_count(count: int) -> None:
    if count > limits.SITES:
        raise Unreadable(f"it has over {limits.SITES:,} sites, the limit. Check --site-column")
