"""A day of all sites as the arrays that the analysis of oscillations takes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.durations import HOUR, SECOND
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.schema import FLOAT, Column
from grid_pipeline.lake.stored import Stored
from grid_pipeline.signals.cleaning.cleaner import SPIKE_HZ
from grid_pipeline.signals.oscillations.channels import Channel, on_grid
from grid_pipeline.signals.oscillations.source import QUANTITIES, Flow, measure_flow
from grid_pipeline.signals.oscillations.survey import Site
from grid_pipeline.signals.oscillations.waves import Wave
from grid_pipeline.steps.series import read_series

NOMINAL = Column("nominal_hz", FLOAT, "The sites' nominal frequency. Two grids are never pooled.")


class Grid(NamedTuple):
    """The sites of one nominal frequency, over the hours in which any of them has data."""

    nominal_hz: float
    start: Time
    stop: Time
    clean: dict[str, Stored]

    def trace(self, site: str) -> Floats:
        """The site's deviation from nominal at 10 Hz."""
        frequency_hz = read_series(self.clean[site], self.start, self.stop).frequency_hz
        return np.subtract(frequency_hz, self.nominal_hz, out=np.empty(len(frequency_hz), "f4"))

    def seconds(self, times: np.ndarray | Time) -> Floats:
        return np.asarray((times - self.start) / SECOND)

    def time(self, seconds: float) -> Time:
        return self.start + np.timedelta64(round(seconds * 1000), "ms")


def grids(clean: Sequence[Stored], context: np.timedelta64) -> Iterator[Grid]:
    usable = sorted((one for one in clean if one.recording.days), key=lambda s: str(s.part.site))
    for nominal_hz in sorted({one.recording.nominal_hz or 50 for one in usable}):
        own = [one for one in usable if (one.recording.nominal_hz or 50) == nominal_hz]
        first = min(one.recording.first for one in own).astype("datetime64[h]")
        last = max(one.recording.last for one in own).astype("datetime64[h]")
        start, stop = (time.astype("datetime64[us]") for time in (first, last + HOUR))
        sites = {str(one.part.site): one for one in own}
        yield Grid(nominal_hz, start - context, stop + context, sites)


class Frames(NamedTuple):
    """A site's raw frames, less those that their status flags."""

    grid: Grid
    raw: Stored
    unusable_status: int

    def site(self) -> Site:
        trace, rate_hz = self.grid.trace(str(self.raw.part.site)), self.raw.recording.rate_hz
        if rate_hz > PMU_RATE_HZ:
            channel = Channel.of(self._at_own_rate(trace), rate_hz)
        else:
            channel = Channel.of(trace, PMU_RATE_HZ)
        return Site(channel, trace, self._flow)

    def _at_own_rate(self, trace: Floats) -> Floats:
        """The raw frames where the cleaner found no fault, and its own values elsewhere."""
        rate_hz = self.raw.recording.rate_hz
        frames = self._read([], self.grid.start, self.grid.stop)["frequency_hz"]
        nearest = np.rint(np.arange(rate_hz) * PMU_RATE_HZ / rate_hz).clip(max=PMU_RATE_HZ - 1)
        cleaned = trace.reshape(-1, PMU_RATE_HZ).take(nearest.astype(int), axis=1).ravel()
        is_faulty = ~(np.abs(frames - cleaned) < SPIKE_HZ)
        frames[is_faulty] = np.nan
        if len(lost := np.flatnonzero(is_faulty & ~np.isnan(cleaned))):
            frames[lost] = np.interp(lost * PMU_RATE_HZ / rate_hz, np.arange(len(trace)), trace)
        return frames

    def _flow(self, wave: Wave) -> Flow | None:
        grid, raw = self.grid, self.raw
        units, span = raw.recording.units, wave.measured
        if "active_mw" not in units and "current" not in units:
            return None
        names = [name for name in QUANTITIES if name in units]
        frames = self._read(names, grid.time(span.start), grid.time(span.stop))
        if units.get("current") == "kA":
            frames["current"] *= 1000
        # Every channel of a dropout or of a dead bus is as wrong as its frequency.
        is_faulty = ~(np.abs(frames["frequency_hz"]) < 0.1 * grid.nominal_hz)
        for values in frames.values():
            values[is_faulty] = np.nan
        return measure_flow(wave, frames, rate_hz=raw.recording.rate_hz, first_s=span.start)

    def _read(self, names: list[str], start: Time, stop: Time) -> dict[str, Floats]:
        """The deviation and these channels at the file's rate."""
        grid, raw = self.grid, self.raw
        columns = ["time", "frequency_hz", *names]
        if "status" in raw.recording.units:
            rows = raw.read([*columns, "status"], start, stop)
            status = rows["status"].fill_null(0).to_numpy().astype(int)
            rows = rows.filter(status & self.unusable_status == 0)
        else:
            rows = raw.read(columns, start, stop)
        channels = {name: rows[name].to_numpy() for name in names}
        channels["frequency_hz"] = (rows["frequency_hz"].to_numpy() - grid.nominal_hz).astype("f4")
        times_us = rows["time"].to_numpy().view(np.int64) - start.astype(np.int64)
        seconds = int((stop - start) // SECOND)
        placed = on_grid(
            times_us, [*channels.values()], rate_hz=raw.recording.rate_hz, seconds=seconds
        )
        return dict(zip(channels, placed, strict=True))
