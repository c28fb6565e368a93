"""Keeping exported text from running as a formula in a spreadsheet.

Such text is written after an apostrophe, which spreadsheets take to mean text. So is text that only
looks guarded, so that a site's name is read back as it was. `'s-Hertogenbosch` is neither.
"""

import re

FORMULA = re.compile(r"^'*[=+\-@\t\r]")


def guard(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text.removeprefix("'") if FORMULA.match(text) else text
