"""OscilloWatch's alarms on the series that score_oscillations.py saves. In its own environment.

Its defaults are for 50 frames a second and raise an alarm at any amplitude. Here its windows in
samples are scaled to 10 Hz, and it gets our own least amplitude, 1.5 mHz.
"""

import csv
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from OscilloWatch.OWSettings import OWSettings
from OscilloWatch.SegmentAnalysis import SegmentAnalysis

SEGMENT_S, RATE_HZ = 10, 10
SETTINGS = OWSettings(
    fs=RATE_HZ,
    segment_length_time=SEGMENT_S,
    hht_frequency_resolution=0.02,
    hht_amplitude_moving_avg_window=1,
    hht_frequency_moving_avg_window=9,
    hht_split_signal_freq_change_nperseg=20,
    alarm_median_amplitude_threshold=0.0015,
    print_segment_analysis_time=False,
    print_alarms=False,
)


def alarms(series):
    previous = None
    for number, segment in enumerate(series.reshape(-1, SEGMENT_S * RATE_HZ)):
        analysis = SegmentAnalysis(segment, SETTINGS, previous_segment=previous)
        analysis.analyze_segment()
        analysis.previous_segment, previous = None, analysis
        for mode in analysis.mode_info_list:
            if mode["alarm"].startswith(("Strong", "Critical")):
                yield mode["frequency"], number * SEGMENT_S, (number + 1) * SEGMENT_S


def main(given_path, alarms_path):
    warnings.simplefilter("ignore")
    began = time.process_time()
    rows = [(n, *alarm) for n, series in enumerate(np.load(given_path)) for alarm in alarms(series)]
    print(f"oscillowatch: {time.process_time() - began:.2f} CPU s")
    with Path(alarms_path).open("w") as file:
        csv.writer(file).writerows([("recording", "frequency_hz", "start_s", "stop_s"), *rows])


if __name__ == "__main__":
    main(*sys.argv[1:])
