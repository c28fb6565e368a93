"""Whatever encoding the writer chooses, other programs read the same values."""

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from grid_pipeline.lake.files import Recipe, Stamp, write_parquet
from grid_pipeline.lake.schema import FLOAT, INT, Column, Table

SPARK_READS = {"PLAIN", "RLE", "RLE_DICTIONARY", "DELTA_BINARY_PACKED"}


def test_noise_readings_nulls_and_lists_come_back_exactly(tmp_path):
    rng, count = np.random.default_rng(0), 150_001
    types = {"noise": FLOAT, "reading": FLOAT, "absent": INT, "spectrum": pa.list_(pa.int16())}
    table = Table(*(Column(name, kind, "", is_nullable=True) for name, kind in types.items()))
    rows = {
        "noise": rng.normal(size=2 * count)[::2],
        "reading": rng.choice([49.999, 50.0, np.nan], count),
        "absent": None,
        "spectrum": rng.integers(-(2**15), 2**15, (count, 2), np.int16),
    }
    with (path := tmp_path / "rows.parquet").open("wb") as file:
        write_parquet(file, table, table.conform(rows), Stamp(Recipe()))

    found = duckdb.read_parquet(str(path)).to_arrow_table()
    np.testing.assert_array_equal(found["noise"], rows["noise"])
    np.testing.assert_array_equal(found["reading"], rows["reading"])
    assert found["reading"].null_count == np.isnan(rows["reading"]).sum()
    assert found["absent"].null_count == count
    assert found["spectrum"].to_pylist() == rows["spectrum"].tolist()
    group = pq.read_metadata(path).row_group(0)
    encodings = [set(group.column(index).encodings) for index in range(4)]
    assert ["RLE_DICTIONARY" in each for each in encodings[:2]] == [False, True]
    assert set.union(*encodings) <= SPARK_READS
