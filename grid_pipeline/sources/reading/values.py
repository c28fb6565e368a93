"""From fields to a site's channels: numbers as people write them, units, flags and power."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.arrays import Bools, Floats
from grid_pipeline.constants import DEAD_BUS_HZ
from grid_pipeline.sources.options import ReadOptions, Unreadable
from grid_pipeline.sources.reading.batches import Batch
from grid_pipeline.sources.reading.columns import UNITS, squeeze

INVALID = 0x8000
"""The bit of C37.118's status word for data that must not be used."""
FILL_VALUES = [-999, -9999, 9999, -99999, 99999, -999999, 999999, -32768]
BAD = r"(?i)bad|invalid|error|fail|suspect|questionable|missing|interpolated|substitut|estimat"
POWER_UNITS = {"active_mw": "MW", "reactive_mvar": "Mvar"}
PHASORS = ("voltage", "current", "angle", "current_angle")
UNIT_REMEDY = (
    "Give --unit mhz, or for a deviation --unit mhz-deviation or hz-deviation with --nominal; "
    "or name another --frequency-column"
)


def to_numbers(fields: pa.Array, thousands: str = "") -> tuple[Floats, Bools]:
    """Fields as floats, NaN where there is none, and which fields hold other text.

    `thousands` settles whether 1,250 or 1.250 is over a thousand.
    """
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        values = fields.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return values, np.zeros(len(fields), bool)
    text = pc.utf8_trim(pc.utf8_normalize(fields.cast(pa.string()), "NFKC"), " \t\"'=")
    text = pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")  # as in accounts
    for mark, point in ((",", "."), (".", ","), (" ", ".,"), ("'", ".,")):
        decimals = rf"([{point}]\d+)" + ("?" if mark in f"{thousands} '" else "")
        pattern = rf"^[-+−]?[1-9]\d?\d?([{mark}]\d{{3}})+{decimals}$"
        if (is_grouped := pc.match_substring_regex(text, pattern)).true_count:
            text = pc.if_else(is_grouped, pc.replace_substring(text, mark, ""), text)
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    text = pc.utf8_rtrim(text, " Hz")
    is_number = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    values = pc.if_else(is_number, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_junk = np.isnan(values)
    is_blank = pc.match_substring_regex(text.filter(is_junk), r"(?i)^#?(nan|n/?a|null|none|-|)$")
    is_junk[is_junk] = ~is_blank.fill_null(True).to_numpy(zero_copy_only=False)
    return values, is_junk


def to_hertz(fields: pa.Array, column: str, options: ReadOptions) -> tuple[Floats, Bools]:
    if pa.types.is_float32(fields.type):  # through text, so that its 49.8 is not 49.79999924
        coded = fields.dictionary_encode()
        fields = coded.dictionary.cast(pa.string()).cast(pa.float64()).take(coded.indices)
    values, is_junk = to_numbers(fields)
    if options.unit is None and re.search(r"(?i)mhz|(freq\w*|\bf)[\W_]*dev(iation|\b|_)", column):
        raise Unreadable(f"the column {column!r} is not in hertz. {UNIT_REMEDY}", 1)
    if options.unit in (None, "hz"):
        return values, is_junk
    origin = options.nominal if options.unit.endswith("deviation") else 0
    if origin is None:
        raise Unreadable(f"--unit {options.unit} needs --nominal 50 or --nominal 60")
    return np.round(origin + values / (1000 if options.unit.startswith("mhz") else 1), 9), is_junk


def live_hertz(values: Floats) -> Floats:
    """Without what loggers write when they have no reading."""
    return values[(abs(values) < 1e9) & ~np.isin(values, [0, -1, DEAD_BUS_HZ, *FILL_VALUES])]


def to_status(fields: pa.Array) -> Floats:
    """A status word in decimal or hexadecimal, or a verdict in words."""
    values, is_text = to_numbers(fields)
    if is_text.any():
        coded, values = fields.filter(is_text).cast(pa.string()).dictionary_encode(), values.copy()
        meanings = [_status_of(text.strip()) for text in coded.dictionary.to_pylist()]
        values[is_text] = np.take(meanings, coded.indices)
    return np.floor(np.where(np.isfinite(values), values, np.nan)) % 0x10000


def _status_of(text: str) -> int:
    if re.fullmatch(r"(?i)0x[\da-f]{1,8}|[\da-f]\d[\da-f]\d", text):
        return int(text, 16)
    return INVALID if re.search(BAD, text) and not re.match(r"(?i)no\b", text) else 0


def to_channel(fields: pa.Array, name: str, unit: str, thousands: str) -> tuple[Floats, Bools]:
    """A phasor in the file's own unit, or a power in MW or Mvar, and which are no numbers."""
    values, is_junk = to_numbers(fields, thousands)
    if not -999 < values.min(initial=0) <= values.max(initial=0) < 9999:
        values = np.where(np.isin(values, FILL_VALUES) | (abs(values) > 1e15), np.nan, values)
    scale = 1 if name in PHASORS else UNITS[name].get(unit, 1)
    return values if scale == 1 else values * scale, is_junk


def power_from_phasors(rows: Batch, units: dict[str, str], factor: float) -> Batch:
    """The power channels that the rows lack, if the phasors' units are known."""
    scales = [UNITS[name].get(units.get(name, ""), 0) for name in PHASORS]
    if not all(scales) or {"active_mw", "reactive_mvar"} <= rows.keys():
        return {}
    volts, amperes, angle, lag = (rows[n] * scale for n, scale in zip(PHASORS, scales, strict=True))
    power = factor * volts * amperes * np.exp(1j * (angle - lag)) / 1e6
    parts = {"active_mw": power.real, "reactive_mvar": power.imag}
    return {name: part.copy() for name, part in parts.items() if name not in rows}


def to_labels(fields: pa.Array, classes: Sequence[str]) -> tuple[np.ndarray, Bools]:
    """Labels by their declared names, empty where there is none, and which are not labels."""
    known = {squeeze(label): label for label in ("", "none", *classes)}
    labels = np.array([known.get(squeeze(text or "")) for text in fields.to_pylist()], object)
    return labels, np.equal(labels, np.array(None))
