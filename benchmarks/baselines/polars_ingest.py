"""Ingestion as a fluent Polars and numpy user writes it. As a script, it is the PMU baseline."""

import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

RATE_HZ, WINDOW, STEP, ORDER, BINS = 10, 100, 50, 10, 129


def stamps(column: str, time_format: str) -> pl.Expr:
    """With its format and no cache, this is several times faster than `try_parse_dates`."""
    return pl.col(column).str.to_datetime(time_format, time_unit="us", cache=False)


def regular(rows: pl.DataFrame, step: timedelta) -> pl.DataFrame:
    """One row for each step, with the gaps interpolated and marked."""
    rows = rows.select("time", "frequency_hz").sort("time")
    rows = rows.filter(pl.col("time").diff().ne_missing(timedelta(0)))
    if (rows["time"].diff() != step).any():
        grid = pl.datetime_range(rows["time"][0], rows["time"][-1], step, eager=True)
        rows = grid.to_frame("time").join(rows, on="time", how="left", maintain_order="left")
    hertz = pl.when(pl.col("frequency_hz") != 0).then("frequency_hz")
    return rows.with_columns(hertz.interpolate(), is_measured=hertz.is_not_null())


def polars_neso_clean(path: Path, out: Path, time_format: str | None = None) -> None:
    time = stamps("dtm", time_format or "%Y-%m-%d %H:%M:%S")
    rows = pl.scan_csv(path).select(time=time, frequency_hz="f").collect()
    time = pl.col("time")
    if time_format is None:
        rows = rows.with_columns(time.dt.replace_time_zone("UTC"))
    elif "%z" not in time_format:
        has_gone_back = (time.diff() < timedelta(0)).fill_null(False).cum_max()
        which = pl.when(has_gone_back).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
        local = time.dt.replace_time_zone("Europe/London", ambiguous=which)
        rows = rows.with_columns(local.dt.convert_time_zone("UTC"))
    regular(rows, timedelta(seconds=1)).write_parquet(out)


def peaks(windows: np.ndarray) -> np.ndarray:
    """Each window's FFT peak, and that of its Yule–Walker spectrum by Levinson's recursion."""
    centred = windows - windows.mean(axis=1, keepdims=True)
    lags = [np.vecdot(centred[:, k:], centred[:, : WINDOW - k]) for k in range(ORDER + 1)]
    covariance = np.array(lags) / WINDOW
    phi, noise = np.zeros((ORDER, len(windows))), covariance[0]
    for k in range(ORDER):
        phi[k] = (covariance[k + 1] - (phi[:k] * covariance[k:0:-1]).sum(axis=0)) / noise
        phi[:k] -= phi[k] * phi[:k][::-1]
        noise = noise * (1 - phi[k] ** 2)
    angles = np.outer(np.linspace(0, np.pi, BINS), np.arange(1, ORDER + 1))
    response = (1 - np.cos(angles) @ phi) ** 2 + (np.sin(angles) @ phi) ** 2
    peak_db = 10 * np.log10(noise / (RATE_HZ * response.min(axis=0)))
    return np.array([np.abs(np.fft.rfft(windows)).max(axis=1), peak_db])


def polars_pmu_screen(folder: Path, out: Path) -> None:
    for site in sorted({path.name.rpartition("_")[0] for path in folder.glob("*_*.csv")}):
        rows = pl.scan_csv(folder / f"{site}_*.csv")
        raw = rows.with_columns(stamps("timestamp", "%Y-%m-%d %H:%M:%S%.3f")).collect()
        raw.write_parquet(out / f"raw-{site}.parquet")
        series = raw.select(time="timestamp", frequency_hz="frequency")
        clean = regular(series, timedelta(seconds=1 / RATE_HZ))
        clean.write_parquet(out / f"clean-{site}.parquet")
        windows = sliding_window_view(np.diff(clean["frequency_hz"].to_numpy()), WINDOW)[::STEP]
        chunks = np.array_split(windows, len(windows) // 2000 + 1)
        found = pl.DataFrame(np.hstack([*map(peaks, chunks)]).T, ["fft_peak", "peak_db"])
        found.with_columns(
            is_paper_flagged=pl.all_horizontal(pl.all() > pl.all().mean() + 3 * pl.all().std()),
            site=pl.lit(raw["pmu_id"][0]),
            start_time=clean["time"].gather_every(STEP).head(len(found)),
        ).write_parquet(out / f"spectra-{site}.parquet")


if __name__ == "__main__":
    polars_pmu_screen(Path(sys.argv[1]), Path(sys.argv[2]))
