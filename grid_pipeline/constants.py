"""The few values that every layer shares."""

SECOND = 10**6
"""Times held as integers are microseconds from 1970."""
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

PMU_RATE_HZ = 10
"""The rate to which every PMU recording is brought."""
DEAD_BUS_HZ = 40.0
"""What some meters read with no voltage to measure."""
LABELS = ("normal", "impulse", "transient", "rise_fall")
