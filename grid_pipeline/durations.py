"""Lengths of time for NumPy's times. `constants.py` has them as integers, and imports nothing."""

import numpy as np

MICROSECOND = np.timedelta64(1, "us")
SECOND = np.timedelta64(1, "s")
HOUR = np.timedelta64(1, "h")
DAY = np.timedelta64(1, "D")
