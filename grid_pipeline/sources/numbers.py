"""Numbers as people spell them: with decimal commas, padding, or a word for none."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Bools, Floats


def to_numbers(cells: pa.Array) -> tuple[Floats, Bools]:
    """Cells as floats, NaN where there is none, and which cells hold other text."""
    if pa.types.is_float64(cells.type) or pa.types.is_integer(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return values, np.zeros(len(cells), bool)
    # float32 goes through text as well, so that its 49.8 is not read as 49.79999924.
    text = pc.replace_substring(pc.utf8_trim_whitespace(cells.cast(pa.string())), ",", ".")
    is_number = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    values = pc.if_else(is_number, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_junk = np.isnan(values)
    is_blank = pc.match_substring_regex(text.filter(is_junk), r"(?i)^#?(nan|n/?a|null|none|-|)$")
    is_junk[is_junk] = ~is_blank.fill_null(True).to_numpy(zero_copy_only=False)
    return values, is_junk
