"""What one file may hold. Anything larger is refused."""

UNPACKED_BYTES = {"neso": 16 << 30, "pmu": 256 << 30, "labels": 64 << 20}
WHOLE_BYTES = 1 << 30
"""A workbook or a COMTRADE record is held in memory."""
PACKING_RATIO = 200
"""Recordings pack about tenfold."""
FREELY_UNPACKED_BYTES = 8 << 20
"""Up to this size, any ratio passes."""
FIELD_BYTES = 256
"""The mean length of a Parquet file's times, sites or numbers, where they are text."""
LINE_BYTES = 128 << 10
COLUMNS = 2000
SITES = 2000
SITE_NAME = 200
SPAN_YEARS = 25
TITLE_LINES = 100
"""How far down the header may be."""
YEARS = ("1990", "2100")
"""Times outside these years are unreadable."""
WILD_DAYS = 400
"""A lone time this far from the middle of those around it is rejected."""
REJECTED_SHARE = 0.05
"""A file with more unreadable rows than this, in any stretch, is refused."""
