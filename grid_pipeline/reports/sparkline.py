"""The small plot on an asset's page. Pillow draws it in milliseconds, on every materialisation."""

import base64
import io

import numpy as np
from PIL import Image, ImageDraw

from grid_pipeline.arrays import Floats

WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 640, 160, 56, 22, 20
INK, LINE, RULE = "#5d6675", "#2563a8", "#e2e5ea"


def sparkline(x: np.ndarray, values: Floats, title: str) -> str | None:
    """Each pixel column's lowest to highest value, as a data URI, if there are any."""
    is_known = np.isfinite(values)
    if not is_known.any():
        return None
    if not is_known.all() or (x[1:] < x[:-1]).any():
        order = np.flatnonzero(is_known)[np.argsort(x[is_known], kind="stable")]
        x, values = x[order], values[order]
    place, span = x.view(np.int64), WIDTH - LEFT - 12
    edges = np.linspace(place[0], place[-1], span).astype(np.int64)
    starts, columns = np.unique(np.searchsorted(place, edges)[::-1], return_index=True)
    starts = starts.clip(max=len(values) - 1)
    lows, highs = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    low, high, floor = lows.min(), highs.max(), HEIGHT - BOTTOM
    scale = (floor - TOP) / (high - low or 1)
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    draw = ImageDraw.Draw(image)
    draw.text((LEFT, 4), title, INK)
    for level, y in ((high, TOP), (low, floor)):
        draw.line((LEFT, y, WIDTH - 10, y), RULE)
        draw.text((LEFT - 6, y), f"{level:.5g}", INK, anchor="rm")
    for end, at, anchor in ((x[0], LEFT, "ld"), (x[-1], WIDTH - 10, "rd")):
        draw.text((at, HEIGHT - 3), str(end)[:16].replace("T", " "), INK, anchor=anchor)
    pad = 2 if len(starts) < span / 2 else 0  # sparse values become dots
    for column, bottom, top in zip(LEFT + span - 1 - columns, lows, highs, strict=True):
        upper, lower = floor - (top - low) * scale, floor - (bottom - low) * scale
        draw.rectangle((column - pad, upper - pad, column + pad, lower + pad), LINE)
    png = io.BytesIO()
    image.save(png, "png")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
