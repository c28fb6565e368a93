"""Disturbances, oscillations and modes as a fluent scipy user finds them. It is a baseline.

python -m benchmarks.baselines.scipy_network FOLDER OUT

The sites' files must have the same times, and no faulty or missing frame within a recording.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg, ndimage, signal

CHANNELS = ["frequency", "voltage_kv", "angle_deg", "mw", "mvar"]
RECORDING_S, PERIODOGRAM_S = 2400, 180
MODES_RATE_HZ, LAGS, ORDER = 5, 28, 40


def disturbances(frequency, rate):
    """Values A, B and C, the rates of change and the origin of each abrupt move."""
    lag = rate // 2
    moves = np.abs(frequency[:, lag:] - frequency[:, :-lag])
    flagged = np.flatnonzero((moves > 12 * np.median(moves, axis=1, keepdims=True)).any(axis=0))
    for onset in flagged[np.diff(flagged, prepend=-np.inf) > 60 * rate] + lag:
        if not 16 * rate <= onset < frequency.shape[1] - 52 * rate:
            continue
        around = frequency[:, onset - 16 * rate : onset + 52 * rate]
        before, after = np.split(np.median(around, axis=0), [16 * rate])
        first = frequency[:, onset : onset + round(0.3 * rate)]
        row = {
            "start": onset,
            "before_hz": before.mean(),
            "extreme_hz": after[np.abs(after - before.mean()).argmax()],
            "settled_hz": after[20 * rate :].mean(),
            "origin": np.abs(first - frequency[:, [onset - lag]]).mean(axis=1).argmax(),
        }
        for width in (lag, rate, 2 * rate):
            slopes = (after[width:] - after[:-width]) * rate / width
            row[f"rocof_{width / rate}s"] = slopes[np.abs(slopes).argmax()]
        yield row


def oscillations(channels, rate):
    """The line that stands furthest above its running median, and who gives out its energy."""
    length = PERIODOGRAM_S * rate
    hz, times, power = signal.spectrogram(
        channels["frequency"], rate, "hann", length, length // 2, detrend="constant"
    )
    band = (hz >= 0.1) & (hz <= 5)
    hz, power = hz[band], power[:, band]
    ratio = (power / ndimage.median_filter(power, 21, axes=1)).max(axis=0)
    line = ratio.max(axis=1).argmax()
    is_on = ratio[line] > 60
    if not is_on.any():
        return
    start, stop = (times[is_on][[0, -1]] * rate + [-length / 2, length / 2]).astype(int)
    voltage, angle, active, reactive = (channels[name][:, start:stop] for name in CHANNELS[1:])
    bandpass = signal.butter(2, hz[line] * np.array([0.9, 1.1]), "bandpass", fs=rate, output="sos")
    active, angle, reactive, voltage = signal.sosfiltfilt(
        bandpass, [active, np.unwrap(np.radians(angle)), reactive, np.log(voltage)]
    )
    energy = np.trapezoid(active, angle) + np.trapezoid(reactive, voltage)
    yield {"start": start, "stop": stop, "frequency_hz": hz[line], "source": energy.argmax()}


def modes(frequency, rate):
    """Covariance-driven subspace identification, at one order."""
    centred = frequency - frequency.mean(axis=1, keepdims=True)
    slow = signal.resample_poly(centred, MODES_RATE_HZ, rate, axis=1)
    slow = signal.sosfilt(signal.butter(2, 0.05, "highpass", fs=MODES_RATE_HZ, output="sos"), slow)
    sites, count = slow.shape
    covariances = [slow[:, lag:] @ slow[:, : count - lag].T / count for lag in range(2 * LAGS)]
    hankel = np.block([[covariances[i + j + 1] for j in range(LAGS)] for i in range(LAGS)])
    left, sizes, _ = linalg.svd(hankel)
    observability = left[:, :ORDER] * np.sqrt(sizes[:ORDER])
    transition = linalg.lstsq(observability[:-sites], observability[sites:])[0]
    for pole in np.log(linalg.eigvals(transition)) * MODES_RATE_HZ:
        hz, damping_ratio = pole.imag / (2 * np.pi), -pole.real / abs(pole)
        if 0.1 <= hz <= 2 and 0 < damping_ratio < 0.2:
            yield {"start": 0, "frequency_hz": hz, "damping_ratio": damping_ratio}


def main(folder, out):
    files = sorted(folder.glob("*.parquet"))
    times = pd.DatetimeIndex(pd.read_parquet(files[0], columns=["time"]).time)
    sites = [pd.read_parquet(path, columns=CHANNELS) for path in files]
    steps_s = np.diff(times.values) / np.timedelta64(1, "s")
    rate = round(1 / np.median(steps_s))
    found = {"disturbances": [], "oscillations": [], "modes": []}
    for unbroken in np.split(np.arange(len(times)), np.flatnonzero(steps_s > 1) + 1):
        for first in unbroken[:: RECORDING_S * rate]:
            rows = slice(first, min(first + RECORDING_S * rate, unbroken[-1] + 1))
            channels = {
                name: np.stack([site[name].to_numpy()[rows] for site in sites]) for name in CHANNELS
            }
            for name, results in {
                "disturbances": disturbances(channels["frequency"], rate),
                "oscillations": oscillations(channels, rate),
                "modes": modes(channels["frequency"], rate),
            }.items():
                found[name] += [
                    row | {"start_time": times[first + row["start"]]} for row in results
                ]
    for name, rows in found.items():
        pd.DataFrame(rows).to_parquet(out / f"{name}.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
