"""Reading a page as a person would: its words, its tables and what its charts show."""

import base64
import html
import io
import re
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
from PIL import Image


def words(page):
    text = re.sub(r"<style>.*?</style>|</?(b|time|code)\b[^>]*>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", text)).split())


def _each(tag, page):
    return re.findall(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", page, re.DOTALL)


def table_after(heading, page):
    """The first table after some text, as strings, indexed by its first column."""
    head, *rows = _each("tr", _each("table", page[page.index(heading) :])[0])
    names = [words(name) for name in _each("th", head)]
    rows = [[words(field) for field in _each("td", row)] for row in rows]
    return pd.DataFrame(rows, columns=names).set_index(names[0])


def number_in(text):
    """The first one, as the pages write it."""
    return float(re.search(r"[−+]?[\d,.]+", text)[0].replace("−", "-").replace(",", ""))


def image_in(text):
    data = re.search(r"data:image/png;base64,([\w+/=]+)", text)[1]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB"), int)


def chart(title, page):
    """The first chart with this title. `lines` has each colour's points, read off the axes.

    Where the horizontal axis is a clock, `x` is in seconds since midnight.
    """
    text = page[page.index(f'<div class="above"><b>{title}') :].split('<div class="chart"')[0]

    def scale(axis):
        ticks = re.findall(rf'class="{axis}" style="\w+: ([\d.]+)%">([^<]*)', text)
        values = [
            pd.Timedelta(f"{label}:00"[:8]).total_seconds() if ":" in label else number_in(label)
            for _, label in ticks
        ]
        return np.poly1d(np.polyfit([20 * float(place) for place, _ in ticks], values, 1))

    x, y, lines = scale("x"), scale("y"), {}
    for colour, path in re.findall(r'class="line" style="[^(]*\(--(\w+)\)" d="([^"]*)', text):
        pieces = [re.findall(r"-?\d+", piece) for piece in path.split("M")[1:]]
        points = np.concatenate([np.array(each, int).reshape(-1, 2).cumsum(0) for each in pieces])
        lines[colour] = pd.Series(y(points[:, 1]), x(points[:, 0]))
    keys = re.findall(r'var\(--(\w+)\)"></i>([^<]*)', text)
    named = {html.unescape(name): lines.get(colour) for colour, name in keys}
    return SimpleNamespace(lines=lines, named=named, x=x, y=y, text=text)


@contextmanager
def figures_saved():
    """Collects the matplotlib figures that go into pages."""
    from matplotlib.figure import Figure

    figures, save = [], Figure.savefig

    def keep(figure, *arguments, **options):
        figures.append(figure)
        return save(figure, *arguments, **options)

    with mock.patch.object(Figure, "savefig", keep):
        yield figures
