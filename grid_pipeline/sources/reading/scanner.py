"""The compiled pass over a block of plain text. It gives up at the first byte that is not plain.

The text ends with a line feed, at which every loop stops, so that nothing is read beyond it.
"""

from functools import partial

import numpy as np
from numba import int64, uint64

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.compiled import compiled

UNUSED, NUMBER, STAMP, TEXT = range(4)
ROW, START, STOP = range(3)
CR, LF, QUOTE, MINUS, DOT, COLON, ZERO = b'\r\n"-.:0'
MOST_DIGITS = 15
"""Such a number and its power of ten are exact as floats, so that one division rounds rightly."""
POWERS_OF_TEN = 10.0 ** np.arange(MOST_DIGITS + 1)
MICROS_BY_DECIMALS = 10 ** np.arange(6, -1, -1)

# Counting references to the arrays at each call would take a third of the time.
kernel = partial(compiled, _nrt=False)


@kernel
def count_lines(text: Ints) -> int:
    """The number of line feeds, or 0 if there is a quote."""
    lines, has_quote = np.int32(0), False
    for at in range(len(text)):
        lines = np.int32(lines + (text[at] == LF))
        has_quote |= text[at] == QUOTE
    return 0 if has_quote else int(lines)


@kernel
def scan(
    text: Ints,
    delimiter: int,
    point: int,
    kinds: Ints,
    slots: Ints,
    numbers: Floats,
    micros: Ints,
    changes: Ints,
    counts: Ints,
) -> bool:
    """Read every row into the last four arrays, and say whether all were plain.

    A column of NUMBER fills its slot of `numbers`, and counts its empty fields. One of TEXT notes
    in its slot of `changes` each field that differs from the one above, and counts those. So does
    the STAMP, except that its minutes and seconds go to `micros`.
    """
    at = hour_size = zone_size = 0
    for row in range(len(micros)):
        for column in range(len(kinds)):
            kind, slot, start = kinds[column], uint64(slots[column]), at
            if kind == NUMBER:
                at, numbers[slot, row] = _number(text, at, point)
                if at == start:
                    counts[column] += 1
            elif kind == UNUSED:
                at = _until(text, at, delimiter, delimiter)
            else:
                count = uint64(counts[column])
                above = changes[slot, count - uint64(row > 0)]
                if kind == STAMP:
                    is_new = row == 0 or not _repeats(text, above[START], start, hour_size)
                    if is_new:
                        hour_size = _until(text, start, delimiter, COLON) - start
                    zone, micros[row] = _clock(text, start + hour_size)
                    if micros[row] < 0:
                        return False
                    at = _until(text, zone, delimiter, delimiter)
                    is_new = is_new or at - zone != zone_size
                    is_new = is_new or not _repeats(text, above[STOP] - zone_size, zone, zone_size)
                    zone_size = at - zone
                else:
                    at = _until(text, at, delimiter, delimiter)
                    is_new = row == 0 or at - start != above[STOP] - above[START]
                    is_new = is_new or not _repeats(text, above[START], start, at - start)
                if is_new:
                    change = changes[slot, count]
                    change[ROW], change[START], change[STOP] = row, start, at
                    counts[column] += 1
            is_last = column == len(kinds) - 1
            if is_last and _byte(text, at) == CR:
                at += 1
            if _byte(text, at) != (LF if is_last else delimiter):
                return False
            at += 1
    return True


@kernel
def _byte(text: Ints, at: int) -> int:
    return text[uint64(at)]  # unsigned, which spares the test for an index from the end


@kernel
def _digit(text: Ints, at: int) -> int:
    """Over 9 for any other byte."""
    return uint64(_byte(text, at)) - uint64(ZERO)


@kernel
def _digits(text: Ints, at: int, value: int) -> tuple[int, int]:
    """Where the digits end, and the value with them appended."""
    while _digit(text, at) <= 9:
        at, value = at + 1, 10 * value + int64(_digit(text, at))
    return at, value


@kernel
def _number(text: Ints, start: int, point: int) -> tuple[int, float]:
    """Where a decimal number ends, and its value. If there is none, its start and NaN."""
    is_negative = _byte(text, start) == MINUS
    at, value = _digits(text, start + is_negative, 0)
    whole, decimals = at - start - is_negative, 0
    if _byte(text, at) == point:
        stop, value = _digits(text, at + 1, value)
        at, decimals = stop, stop - at - 1
    if whole == 0 or whole + decimals > MOST_DIGITS:
        return start, np.nan
    size = value / POWERS_OF_TEN[uint64(decimals)]
    return at, -size if is_negative else size


@kernel
def _sixtieths(text: Ints, at: int) -> int:
    """The value of `:00` to `:59`, or -1."""
    if _byte(text, at) != COLON or _digit(text, at + 1) > 5 or _digit(text, at + 2) > 9:
        return -1
    return 10 * int64(_digit(text, at + 1)) + int64(_digit(text, at + 2))


@kernel
def _clock(text: Ints, at: int) -> tuple[int, int]:
    """Where `:MM:SS` and any decimals end, and the microseconds into the hour, or -1."""
    minutes = _sixtieths(text, at)
    seconds = _sixtieths(text, at + 3) if minutes >= 0 else -1
    if seconds < 0:
        return at, -1
    at, micros = at + 6, (60 * minutes + seconds) * 1_000_000
    if _byte(text, at) != DOT:
        return at, micros
    stop, fraction = _digits(text, at + 1, 0)
    decimals = stop - at - 1
    if not 0 < decimals <= 9:
        return at, -1
    if decimals > 6:
        return stop, micros + fraction // 10 ** (decimals - 6)
    return stop, micros + fraction * MICROS_BY_DECIMALS[uint64(decimals)]


@kernel
def _until(text: Ints, at: int, one: int, other: int) -> int:
    """Where the next of two bytes is, or the line's end."""
    byte = _byte(text, at)
    while byte != one and byte != other and byte != LF and byte != CR:
        at += 1
        byte = _byte(text, at)
    return at


@kernel
def _repeats(text: Ints, earlier: int, at: int, size: int) -> bool:
    """Whether the text goes on as it did at an earlier place."""
    if at + size >= len(text):
        return False
    if 8 <= size <= 16:  # a date and an hour
        head = _word(text, earlier) == _word(text, at)
        return head & (_word(text, earlier + size - 8) == _word(text, at + size - 8))
    same = 0
    while same < size and _byte(text, earlier + same) == _byte(text, at + same):
        same += 1
    return same == size


@kernel
def _word(text: Ints, at: int) -> int:
    """Eight bytes as one number. This compiles to a single load."""
    word = uint64(0)
    for offset in range(8):
        word |= uint64(_byte(text, at + offset)) << uint64(8 * offset)
    return word
