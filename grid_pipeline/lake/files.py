"""The lake's file formats. Each file carries a stamp: what it was made from, and its digest."""

import base64
import json
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from grid_pipeline.arrays import State
from grid_pipeline.lake.parts import MARGIN, Part, Recording
from grid_pipeline.lake.schema import FLOAT, INT, TEXT, TIME, Column, Table

Notes = dict[str, Any]
"""Figures for people, which a step may fill in. Those of a month's days are added up."""

KEY = b"grid_pipeline"
ROW_GROUP = 3 << 18
"""Each row group builds its dictionaries anew. This holds a 10 Hz day between its margins."""
NOISY_ROW_GROUP = 1 << 17
"""Noise is slow to decode, so a read of some minutes should decode little else."""
SAMPLE_ROWS = 4096
MODEL = Table(
    Column("name", TEXT, "The array's name."),
    Column("dtype", TEXT, "Its NumPy type."),
    Column("shape", pa.list_(INT), "Its shape."),
    Column("data", pa.large_binary(), "Its bytes, in C order."),
)


@dataclass(frozen=True)
class Recipe:
    """The fingerprint: all that an output depends on."""

    code: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    features: dict[str, str] = field(default_factory=dict)
    """For a model, the code of the steps that make its features and apply it."""


@dataclass(frozen=True)
class Stamp:
    recipe: Recipe
    recording: Recording = field(default_factory=Recording)
    notes: Notes = field(default_factory=dict)
    digest: str = ""
    rows: int = 0
    head: str = ""
    """A digest of the rows that the part before can see, if there are any."""
    tail: str = ""

    def to_json(self) -> bytes:
        fields = vars(self) | {"recipe": vars(self.recipe), "recording": vars(self.recording)}
        return json.dumps(fields, default=lambda scalar: scalar.item()).encode()

    @classmethod
    def from_json(cls, text: bytes) -> Stamp:
        fields = json.loads(text)
        return cls(
            Recipe(**fields.pop("recipe")), Recording(**fields.pop("recording", {})), **fields
        )


def read_stamp(path: Path) -> Stamp | None:
    """The stamp of a whole file, or None if the file is absent, cut short or not ours."""
    try:
        stat = path.stat()
        return _read_stamp(str(path), stat.st_ino, stat.st_size, stat.st_ctime_ns)
    except PermissionError:
        raise
    except OSError, ValueError, KeyError:
        return None


@lru_cache(100_000)
def _read_stamp(path: str, *_identity: int) -> Stamp:
    if path.endswith(".html"):
        comment = Path(path).read_bytes().rpartition(b"<!--" + KEY)[2]
        return Stamp.from_json(base64.b64decode(comment[:-4]))
    with pa.OSFile(path) as file:
        return Stamp.from_json((pq.read_metadata(file).metadata or {})[KEY])


class _HashingFile:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.closed, self.hash = file, False, xxhash.xxh3_64()

    def write(self, data: bytes) -> int:
        self.hash.update(data)
        return self.file.write(data)


def write_parquet(
    file: BinaryIO, table: Table, rows: pa.Table, stamp: Stamp, part: Part | None = None
) -> Stamp:
    """Write conformed rows, and the stamp with their digests and count.

    The margins of a day or month get row groups and digests of their own, so that its neighbours
    read little of it, and depend on no more than they can read.
    """
    hashing, digests = _HashingFile(file), []
    # Unbuffered, each page would wait for the GIL.
    sink = pa.BufferedOutputStream(pa.PythonFile(hashing, "w"), 1 << 18)
    times = [column.name for column in table.columns if column.type == TIME]
    integer_lists = [f"{c.name}.list.element" for c in table.columns if _holds_integers(c.type)]
    noisy = [c.name for c in table.columns if c.type == FLOAT and _is_noisy(rows[c.name])]
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        compression_level=1,
        # Regular times shrink to nothing as deltas, and quantised readings to a dictionary code.
        # BYTE_STREAM_SPLIT would write noise three times as fast, but Spark cannot read it.
        column_encoding=dict.fromkeys(times + integer_lists, "DELTA_BINARY_PACKED"),
        use_dictionary=[name for name in table.schema.names if name not in times + noisy],
        dictionary_pagesize_limit=1 << 19,
        write_statistics=times,
        write_page_checksum=True,
        write_batch_size=1 << 14,
        store_schema=False,
    ) as writer:
        for section in _sections(rows, table.time, part):
            sink.flush()
            hashing.hash.reset()
            if len(section):
                writer.write_table(section, NOISY_ROW_GROUP if noisy else ROW_GROUP)
                sink.flush()
            digests.append(hashing.hash.hexdigest() if len(section) else "")
        digest = stamp.digest or xxhash.xxh3_64_hexdigest(" ".join(digests).encode())
        stamp = replace(stamp, digest=digest, rows=len(rows), head=digests[0], tail=digests[-1])
        writer.add_key_value_metadata({KEY: stamp.to_json()})
    sink.detach()
    return stamp


def _sections(rows: pa.Table, time: str | None, part: Part | None) -> list[pa.Table]:
    """A day's or month's first margin, middle and last margin, if its rows are in order."""
    if not (time and part and part.month):
        return [rows]
    times = rows[time].to_numpy().view(np.int64)
    if (times[1:] < times[:-1]).any():
        return [rows]
    start, stop = part.bounds
    head, tail = times.searchsorted(np.array([start + MARGIN, stop - MARGIN]).view(np.int64))
    return [rows[:head], rows[head:tail], rows[tail:]]


def _holds_integers(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) and pa.types.is_integer(kind.value_type)


def _is_noisy(column: pa.ChunkedArray) -> bool:
    """Whether a sample repeats so few values that the column would overflow its dictionary."""
    if len(column) - column.null_count < NOISY_ROW_GROUP:
        return False
    sample = column.take(np.arange(SAMPLE_ROWS) * (len(column) // SAMPLE_ROWS)).to_numpy()
    return len(np.unique(sample)) > 0.97 * SAMPLE_ROWS


def write_page(file: BinaryIO, html: str, stamp: Stamp) -> None:
    page = html.encode()
    stamp = replace(stamp, digest=xxhash.xxh3_64_hexdigest(page), rows=1)
    file.write(page + b"\n<!--" + KEY + base64.b64encode(stamp.to_json()) + b"-->\n")


def write_state(file: BinaryIO, state: State, stamp: Stamp) -> Stamp:
    arrays = [np.asarray(array) for array in state.values()]
    if any(array.dtype.hasobject for array in arrays):
        raise ValueError("A model's arrays must hold numbers or text, never objects.")
    rows = {
        "name": list(state),
        "dtype": [array.dtype.str for array in arrays],
        "shape": pa.array([list(array.shape) for array in arrays], pa.list_(INT)),
        "data": [array.tobytes() for array in arrays],
    }
    return write_parquet(file, MODEL, MODEL.conform(rows), stamp)


def read_state(path: Path) -> State:
    rows = pq.ParquetFile(path, page_checksum_verification=True).read().to_pylist()
    return {
        row["name"]: np.frombuffer(row["data"], row["dtype"]).reshape(row["shape"]).copy()
        for row in rows
    }
