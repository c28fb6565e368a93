"""The lake's file formats. Each file carries a stamp: what it was made from, and its digest."""

import base64
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from grid_pipeline.arrays import State
from grid_pipeline.lake.schema import INT, TEXT, TIME, Column, Table

Notes = dict[str, Any]
"""Figures about one output, shown in the UI. A step that asks for them fills them in."""

KEY = b"grid_pipeline"
ROW_GROUP = 1 << 18
MODEL = Table(
    Column("name", TEXT, "The array's name."),
    Column("dtype", TEXT, "Its NumPy type."),
    Column("shape", pa.list_(INT), "Its shape."),
    Column("data", pa.large_binary(), "Its bytes, in C order."),
)


@dataclass(frozen=True)
class Recipe:
    """The fingerprint: all that an output depends on."""

    code: str
    settings: dict[str, Any]
    inputs: dict[str, str]


@dataclass(frozen=True)
class Stamp:
    recipe: Recipe
    digest: str
    rows: int
    notes: Notes = field(default_factory=dict)

    def to_json(self) -> bytes:
        fields = vars(self) | {"recipe": vars(self.recipe)}
        return json.dumps(fields, default=lambda scalar: scalar.item()).encode()


def read_stamp(path: Path) -> Stamp | None:
    """The stamp of a whole file, or None if the file is absent, cut short or not ours."""
    try:
        if path.suffix == ".html":
            text = base64.b64decode(path.read_bytes().rpartition(b"<!--" + KEY)[2][:-4])
        else:
            text = (pq.read_metadata(path).metadata or {})[KEY]
        fields = json.loads(text)
        return Stamp(Recipe(**fields.pop("recipe")), **fields)
    except PermissionError:
        raise
    except (OSError, ValueError, KeyError):
        return None


class _HashingFile:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.closed, self.hash = file, False, xxhash.xxh3_64()

    def write(self, data: bytes) -> int:
        self.hash.update(data)
        return self.file.write(data)


def write_parquet(
    file: BinaryIO,
    table: Table,
    chunks: Iterable[pa.Table],
    stamp: Callable[[str, int], Stamp],
) -> Stamp:
    """Write conformed chunks, then the stamp made from their digest and row count."""
    sink, rows = _HashingFile(file), 0
    times = [column.name for column in table.columns if column.type == TIME]
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        compression_level=1,
        # Regular times shrink to nothing as deltas, and quantised readings to a dictionary code.
        column_encoding=dict.fromkeys(times, "DELTA_BINARY_PACKED"),
        use_dictionary=[name for name in table.schema.names if name not in times],
        dictionary_pagesize_limit=1 << 19,
        write_statistics=times,
        write_page_checksum=True,
        write_batch_size=1 << 14,
        max_rows_per_page=ROW_GROUP,
        store_schema=False,
    ) as writer:
        with ThreadPoolExecutor(1) as encoder:  # one chunk is encoded while the next is computed
            writing = None
            for chunk in filter(len, chunks):
                if writing:
                    writing.result()
                writing = encoder.submit(writer.write_table, chunk, ROW_GROUP)
                rows += len(chunk)
            if writing:
                writing.result()
        stamped = stamp(sink.hash.hexdigest(), rows)
        writer.add_key_value_metadata({KEY: stamped.to_json()})
    return stamped


def write_page(file: BinaryIO, html: str, stamp: Callable[[str, int], Stamp]) -> Stamp:
    page = html.encode()
    stamped = stamp(xxhash.xxh3_64_hexdigest(page), 1)
    file.write(page + b"\n<!--" + KEY + base64.b64encode(stamped.to_json()) + b"-->\n")
    return stamped


def state_to_rows(state: State) -> pa.Table:
    arrays = [np.asarray(array) for array in state.values()]
    if any(array.dtype.hasobject for array in arrays):
        raise ValueError("A model's arrays must hold numbers or text, never objects.")
    return MODEL.conform(
        {
            "name": list(state),
            "dtype": [array.dtype.str for array in arrays],
            "shape": pa.array([list(array.shape) for array in arrays], pa.list_(INT)),
            "data": [array.tobytes() for array in arrays],
        }
    )


def read_state(path: Path) -> State:
    rows = pq.ParquetFile(path, page_checksum_verification=True).read().to_pylist()
    return {
        row["name"]: np.frombuffer(row["data"], row["dtype"]).reshape(row["shape"]).copy()
        for row in rows
    }
