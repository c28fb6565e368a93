"""The small plot on an asset's page, which every materialisation draws.

Pillow takes 6 ms for one. matplotlib takes 50 ms, after 0.36 s of imports.
"""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.summaries.extremes import binned

WIDTH, HEIGHT = 640, 160
LEFT, RIGHT, TOP, BOTTOM = 56, 628, 22, 140
INK, LINE, RULE = "#5d6675", "#2563a8", "#e2e5ea"


def sparkline(x: np.ndarray, values: Floats, title: str) -> str | None:
    """Each pixel column's lowest to highest value, as a data URI, if there are any."""
    is_known = np.isfinite(values)
    if not is_known.any():
        return None
    if not is_known.all() or (x[1:] < x[:-1]).any():
        order = np.flatnonzero(is_known)[np.argsort(x[is_known], kind="stable")]
        x, values = x[order], values[order]
    places = x.view(np.int64)
    edges = places[0] + np.linspace(0, places[-1] - places[0], RIGHT - LEFT + 1).astype(np.int64)
    edges[-1] += 1
    lows, highs = (binned(end, places, values, edges) for end in (np.fmin, np.fmax))
    low, high, columns = np.nanmin(lows), np.nanmax(highs), np.flatnonzero(~np.isnan(lows))

    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    draw = ImageDraw.Draw(image)
    draw.text((LEFT, 4), title, INK)
    for level, y in ((high, TOP), (low, BOTTOM)):
        draw.line((LEFT, y, RIGHT, y), RULE)
        draw.text((LEFT - 6, y), f"{level:.5g}", INK, anchor="rm")
    for end, at, anchor in ((x[0], LEFT, "ld"), (x[-1], RIGHT, "rd")):
        draw.text((at, HEIGHT - 3), str(end)[:16].replace("T", " "), INK, anchor=anchor)
    pad = 2 if len(columns) < len(lows) / 2 else 0  # sparse values become dots
    tops, bottoms = (np.interp(each[columns], (low, high), (BOTTOM, TOP)) for each in (highs, lows))
    for column, top, bottom in zip((LEFT + columns).tolist(), tops, bottoms, strict=True):
        draw.rectangle((column - pad, top - pad, column + pad, bottom + pad), LINE)
    png = io.BytesIO()
    image.save(png, "png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
