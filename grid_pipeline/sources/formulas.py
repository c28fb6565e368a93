"""Keeping a site's name in a labels file from running as a formula in a spreadsheet.

Such a name is written after an apostrophe, which spreadsheets take to mean text. So is a name that
only looks guarded, so that every name is read back as it was. `'s-Hertogenbosch` is neither.
"""

import re

FORMULA = re.compile(r"'*[=+\-@]")


def guard(name: str) -> str:
    return f"'{name}" if FORMULA.match(name) else name


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell
