import queue
from itertools import islice

import pytest

from grid_pipeline import progress


@pytest.fixture
def line_with(monkeypatch):
    """Waits for the first line of progress that holds some text."""
    monkeypatch.setattr(progress, "LINE_EVERY_S", 0.01)
    lines = queue.Queue()
    with progress.reported_to(lines.put):
        coming = islice(iter(lambda: lines.get(timeout=30), None), 1000)
        yield lambda text: next(line for line in coming if text in line)


def test_a_line_comes_while_an_item_takes_long_and_names_each_loop(line_with):
    for _ in progress.progress(["whole"], "tctss_encoder", 1):
        for epoch in progress.progress(range(4), "TC-TSS", 4, unit="epoch"):
            if epoch == 3:
                outer, inner = line_with("3/4").split(" | ")
    assert outer.startswith("tctss_encoder: working for ")
    assert inner.startswith("TC-TSS:  75% 3/4 ")


def test_bytes_count_by_their_length(line_with):
    for block in progress.progress([b"x" * 3000, b""], "A month", 12_000, unit="B"):
        if not block:
            line = line_with("25%")
    assert "3.00k/12.0k" in line
