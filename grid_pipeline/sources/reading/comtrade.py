"""A COMTRADE phasor record, as a table whose names say what its channels are."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from comtrade import Comtrade

from grid_pipeline.constants import MINUTE_US
from grid_pipeline.sources.options import Stray, Unreadable
from grid_pipeline.sources.reading.batches import micros
from grid_pipeline.sources.reading.containers import Member, library_faults

STATUS_BITS = {"SORT": 12, "SYNC": 13, "PMUERR": 14, "DTVLD": 15}
"""The schema for phasor data gives each bit of the status word a digital channel."""


def read_record(config: Member, suffix: str, data: Callable | None, folder: Path) -> Member:
    size = (folder / f"record.{suffix}").write_bytes(config.head(config.limit + 1))
    if suffix == "cfg":
        if not data:
            raise Stray("a COMTRADE .cfg needs the .dat of the same name beside it")
        size += (folder / "record.dat").write_bytes(replace(config, open=data).head(config.limit))
    config = replace(config, packed_bytes=size)
    config.check_size(size)
    record = Comtrade(use_numpy_arrays=True, use_double_precision=True, ignore_warnings=True)
    with library_faults():
        record.load(str(folder / f"record.{suffix}"), encoding="latin-1")
    config.check_size(record.total_samples * record.channels_count)
    if len(record.time) > 1 and not record.time[-1]:
        raise Unreadable("its data end before the last sample that it declares. Copy it again")
    if len(record.time) > 1 and np.median(np.diff(record.time)) < 1 / 260:
        raise Stray("it is a waveform record, with no frequency series. Export phasors")
    times = micros(record.start_timestamp) + np.round(record.time * 1e6).astype(np.int64)
    zone = re.fullmatch(r"([-+]?)(\d+)(?:h(\d\d))?", str(getattr(record.cfg, "_time_code", "")))
    if zone and record.rev_year == "2013":
        times -= int(zone[1] + "1") * (60 * int(zone[2]) + int(zone[3] or 0)) * MINUTE_US
    columns = [
        ("time", pa.array(times, pa.timestamp("us", "UTC" if record.rev_year == "2013" else None)))
    ]
    for channel, values in zip(record.cfg.analog_channels, record.analog, strict=True):
        if channel.pors.upper() == "S" and channel.secondary and channel.uu[-1:] in ("V", "A"):
            values = values * channel.primary / channel.secondary
        positive = " | +" if channel.ph[:1] in ("+", "P", "1") else ""
        columns.append((f"{channel.name}{positive} | {channel.uu}", values.round(9)))
    words: dict[str, np.ndarray] = {}
    for name, bits in zip(record.status_channel_ids, record.status, strict=True):
        if match := re.fullmatch(rf"(.*?)({'|'.join(STATUS_BITS)})", name):
            key = f"{match[1]}status"
            words[key] = words.get(key, 0) + (bits << STATUS_BITS[match[2]])
        else:
            columns.append((f"{name} | digital", bits))
    names, arrays = zip(*columns, *words.items(), strict=True)
    pq.write_table(pa.table(list(arrays), names), folder / "table", compression="none")
    return replace(config, open=partial((folder / "table").open, "rb"), site=record.station_name)
