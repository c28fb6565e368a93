"""The few values that every layer shares."""

SECOND_US = 10**6
"""Times held as integers are microseconds from 1970."""
MINUTE_US = 60 * SECOND_US
HOUR_US = 60 * MINUTE_US
DAY_US = 24 * HOUR_US

PMU_RATE_HZ = 10
"""The rate to which every PMU recording is brought."""
DEAD_BUS_HZ = 40.0
"""What some meters read with no voltage to measure."""
LABELS = ("normal", "impulse", "transient", "rise_fall")
